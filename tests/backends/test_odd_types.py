"""Unusual types in memory give the values of their plain twins, or are refused."""

from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tables import close, plain, vector

import catfold as cf
from catfold.backends.frames import fitted_types
from catfold.saving import file as saved

NUMBERS = [1, 2, 30, 1, 2, 30, 30, 1, 2, 1, 30, 2]
TEXTS, KEYS = [f"k{number}" for number in NUMBERS], list("aabbccaabbcc")
Y = [0.5, 1, 2, 0, 3, 1, 4, 2, 1, 0, 2, 5]


def opaque(values):
    return pa.ExtensionArray.from_storage(pa.opaque(values.type, "odd", "someone"), values)


def categories(values):
    return pa.DictionaryArray.from_arrays(
        pa.array([[1, 2, 30].index(x) for x in NUMBERS]), values[:3]
    )


DECIMALS = [pa.decimal32(5, 1), pa.decimal64(17, 1), pa.decimal256(50, 1)]
NUMERIC = {
    **{str(kind): pa.array(map(Decimal, NUMBERS), kind) for kind in DECIMALS},
    "float16": pa.array(np.array(NUMBERS, np.float16)),
    "runs": pc.run_end_encode(pa.array([7, 7, *NUMBERS]))[2:],
    "extension": opaque(pa.array(NUMBERS)),
    "Int128": pl.Series(NUMBERS, dtype=pl.Int128),
    "UInt128": pl.Series(NUMBERS, dtype=pl.UInt128),
    "number objects": pl.Series(NUMBERS, dtype=pl.Object),
    "long double": pd.Series(NUMBERS, dtype=np.longdouble),
    "pandas decimal32": pd.Series(map(Decimal, NUMBERS), dtype=pd.ArrowDtype(DECIMALS[0])),
}
UUIDS = pa.array([UUID(int=number).bytes for number in NUMBERS], pa.uuid())
OTHER_LEVELS = {
    "runs of text": pc.run_end_encode(pa.array([None if x == "k1" else x for x in TEXTS])),
    "extension of text": opaque(pa.array(TEXTS)),
    "uuid": UUIDS,
    "string views": pa.array(TEXTS, pa.string_view()),
    "binary views": pa.array(TEXTS, pa.binary_view()),
    "decimal32 categories": categories(NUMERIC[str(DECIMALS[0])]),
    "view categories": categories(pa.array(TEXTS, pa.string_view())),
    "uuid categories": categories(UUIDS),
    "long Int128": pl.Series([2**100 + number for number in NUMBERS], dtype=pl.Int128),
    "objects": pl.Series(TEXTS, dtype=pl.Object),
}
LISTS = [[number] for number in NUMBERS]
NO_LEVELS = {
    "list views": pa.array(LISTS, pa.list_view(pa.int64())),
    "extension of lists": opaque(pa.array(LISTS)),
    "list categories": categories(pa.array(LISTS)),
    "calendar intervals": pa.array([(x, 0, 0) for x in NUMBERS], pa.month_day_nano_interval()),
    "lists of Int128": pl.Series(LISTS, dtype=pl.List(pl.Int128)),
    "arrays of Int128": pl.Series(LISTS, dtype=pl.Array(pl.Int128, 1)),
    "structs of Int128": NUMERIC["Int128"].to_frame("a").to_struct(),
}
NULLS = {"null": pa.nulls(12), "Null": pl.Series([None] * 12)}


def each(columns):
    return pytest.mark.parametrize("column", columns.values(), ids=columns)


def table(column):
    make = {pl.Series: pl.DataFrame, pd.Series: pd.DataFrame}.get(type(column), pa.table)
    return make({"key": KEYS, "x": column})


def cells(column):
    return column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()


def by_key(*arguments):
    return cells(plain(columns="key").fit_transform(*arguments)["key"])


