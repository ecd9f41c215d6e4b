"""Hierarchies, weight of evidence, spreads, quantiles and pooling, each against a slow
reference.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from tables import B, close, plain, trips

import catfold as cf

DATA = trips(150).fillna("none")
HOLDOUTS = {
    "none": (None, lambda row: DATA),
    "folds": (KFold(3), lambda row: DATA[DATA.id // 50 != row.id // 50]),
    "past": (cf.Past("day"), lambda row: DATA[DATA.day < row.day]),
}
holdouts = pytest.mark.parametrize("holdout", HOLDOUTS)


def check(encoder, target, holdout, slow):
    cv, visible = HOLDOUTS[holdout]
    result = encoder.set_params(cv=cv).fit_transform(DATA, target).city
    rows = [row for row in DATA.itertuples() if len(visible(row)) > 1]
    close(result[[row.id for row in rows]], [slow(row, visible(row)) for row in rows])


@holdouts
def test_hierarchy(holdout):
    def slow(row, seen):
        value = seen.amount.mean()
        for name in ("shop", "state", "city"):
            seen = seen[seen[name] == getattr(row, name)]
            value = (seen.amount.sum() + 2 * value) / (len(seen) + 2)
        return value

    check(
        cf.TargetEncoder("city", smooth=2, parents={"city": "state", "state": "shop"}),
        "amount",
        holdout,
        slow,
    )


def test_a_new_city_gets_its_state():
    encoder = cf.TargetEncoder(["state", "city"], parents={"city": "state"}).fit(DATA, "amount")
    result = encoder.transform(
        pd.DataFrame(
            {"state": ["s1", "s2", "new", "s1", "s2"], "city": ["new", "new", "c1", "c1", "c1"]}
        )
    )
    close(result.city[:3], result.state[:3])
    assert result.city.nunique() == 5
    assert list(encoder.table("city"))[:2] == ["parent_state", "level"]
    with pytest.raises(cf.CatfoldError, match="circle"):
        encoder.set_params(parents={"city": "state", "state": "city"}).fit(DATA, "amount")


@holdouts
@pytest.mark.parametrize("m", [0, 3])
def test_weight_of_evidence(holdout, m):
    def slow(row, seen):
        own, rate = seen[seen.city == row.city].late, seen.late.mean()
        if not len(own) or rate in (0, 1):
            return 0
        cells = np.array([own.sum() + m * rate, (1 - own).sum() + m * (1 - rate)])
        events, others = cells if cells.all() else cells + 0.5
        return np.log(events / others) - np.log(rate / (1 - rate))

    check(cf.WoEEncoder("city", smooth=m), "late", holdout, slow)


def test_weight_of_evidence_follows_the_positive_class():
    X, encoder = pd.DataFrame(B), cf.WoEEncoder(smooth=0, cv=None)
    expected = encoder.fit_transform(X, [2, 2, 1, 1, 1, 1])
    assert np.isfinite(expected.x).all()
    assert expected.x[0] > 0 > expected.x[5]
    close(encoder.fit_transform(X, ["bad"] * 2 + ["good"] * 4), -expected)
    close(encoder.set_params(positive="bad").fit_transform(X, ["bad"] * 2 + ["good"] * 4), expected)
    with pytest.raises(cf.CatfoldError, match="3 classes"):
        cf.WoEEncoder().fit(X, [0, 1, 2, 0, 1, 2])


@holdouts
@pytest.mark.parametrize("m", [0, 3])
def test_standard_deviation(holdout, m):
    def slow(row, seen):
        own = seen[seen.city == row.city].amount
        if len(own) < 2:
            return seen.amount.std()
        return np.sqrt(np.average([own.var(), seen.amount.var()], weights=[len(own) - 1, m]))

    check(cf.TargetEncoder("city", smooth=m, statistic="std"), "amount", holdout, slow)


@pytest.mark.parametrize("holdout", ["none", "folds"])
@pytest.mark.parametrize(
    ("statistic", "share", "m"), [("median", 0.5, 0), (0.9, 0.9, 3), (1.0, 1, 0)]
)
def test_quantiles(holdout, statistic, share, m):
    def slow(row, seen):
        own, prior = seen[seen.city == row.city].amount, seen.amount.quantile(share)
        return (
            np.average([own.quantile(share), prior], weights=[len(own), m]) if len(own) else prior
        )

    check(cf.TargetEncoder("city", smooth=m, statistic=statistic), "amount", holdout, slow)


@pytest.mark.parametrize(("statistic", "truth"), [("std", [1, 4]), (0.9, [1.28, 5.13])])
def test_learned_smoothing_follows_the_statistic_not_the_mean(statistic, truth):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(8_000) % 2, rng.integers(0, 400, 8_000)])
    result = plain(smooth="auto", statistic=statistic).fit_transform(
        X, rng.normal(0, 1 + 3 * X[:, 0])
    )
    assert result[:2, 0] == pytest.approx(truth, rel=0.06)
    assert result[:, 1].std() < 0.45


@pytest.mark.parametrize(
    ("parameters", "target", "weight", "message"),
    [
        ({"cv": "ordered"}, "amount", None, "Use folds"),
        ({}, "amount", "weight", "sample_weight"),
        ({}, "kind", None, "classes"),
    ],
)
def test_what_quantiles_cannot_do(parameters, target, weight, message):
    with pytest.raises(cf.CatfoldError, match=message):
        cf.TargetEncoder(statistic="median", **parameters).fit(DATA, target, sample_weight=weight)


def test_under_past_a_level_is_rare_until_it_has_enough_earlier_rows():
    def slow(row, seen):
        own = seen[seen.city == row.city].amount
        return (own if len(own) >= 4 else seen.amount).mean()

    check(cf.TargetEncoder("city", smooth=0, min_count=4), "amount", "past", slow)


@pytest.mark.parametrize("holdout", ["none", "folds"])
@pytest.mark.parametrize("parents", [None, {"city": "state"}])
def test_pooling_equals_renaming_the_rare_levels(holdout, parents):
    size = DATA.groupby(["state", "city"] if parents else "city").id.transform("size")
    renamed = DATA.assign(city=DATA.city.where(size >= 6, "rare"))
    encoder = cf.TableEncoder(
        "city",
        features=["target", "frequency", "log_count"],
        crosses=None,
        parents=parents,
        cv=HOLDOUTS[holdout][0],
    )
    expected = encoder.fit_transform(renamed, "amount").filter(like="city")
    close(
        encoder.set_params(min_count=6).fit_transform(DATA, "amount").filter(like="city"), expected
    )
    assert encoder.table("city")["count"].min() < 6


def test_information_value_ignores_the_scale_of_weights():
    X, y = pd.DataFrame({"x": ["a"] * 500 + ["b"] * 500}), [1] * 100 + [0] * 900
    values = [
        cf.WoEEncoder().fit(X, y, np.full(1000, scale)).information_value_["x"]
        for scale in (1, 1e-3, 7)
    ]
    close(values, [values[0]] * 3)
