import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn import preprocessing
from tables import close, matrix, trips, vector

import catfold as cf

SIZES = {"x": ["mid", "low", "top", "top", None, "top", "mid"]}


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [1, 0, 2, 2, 3, 2, 1]),
        ({"order": "frequency"}, [1, 2, 0, 0, 3, 0, 1]),
        ({"order": ["top", "unused", "mid", "low"]}, [2, 3, 0, 0, 4, 0, 2]),
        ({"min_count": 2}, [0, 2, 1, 1, 2, 1, 0]),
    ],
)
def test_ordinal_orders_ignore_the_order_of_rows(make, parameters, expected):
    encoder = cf.OrdinalEncoder(**parameters)
    close(vector(encoder.fit_transform(make(SIZES))), expected)
    close(vector(encoder.fit_transform(make({"x": SIZES["x"][::-1]}))), expected[::-1])
    close(vector(encoder.transform(make({"x": ["new"]}))), [-1])


@pytest.mark.parametrize(
    "series",
    [
        pd.Series(
            ["mid", "low", "high"], dtype=pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
        ),
        pl.Series(["mid", "low", "high"], dtype=pl.Enum(["low", "mid", "high"])),
    ],
    ids=type,
)
def test_declared_order(series):
    close(vector(cf.OrdinalEncoder().fit_transform(series)), [1, 0, 2])
    close(vector(cf.OrdinalEncoder(order="sorted").fit_transform(series)), [2, 1, 0])


def test_a_given_order_must_list_every_level():
    with pytest.raises(cf.CatfoldError, match=r"'x'.*does not list: 'top'"):
        cf.OrdinalEncoder(order={"x": ["low", "mid"]}).fit(pd.DataFrame(SIZES))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"drop": "first"}, {"drop": "first"}),
        ({"drop": "if_binary"}, {"drop": "if_binary"}),
        ({"min_count": 20}, {"min_frequency": 20}),
        ({"max_levels": 3}, {"max_categories": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore:Found unknown", "ignore:column .city. has unseen")
def test_one_hot_equals_scikit_learn(ours, theirs, sparse):
    X = trips().assign(wide=lambda d: d.id**2 // 9_000)[["city", "wide", "late"]].fillna("none")
    new = X.assign(city=X.city.replace("c1", "new"))
    result = cf.OneHotEncoder("all", sparse=sparse, **ours).fit(X).transform(new)
    peer = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False, **theirs)
    close(result.toarray() if sparse else result, peer.fit(X).transform(new))
    assert sparse or set(result.dtypes) == {np.dtype("int8")}


@pytest.mark.parametrize(
    "encoder",
    [
        cf.OrdinalEncoder(),
        cf.OrdinalEncoder(unseen="nan"),
        cf.OneHotEncoder(),
        cf.OneHotEncoder(drop="first"),
        cf.OneHotEncoder(sparse=True),
    ],
    ids=repr,
)
def test_inverse_transform(make, encoder):
    X = make({**SIZES, "z": list("abababa")})
    back = encoder.inverse_transform(encoder.fit_transform(X))
    assert type(back) is type(X)
    assert encoder.columns_[0] in ("x", "x0")
    cells = back.to_pandas() if hasattr(back, "to_pandas") else pd.DataFrame(back)
    assert cells.astype(object).fillna("-").to_numpy().tolist() == [
        [x or "-", z] for x, z in zip(SIZES["x"], "abababa", strict=True)
    ]


def test_indicator_names_never_overwrite():
    with pytest.raises(cf.CatfoldError, match="two columns named 'a_b_c'"):
        cf.OneHotEncoder().fit(pd.DataFrame({"a": ["b_c"], "a_b": ["c"]}))


def test_boosters_accept_indicator_names():
    X = cf.OneHotEncoder().fit_transform(
        pd.DataFrame({"x": ["a,b", "[c]", "a b", "a_b", "a_b_2", "missing", None, '<"{:']})
    )
    close(matrix(X).sum(axis=0), np.ones(8))
    for model in (
        lightgbm.LGBMRegressor(n_estimators=1, verbose=-1),
        xgboost.XGBRegressor(n_estimators=1),
    ):
        assert len(model.fit(X, np.arange(8)).predict(X)) == 8


def test_a_dense_output_that_cannot_fit_is_refused():
    encoder = cf.OneHotEncoder().fit(np.arange(90_000)[:, None])
    with pytest.raises(cf.CatfoldError, match=r"'x0'.*GB.*sparse=True"):
        encoder.transform(np.zeros((10_000_000, 1), int))


@pytest.mark.parametrize("order", [{"x": {"b": 1, "a": 0}}, [["b", "a"]], ["a", "A", "b"]])
def test_orders_that_could_be_misread(order):
    with pytest.raises(cf.CatfoldError, match=r"order.*'x'"):
        cf.OrdinalEncoder(order=order, ignore_case=True).fit(pd.DataFrame({"x": ["a", "b"]}))


def ordered(rows, levels):
    return pd.DataFrame({"x": pd.Categorical(list(rows), list(levels), ordered=True)})


def test_a_declared_order_may_widen_but_not_change():
    encoder = cf.OrdinalEncoder().fit(ordered("lh", "lh")).partial_fit(ordered("m", "lmh"))
    close(vector(encoder.transform(ordered("lmh", "hlm"))), [0, 2, 1])
    with pytest.raises(cf.CatfoldError, match="disagree"):
        encoder.partial_fit(ordered("l", "hl"))


def test_an_unused_level_has_a_code_but_no_indicator():
    train, new = ordered("ab", "abc"), ordered("c", "c")
    close(vector(cf.OrdinalEncoder(unseen="error").fit(train).transform(new)), [2])
    with pytest.raises(cf.CatfoldError, match="unseen"):
        cf.OneHotEncoder(unseen="error").fit(train).transform(new)


def test_boosters_accept_class_names():
    X = cf.TableEncoder().fit_transform(pd.Series(list("abcabc")), ["<25", ">25", "(1, 2]"] * 2)
    for model in (
        lightgbm.LGBMRegressor(n_estimators=1, verbose=-1),
        xgboost.XGBRegressor(n_estimators=1),
    ):
        assert len(model.fit(X, np.arange(6)).predict(X)) == 6
