"""The promise: with folds, a row's own label has no influence on its training value."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from tables import B_Y, B, close, matrix, plain, trips, vector

import catfold as cf

COLUMNS = ["state", "city", "shop"]
ENCODERS = [
    cf.TargetEncoder(),
    cf.TargetEncoder([("city", "shop")], smooth=5, noise=0.3),
    cf.TargetEncoder(smooth=cf.Sigmoid(), cv=KFold(4, shuffle=True, random_state=0)),
    cf.TargetEncoder(cv=cf.Folds(5, by="school"), min_count=8),
    cf.TargetEncoder(parents={"shop": "city", "city": "state"}),
    cf.TargetEncoder(statistic="std"),
    cf.TargetEncoder(statistic=0.9, parents={"city": "state"}),
    cf.TableEncoder(crosses=[("city", "shop")]),
]


def tree_auc(features, y):
    folds = StratifiedKFold(3, shuffle=True, random_state=1)
    tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
    return cross_val_score(tree, features, y, cv=folds, scoring="roc_auc").mean()


def assert_blind_to_own_label(encoder, y, changed, weight=None):
    X = trips()[[*COLUMNS, "school"]]
    before = encoder.fit_transform(X, y, sample_weight=weight).select_dtypes(float)
    for row in (1, 17, 599):
        other = y.copy()
        other[row] = changed(y[row])
        after = encoder.fit_transform(X, other, sample_weight=weight).select_dtypes(float)
        close(after.iloc[row], before.iloc[row], 1e-8)
        assert weight is not None or not after.equals(before)


@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
def test_own_amount_has_no_influence(encoder):
    assert_blind_to_own_label(
        encoder, trips().amount.to_numpy(), lambda label: -np.sign(label) * 1e12
    )


@pytest.mark.parametrize("encoder", [*ENCODERS[:5], ENCODERS[-1]], ids=repr)
def test_own_class_has_no_influence(encoder):
    data = trips()
    assert_blind_to_own_label(
        encoder, data.kind.to_numpy(), lambda label: "low" if label == "top" else "top", data.weight
    )


@pytest.mark.parametrize(
    "encoder",
    [cf.WoEEncoder(), cf.WoEEncoder(smooth=0, parents={"city": "state"}), ENCODERS[-1]],
    ids=repr,
)
def test_own_event_has_no_influence(encoder):
    assert_blind_to_own_label(encoder, trips().late.to_numpy(), lambda label: 1 - label)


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


def test_transform_of_the_training_rows_warns(make):
    encoder = cf.TargetEncoder().fit(make(B), B_Y)
    with pytest.warns(cf.LeakageWarning, match="fit_transform") as caught:
        encoder.transform(make(B))
    assert caught[0].filename == __file__
    encoder.transform(make({"x": list("ababab")}))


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
    data = trips()
    first, again, other = (
        cf.TargetEncoder(COLUMNS, noise=0.1, random_state=seed).fit_transform(data, "late")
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
