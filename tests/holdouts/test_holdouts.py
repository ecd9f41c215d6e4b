"""Groups and time."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from tables import close, plain, trips

import catfold as cf
from catfold.holdouts.folds import FoldRule, deal_evenly, fold_of_position, folds_of_rows


def test_each_block_holds_every_fold_and_batches_agree():
    folds = folds_of_rows(0, 7_000, 7, 3)
    assert (np.sort(folds.reshape(-1, 7)) == np.arange(7)).all()
    assert (folds == fold_of_position(np.arange(7_000), 7, 3)).all()
    assert (folds[1_234:1_300] == folds_of_rows(1_234, 66, 7, 3)).all()


@pytest.mark.parametrize("step", [1, 10, 1_000, 2**32])
def test_many_groups_are_spread_whatever_their_step(step):
    ids = np.arange(-2_000, 3_000) * step
    folds = FoldRule(10, 0).deal_groups(pa.array(ids))
    assert np.bincount(folds).min() > 420
    assert (folds == FoldRule(10, 0).deal_groups(pa.array(map(str, ids), pa.large_string()))).all()


def test_few_lopsided_groups_are_balanced():
    sizes = np.array([1.0, 100, 2, 3, 4])
    folds = deal_evenly(pa.array(list("abcde")), sizes, 3, 0)
    assert sorted(np.bincount(folds, sizes)) == [5, 5, 100]


@pytest.mark.parametrize("groups", [3, 23])
def test_a_group_never_sees_itself(groups):
    data = trips().assign(school=lambda d: d.school % groups)
    encoder = cf.TargetEncoder("shop", smooth=4, cv=cf.Folds(5, by="school"))
    before = encoder.fit_transform(data, "amount").shop
    close(
        cf.TargetEncoder("shop", smooth=4, cv=5)
        .fit_transform(data, "amount", groups=data.school)
        .shop,
        before,
    )
    after = encoder.fit_transform(
        data.assign(amount=data.amount + 50 * (data.school == 1)), "amount"
    ).shop
    close(after[data.school == 1], before[data.school == 1])
    shuffled = data.sample(frac=1, random_state=0)
    close(encoder.fit_transform(shuffled, "amount").shop.sort_index(), before)


def test_groups_reach_a_splitter():
    data = trips().assign(school=lambda d: d.school % 3)
    ours = plain(columns="shop", cv=GroupKFold(3)).fit_transform(data, "amount", groups="school")
    visible = data.school.to_numpy()[None] != data.school.to_numpy()[:, None]
    close(
        ours.shop,
        reference.encode(
            data.shop.to_numpy(), data.amount.to_numpy(), np.ones(600), 0, visible, False
        ),
    )


def test_columns_inside_groups_are_left_out_or_warned_of():
    data = trips()[["shop", "state", "amount"]].assign(town=lambda d: d.state + d.shop)
    encoder = cf.TargetEncoder(cv=cf.Folds(3, by="state")).fit(data, "amount")
    assert (encoder.columns_, encoder.skipped_) == (["shop"], ["town"])
    with pytest.warns(cf.CatfoldWarning, match="'town'.*one group"):
        encoder.set_params(columns=["town"]).fit(data, "amount")


@pytest.mark.parametrize("splitter", [ShuffleSplit(random_state=0), TimeSeriesSplit()], ids=type)
def test_a_splitter_must_test_each_row_once(splitter):
    with pytest.raises(cf.CatfoldError, match="each row once"):
        cf.TargetEncoder(cv=splitter).fit_transform(trips(), "amount")


def days(numbers):
    return pd.Timestamp("2024-03-01") + pd.to_timedelta(numbers, unit="D")


@pytest.mark.parametrize(
    ("convert", "delay"),
    [
        (lambda day: day, 3),
        (lambda day: day / 2, 1.5),
        (days, timedelta(days=3)),
        (lambda day: days(day).dt.date, np.timedelta64(3, "D")),
        (
            lambda day: (
                days(day).dt.as_unit("ns").dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
            ),
            pd.Timedelta("3D"),
        ),
    ],
)
@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas])
def test_past_sees_only_labels_known_strictly_before(convert, delay, table):
    data = trips(200)
    day, wait = data.day.to_numpy(), data.school.to_numpy() % 4
    X = table(data.assign(time=convert(data.day), known=convert(data.day + wait)))
    for cv, known in [
        (cf.Past("time"), day),
        (cf.Past("time", delay), day + 3),
        (cf.Past("time", known_at="known"), day + wait),
    ]:
        expected = reference.encode(
            data.shop.to_numpy(),
            data.amount.to_numpy(),
            np.ones(200),
            2,
            known[None] < day[:, None],
            True,
        )
        close(plain(columns="shop", smooth=2, cv=cv).fit_transform(X, "amount")["shop"], expected)


@pytest.mark.parametrize(
    ("change", "cv", "message"),
    [
        ({"day": [1, None, 3]}, cf.Past("day"), "'day' is missing in 1 rows"),
        ({"day": days([1, np.nan, 3])}, cf.Past("day"), "'day' is missing"),
        ({"known": [1, 1, 3]}, cf.Past("day", known_at="known"), "'known' is before column 'day'"),
        ({"known": days([1, 2, 3])}, cf.Past("day", known_at="known"), "'known' holds times"),
        ({"day": list("abc")}, cf.Past("day"), "'day' holds text"),
        ({}, cf.Past("day", timedelta(1)), "delay as a number"),
        ({}, cf.Past("dya"), "Did you mean 'day'"),
    ],
)
def test_bad_times(change, cv, message):
    with pytest.raises(cf.CatfoldError, match=message):
        cf.TargetEncoder(cv=cv).fit_transform(
            pd.DataFrame({"x": list("aab"), "day": [1, 2, 3]} | change), [1, 0, 1]
        )


def test_a_negative_delay_is_refused():
    with pytest.raises(cf.CatfoldError, match="'day'"):
        cf.Past("day", -1)


def test_one_level_costs_another_no_precision():
    X = pd.DataFrame({"x": list("aabb"), "day": [8, 9, 3, 4]})
    assert plain(cv=cf.Past("day")).fit_transform(X, [1e18, 1, 3, 5]).x[3] == 3


def test_a_delay_past_the_end_of_time():
    X = pd.DataFrame(
        {"x": list("aaa"), "day": pd.to_datetime(["2020-01-01", "2020-01-05", pd.Timestamp.max])}
    )
    close(plain(cv=cf.Past("day", timedelta(1))).fit_transform(X, [10, 20, 90]).x, [40, 10, 15])
