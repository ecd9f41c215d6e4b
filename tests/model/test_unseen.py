"""Unseen levels that would look like known ones."""

import warnings
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from tables import close, matrix, vector

import catfold as cf

TRAIN = {"x": list("abc"), "z": list("ppq")}
NEW = {"x": ["new", "b"], "z": ["p", "q"]}


def said(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cf.CatfoldWarning)
        action()
    return [str(w.message) for w in caught if issubclass(w.category, cf.CatfoldWarning)]


@pytest.mark.parametrize(
    "encoder",
    [
        cf.OneHotEncoder(drop="first"),
        cf.OneHotEncoder(drop="first", sparse=True, max_levels=2),
        cf.TableEncoder(features=["onehot", "frequency"], drop="first"),
    ],
    ids=repr,
)
def test_an_unseen_level_that_looks_like_the_dropped_one_warns(make, encoder, tmp_path):
    encoder.fit(make(TRAIN)).save(tmp_path / "m")
    x, z = encoder.columns_
    for fitted in (encoder, cf.load(tmp_path / "m")):
        assert said(lambda fitted=fitted: fitted.transform(make(TRAIN))) == []
        (message,) = said(lambda fitted=fitted: fitted.transform(make(NEW)))
        assert f"column {x!r}" in message
    assert said(lambda: encoder.transform_one({x: "a", z: "p"})) == []
    assert said(lambda: encoder.transform_one({x: None, z: "p"})) == [message]


def test_only_a_column_that_lost_an_indicator_warns():
    encoder = cf.OneHotEncoder(drop="if_binary").fit(pd.DataFrame(TRAIN | {"one": ["k"] * 3}))
    (message,) = said(lambda: encoder.transform(pd.DataFrame({"x": ["?"], "z": "?", "one": "?"})))
    assert "column 'z'" in message


def test_a_declared_level_without_rows_looks_like_the_dropped_one_too():
    X = pd.DataFrame({"x": pd.Categorical(list("abc"), ordered=True)})
    encoder = cf.TableEncoder(features=["ordinal", "onehot"], drop="first", unseen="error")
    with pytest.warns(cf.CatfoldWarning, match="column 'x'"):
        close(matrix(encoder.fit(X[:2]).transform(X[2:])), [[2, 0]])


def test_a_lazy_table_warns(lazy):
    encoder = cf.OneHotEncoder(drop="first").fit(pd.DataFrame(TRAIN))
    assert said(lambda: encoder.transform(lazy(pa.table(TRAIN)))) == []
    (message,) = said(lambda: encoder.transform(lazy(pa.table(NEW))))
    assert "column 'x'" in message


@pytest.mark.engines
def test_a_stream_is_not_queried_for_the_warning(spark):
    stream = spark.readStream.format("rate").load().selectExpr("CAST(value AS STRING) AS x")
    encoder = cf.OneHotEncoder(drop="first").fit(pd.DataFrame(TRAIN)[["x"]])
    assert encoder.transform(stream).columns == ["x_b", "x_c"]


@pytest.mark.filterwarnings("always::catfold.errors.CatfoldWarning")
def test_apply_warns_once(catfold, monkeypatch):
    monkeypatch.setattr("catfold.files.reading.table.BATCH_BYTES", 1)
    cf.OneHotEncoder(drop="first").fit(pd.DataFrame(TRAIN)).save("m")
    Path("new").mkdir()
    for part in range(3):
        pd.DataFrame(NEW).replace("new", f"new{part}").to_parquet(f"new/{part}.parquet")
    assert catfold("apply m new -o out.csv").stderr.count("Warning: column 'x'") == 1


@pytest.mark.parametrize(
    "encoder",
    [
        cf.OrdinalEncoder(unseen=0),
        cf.OrdinalEncoder(unseen=2.0),
        cf.OrdinalEncoder(unseen=1 + 1e-9, dtype="float32"),
        cf.OrdinalEncoder("x", unseen=3, order=list("abcd")),
        cf.OrdinalEncoder(unseen=0, min_count=5),
        cf.TableEncoder(features=["frequency", "ordinal"], unseen=0),
    ],
    ids=repr,
)
def test_an_unseen_code_that_is_taken_is_refused(encoder, lazy):
    for X in (pd.DataFrame(TRAIN), lazy(pa.table(TRAIN))):
        with pytest.raises(cf.CatfoldError, match=r"code of a known level of column 'x'.*-1"):
            encoder.fit(X)


@pytest.mark.parametrize("unseen", [3, 0.5, -2])
def test_a_free_unseen_code_is_used(unseen):
    encoder = cf.OrdinalEncoder("x", unseen=unseen).fit(pd.DataFrame(TRAIN))
    close(encoder.transform(pd.DataFrame(NEW)).x, [unseen, 1])


def test_an_update_may_not_take_the_unseen_code():
    encoder = cf.OrdinalEncoder(unseen=3).fit(pd.DataFrame(TRAIN))
    other = cf.OrdinalEncoder(unseen=3).fit(pd.DataFrame(NEW))
    for update in (lambda: encoder.partial_fit(pd.DataFrame(NEW)), lambda: encoder.merge(other)):
        with pytest.raises(cf.CatfoldError, match=r"would become.*column 'x'"):
            update()
    assert len(encoder.table("x")) == 3


def test_the_shell_refuses_a_taken_code(catfold):
    pd.DataFrame(TRAIN).to_csv("t.csv", index=False)
    pd.DataFrame(NEW).to_csv("new.csv", index=False)
    encode = "encode t.csv --features ordinal -o out.csv --save m --unseen"
    assert "known level" in catfold(encode, 0, fails=True).stderr
    catfold(encode, 3)
    assert "known level" in catfold("update m new.csv", fails=True).stderr


def test_a_released_file_with_a_taken_code_still_learns():
    encoder = cf.load(Path(__file__).parent.parent / "fixtures/format1-ordinal-zero.catfold")
    rows = pd.DataFrame({name: ["zzz"] for name in encoder.columns_})
    assert not matrix(encoder.transform(rows)).any()
    assert vector(encoder.partial_fit(rows).transform(rows)[["city"]]) > 0
