"""Ordinary tables on which default settings must not mislead."""

import honesty
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hard_tables import CASES, HardTable
from tables import close, trips

import catfold as cf


def with_a_stray_row(y, stray, levels):
    x = np.append(np.arange(len(y)) % levels, -1).astype(str)
    return pd.DataFrame({"x": x, "y": np.append(y, stray)})


def stray_and_unseen(encoder, data):
    return encoder.fit(data, "y").transform(pd.DataFrame({"x": ["-1", "new"]})).to_numpy()


@pytest.mark.parametrize("kind", [cf.TargetEncoder, cf.TableEncoder])
@pytest.mark.parametrize("seed", range(5))
def test_one_stray_row_moves_neither_itself_nor_the_prior(kind, seed):
    rng = np.random.default_rng(seed)
    means = [0, -1] if kind is cf.TableEncoder else [0]
    events = with_a_stray_row(rng.random(3_000) < 0.01, True, 3)
    assert stray_and_unseen(kind(), events)[:, means].max() < 0.05
    amounts = with_a_stray_row(rng.normal(800 + 30 * (np.arange(400) % 5), 50), 320_000, 5)
    assert stray_and_unseen(kind(), amounts)[1, means].max() < 3 * amounts.y.mean()


@pytest.mark.parametrize("kind", [cf.TargetEncoder, cf.TableEncoder])
@pytest.mark.parametrize("level", ["-1", "1"], ids=["alone", "among others"])
@pytest.mark.parametrize("outlier", [3e4, 3e5, 1e9])
def test_one_outlier_does_not_erase_the_other_levels(kind, level, outlier):
    x = np.arange(1_000) % 5
    data = with_a_stray_row(np.random.default_rng(0).normal(600 + 100 * x, 20), outlier, 5)
    data.loc[1_000, "x"] = level
    values = kind().fit(data, "y").transform(pd.DataFrame({"x": list("0234")})).to_numpy()
    for column in [0, -1] if kind is cf.TableEncoder else [0]:
        assert np.diff(values[:, column]) / [2, 1, 1] == pytest.approx(100, abs=70)


def test_one_pair_of_events_does_not_make_single_rows_believed():
    x = [*"abc" * 1_000, "t", "t", *"vwxyz"]
    y = np.append(np.random.default_rng(0).random(3_000) < 0.01, [1, 1, 1, 0, 0, 0, 0])
    assert cf.TargetEncoder().fit(pd.Series(x), y).transform(pd.Series(["v"])).iloc[0, 0] < 0.55


def test_a_stray_row_under_other_statistics():
    rng = np.random.default_rng(0)
    events = with_a_stray_row(rng.random(3_000) < 0.01, True, 3)
    assert stray_and_unseen(cf.WoEEncoder(), events).max() < 1.5
    amounts = with_a_stray_row(rng.normal(800, 50, 400), 320_000, 5)
    assert stray_and_unseen(cf.TargetEncoder(statistic="std"), amounts).max() < 100
    assert stray_and_unseen(cf.TargetEncoder(statistic="median"), amounts)[1] < 900


@pytest.mark.parametrize("case", ["races", "races, uneven"])
@pytest.mark.parametrize("split", [False, True], ids=["one column", "day and number"])
def test_a_race_adds_exactly_nothing(case, split):
    rows = HardTable(case, 0, 12_000, 8).train
    X, race = rows.X[["race", "lane", "kind"]], rows.X.race.str[3:].astype(int)
    if split:
        X = X.drop(columns="race").assign(
            day=(race // 40).astype(str), race=(race % 40).astype(str)
        )
    encoder = cf.TableEncoder()
    values = encoder.fit_transform(X, rows.y)
    assert not any("race" in cross and ("day" in cross or not split) for cross in encoder.crosses_)
    assert values.race_target.nunique() == 1
    assert split or values.race_log_count.nunique() == 1
    close(values.joint, cf.TableEncoder(["lane", "kind"]).fit_transform(X, rows.y).joint)


def test_information_value_is_out_of_fold(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.integers(0, 500, 2_000), "real": rng.integers(0, 6, 2_000)})
    X, y = X.astype(str), rng.random(2_000) < 0.15 + X.real / 20
    ranked = cf.rank(X, y).set_index("column").information_value
    for encoder in (cf.WoEEncoder(), cf.WoEEncoder(scorecard=True), cf.WoEEncoder(smooth=1)):
        encoder.fit(X, y).save(tmp_path / "m")
        found = cf.load(tmp_path / "m").information_value_
        assert found == encoder.information_value_
        assert found["noise"] < 0.04
        assert found["real"] == pytest.approx(ranked["real"], abs=0.03)


@pytest.mark.parametrize(
    ("y", "weight"),
    [([0] * 4, None), ([True] * 4, None), (["bad"] * 4, None), ([0, 0, 0, 1], [1, 1, 1, 0])],
)
def test_odds_need_both_classes(y, weight):
    with pytest.raises(cf.CatfoldError, match=r"one class.*both classes"):
        cf.WoEEncoder().fit(pd.Series(list("aabb")), y, weight)


