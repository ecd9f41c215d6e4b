"""The promise: with folds, a row's own label reaches its training value only through the prior."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from tables import B_Y, B, close, matrix, plain, trips, vector

import catfold as cf
from catfold.holdouts.folds import fold_of_position

DATA = trips()
X = DATA[["state", "city", "shop", "school"]]
UNSEEN = X[:1].assign(state="new", city="new", shop="new")
ROWS = DATA.index[DATA.weight > 0][[1, 17, -1]]
ENCODERS = [
    cf.TargetEncoder(),
    cf.TargetEncoder([("city", "shop")], noise=0.3),
    cf.TargetEncoder(cv=KFold(4, shuffle=True, random_state=0)),
    cf.TargetEncoder(cv=cf.Folds(5, by="school"), min_count=8),
    cf.TargetEncoder(parents={"shop": "city", "city": "state"}),
    cf.TableEncoder(crosses=[("city", "shop")]),
]
SPREADS = [
    cf.TargetEncoder(statistic="std", parents={"city": "state"}),
    cf.TargetEncoder(statistic=0.9, parents={"city": "state"}),
]
ODDS = [cf.WoEEncoder(), cf.WoEEncoder(parents={"city": "state"})]
weights = pytest.mark.parametrize("weight", [None, DATA.weight], ids=["unweighted", "weighted"])


def tree_auc(features, y):
    folds = StratifiedKFold(3, shuffle=True, random_state=1)
    tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
    return cross_val_score(tree, features, y, cv=folds, scoring="roc_auc").mean()


def values_and_prior(encoder, y, weight=None):
    values = encoder.fit_transform(X, y, sample_weight=weight).select_dtypes(float)
    power = 2 if getattr(encoder, "statistic", None) == "std" else 1  # variances are smoothed
    return values**power, encoder.transform(UNSEEN)[list(values)].iloc[0] ** power


def assert_blind_to_own_label(encoder, y, changed, weight):
    encoder = clone(encoder).set_params(smooth=5)
    if isinstance(encoder, cf.TableEncoder):  # the intercept of the joint fit is always shared
        encoder.set_params(features=["target", "log_count"])
    before = values_and_prior(encoder, y, weight)[0]
    for row in ROWS:
        after = values_and_prior(encoder, y.mask(y.index == row, changed(y[row])), weight)[0]
        close(after.iloc[row], before.iloc[row], 1e-8)
        assert not after.equals(before)


@pytest.mark.parametrize("encoder", ENCODERS + SPREADS, ids=repr)
def test_with_a_fixed_strength_own_amount_has_no_influence(encoder):
    assert_blind_to_own_label(encoder, DATA.amount, lambda y: -np.sign(y) * 1e12, None)


@weights
@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
def test_with_a_fixed_strength_own_class_has_no_influence(encoder, weight):
    assert_blind_to_own_label(encoder, DATA.kind, lambda y: "low" if y == "top" else "top", weight)


@weights
@pytest.mark.parametrize("encoder", ODDS, ids=repr)
def test_with_a_fixed_strength_own_event_has_no_influence(encoder, weight):
    assert_blind_to_own_label(encoder, DATA.late, lambda y: 1 - y, weight)


@pytest.mark.parametrize(
    ("encoder", "weight"),
    [(encoder, None) for encoder in ENCODERS + SPREADS]
    + [(encoder, DATA.weight) for encoder in ENCODERS + SPREADS[:1]],
    ids=lambda value: repr(value) if hasattr(value, "fit") else str(value is not None),
)
def test_own_amount_moves_own_value_by_a_fixed_share_of_the_prior(encoder, weight):
    before, prior = values_and_prior(encoder, DATA.amount, weight)
    for row in ROWS:
        changed = (DATA.amount.mask(DATA.id == row, label) for label in (-40.0, 9.0, 3e3))
        fits = [values_and_prior(encoder, y, weight) for y in changed]
        moves = np.array([(after.iloc[row] - before.iloc[row], now - prior) for after, now in fits])
        own, shared = moves[:, 0], moves[:, 1]
        share = (own * shared).sum(axis=0) / np.maximum((shared**2).sum(axis=0), 1e-30)
        close(own, share * shared, 1e-7)
        assert ((share > -1e-9) & (share < 1 + 1e-9)).all()
        assert shared.any()


@pytest.mark.parametrize(
    "encoder", [*ODDS, cf.TableEncoder([("city", "shop"), ("state", "shop")], cv=10)], ids=repr
)
def test_while_the_prior_stays_own_event_has_no_influence(encoder):
    """Here the prior is the overall rate, which shuffling one fold's labels does not change."""
    own = fold_of_position(DATA.id, 10, 0) == 3
    shuffled = DATA.late.copy()
    shuffled[own] = np.random.default_rng(0).permutation(DATA.late[own])
    before, after = (values_and_prior(encoder, y)[0] for y in (DATA.late, shuffled))
    close(after[own], before[own])
    assert not after[~own].equals(before[~own])


