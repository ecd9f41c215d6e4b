import pickle
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import B_Y, close, plain, vector

import catfold as cf
from catfold.keys.levels import Levels
from catfold.keys.values import Spelling

pytestmark = pytest.mark.usefixtures("kernels")
A, SECOND, PRIOR = 2 / 3, 0, 1 / 3
BIG = 2**53


def frame(values, dtype=None):
    if isinstance(values, pl.Series | pa.Array):
        return (
            pl.DataFrame({"x": values})
            if isinstance(values, pl.Series)
            else pa.table({"x": values})
        )
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def fitted(first, second, dtype=None, **parameters):
    return plain(columns="x", **parameters).fit(frame([first] * 3 + [second] * 3, dtype), B_Y)


@pytest.mark.parametrize(
    ("levels", "later", "expected"),
    [
        ((1, 2), [1.0, 2.0, np.nan, 1.5], [A, SECOND, PRIOR, PRIOR]),
        ((1, 2), ["1", "2", "3", None, "1.0"], [A, SECOND, PRIOR, PRIOR, A]),
        (("1", "2"), [1, 2, 3], [A, SECOND, PRIOR]),
        (("1", "b"), [1.0, np.nan], [A, PRIOR]),
        ((1.0, 2.5), np.array([1, 2], np.uint8), [A, PRIOR]),
        ((0.0, 2.5), np.array([-0.0, 2.5], np.float32), [A, SECOND]),
        ((0.1, 2), [Decimal("0.1"), Decimal(2)], [A, SECOND]),
        ((True, False), ["true", "FALSE"], [A, SECOND]),
        ((BIG, BIG + 1, "Int64"), pd.array([BIG + 1, None, BIG], "Int64"), [SECOND, PRIOR, A]),
        ((BIG + 1, 2), [float(BIG)], [PRIOR]),
        ((2**64 - 1, 2, "uint64"), [str(2**64 - 1), "2"], [A, SECOND]),
        ((2**70, 2, object), [2**70 + 1, 2**70], [PRIOR, A]),
        ((None, "b"), pd.array([None, np.nan, pd.NA, "nan", ""], object), [A, A, A, PRIOR, PRIOR]),
        ((None, "b"), pl.Series([None, "b", ""]), [A, SECOND, PRIOR]),
        ((None, "b"), [np.nan], [A]),
        ((None, 2.0), pl.Series([None, np.nan]), [A, A]),
        ((None, None), ["a", None], [PRIOR, PRIOR]),
        ((1, "b", object), [1, "b"], [A, SECOND]),
        (("a", "b"), pd.Categorical(["b", "a", None], ["z", "b", "a"]), [SECOND, A, PRIOR]),
        (("a", "b"), pl.Series(["b", None, "a"], dtype=pl.Categorical), [SECOND, PRIOR, A]),
        (("a", "b", pd.CategoricalDtype(["u", "b", "a"])), ["a", "u"], [A, PRIOR]),
        (
            (date(2024, 1, 1), date(2024, 1, 2)),
            pd.to_datetime(["2024-01-02", None]),
            [SECOND, PRIOR],
        ),
        ((date(2024, 1, 1), date(2024, 1, 2)), ["2024-01-01"], [A]),
        ((datetime(2024, 1, 1, tzinfo=UTC), None), pd.to_datetime(["2024-01-01 01:00+01:00"]), [A]),
    ],
)
def test_levels_compare_by_value(levels, later, expected):
    encoder = fitted(*levels)
    close(vector(encoder.transform(frame(later))), expected)


@pytest.mark.parametrize(
    ("levels", "later", "message"),
    [
        (("007", "7"), [7], "'x' was text.*int64 now.*ambiguous"),
        (("007", "8"), [7], "could be '7' or '007'"),
        (("a", "b"), [1], "'x' was text.*int64 now"),
        ((0.1, 0.2, "float32"), [0.1], "float32 when fitted"),
        ((0.1, 0.2), np.array([0.1], np.float32), "or the reverse"),
        ((7, 8), ["007"], "'x' was int64.*text now"),
        ((7, 8), ["seven"], "'x' was int64.*text now"),
        ((7, 8), [date(2024, 1, 1)], "'x' was int64"),
        (("a", "b"), [[1], [2]], "'x' holds list"),
        (("a", "b"), ["a", {"k": 1}], "'x' holds dict"),
    ],
)
def test_values_that_cannot_be_matched(levels, later, message):
    with pytest.raises(cf.CatfoldError, match=message):
        fitted(*levels).transform(frame(later))