def test_odds_of_one_class_on_other_routes(lazy, catfold):
    data = trips().query("late == 0")[["id", "shop", "late"]]
    with pytest.raises(cf.CatfoldError, match="one class"):
        cf.WoEEncoder().fit(lazy(pa.table(data)), "late")
    data.to_csv("a.csv", index=False)
    assert "one class" in catfold("encode a.csv -t late --features woe -o b.csv", fails=True).output
    assert cf.WoEEncoder().partial_fit(data, "late").transform(data[:5]).shop.isna().all()


LABELLED = trips()[["shop", "kind"]]
YES_NO = LABELLED.assign(kind=np.where(LABELLED.kind == "top", "yes", "no"))
PRICED = LABELLED.assign(kind=trips().amount.round(2).astype(str))


@pytest.mark.parametrize("kind", [cf.TargetEncoder, cf.TableEncoder])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (LABELLED, LABELLED.kind),
        (LABELLED[:12], LABELLED.kind[:12].to_numpy()),
        (LABELLED, LABELLED[["kind"]] == "top"),
        (LABELLED, pd.factorize(LABELLED.kind, sort=True)[0].astype(str)),
        (pl.from_pandas(YES_NO), pl.from_pandas(YES_NO)["kind"] == "yes"),
        (YES_NO, (YES_NO.kind == "yes").to_numpy()),
        (YES_NO.assign(y=YES_NO.kind == "yes"), "y"),
        (YES_NO.mask(YES_NO.index.to_series() == 3), (YES_NO.kind == "yes").to_numpy()),
        (YES_NO.assign(kind=["Yes ", *YES_NO.kind[1:]]), YES_NO.kind.to_numpy()),
        (PRICED, PRICED.kind.to_numpy(float)),
    ],
)
def test_a_column_that_holds_the_target_is_refused(kind, X, y):
    with pytest.raises(cf.CatfoldError, match="column 'kind' holds the target"):
        kind().fit_transform(X, y)


def test_a_column_that_decides_the_label_warns_unless_it_is_named():
    y = (LABELLED.kind == "top").to_numpy()
    with pytest.warns(cf.LeakageWarning, match="'kind' alone decides the label"):
        cf.TargetEncoder().fit(LABELLED, y)
    assert cf.TargetEncoder(["kind", "shop"]).fit(LABELLED, y).columns_ == ["kind", "shop"]


def test_examples_in_which_a_column_follows_the_target_are_not_refused():
    opposite = pd.DataFrame({"x": ["yes", "yes", "no", "no"]})
    assert cf.TargetEncoder().fit(opposite, ["no", "no", "yes", "yes"]).columns_ == ["x"]
    price = LABELLED.kind.map({"low": 1.0, "mid": 5.0, "top": 9.0})
    assert cf.TargetEncoder().fit_transform(LABELLED, price).kind.corr(price) > 0.99


def test_a_column_that_holds_the_target_on_other_routes(lazy, catfold):
    data = YES_NO.assign(y=(YES_NO.kind == "yes").astype(int))
    with pytest.raises(cf.CatfoldError, match=r"'kind' holds the target.*name it in `columns`"):
        cf.TargetEncoder().fit(lazy(pa.table(data)), "y")
    data.to_csv("a.csv", index=False)
    assert "'kind' holds the target" in catfold("encode a.csv -t y -o b.csv", fails=True).output
    assert cf.TargetEncoder(["shop", "kind"]).fit_transform(data, "y").kind.corr(data.y) > 0.99


@pytest.mark.parametrize("case", CASES)
def test_hard_tables_are_seeded_and_their_fresh_rows_are_alike(case):
    first, again = (HardTable(case, 3, 2_000, 2_000) for _ in range(2))
    assert first.train.X.equals(again.train.X)
    assert list(first.train.X) == list(first.fresh.X)
    assert not first.train.X["size"].isin(first.fresh.X["size"]).any()


@pytest.mark.parametrize(
    "case",
    ["races, by time", "stray, ids, by label", "oversampled, ids", "amount, nested"],
)
def test_offline_scores_hold_on_fresh_rows(case):
    """A slice of benchmarks/honesty.py."""
    encoders = (*honesty.OURS, "scikit-learn")
    results = [honesty.measure(case, seed, encoders, fresh_rows=9_000) for seed in range(4)]
    cells = honesty.summary(pd.concat(results))
    assert len(cells) >= 6
    assert honesty.misses(cells).empty, cells


def test_ids_that_start_with_the_labels_are_not_the_target():
    X, y = pd.DataFrame({"id": np.arange(1_000).astype(str)}), np.arange(1_000) % 2
    assert cf.TargetEncoder().fit(X, y).columns_ == ["id"]
    with pytest.raises(cf.CatfoldError, match="holds the target"):
        cf.TargetEncoder().fit(X.assign(id=y.astype(str)), y)
