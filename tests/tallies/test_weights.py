"""A weight is evidence and, with weight_type="counts", a number of rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from tables import close, trips

import catfold as cf

RNG = np.random.default_rng(0)
VIEWS = np.append(RNG.integers(200, 900, 120), 2)
CLICKS = np.append(RNG.binomial(VIEWS[:-1], RNG.normal(0.05, 0.012, 120)), 1)
ADS = pd.DataFrame({"ad": [f"ad{number}" for number in range(len(VIEWS))]})
RATES = ADS.assign(y=CLICKS / VIEWS, n=VIEWS)
CLASSES = pd.concat(
    [ADS.assign(y=1, n=CLICKS), ADS.assign(y=0, n=VIEWS - CLICKS)], ignore_index=True
)
EXPANDED = CLASSES.loc[CLASSES.index.repeat(CLASSES.n)].drop(columns="n")
NEW = pd.DataFrame({"ad": [*ADS.ad[-30:], "new"]})
added_up = pytest.mark.parametrize("data", [RATES, CLASSES], ids=["rates", "classes"])


def test_little_weight_is_little_evidence():
    rng = np.random.default_rng(1)
    views = np.append(rng.integers(100, 500, 600), [1, 1])
    rate = np.repeat(rng.normal(0.05, 0.012, 300), 2)
    y = np.append(rng.binomial(views[:-2], rate), [1, 0]) / views
    encoder = cf.TargetEncoder().fit(np.arange(602)[:, None] // 2, y, views)
    assert 0.05 < encoder.transform([[300]])[0, 0] < 0.06
    assert np.corrcoef(encoder.transform(np.arange(100)[:, None])[:, 0], rate[:200:2])[0, 1] > 0.6


def test_weights_that_follow_the_class_make_no_signal_of_noise():
    flat = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 200, (3_000, 1)), rng.random(3_000) < 0.03
        flat += np.ptp(cf.TargetEncoder(cv=None).fit_transform(X, y, np.where(y, 30, 1))) == 0
    assert flat >= 14


@added_up
@pytest.mark.parametrize(
    "encoder",
    [
        cf.TargetEncoder(),
        cf.TargetEncoder(statistic="std"),
        cf.TargetEncoder(smooth=20, min_count=300),
        cf.WoEEncoder(),
        cf.TableEncoder(),
    ],
    ids=repr,
)
def test_counts_give_the_values_of_the_expanded_table(encoder, data):
    expected = clone(encoder).fit(EXPANDED, "y").transform(NEW)
    counted = clone(encoder).set_params(weight_type="counts").fit(data, "y", "n")
    close(counted.transform(NEW), expected, 1e-7)
    assert expected.iloc[:, 0].nunique() > 10


@added_up
def test_counts_on_every_route(data, lazy, catfold):
    encoder = cf.TableEncoder(
        features=["target", "woe", "log_count"], cv=None, weight_type="counts"
    )
    expected = clone(encoder).set_params(weight_type="relative").fit(EXPANDED, "y").transform(NEW)
    close(clone(encoder).fit(lazy(pa.table(data)), "y", "n").transform(NEW), expected, 1e-7)
    data[:70].to_csv("a.csv", index=False)
    data[70:].to_csv("b.csv", index=False)
    data.to_csv("all.csv", index=False)
    options = "-t y --weight n --weight-type counts --features target,woe,log_count --cv none"
    catfold(f"encode all.csv -o out.csv --save m {options}")
    close(cf.load("m").transform(NEW), expected, 1e-7)
    encoder.partial_fit(data[:70], "y", "n").save("m")
    catfold("update m b.csv")
    close(cf.load("m").transform(NEW), expected, 1e-7)


@added_up
def test_an_added_up_table_is_never_constant_in_silence(data):
    with pytest.warns(cf.CatfoldWarning, match="'ad' is constant.*weight_type='counts'"):
        cf.TargetEncoder().fit(data, "y", "n")
    with pytest.warns(cf.CatfoldWarning, match="'ad' is constant in the training rows"):
        values = cf.TargetEncoder(weight_type="counts").fit_transform(data, "y", "n")
    assert values.ad.nunique() == 1


def test_the_constant_warning_tells_added_up_tables_from_ordinary_weights():
    for data in (
        CLASSES.assign(n=CLASSES.n / CLASSES.n.sum()),
        pd.concat([RATES, RATES[:1].assign(y=0.1 - RATES.y[0])]),
    ):
        with pytest.warns(cf.CatfoldWarning, match="weight_type='counts'"):
            cf.TargetEncoder().fit(data, "y", "n")
    with pytest.warns(cf.CatfoldWarning, match="weight_type='counts'"):
        cf.TargetEncoder().fit_transform(pd.concat([RATES, RATES[:1]]), "y", "n")
    data, race = trips(), np.arange(600) // 6
    cf.TargetEncoder(["id", "shop"]).fit(data, "late", 1 + data.id % 3)
    won = data.amount == data.amount.groupby(race).transform("max")
    cf.TargetEncoder().fit(race[:, None], won, np.where(won, 5, 1))


@pytest.mark.parametrize("dated", [True, False])
def test_the_click_row_and_the_other_row_of_a_cell_share_a_fold(lazy, dated):
    rng = np.random.default_rng(0)
    cells = ADS.loc[ADS.index.repeat(4)].assign(day=np.tile(np.arange(4) * dated, len(ADS)))
    clicks = rng.binomial(300, np.repeat(RATES.y.clip(upper=0.1), 4))
    data = pd.concat([cells.assign(y=1, n=clicks), cells.assign(y=0, n=300 - clicks)])
    data = pa.table(data.assign(id=np.arange(len(data))).reset_index(drop=True))
    encoder = cf.TargetEncoder(weight_type="counts", cv=cf.Folds(10, by="id"))
    values = encoder.fit_transform(data, "y", "n").to_pandas()
    close(values.ad[values.y == 1], values.ad[values.y == 0])
    assert 0.53 < roc_auc_score(values.y, values.ad, sample_weight=values.n) < 0.7
    close(collected(encoder.fit_transform(lazy(data), "y", "n")).ad, values.ad)
    with pytest.warns(cf.CatfoldWarning, match="weight_type='counts'"):
        cf.TargetEncoder().fit(data, "y", "n")
    if dated:
        relative = cf.TargetEncoder(smooth=20).fit_transform(data, "y", "n").to_pandas()
        close(relative.ad[values.y == 1], relative.ad[values.y == 0])


def test_odds_need_rates_or_two_classes():
    with pytest.raises(cf.CatfoldError, match="rates from 0 to 1"):
        cf.WoEEncoder(weight_type="counts").fit(RATES.assign(y=CLICKS), "y", "n")
    with pytest.raises(cf.CatfoldError, match="weight_type='count' is not valid"):
        cf.WoEEncoder(weight_type="count").fit(RATES, "y", "n")


@pytest.mark.filterwarnings("error", "ignore:.*see the future")
@pytest.mark.parametrize("scale", [10, 1 / 450, 1e-170, 1e170])
@pytest.mark.parametrize(
    ("encoder", "target"),
    [
        (cf.TargetEncoder("city"), "amount"),
        (cf.TargetEncoder("city", statistic="std", noise=0.1), "amount"),
        (cf.TargetEncoder("city", cv=cf.Past("day")), "kind"),
        (cf.WoEEncoder("city"), "late"),
        (cf.TableEncoder(["state", "city", "shop"]), "amount"),
    ],
    ids=repr,
)
def test_learned_smoothing_ignores_the_scale_of_weights(encoder, target, scale):
    data, new = trips(), trips(50, seed=1)
    for weight in (data.weight, np.ones(len(data))):
        expected, result = (
            pd.concat([encoder.fit_transform(data, target, w), encoder.transform(new)])
            for w in (weight, weight * scale)
        )
        close(result.select_dtypes(float), expected.select_dtypes(float), 1e-6)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_extreme_weights_on_other_routes(lazy, scale, tmp_path):
    data, new = trips().drop(columns="kind"), trips(50, seed=1)
    scaled = data.assign(weight=data.weight * scale)
    expected = cf.TargetEncoder().fit(data, "amount", "weight").transform(new).city
    close(
        cf.TargetEncoder().fit(lazy(pa.table(scaled)), "amount", "weight").transform(new).city,
        expected,
    )
    cf.TargetEncoder().fit(scaled[:99], "amount", "weight").save(tmp_path / "m")
    close(
        cf.load(tmp_path / "m").partial_fit(scaled[99:], "amount", "weight").transform(new).city,
        expected,
    )
    close(*(cf.rank(rows, "late", sample_weight="weight").gain for rows in (scaled, data)))


@pytest.mark.parametrize("scale", [1e-290, 1e250])
def test_weights_past_the_limit_are_refused(scale):
    with pytest.raises(cf.CatfoldError, match="Multiply all weights"):
        cf.TargetEncoder("city").fit(trips(), "amount", trips().weight * scale)


def test_counts_with_fractions_keep_them_in_the_table():
    encoder = cf.TargetEncoder(smooth=0, weight_type="counts", cv=None)
    table = encoder.fit([["a"], ["a"], ["b"]], [1, 0, 1], [1.25, 1.25, 0.5]).table(0)
    assert table["count"].to_pylist() == [2.5, 0.5]
