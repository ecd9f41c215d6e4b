"""The "joint_numeric" feature."""

import numpy as np
import pandas as pd
import pytest
from tables import close

import catfold as cf


def houses(rows=4000, seed=0):
    """The price curves with the age, and each town has its own slope in the size."""
    rng = np.random.default_rng(seed)
    town, age, size = rng.integers(0, 6, rows), rng.uniform(0, 6, rows), rng.normal(size=rows)
    truth = 2 * np.sin(2 * age) + (town - 2.5) * size.clip(-1.5, 1.5) + town % 2
    X = pd.DataFrame(
        {"town": town.astype(str), "age": age, "size": size, "noise": rng.random(rows)}
    )
    return X, truth + rng.normal(size=rows), truth


(X, Y, TRUTH), (NEW, _, NEW_TRUTH) = houses(), houses(1000, 1)


def error(values, truth):
    return np.mean((values - truth) ** 2)


def test_it_learns_curves_and_crosses_and_changes_no_other_output():
    encoder = cf.TableEncoder(numeric=True)
    result = encoder.fit_transform(X, Y)
    assert error(result.joint, TRUTH) > 3
    assert error(result.joint_numeric, TRUTH) < 0.3
    assert error(encoder.transform(NEW).joint_numeric, NEW_TRUTH) < 0.3
    pd.testing.assert_frame_equal(result.iloc[:, :-1], cf.TableEncoder().fit_transform(X, Y))
    assert encoder.columns_ == ["town"]


def test_without_the_search_a_label_reaches_its_row_only_through_the_intercept():
    encoder = cf.TableEncoder(numeric=True, crosses=None)
    before, after = (
        encoder.fit_transform(X, y).joint_numeric for y in (Y, Y + 40 * (X.index == 9))
    )
    close(after[9] - before[9], 40 / len(X))
    assert np.abs(after - before).max() > 0.05


def test_rows_outside_the_sample_may_have_levels_that_it_lacks(monkeypatch):
    monkeypatch.setattr("catfold.model.sample.MOST_ROWS", 400)
    result = cf.TableEncoder(numeric=True).fit_transform(X, Y)
    assert error(result.joint_numeric, TRUTH) < 1.5


def test_a_column_that_explains_nearly_all_is_kept():
    encoder = cf.TableEncoder(numeric=True)
    assert error(encoder.fit_transform(X, (X.age - 3) ** 2).joint_numeric, (X.age - 3) ** 2) < 0.02
    assert "encoded" in encoder.table("town")


def test_the_target_itself_is_refused():
    table = X.assign(price=Y, copy=Y)
    for rows, y in ((table, "price"), (X.assign(price=Y), np.exp(table.price))):
        with pytest.raises(cf.CatfoldError, match="' is the target"):
            cf.TableEncoder(numeric=True).fit(rows, y)


def test_missing_numbers_are_a_bin_and_the_columns_are_needed():
    gaps = X.assign(noise=X.noise.where(X.index % 2 == 0), none=np.nan, same=1)
    encoder = cf.TableEncoder(numeric=True).fit(gaps, Y + 5 * (X.index % 2))
    known, missing = (encoder.transform(NEW.assign(noise=x)).joint_numeric for x in (0.5, None))
    assert 4.5 < (missing - known).mean() < 5.5
    with pytest.raises(cf.CatfoldError, match="no column 'age'"):
        encoder.transform(NEW.drop(columns="age"))


def test_it_is_refused_under_past():
    with pytest.raises(cf.CatfoldError, match="numeric=True cannot be used with cv="):
        cf.TableEncoder(numeric=True, cv=cf.Past("age")).fit(X, Y)


def test_drift_and_info_show_only_the_encoded_columns(catfold):
    encoder = cf.TableEncoder(numeric=True).fit(X, Y)
    assert encoder.drift(NEW[["town"]]).column.tolist() == ["town"]
    encoder.save("model")
    assert "bins" not in catfold("info model").output
    NEW.to_csv("new.csv", sep=";", decimal=",", index=False)
    catfold("apply model new.csv -o out.parquet")
    close(pd.read_parquet("out.parquet").joint_numeric, encoder.transform(NEW).joint_numeric)