@pytest.mark.parametrize("encoder", [cf.TargetEncoder(), cf.WoEEncoder(), cf.TableEncoder()])
def test_rare_events_on_noise_score_as_chance(encoder):
    scores = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.permutation(1_000) < 10
        values = encoder.fit_transform(rng.integers(0, 20, (1_000, 1)), y)
        scaled = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
        linear = cross_val_score(LogisticRegression(), scaled, y, scoring="roc_auc").mean()
        scores.append([roc_auc_score(y, values[:, 0]), tree_auc(values, y), linear])
    assert np.mean(scores, axis=0) == pytest.approx(0.5, abs=0.04)


def test_with_few_events_a_row_sees_four_fifths_of_ten_folds():
    before = cf.TargetEncoder("shop").fit_transform(X, DATA.late).shop
    fold = fold_of_position(DATA.id, 10, 0)
    assert (before.groupby([fold % 5, X.shop]).nunique() == 1).all()
    assert (before.groupby(X.shop).nunique() > 2).all()
    many = trips(12_000)
    values = cf.TargetEncoder("shop").fit_transform(many, "late").shop
    assert (values.groupby(many.shop).nunique() == 10).all()


@pytest.mark.parametrize(
    "parameters",
    [
        {"cv": 200},
        {"cv": 1_000, "smooth": 3},
        {"cv": cf.Folds(100, by="id")},
        {"cv": LeaveOneOut()},
        {"cv": "loo", "noise": 1e-9},
        {"cv": 200, "noise": 1e-4},
    ],
    ids=str,
)
def test_folds_too_small_to_hide_a_label_warn(parameters):
    encoder = cf.TargetEncoder("shop", **parameters)
    with pytest.warns(cf.LeakageWarning, match="'loo', a tree model can read") as caught:
        encoder.fit_transform(DATA, "late")
    assert len(caught) == 1
    encoder.fit(DATA, "late")
    encoder.set_params(noise=0.05).fit_transform(DATA, "late")


def test_many_folds_warn_on_lazy_tables(lazy):
    table = lazy(pa.table(DATA))
    with pytest.warns(cf.LeakageWarning, match="200 folds"):
        cf.WoEEncoder("shop", cv=cf.Folds(200, by="id")).fit_transform(table, "late")


@pytest.mark.parametrize("target", ["late", "amount", "kind", "rare"])
def test_a_splitter_that_cuts_sorted_labels_warns(target):
    data = trips(3_000).assign(rare=lambda d: d.id % 200 == 0)
    encoder = cf.TargetEncoder("shop", cv=KFold(5))
    encoder.fit_transform(data, target)
    with pytest.warns(cf.LeakageWarning, match="shuffling"):
        encoder.fit_transform(data.sort_values(target), target)
    encoder.set_params(cv=KFold(5, shuffle=True, random_state=0))
    encoder.fit_transform(data.sort_values(target), target)


@pytest.mark.parametrize("levels", [1, 10, 1_000, None])
@pytest.mark.parametrize("sort", [False, True])
def test_a_tree_learns_nothing_from_noise(levels, sort):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 6_000)
    y = np.sort(y) if sort else y
    X = (rng.integers(0, levels, len(y)) if levels else np.arange(len(y)))[:, None]
    assert tree_auc(cf.TargetEncoder().fit_transform(X, y), y) == pytest.approx(0.5, abs=0.04)


def test_the_tree_does_catch_leave_one_out():
    X, y = np.random.default_rng(0).integers(0, [[[10]], [[2]]], (2, 3_000, 1))
    with pytest.warns(cf.LeakageWarning):
        assert tree_auc(plain(cv="loo").fit_transform(X, y), y.ravel()) > 0.95


@pytest.mark.parametrize("own", [0, 1])
def test_leave_one_out_prior_leaves_the_row_out(own):
    with pytest.warns(cf.LeakageWarning, match="add noise"):
        close(plain(cv="loo").fit_transform(pd.Series(list("sbbb")), [own, 1, 0, 0]).iloc[0], 1 / 3)


