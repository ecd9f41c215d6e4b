"""Levels that are stored as text but stand for numbers or intervals."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import collected
from sklearn import preprocessing
from tables import close, vector

import catfold as cf


def released(name):
    """An ordinal encoder of column x from the first release, which sorted it as text."""
    return cf.load(Path(__file__).parent.parent / f"fixtures/orders/format1-{name}.catfold")


def cut(kind, values=(12, 1, 7)):
    return pd.DataFrame({"x": pd.cut(values, [kind(edge) for edge in (0, 5, 10, 20)])})


HOLDERS = {
    "categorical": lambda X: X,
    "interval": lambda X: X.astype(X.x.cat.categories.dtype),
    "object": lambda X: X.astype(object),
    "array": lambda X: X.astype(object).to_numpy(),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize(("first", "later"), [(int, float), (float, int)])
def test_equal_intervals_are_one_level_in_numeric_order(hold, first, later):
    encoder = cf.OrdinalEncoder(order="sorted").fit(hold(cut(first)))
    close(vector(encoder.transform(hold(cut(later)))), [2, 0, 1])
    name = encoder.columns_[0]
    assert encoder.transform_one({name: pd.Interval(later(5), later(10))}) == {name: 1}
    assert encoder.transform_one({name: pd.Interval(5, 10, closed="left")}) == {name: -1}
    other = cf.OrdinalEncoder(order="sorted").fit(hold(cut(later)))
    merged = encoder.merge(other, allow_repeat=True).partial_fit(
        hold(cut(later)), allow_repeat=True
    )
    assert np.array(merged.table(name)["count"]).tolist() == [3, 3, 3]


def test_one_column_may_spell_an_interval_both_ways():
    X = pd.concat([cut(int, [1, 7, -1]).astype(object), cut(float, [7, 12]).astype(object)])
    close(vector(cf.OrdinalEncoder().fit_transform(X)), [0, 1, 3, 1, 2])


def test_declared_intervals_take_updates_with_other_edges():
    encoder = cf.OrdinalEncoder().fit(cut(int, [1])).partial_fit(cut(float))
    close(vector(encoder.transform(cut(float))), [2, 0, 1])


def test_intervals_match_in_a_lazy_table(lazy):
    encoder = cf.OrdinalEncoder().fit(cut(int))
    later = pa.table({"id": [0, 1, 2], "x": ["(5.0, 10.0]", "(0, 5]", "(0, 6]"]})
    assert collected(encoder.transform(lazy(later))).x.tolist() == [1, 0, -1]


def test_intervals_from_polars():
    X = pl.DataFrame({"x": pl.Series(["(10, inf]", "(-inf, 5]", "(5, 10]"], dtype=pl.Categorical)})
    close(vector(cf.OrdinalEncoder().fit_transform(X)), [2, 0, 1])
    close(vector(cf.OrdinalEncoder().fit_transform(X.lazy()).collect()), [2, 0, 1])


HUGE = [2 * 10**20, 10**21, -(10**20), None]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": HUGE}, dtype=object),
        pd.DataFrame({"x": pd.Categorical(pd.Series(HUGE, dtype=object))}),
        pl.DataFrame({"x": HUGE}, schema={"x": pl.Int128}),
        [[cell] for cell in HUGE],
    ],
    ids=["object", "categorical", "polars", "list"],
)
def test_integers_past_64_bits_are_in_numeric_order(X):
    close(vector(cf.OrdinalEncoder("all").fit_transform(X)), [1, 2, 0, 3])


def test_text_in_python_is_sorted_as_scikit_learn_does(make):
    X = {"x": ["2", "10", "1"]}
    expected = preprocessing.OrdinalEncoder().fit_transform(pd.DataFrame(X))
    close(vector(cf.OrdinalEncoder().fit_transform(make(X))), expected.ravel())


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        ("2 10 1", [1, 2, 0]),
        ("2.5 NA 1e1 -3 -20", [2, 4, 3, 1, 0]),
        ("2,5 1.000,25 10,75", [0, 2, 1]),
        (f"{2 * 10**20} {10**21} 3", [1, 2, 0]),
        ("02 10 1", [0, 2, 1]),
    ],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_numbers_in_a_csv_are_in_numeric_order(
    catfold, tmp_path, monkeypatch, cells, codes, streamed
):
    if streamed:
        monkeypatch.setattr("catfold.cli.encode._VALUES_IN_MEMORY", 0)
    (tmp_path / "t.csv").write_text("x;z\n" + "".join(f"{cell};a\n" for cell in cells.split()))
    catfold("encode t.csv --columns x --features ordinal -o out.parquet")
    assert pd.read_parquet("out.parquet").x_ordinal.tolist() == codes


def test_a_csv_gives_the_indicators_of_parquet_even_after_an_update(catfold):
    for suffix in ("csv", "parquet"):
        for name, cells in (("t", [2, 10, 1, 9]), ("more", [30, 30])):
            getattr(pd.DataFrame({"x": cells}), f"to_{suffix}")(f"{name}.{suffix}", index=False)
        flags = "--columns x --features onehot,ordinal --max-levels 5"
        catfold(f"encode t.{suffix} {flags} -o out.csv --save {suffix}")
        catfold(f"update {suffix} more.{suffix}")
    rows = pd.DataFrame({"x": [1, 2, 9, 10, 30]})
    assert cf.load("csv").transform(rows).equals(cf.load("parquet").transform(rows))


@pytest.mark.parametrize(
    ("name", "X", "codes"),
    [
        ("int-edges", cut(int), [1, 0, 2]),
        ("int-edges", cut(float), [1, 0, 2]),
        ("float-edges", cut(int), [1, 0, 2]),
        ("float-edges", cut(float), [1, 0, 2]),
        ("huge", pd.DataFrame({"x": HUGE[:3]}, dtype=object), [2, 1, 0]),
    ],
)
def test_released_files_keep_their_codes(name, X, codes):
    for encoder in (released(name), released(name).partial_fit(X, allow_repeat=True)):
        close(vector(encoder.transform(X)), codes)
        back = encoder.inverse_transform(encoder.transform(X))
        close(vector(encoder.transform(back)), codes)
