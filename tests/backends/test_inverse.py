"""`inverse_transform` gives the types of the fit."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest

import catfold as cf

WORDS, DAYS = ["mid", "low", None], [date(2024, 1, 31), date(2023, 1, 1), None]
SIZES = ["low", "unused", "mid"]
PANDAS = [
    pd.Categorical(WORDS, SIZES, ordered=True),
    pd.Categorical(WORDS, pd.Index(SIZES, dtype=object)),
    pd.Categorical([3, 1, None], np.array([3, 2, 1], np.int8), ordered=True),
    pd.Categorical(pd.to_datetime(DAYS, utc=True)),
    pd.Categorical([True, False, None]),
    pd.cut([7, 1, -1], [0, 5, 10, 20]),
    pd.cut([7, 1, -1], [0, 2.5, np.inf], right=False),
    pd.cut(pd.to_datetime(DAYS), pd.to_datetime(["2022-01-01", "2024-01-01", "2025-01-01"])),
    pd.arrays.IntervalArray.from_breaks([0, 5, 10, 20]),
    pd.PeriodIndex(["2024-01", "2023-05", None], freq="M"),
    *(np.array([3, 1, 0], kind) for kind in ("int8", "uint16", "uint64", "float16", "bool")),
    np.array([0.1, 2, np.nan], "float32"),
    *(pd.array([1, 0, None], kind) for kind in ("Int8", "UInt64", "Float32", "boolean")),
    *(pd.array([1, 0, 1], kind) for kind in ("Int32", "UInt8", "boolean", "int16[pyarrow]")),
    pd.array([2**62 + 1, 2**62, None], "Int64"),
    *(pd.Series(WORDS, dtype=kind) for kind in (None, object, "string[python]", "string[pyarrow]")),
    pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())),
    pd.Series(DAYS),
    pd.Series([1, 2, None], dtype=object),
    pd.Series([2**70, 2, None], dtype=object),
    pd.Series([Decimal("1.5"), Decimal("2.5"), None]),
    pd.to_datetime(DAYS).as_unit("s"),
    pd.to_datetime(DAYS).tz_localize("Asia/Tokyo"),
    pd.to_timedelta([1, 2, None], "h"),
    pd.array([None] * 3, "Int8"),
]
POLARS = [
    pl.Series(WORDS, dtype=pl.Enum(SIZES)),
    pl.Series(WORDS, dtype=pl.Categorical),
    pl.Series(WORDS * 20_000, dtype=pl.Categorical),
    pl.Series(WORDS),
    pl.Series(DAYS),
    *(pl.Series([1, 0, None]).cast(kind) for kind in (pl.Int8, pl.UInt32, pl.Float32, pl.Boolean)),
    pl.Series([2**70, 0, None], dtype=pl.Int128),
    pl.Series([Decimal("1.50"), None], dtype=pl.Decimal(5, 2)),
    pl.Series(DAYS).cast(pl.Datetime("ms", "UTC")),
    pl.Series([time(17, 45), None]),
    pl.Series([timedelta(1), None]),
    pl.Series([b"a", None]),
]
ARROW = [
    *(pa.array(WORDS, kind) for kind in (pa.string(), pa.string_view(), pa.binary())),
    *(pa.array([1, 0, None], kind) for kind in (pa.int8(), pa.float32(), pa.date32())),
    pa.array([datetime(2024, 1, 31), None], pa.timestamp("s", "UTC")),
    pa.DictionaryArray.from_arrays(pa.array([2, 0, None], pa.int8()), SIZES, ordered=True),
    pa.array([5, 3, None], pa.int16()).dictionary_encode(),
]
encoders = pytest.mark.parametrize("kind", [cf.OrdinalEncoder, cf.OneHotEncoder])


def round_trips(encoder, X, tmp_path):
    encoded = encoder.fit_transform(X)
    encoder.save(tmp_path / "m")
    return [fitted.inverse_transform(encoded) for fitted in (encoder, cf.load(tmp_path / "m"))]


@encoders
@pytest.mark.parametrize("values", PANDAS, ids=lambda values: str(values.dtype))
def test_pandas(kind, values, tmp_path):
    X = pd.DataFrame({"x": values, "other": pd.Series([[1], "a", 2.5]), "n": PANDAS[2]})
    X.index = [7, 7, 5]
    for back in round_trips(kind("x"), X, tmp_path):
        pd.testing.assert_frame_equal(back, X, check_exact=True)


@encoders
@pytest.mark.parametrize("values", POLARS, ids=lambda values: str(values.dtype))
def test_polars(kind, values, tmp_path):
    X = pl.DataFrame({"x": values, "other": values})
    for back in round_trips(kind("x"), X, tmp_path):
        polars.testing.assert_frame_equal(back, X)


@encoders
@pytest.mark.parametrize("values", ARROW, ids=lambda values: str(values.type))
def test_arrow(kind, values, tmp_path):
    X = pa.table({"x": values})
    for back in round_trips(kind("x"), X, tmp_path):
        assert back.equals(X)


@encoders
@pytest.mark.parametrize("dtype", ["int8", "float32", "bool", "U1", "datetime64[D]", object])
def test_numpy(kind, dtype, tmp_path):
    X = np.array([[1, 0], [0, 0], [1, 1]]).astype(dtype)
    for back in round_trips(kind(), X, tmp_path):
        np.testing.assert_array_equal(back, X, strict=True)


def test_a_sparse_matrix_gives_back_every_column(tmp_path):
    X = pd.DataFrame({"x": PANDAS[0], "n": pd.array([1, None, 3], "Int8"), "flag": True})
    for back in round_trips(cf.OneHotEncoder(sparse=True), X, tmp_path):
        pd.testing.assert_frame_equal(back, X)


def test_a_lazy_fit_remembers_types(lazy):
    X = pa.table({"x": pa.array([3, 1], pa.int8()), "day": DAYS[:2]})
    encoder = cf.OrdinalEncoder("all").fit(lazy(X))
    assert encoder.inverse_transform(encoder.transform(X)).equals(X)


def test_a_lazy_fit_remembers_an_enum():
    X = pl.DataFrame({"x": POLARS[0], "z": POLARS[1]})
    encoder = cf.OneHotEncoder()
    back = encoder.inverse_transform(encoder.fit_transform(X.lazy()).collect())
    polars.testing.assert_frame_equal(back, X)


def test_another_library_gets_the_nearest_type():
    encoder = cf.OrdinalEncoder().fit(pd.DataFrame({"x": PANDAS[0]}))
    back = encoder.inverse_transform(pl.DataFrame({"x": [2, 0, -1]}))
    polars.testing.assert_frame_equal(back, pl.DataFrame({"x": POLARS[0]}))


@pytest.mark.parametrize(("dtype", "wider"), [("int8", "Int8"), ("bool", "boolean")])
def test_only_a_missing_result_widens_the_type(dtype, wider):
    X = pd.DataFrame({0: np.array([0, 1], dtype)})
    back = cf.OrdinalEncoder("all").fit(X).inverse_transform(pd.DataFrame({0: [1, -1]}))
    pd.testing.assert_frame_equal(back, pd.DataFrame({0: pd.array([1, None], wider)}))
    back = cf.OrdinalEncoder().fit(X.to_numpy()).inverse_transform(np.array([[1], [-1]]))
    assert back.tolist() == [[1], [None]]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (np.int8([1]), [1, 300]),
        (np.int8([1]), [1, 2.5]),
        ([np.nan], ["7", "8"]),
        (np.float32([0.5]), [0.5, 0.1]),
        (pd.Categorical(np.int8([1])), pd.Categorical([1, 300])),
        (pd.Categorical(["a"]), pd.Categorical(["a", *map("b{:03}".format, range(200))])),
        (
            pd.Categorical(["l", "h"], list("lh"), True),
            pd.Categorical(list("hm"), list("lmh"), True),
        ),
        (pd.cut([1], [0, 5]), pd.cut([1, 6], [0, 5, 7.5])),
    ],
)
def test_levels_from_an_update_come_back_whole(first, later):
    X = pd.DataFrame({"x": later})
    encoder = cf.OrdinalEncoder("x").fit(pd.DataFrame({"x": first})).partial_fit(X)
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoder.transform(X)), X)


def test_a_given_order_does_not_change_the_type():
    X = pd.DataFrame({"x": PANDAS[0]})
    encoder = cf.OrdinalEncoder(order=["mid", "listed", "low"])
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoder.fit_transform(X)), X)
    assert encoder.inverse_transform(pd.DataFrame({"x": [1]})).x.tolist() == ["listed"]


def test_tidied_levels_come_back_as_their_categories():
    X = pd.DataFrame({"x": pd.Categorical(["Low", " High"]), "z": np.int8([1, 2])})
    encoder = cf.OrdinalEncoder(["x", ("x", "z")], ignore_case=True, trim=True)
    back = encoder.inverse_transform(encoder.fit_transform(X).drop(columns="z"))
    pd.testing.assert_frame_equal(back, X)


def test_a_remembered_type_holds_none_of_the_rows(make, tmp_path):
    cf.OrdinalEncoder().fit(make({"x": ["a rather long name", "another"] * 500})).save(
        tmp_path / "m"
    )
    assert (tmp_path / "m").stat().st_size < 8_000