def test_cyclic_rows_fare_as_shuffled_ones():
    rng = np.random.default_rng(0)
    store = np.arange(4_000) % 20
    y = rng.normal(size=20)[store] + rng.normal(size=len(store))
    cyclic, shuffled = (
        np.corrcoef(
            vector(cf.TargetEncoder().fit_transform(store[order, None], y[order])), y[order]
        )[0, 1]
        for order in (slice(None), rng.permutation(len(y)))
    )
    assert cyclic == pytest.approx(shuffled, abs=0.01)


def test_ids_with_three_pairs_are_not_trusted():
    X = np.append(np.arange(2_000), [0, 1, 2])[:, None]
    for seed in range(40):
        y = np.random.default_rng(seed).random(len(X)) < 0.1
        assert np.abs(plain(smooth="auto").fit_transform(X, y) - y.mean()).max() < 0.05


def test_the_seed_decides_the_output():
    data = trips().drop(columns="kind")
    first, again, other = (
        cf.TargetEncoder(noise=0.1, random_state=seed).fit_transform(data, "late")
        for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_tiny_tables(make):
    assert np.isfinite(matrix(cf.TargetEncoder().fit_transform(make(B), B_Y))).all()
    with pytest.raises(cf.CatfoldError, match="one fold"):
        cf.TargetEncoder().fit_transform(make({"x": ["a"]}), [1])


@pytest.mark.parametrize("cv", [10, None, "ordered"])
def test_noise(cv):
    x = np.arange(20_000) % 2
    X, y = np.column_stack([x, x]), 1000.0 * x
    noisy, clean = (plain(cv=cv, noise=noise) for noise in (0.05, 0))
    added = noisy.fit_transform(X, y) - clean.fit_transform(X, y)
    for level in (0, 1):
        assert added[x == level].std(axis=0) == pytest.approx([25, 25], rel=0.03)
    assert abs(added.mean()) < 1
    assert np.mean(np.abs(added) < 25) == pytest.approx(0.683, abs=0.01)
    assert abs(np.corrcoef(added.T)[0, 1]) < 0.03
    close(noisy.transform(X[:2]), [[0, 0], [1000, 1000]])


def test_with_groups_a_count_does_not_follow_weights_that_follow_the_label():
    encoder = cf.TableEncoder("city", cv=cf.Folds(5, by="school"))
    plain, weighted = (encoder.fit_transform(X, DATA.late, w) for w in (None, 1 + 30 * DATA.late))
    close(weighted.city_log_count, plain.city_log_count)


@pytest.mark.parametrize(
    ("cv", "groups"), [(cf.Folds(2, by="y"), None), (2, "y"), (cf.Past("y"), None)]
)
def test_a_holdout_cannot_follow_the_target(cv, groups):
    X = pd.DataFrame({"x": list("aabb"), "y": [0, 1, 0, 1]})
    with pytest.raises(cf.CatfoldError, match="'y' is the target, so a holdout"):
        cf.TargetEncoder(cv=cv).fit_transform(X, "y", groups=groups)


@pytest.mark.parametrize("kind", [int, float, bool])
@pytest.mark.parametrize("cv", [cf.Folds(5, by="late"), cf.Past("late")])
@pytest.mark.parametrize("given", [pd.Series, np.array, list])
def test_nor_the_target_given_as_values(cv, kind, given):
    rows = DATA.astype({"late": kind})
    with pytest.raises(cf.CatfoldError, match=r"'late' (is the target, so a holdout|holds bool)"):
        cf.TargetEncoder("city", cv=cv).fit_transform(rows, given(rows.late))


def test_groups_that_are_the_target_under_another_name_warn(lazy):
    rows = pa.table(DATA.assign(outcome=DATA.late.map(str)))
    for given in (rows, lazy(rows)):
        with pytest.warns(cf.LeakageWarning, match="'outcome' holds one label"):
            cf.TargetEncoder("city", cv=cf.Folds(5, by="outcome")).fit_transform(given, "late")
    with pytest.warns(cf.LeakageWarning, match="`groups` holds one label"):
        cf.TargetEncoder("city").fit_transform(DATA, DATA.late, groups=DATA.late)


def test_many_groups_may_each_have_one_label_that_was_made_from_them():
    rows = DATA.assign(patient=DATA.id // 5)
    encoder = cf.TargetEncoder("city", smooth=1, cv=cf.Folds(5, by="patient"))
    assert encoder.fit_transform(rows, rows.patient % 2).city.mean() == pytest.approx(0.5, abs=0.05)
