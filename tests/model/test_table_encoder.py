"""The default features: crosses that are found, joint effects and counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from tables import close

import catfold as cf
from catfold.model import sample


def table(rows=4_000, columns="abcde", levels=8, seed=0):
    rng = np.random.default_rng(seed)
    codes = dict(zip(columns, rng.integers(0, levels, (len(columns), rows)), strict=True))

    def effect(*names):
        return rng.normal(size=[levels] * len(names))[tuple(codes[name] for name in names)]

    return pd.DataFrame(codes).astype(str), effect, rng.normal(size=rows)


@pytest.mark.parametrize("cv", [10, None, "ordered", cf.Folds(5, by="id"), cf.Past("id")], ids=str)
@pytest.mark.parametrize("kind", ["amount", "event", "class"])
def test_a_pair_is_found(cv, kind):
    X, effect, noise = table()
    y = effect("a") + effect("b", "d") + noise
    y = {"amount": y, "event": y > 0, "class": np.digitize(y, [-1, 1]).astype(str)}[kind]
    encoder = cf.TableEncoder(cv=cv)
    result = encoder.fit_transform(X.assign(id=X.index), y, sample_weight=1 + X.index % 3)
    assert next(iter(encoder.crosses_)) == ("b", "d")
    assert 0.05 < encoder.crosses_["b", "d"] < 1
    assert ("b_x_d_log_count" in result) != isinstance(cv, cf.Past)
    assert any(name.startswith("joint") for name in result) == (
        cv != "ordered" and not isinstance(cv, cf.Past)
    )
    assert (
        encoder.crosses_
        == cf.TableEncoder(cv=cv)
        .fit(X.assign(id=X.index), y, sample_weight=1 + X.index % 3)
        .crosses_
    )


def test_a_triple_grows_from_its_pair():
    X, effect, noise = table(8_000, levels=5)
    assert ("a", "c", "e") in cf.TableEncoder().fit(
        X, effect("a", "c") + effect("a", "c", "e") + noise
    ).crosses_


def test_a_pair_is_found_among_many_columns():
    X, effect, noise = table(2_000, [f"c{i}" for i in range(30)], levels=4)
    assert ("c7", "c21") in cf.TableEncoder().fit(X, effect("c7", "c21") + noise).crosses_


@pytest.mark.parametrize("levels", [2, 10, 200])
def test_noise_and_additive_effects_give_no_cross(levels):
    for seed in range(4):
        X, effect, noise = table(3_000, levels=levels, seed=seed)
        for y in (noise, noise > 1.8, np.exp(2 * noise), effect("a") + effect("b") + noise):
            assert cf.TableEncoder().fit(X, y).crosses_ == {}


def test_given_crosses_repeat_the_search():
    X, effect, noise = table()
    y, searched = effect("b", "d") + noise, cf.TableEncoder()
    expected = searched.fit_transform(X, y)
    assert cf.TableEncoder(crosses=list(searched.crosses_)).fit_transform(X, y).equals(expected)
    assert not cf.TableEncoder(crosses=None).fit(X, y).crosses_


def test_the_search_honours_time_and_groups():
    X, _, noise = table(columns="ab", levels=4)
    X["b"] = (X.index // 100).astype(str)
    y = np.random.default_rng(1).normal(size=(4, 40))[X.a.astype(int), X.b.astype(int)] + noise
    X["day"] = X.index // 100
    assert ("a", "b") in cf.TableEncoder().fit(X, y).crosses_
    assert not cf.TableEncoder(cv=cf.Past("day")).fit(X, y).crosses_
    assert (
        not cf.TableEncoder(cv=cf.Folds(5, by="day"))
        .fit(X.assign(c=noise > 0).astype({"c": str}), y - noise)
        .crosses_.get(("a", "b"))
    )


def test_under_past_later_rows_change_no_feature():
    X, effect, noise = table(500)
    X, y = X.assign(day=X.index // 10), effect("a") + noise > 0
    encoder = cf.TableEncoder(cv=cf.Past("day"), crosses=[("a", "b")], smooth=2, min_count=7)
    encoder.set_params(features=["target", "woe", "log_count", "frequency"])
    close(encoder.fit_transform(X, y)[10:300], encoder.fit_transform(X[:300], y[:300])[10:])
    with pytest.raises(cf.CatfoldError, match=r"'joint'.*Use folds"):
        encoder.set_params(features=["joint"]).fit(X, y)


def test_joint_is_close_to_ridge_on_indicators():
    X, effect, noise = table(columns="abc", levels=30)
    X["b"] = X.b.where(noise > -0.3, X.a)  # so that one column at a time would count `a` twice
    y = effect("a") + np.random.default_rng(1).normal(size=len(X))
    indicators = pd.get_dummies(X)
    expected = Ridge(1).fit(indicators, y).predict(indicators)
    joint = cf.TableEncoder(features=["joint"], cv=None).fit_transform(X, y)
    assert list(joint) == ["joint"]
    assert np.std(joint.joint - expected) < 0.15 * np.std(expected)


def test_joint_allows_for_numeric_columns_but_does_not_read_them_later():
    X, effect, noise = table(columns="a")
    size = effect("a") + noise
    y = 3 * size + np.random.default_rng(1).normal(size=len(X))
    alone, beside, copied = (
        cf.TableEncoder().fit(frame, y).transform(X[:100]).joint
        for frame in (X, X.assign(size=size), X.assign(y=np.exp(y)))
    )
    assert beside.std() < 0.1 * alone.std()
    close(copied, alone)


def test_rows_beyond_the_sample_keep_the_promise(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 300)
    X, effect, noise = table(1_000)
    y, encoder = effect("a") + noise, cf.TableEncoder(crosses=None)
    before = encoder.fit_transform(X, y)
    assert np.corrcoef(before.joint, y)[0, 1] > 0.4
    unseen = X[:1] + "new"
    intercept = encoder.transform(unseen).joint[0]
    for row in range(8):
        moved = encoder.fit_transform(X, y + 99 * (X.index == row)) - before
        assert moved.joint[row] == pytest.approx(encoder.transform(unseen).joint[0] - intercept)


def test_a_new_row_counts_itself_as_a_training_row_does():
    encoder = cf.TableEncoder(features=["log_count"])
    close(np.exp(encoder.fit_transform(pd.Series(list("aab")))).T, [[2, 2, 1]])
    close(np.exp(encoder.transform(pd.Series(list("abc")))).T, [[3, 2, 1]])


def test_fewer_levels_than_classes_give_indicators():
    X = pd.DataFrame({"few": list("ab") * 10, "many": list("abcd") * 5})
    names = cf.TableEncoder().fit(X, list("pqrpq") * 4).get_feature_names_out()
    assert list(names[:3]) == ["few_a", "few_b", "many_target_p"]


def test_unseen_error_spares_the_crosses_that_were_found():
    X, effect, noise = table()
    kept = (X.b != "0") | (X.d != "0")
    encoder = cf.TableEncoder(unseen="error").fit(X[kept], (effect("b", "d") + noise)[kept])
    assert encoder.crosses_
    assert np.isfinite(encoder.transform(X[~kept])).all().all()
