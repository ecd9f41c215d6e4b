"""`transform` knows the rows of the fit when they come back, and no others."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from tables import B_Y, B

import catfold as cf

SHAPES = {
    "one column": (3_000, {"a": 500}),
    "small levels": (2_000, {"a": 20, "b": 12, "c": 5}),
    "large": (60_000, {"a": 9_000, "b": 7}),
    "few levels and a number": (20_000, {"a": 4, "size": None}),
}
shapes = pytest.mark.parametrize("shape", SHAPES)


def table(shape, seed=0):
    rng, (rows, columns) = np.random.default_rng(seed), SHAPES[shape]
    X = {
        name: rng.integers(0, levels, rows).astype(str) if levels else rng.random(rows)
        for name, levels in columns.items()
    }
    return pd.DataFrame(X), rng.integers(0, 2, rows)


def test_the_same_rows_warn_however_few(make):
    encoder = cf.TargetEncoder().fit(make(B), B_Y)
    with pytest.warns(cf.LeakageWarning, match="fit_transform") as caught:
        encoder.transform(make(B))
    assert caught[0].filename == __file__
    encoder.transform(make({"x": list("ababab")}))


@shapes
@pytest.mark.parametrize("kind", [cf.TargetEncoder, cf.TableEncoder])
def test_shuffled_partial_and_extended_tables_warn(shape, kind):
    X, y = table(shape)
    encoder = pickle.loads(pickle.dumps(kind().fit(X, y, np.arange(len(y)) % 3)))
    for rows in (
        X.sample(frac=1, random_state=0, ignore_index=True),
        X.sample(frac=0.8, random_state=0),
        pa.table(X[: len(X) * 4 // 5]),
        pd.concat([table(shape, 1)[0][: len(X) // 4], X]),
    ):
        with pytest.warns(cf.LeakageWarning, match="fit_transform"):
            encoder.transform(rows)


@shapes
def test_new_rows_and_a_glance_do_not_warn(shape):
    X, y = table(shape)
    encoder = cf.TargetEncoder().fit(X, y)
    for seed in range(1, 16):
        new = pd.concat([table(shape, seed)[0], table(shape, 99 + seed)[0]])
        assert len(encoder.transform(new[: len(X) * seed // 8])) == len(X) * seed // 8
    encoder.transform(X.head(20))


@pytest.mark.parametrize(("days", "dated"), [(6, False), (20, False), (10, True)])
def test_the_next_days_of_a_panel_do_not_warn(days, dated):
    def panel(first, count):
        day = pd.to_datetime(np.repeat(np.arange(first, first + count), 300), unit="D")
        rows = pd.DataFrame({"shop": np.tile(np.arange(300), count).astype(str), "day": day})
        return rows if dated else rows[["shop"]]

    encoder = cf.TargetEncoder().fit(panel(0, 10), np.random.default_rng(0).random(3_000))
    assert len(encoder.transform(panel(10, days))) == 300 * days


def test_a_model_may_score_its_training_rows_but_not_be_trained_on_them():
    X, y = table("one column")
    columns = ColumnTransformer([("levels", cf.TargetEncoder(), ["a"])])
    model = make_pipeline(columns, LogisticRegression())
    for scoring in (None, "roc_auc"):
        scores = cross_validate(
            model, X, y, scoring=scoring, return_train_score=True, error_score="raise"
        )
        assert np.isfinite(scores["train_score"]).all()
    with pytest.warns(cf.LeakageWarning):
        columns.fit(X, y).transform(X)


def test_the_lazy_table_of_the_fit_warns(lazy):
    X, y = table("one column")
    rows = lazy(pa.table(X.assign(y=y)))
    encoder = cf.TargetEncoder().fit(rows, "y")
    with pytest.warns(cf.LeakageWarning, match="fit_transform"):
        encoder.transform(rows)
    encoder.transform(lazy(pa.table(table("one column", 1)[0])))


def test_apply_warns_of_the_training_file(catfold):
    X, y = table("one column")
    X = ("k" + X).assign(y=y)
    X.to_csv("train.csv", index=False)
    X.sample(frac=0.8, random_state=0).to_csv("part.csv", index=False)
    ("k" + table("one column", 1)[0]).to_csv("new.csv", index=False)
    catfold("encode train.csv -t y -o out.csv --save m")
    for name, trained in (("train", True), ("part", True), ("new", False)):
        assert ("training rows" in catfold(f"apply m {name}.csv -o out.csv").stderr) == trained