@each(NUMERIC | OTHER_LEVELS)
@pytest.mark.usefixtures("kernels")
def test_as_keys(column, tmp_path):
    rows, expected = table(column), cells(plain(columns="x").fit_transform(table(TEXTS), Y)["x"])
    encoder = plain(columns="x")
    close(cells(encoder.fit_transform(rows, Y)["x"]), expected)
    encoder.partial_fit(rows, Y, allow_repeat=True).save(tmp_path / "m")
    close(cells(cf.load(tmp_path / "m").transform(rows[1:4])["x"]), expected[1:4])
    ordinal = cf.OrdinalEncoder("x")
    codes = ordinal.fit_transform(rows)
    assert cells(ordinal.transform(ordinal.inverse_transform(codes))["x"]) == cells(codes["x"])


@each(NUMERIC)
def test_as_labels_and_weights(column):
    keys = pa.table({"key": KEYS})
    close(by_key(keys, column), by_key(keys, NUMBERS))
    close(by_key(keys, Y, column), by_key(keys, Y, NUMBERS))
    close(by_key(table(column), "x"), by_key(keys, NUMBERS))
    close(by_key(table(column), Y, "x"), by_key(keys, Y, NUMBERS))
    assert list(plain(target_type="multiclass").fit(keys, column).classes_) == [1, 2, 30]
    matrix = cf.OneHotEncoder("key", sparse=True).fit_transform(table(column))
    close(matrix.toarray()[:, -1], NUMBERS)


def test_runs_of_text_are_encoded_by_default():
    rows = table(pc.run_end_encode(pa.array(TEXTS)))
    assert plain().fit_transform(rows, Y) == plain().fit_transform(table(TEXTS), Y)


def test_labels_past_64_bits():
    keys = pa.table({"key": KEYS})
    labels = pl.Series([number << 100 for number in NUMBERS], dtype=pl.Int128)
    close(np.divide(by_key(keys, labels), 2.0**100), by_key(keys, NUMBERS))


@pytest.mark.parametrize("kind", [np.float16, np.float32])
@pytest.mark.usefixtures("kernels")
def test_narrow_labels_far_from_zero(kind):
    labels = np.array([1_000] * 10 + [0.25, 1_001], kind)
    keys = pa.table({"key": KEYS})
    close(vector(plain().fit_transform(keys, labels)), by_key(keys, labels.tolist()))


@each(NUMERIC | OTHER_LEVELS | NO_LEVELS | NULLS)
def test_passed_through(column):
    rows, encoder = table(column), cf.TableEncoder("key", cv=2)
    for result in (encoder.fit_transform(rows, Y), encoder.transform(rows[:5])):
        assert repr(cells(result["x"])) == repr(cells(column)[: len(result)])
        assert getattr(result["x"], "dtype", None) == getattr(column, "dtype", None)
        assert getattr(result["x"], "type", None) == getattr(column, "type", None)


@each(NO_LEVELS)
def test_refused_as_keys(column):
    with pytest.raises(cf.CatfoldError, match="column 'x' holds"):
        plain(columns="x").fit(table(column), Y)


@each(NO_LEVELS | NULLS)
def test_refused_as_labels_and_weights(column):
    for arguments in ([column], [Y, column]):
        with pytest.raises(cf.CatfoldError):
            plain().fit(pa.table({"key": KEYS}), *arguments)


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_too_long_for_the_header_of_a_file(monkeypatch, tmp_path, ordered):
    monkeypatch.setattr(fitted_types, "CATEGORY_BYTES", 10_000)
    monkeypatch.setattr(saved, "MAX_HEADER_BYTES", 20_000)
    names = [letter * 10_000 for letter in "cab"]
    rows = pd.DataFrame({"x": pd.Categorical(names[::-1], names, ordered=ordered)})
    encoder = cf.OrdinalEncoder()
    codes = encoder.fit_transform(rows)
    encoder.save(tmp_path / "m")
    pd.testing.assert_frame_equal(cf.load(tmp_path / "m").inverse_transform(codes), rows)
