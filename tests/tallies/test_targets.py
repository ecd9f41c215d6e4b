from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import B_Y, B, close, matrix, plain, trips, vector

import catfold as cf

NEW = {"x": ["a", "b", "new"]}
AMOUNTS = [10, 20, 30, 1, 2, 3]


def values(y, make=pd.DataFrame, weight=None, **parameters):
    return matrix(
        plain(**parameters).fit(make(B), y, sample_weight=weight).transform(make(NEW))
    ).squeeze()


@pytest.mark.parametrize(
    ("y", "parameters", "expected"),
    [
        (np.array(AMOUNTS), {}, [20, 2, 11]),
        (np.array(AMOUNTS, float), {}, [20, 2, 11]),
        (np.array(AMOUNTS, object), {}, [20, 2, 11]),
        ([Decimal(amount) for amount in AMOUNTS], {}, [20, 2, 11]),
        ([100, 100, 0, 0, 0, 0], {}, [200 / 3, 0, 100 / 3]),
        ([100, 100, 0, 0, 0, 0], {"target_type": "binary"}, [2 / 3, 0, 1 / 3]),
        (["churn"] * 2 + ["stay"] * 4, {"positive": "churn"}, [2 / 3, 0, 1 / 3]),
        (["churn"] * 2 + ["stay"] * 4, {}, [1 / 3, 1, 2 / 3]),
        (pd.Categorical(["churn"] * 2 + ["stay"] * 4, ["stay", "churn"]), {}, [2 / 3, 0, 1 / 3]),
        (B_Y, {"positive": 0}, [1 / 3, 1, 2 / 3]),
        ([1] * 6, {}, [1, 1, 1]),
        ([1] * 6, {"smooth": "auto"}, [1, 1, 1]),
        ([False] * 6, {}, [0, 0, 0]),
        ([1, 1, None, 0, 0, 0], {}, [1, 0, 0.4]),
        (np.array([1, 1, np.nan, 0, 0, 0]), {}, [1, 0, 0.4]),
        (["y", "y", None, "n", "n", "n"], {}, [1, 0, 0.4]),
    ],
)
def test_kinds_of_target(make, y, parameters, expected):
    close(values(y, make, **parameters), expected)


@pytest.mark.parametrize(
    "y",
    [
        pd.DataFrame({"y": B_Y}),
        pl.DataFrame({"y": B_Y}),
        pa.table({"y": B_Y}),
        np.array([B_Y]).T,
        np.array(B_Y, bool),
        pd.Categorical(B_Y),
        np.array(B_Y, np.int8),
        pl.Series(B_Y),
        pd.Series(B_Y, dtype="boolean"),
        pa.array(B_Y),
    ],
    ids=type,
)
def test_containers_of_a_target(y):
    close(values(y), [2 / 3, 0, 1 / 3])


def test_classes_get_a_column_each():
    encoder = plain()
    result = encoder.fit_transform(pd.DataFrame(B), list("rbgggg"))
    assert list(result) == ["x_target_b", "x_target_g", "x_target_r"]
    close(result.iloc[[0, 3]], [[1 / 3] * 3, [0, 1, 0]])
    assert encoder.target_type_ == "multiclass"


def test_a_row_without_a_label_is_encoded_and_counted():
    encoder = cf.TableEncoder(features=["target", "frequency"], smooth=0, cv=None)
    result = encoder.fit_transform(pd.DataFrame(B), [1, 1, None, 0, 0, 0])
    close(result, [[1, 0.5]] * 3 + [[0, 0.5]] * 3)


def test_a_named_target_passes_through_and_is_not_needed_later():
    encoder = plain()
    result = encoder.fit_transform(pd.DataFrame({"y": list("yynnnn"), **B}), "y")
    assert (result["y"].tolist(), encoder.positive_) == (list("yynnnn"), "y")
    assert list(encoder.transform(pd.DataFrame(NEW))) == ["x"]
    with pytest.raises(cf.CatfoldError, match="is the target"):
        plain(columns=["x", "y"]).fit(result, "y")


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, np.inf, 0, 0, 0, 0], {}, "infinity"),
        ([None] * 6, {}, "all missing"),
        (np.full(6, np.nan), {}, "all missing"),
        ([1, 0], {}, "length 2.*6 rows"),
        (None, {}, "requires y"),
        (np.zeros((6, 2)), {}, "shape"),
        (pd.Series(B_Y, index=range(5, -1, -1)), {}, "index.*another order"),
        (B_Y, {"weight": [1, 1, -1, 1, 1, 1]}, "negative"),
        (B_Y, {"weight": [0] * 6}, "zero"),
        (list("aabbbb"), {"positive": "c"}, "not a class"),
        (list("aabbcc"), {"target_type": "binary"}, "3 classes"),
        (list("aabbcc"), {"target_type": "continuous"}, "Give numbers"),
    ],
)
def test_bad_targets(y, options, message):
    with pytest.raises(cf.CatfoldError, match=message):
        values(y, **options)


def test_class_codes_get_one_warning():
    X, y = pd.DataFrame({"x": list("ab") * 15, "z": list("abc") * 10}), [0, 1, 2] * 10
    with pytest.warns(cf.CatfoldWarning, match="target_type") as caught:
        assert plain().fit_transform(X, y).shape == (30, 2)
    assert len(caught) == 1
    assert plain(target_type="multiclass").fit_transform(X, y).shape == (30, 6)


def test_weights(make):
    close(values(B_Y, make, [1, 1, 8, 1, 1, 1])[0], 0.2)


@pytest.mark.parametrize("statistic", ["mean", "std"])
def test_with_a_pseudo_count_weights_are_repeated_rows(statistic):
    data, encoder = trips(), plain(columns="city", smooth=3, statistic=statistic)
    times = (data.weight * 2).astype(int)
    weighted = encoder.fit(data, "amount", sample_weight=times).transform(data).city
    close(encoder.fit(data.loc[data.index.repeat(times)], "amount").transform(data).city, weighted)


def test_a_large_offset_costs_no_precision():
    y = np.array([0.1, 0.2, 0.6, 0.7, 0.8, 1.2])
    expected = values(y, smooth="auto")
    assert expected[0] < expected[2] < expected[1]
    assert values(y + 1e9, smooth="auto") - 1e9 == pytest.approx(expected, abs=1e-6)


def test_one_row_is_pulled_to_the_prior():
    X = pd.DataFrame({"x": ["s"] + list("abc") * 33})
    y = [1] * 10 + [0] * 90
    pulled = [
        vector(plain(smooth=smooth).fit_transform(X, y))[0] for smooth in ("auto", 1, 10, 100)
    ]
    assert pulled[0] < 0.6
    assert 0.6 > pulled[1] > pulled[2] > pulled[3] > 0.1
