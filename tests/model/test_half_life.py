"""`half_life="auto"`."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected
from tables import close

import catfold as cf

AUTO = cf.Past("day", half_life="auto")


def sales(seed=0, rows=6_000, step=0.15):
    """The effects of shops wander, and those of items stay."""
    rng = np.random.default_rng(seed)
    shop, item, day = (rng.integers(0, size, rows) for size in (15, 300, 200))
    wander = rng.normal(0, step, (200, 15)).cumsum(axis=0)
    wander -= wander.mean(axis=1, keepdims=True)
    y = wander[day, shop] + rng.normal(size=300)[item] + rng.normal(size=rows)
    keys = {"shop": shop.astype(str), "item": item.astype(str)}
    return pd.DataFrame({"id": np.arange(rows), **keys, "day": day, "y": y})


@pytest.mark.parametrize("seed", range(3))
def test_each_column_gets_the_memory_that_suits_it(seed, kernels):
    data = sales(seed)
    early, late = data[data.day < 195], data[data.day >= 195]
    auto, plain = (cf.TargetEncoder(cv=cv).fit(early, "y") for cv in (AUTO, cf.Past("day")))
    assert 2 <= auto.half_life_["shop"] <= 32
    assert auto.half_life_["item"] is None
    errors = [((x.transform(late).shop - late.y) ** 2).mean() for x in (auto, plain)]
    assert errors[0] < 0.95 * errors[1]
    assert auto.transform(late).item.equals(plain.transform(late).item)


def test_without_drift_there_is_seldom_one():
    fits = (cf.TargetEncoder(cv=AUTO).fit(sales(seed, 2_000, 0), "y") for seed in range(10))
    assert sum(x is not None for fit in fits for x in fit.half_life_.values()) <= 1


def test_the_choice_can_be_given_again_and_stays_in_updates(tmp_path):
    data = sales().assign(day=lambda x: pd.to_datetime(x.day, unit="D"))
    encoder = cf.TargetEncoder("shop", cv=AUTO)
    found = encoder.fit_transform(data[:4_000], "y")
    span = encoder.half_life_["shop"]
    assert isinstance(span, timedelta)
    fixed = cf.TargetEncoder("shop", cv=cf.Past("day", half_life=span))
    close(found.shop, fixed.fit_transform(data[:4_000], "y").shop)
    encoder.save(tmp_path / "m")
    updated = cf.load(tmp_path / "m").partial_fit(data[4_000:], "y")
    assert updated.half_life_ == {"shop": span}
    new = data[["shop"]][:99]
    close(updated.transform(new), fixed.fit(data, "y").transform(new))
    with pytest.raises(cf.CatfoldError, match="differ in the half_life or window of 'shop'"):
        encoder.merge(cf.TargetEncoder("shop", cv=AUTO).fit(sales(step=0), "y"))


@pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)
def test_lazy_tables_choose_the_same(lazy):
    data, encoder = sales(rows=2_000), cf.TargetEncoder(cv=AUTO)
    expected = encoder.fit_transform(data, "y")
    assert encoder.half_life_["shop"]
    close(collected(encoder.fit_transform(lazy(pa.table(data)), "y")), expected)


def test_found_crosses_and_late_labels():
    data = sales().assign(side=lambda x: (x.id % 2).astype(str), known=lambda x: x.day + x.id % 7)
    data["y"] = data.y.where(data.side == "0", -data.y)
    data["y"] += 2 * (data.shop.astype(int) % 2) * (data.id % 2 - 0.5)
    encoder = cf.TableEncoder(
        ["shop", "side"], cv=cf.Past("day", known_at="known", half_life="auto")
    )
    assert encoder.fit(data, "y").half_life_["shop_x_side"]


@pytest.mark.parametrize("days", [[1], [1, 1, 1], [1, 2, 3]])
def test_too_few_rows_to_choose(days):
    data = pd.DataFrame({"x": "a", "day": days, "y": np.arange(len(days)) + 0.5})
    assert cf.TargetEncoder(cv=AUTO).fit(data, "y").half_life_ == {"x": None}


def test_it_needs_labels():
    with pytest.raises(cf.CatfoldError, match="chosen by the labels"):
        cf.TableEncoder(features=["frequency"], cv=AUTO).fit(sales())


@pytest.mark.parametrize("past", [AUTO, cf.Past("day", window=[20, 50])], ids=repr)
def test_ranking_follows_recent_rows(past):
    gains = (cf.rank(sales(), "y", cv=cv).set_index("column").gain for cv in (past, cf.Past("day")))
    assert next(gains).shop > 1.2 * next(gains).shop


def test_no_half_life_is_far_shorter_than_the_step_between_times():
    days = np.arange(3_000) // 100
    rows = pd.DataFrame({"x": [*"ab"] * 1_500, "t": days})
    encoder = cf.TargetEncoder("x", cv=cf.Past("t", half_life="auto"))
    assert encoder.fit(rows, days + 0.5).half_life_ == {"x": 0.5}
