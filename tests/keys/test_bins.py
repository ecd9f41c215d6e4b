"""Ranges of numbers as levels. The matrix of routes has the usual case; these are the edges."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import collected, run_onnx
from tables import close

import catfold as cf

AGES = cf.Bins("age", [18, 30.5, 65], special=[-999, 18.5])
CELLS = [17.999, 18.0, 30.5, 30.499, 65.0, -999.0, 18.5, np.inf, -np.inf, np.nan, None]
PLACES = [2, 3, 4, 3, 5, 1, 0, 5, 2, 6, 6]  # specials, ranges, missing
TABLE = pa.table({"id": range(len(CELLS)), "age": pa.array(CELLS, pa.float64())})


def edges(encoder, name="x_bin"):
    return encoder.encoding_.model.plan.parts[name].bins


def learned(numbers, *options, **more):
    part = cf.Bins("x", *options, **more)
    return edges(cf.FrequencyEncoder(part).fit(pa.table({"x": numbers})))


@pytest.fixture(scope="module")
def ordinal():
    return cf.OrdinalEncoder(AGES).fit(TABLE)


def test_a_range_holds_its_lower_edge(ordinal):
    assert ordinal.transform(TABLE).to_pydict()["age_bin"] == PLACES
    assert [ordinal.transform_one({"age": cell})["age_bin"] for cell in CELLS] == PLACES
    assert run_onnx(ordinal.to_onnx(), TABLE).ravel().tolist() == PLACES


def test_on_engines(ordinal, lazy):
    assert collected(ordinal.transform(lazy(TABLE))).sort_values("id").age_bin.tolist() == PLACES


def test_in_sql(ordinal, database):
    has_infinity = database.dialect != "mysql"
    table = TABLE if has_infinity else TABLE.filter(~np.isin(TABLE["id"], [7, 8, 9]))
    database.load("t", table)
    found = pd.DataFrame(database.run(ordinal.to_sql("t", database.dialect, passthrough="id")))
    assert found.sort_values("id").age_bin.tolist() == [PLACES[x] for x in table["id"].to_pylist()]


def test_numbers_of_any_type(ordinal):
    cells = ["30.5", " 18 ", "", "NA", "-999"]
    assert ordinal.transform(pa.table({"age": cells}))["age_bin"].to_pylist() == [4, 3, 6, 6, 1]
    assert [ordinal.transform_one({"age": x})["age_bin"] for x in cells] == [4, 3, 6, 6, 1]
    for column in (pa.array([18], pa.int8()), pa.array([Decimal("18.00")]), pa.array([18.0], "f4")):
        assert ordinal.transform(pa.table({"age": column}))["age_bin"].to_pylist() == [3]


@pytest.mark.parametrize("cell", ["old", pd.Timestamp("2024-01-01")])
def test_other_cells_are_refused(ordinal, cell):
    with pytest.raises(cf.CatfoldError, match="'age' must hold numbers"):
        ordinal.transform(pd.DataFrame({"age": [cell]}))
    with pytest.raises(cf.CatfoldError, match="'age' must hold numbers"):
        ordinal.transform_one({"age": cell})


def test_tables_show_ranges(ordinal):
    assert set(ordinal.table(AGES)["level"].to_pylist()) == {
        *("(-inf, 18)", "[18, 30.5)", "[30.5, 65)", "[65, inf)", "-999", "18.5", None)
    }


def test_learned_ranges_hold_equally_many_rows():
    numbers = np.random.default_rng(0).lognormal(size=1000)
    assert np.histogram(numbers, [0, *learned(numbers, 8), np.inf])[0].tolist() == [125] * 8
    assert learned([*range(100), *[-999] * 500, None], 4, special=[-999]) == (25, 50, 75)


def test_equal_numbers_stay_together():
    assert learned([0] * 97 + [5, 6, 7], 10) == (5,)
    assert learned([1, 2] + [3] * 98, 10) == (3,)
    assert learned([4, 4, None]) == learned(pa.nulls(3)) == ()


def test_a_learned_edge_is_no_rounding_away_from_a_number():
    numbers = np.arange(1, 11) / 10
    encoder = cf.OrdinalEncoder(cf.Bins("x", 10)).fit(pa.table({"x": numbers.astype("f")}))
    assert [encoder.transform_one({"x": x})["x_bin"] for x in numbers] == list(range(10))


SORTED = pa.table({"x": np.sort(np.random.default_rng(1).normal(size=30_000))})


def test_engines_learn_from_all_rows(lazy):
    assert edges(cf.FrequencyEncoder(cf.Bins("x", 7)).fit(lazy(SORTED))) == learned(SORTED["x"], 7)


def test_a_file_with_decimal_commas_learns_from_all_rows(catfold, monkeypatch):
    monkeypatch.setattr("catfold.files.reading.table.KEPT_BYTES", 0)
    monkeypatch.setattr("catfold.files.reading.table.BATCH_BYTES", 50_000)
    SORTED.to_pandas().assign(z="a").to_csv("in.csv", sep=";", decimal=",", index=False)
    catfold("encode in.csv -o out.parquet --save model --columns x:bins=7 --features ordinal")
    assert edges(cf.load("model")) == learned(SORTED["x"], 7)
    catfold("apply model in.csv -o again.parquet")
    expected = cf.OrdinalEncoder(cf.Bins("x", 7)).fit_transform(SORTED)["x_bin"]
    for name in ("out", "again"):
        close(pl.read_parquet(f"{name}.parquet")["x_bin_ordinal"], expected)


@pytest.mark.parametrize(
    ("spelt", "part"),
    [
        ("x:bins=", cf.Bins("x")),
        ("x:bins=18/", cf.Bins("x", [18])),
        ("x:bins=-1.5/2@-999/0", cf.Bins("x", [-1.5, 2], [-999, 0])),
        ("x:bins=4@@quarter", cf.Bins("x", 4, suffix="quarter")),
    ],
)
def test_spelling_in_the_shell(catfold, spelt, part):
    Path("in.csv").write_text("x\n1\n20\n")
    catfold(f"encode in.csv -o out.csv --save model --columns {spelt}")
    assert cf.load("model").columns == [part]


def test_words_in_a_file_are_refused(catfold):
    Path("in.csv").write_text("x\n1\ntwenty\n")
    for bins in ("2", "1/2"):
        failed = catfold(f"encode in.csv -o out.csv --columns x:bins={bins}", fails=True)
        assert "should hold numbers, but has 'twenty'" in failed.output


@pytest.mark.parametrize(
    "options",
    [[1], [1001], [2.5], ["10"], [[2, 1]], [[1, 1]], [[0, np.inf]], [3, [1, 1]], [3, -999]],
)
def test_bad_options(options):
    with pytest.raises(cf.CatfoldError, match="not valid for column 'x'"):
        cf.Bins("x", *options)


def test_the_target_is_refused():
    X = pd.DataFrame({"x": np.arange(1, 41) + 0.1})
    for y in (X.x.to_numpy("f4"), np.log(X.x)):
        with pytest.raises(cf.CatfoldError, match="'x' is the target"):
            cf.TargetEncoder(cf.Bins("x")).fit(X, y)
    for y in (X.x > 20, X.x[::-1].to_numpy()):
        assert cf.TargetEncoder(cf.Bins("x")).fit(X, y).columns_ == ["x_bin"]


def test_a_query_reads_blanks_as_missing_and_refuses_words(ordinal, database):
    query = ordinal.to_sql("t", database.dialect, passthrough="id")
    database.load("t", pa.table({"id": [0, 1, 2], "age": ["20", "NA", " "]}))
    assert pd.DataFrame(database.run(query)).sort_values("id").age_bin.tolist() == [3, 6, 6]
    for cell in ("old", "1,000", "12abc", "inf", "true"):
        database.load("t", pa.table({"id": [0], "age": [cell]}))
        with pytest.raises(Exception, match="must hold numbers"):
            database.run(query)


@pytest.mark.parametrize("bins", ["2.5", "-5", "x", "1/x"])
def test_bad_spelling_in_the_shell(catfold, bins):
    Path("in.csv").write_text("x\n1\n")
    failed = catfold(f"encode in.csv -o out.csv --columns x:bins={bins}", fails=True)
    assert "is not valid for column 'x'" in failed.output


def test_under_past_the_edges_must_be_given():
    X = pd.DataFrame({"x": range(6), "day": range(6)})
    with pytest.raises(cf.CatfoldError, match=r"later rows\. Give a list of edges"):
        cf.TargetEncoder(cf.Bins("x"), cv=cf.Past("day")).fit(X, [0, 1] * 3)


def test_an_update_keeps_the_edges_and_a_merge_needs_the_same():
    first, second = (pd.DataFrame({"x": range(start, start + 10)}) for start in (0, 50))
    encoder, other = (cf.FrequencyEncoder(cf.Bins("x", 2)).fit(X) for X in (first, second))
    with pytest.raises(cf.CatfoldError, match="differ in 'x_bin'"):
        encoder.merge(other)
    assert encoder.partial_fit(second).transform(first).x_bin.tolist() == [0.25] * 5 + [0.75] * 5