@pytest.mark.parametrize(
    "values",
    [
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.interval_range(0, 2),
        pd.cut([1, 9], 2),
        [UUID(int=1), UUID(int=2)],
        pd.to_timedelta([1, 2], unit="h"),
    ],
    ids=type,
)
def test_other_objects_are_levels_in_tables_and_records(values):
    X = frame(values).loc[[0, 0, 0, 1, 1, 1]]
    encoder = plain(columns="x").fit(X, B_Y)
    close(encoder.transform(X.astype(object))["x"], [A] * 3 + [SECOND] * 3)
    close(encoder.transform_one({"x": X.x.iloc[0]})["x"], A)


def test_unseen_error_counts_and_quotes():
    with pytest.raises(
        cf.CatfoldError, match="'x' has 20,000 unseen values, such as 'n0', 'n1'"
    ) as caught:
        fitted("a", "b", unseen="error").transform(frame([f"n{i}" for i in range(20_000)]))
    assert len(str(caught.value)) < 300


def test_case_and_spaces_count_unless_told_otherwise():
    later = frame(["É", "é", " é ", "", None])
    close(vector(fitted("É", None).transform(later)), [A, PRIOR, PRIOR, PRIOR, SECOND])
    close(
        vector(fitted("É", None, ignore_case=True, trim=True).transform(later)),
        [A, A, A, SECOND, SECOND],
    )


def test_a_cross_is_not_glued_text():
    X = pd.DataFrame({"a": ["p_q"] * 3 + ["p"] * 3, "b": ["r"] * 3 + ["q_r"] * 3})
    encoder = plain(columns=[("a", "b")]).fit(X, B_Y)
    result = encoder.transform(
        pd.DataFrame({"a": ["p_q", "p", "p", "z"], "b": ["r", "q_r", "r", "r"]})
    )
    assert list(result) == ["a", "b", "a_x_b_target"]
    close(result["a_x_b_target"], [A, SECOND, PRIOR, PRIOR])


texts = (
    st.none()
    | st.text("ab\0é", max_size=3)
    | st.builds(
        str.__add__,
        st.sampled_from(["x" * n for n in (7, 11, 15, 62, 130)]),
        st.text("ab\0", max_size=3),
    )
)


@given(
    st.lists(texts, min_size=1, max_size=40),
    st.lists(texts, max_size=40),
    st.integers(0, 3),
    st.sampled_from([pa.string(), pa.large_string(), pa.string_view()]),
)
def test_codes_equal_those_of_a_dict(first, later, cut, kind):
    def column(values):
        padded = pa.array(["pad"] * cut + values, kind)[cut:]
        return pa.chunked_array([padded[:cut], padded[cut:]])

    expected = {value: code for code, value in enumerate(dict.fromkeys(first))}
    levels, codes = Levels.learn("x", column(first), Spelling())
    assert levels.values.to_pylist() == list(expected)
    assert codes.tolist() == [expected[value] for value in first]
    assert levels.find(column(later)).tolist() == [expected.get(value, -1) for value in later]


@pytest.mark.filterwarnings("ignore::catfold.errors.LeakageWarning")
@pytest.mark.parametrize("text", [True, False])
def test_long_columns_give_the_same_values_on_any_number_of_threads(text):
    rng = np.random.default_rng(0)
    x = pl.Series(rng.zipf(1.1, 400_000) % 10**14).set(pl.Series(rng.random(400_000) < 0.01), None)
    X, y = pl.DataFrame({"x": x.cast(pl.String) if text else x}), rng.random(400_000)
    one, three = (cf.TargetEncoder("x", n_jobs=n_jobs) for n_jobs in (1, 3))
    assert one.fit_transform(X, y).equals(three.fit_transform(X, y))
    assert one.transform(X[1:]).equals(pickle.loads(pickle.dumps(three)).transform(X[1:]))
    counts = cf.FrequencyEncoder("x", normalize=False).fit(X)
    for rows in (slice(None), slice(10)):
        close(counts.transform(X[rows])["x"], X.select(pl.len().over("x"))["len"][rows])
