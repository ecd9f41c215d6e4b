"""Other ways to do each job. Each has `fit_transform(X, y)` and `transform(X)`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from polars_ds.pipeline import transforms


def as_polars(X):
    if isinstance(X, np.ndarray):
        X = pd.DataFrame(X).add_prefix("x")
    return X if isinstance(X, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(X)


def as_pandas(X):
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X)
    X = X.collect() if isinstance(X, pl.LazyFrame) else X
    return X.to_pandas() if isinstance(X, pl.DataFrame | pa.Table) else X


class OnPandas:
    """A scikit-learn style encoder, given pandas. `make` takes the names of the columns."""

    def __init__(self, make):
        self.make = make

    def fit_transform(self, X, y):
        X = as_pandas(X)
        self.encoder = self.make(list(X))
        return self.encoder.fit_transform(X, pd.Series(y))

    def transform(self, X):
        return self.encoder.transform(as_pandas(X))


class PolarsDs:
    """It does not cross-fit, so its fit and its transform stand for `fit_transform`."""

    def __init__(self, learn=transforms.target_encode):
        self.learn = learn

    def fit_transform(self, X, y):
        X = as_polars(X)
        self.expressions = self.learn(
            X.with_columns(y=pl.Series(y)), X.collect_schema().names(), "y"
        )
        return self.transform(X)

    def transform(self, X):
        return as_polars(X).lazy().with_columns(self.expressions).collect()


class ByHand:
    """A careful Polars version: one lazy query, tallies joined back, and a fixed pseudo-count.

    `extra` holds columns that the job needs, named "weight", "group" or "time".
    """

    def __init__(self, job="folds", classes=None, cross=False, **extra):
        self.job, self.classes, self.cross, self.extra = job, classes, cross, extra

    def fit_transform(self, X, y):
        X = as_polars(X).lazy()
        names = X.collect_schema().names()
        self.keys = [names[:2]] if self.cross else [[name] for name in names]
        targets = (
            {f"y{at}": y == label for at, label in enumerate(self.classes)}
            if self.classes
            else {"y0": y}
        )
        weight = self.extra.get("weight", 1.0)
        self.prior = {
            name: np.average(y, weights=self.extra.get("weight")) for name, y in targets.items()
        }
        rows = X.with_columns(
            **{name: pl.Series(values * weight) for name, values in targets.items()},
            **{name: pl.Series(values) for name, values in self.extra.items()},
        )
        self.n = pl.col("weight").sum() if "weight" in self.extra else pl.len()
        tables = [rows.group_by(key).agg(self.learned(key)) for key in self.keys]
        if self.job in ("frequency", "ordinal"):
            if self.job == "ordinal":
                tables = [
                    rows.select(key).unique().sort(key).with_row_index(f"{key}y0")
                    for key in self.keys
                ]
            self.tables = pl.collect_all(tables)
            return self.transform(X)
        result, *self.tables = pl.collect_all([self.training(rows), *tables])
        return result

    def learned(self, key):
        if self.job in ("frequency", "ordinal"):
            return [pl.len().alias(f"{key}y0")]
        return self.values(key, lambda y: pl.col(y).sum(), self.n)

    def values(self, key, total, count):
        return [
            ((total(y) + 10 * prior) / (count + 10)).alias(f"{key}{y}")
            for y, prior in self.prior.items()
        ]

    def training(self, rows):
        outputs = [f"{key}{y}" for key in self.keys for y in self.prior]
        if self.job == "loo":
            values = [
                self.values(
                    key,
                    lambda y, key=key: pl.col(y).sum().over(key) - pl.col(y),
                    pl.len().over(key) - 1,
                )
                for key in self.keys
            ]
            return rows.select(value for part in values for value in part)
        if self.job == "ordered":
            rows = (
                rows.with_row_index()
                .with_columns(time=pl.int_range(pl.len()).shuffle(0))
                .sort("time")
            )
            values = [
                self.values(
                    key,
                    lambda y, key=key: pl.col(y).cum_sum().over(key) - pl.col(y),
                    pl.int_range(pl.len()).over(key),
                )
                for key in self.keys
            ]
            return rows.select("index", *(value for part in values for value in part)).sort("index")
        fold = pl.col("group").hash(0) if "group" in self.extra else pl.int_range(pl.len()).hash(0)
        part, joined = (
            ("time", rows) if self.job == "past" else ("fold", rows.with_columns(fold=fold % 10))
        )
        rows = joined
        for key in self.keys:
            cells = rows.group_by(*key, part).agg(pl.col(*self.prior).sum(), n=self.n)
            cells = cells.sort("time") if self.job == "past" else cells

            def seen(name, key=key):
                column = pl.col(name)
                return (column.cum_sum() if self.job == "past" else column.sum()).over(key) - column

            cells = cells.select(*key, part, *self.values(key, seen, seen("n")))
            joined = joined.join(
                cells, on=[*key, part], how="left", nulls_equal=True, maintain_order="left"
            )
        return joined.select(outputs)

    def transform(self, X):
        X = as_polars(X).lazy()
        for key, table in zip(self.keys, self.tables, strict=True):
            X = X.join(table.lazy(), on=key, how="left", nulls_equal=True, maintain_order="left")
        return X.select(
            pl.col(f"{key}{y}").fill_null(prior)
            for key in self.keys
            for y, prior in self.prior.items()
        ).collect()


class StatisticByHand(ByHand):
    """A spread or a quantile of each level's other folds, unsmoothed."""

    def __init__(self, statistic):
        super().__init__()
        self.statistic = statistic

    def learned(self, key):
        return [self.statistic(pl.col("y0")).alias(f"{key}y0")]

    def training(self, rows):
        rows = joined = rows.with_columns(fold=(pl.int_range(pl.len()).hash(0) % 10).cast(pl.Int32))
        for key in self.keys:
            folds = [
                rows.filter(pl.col("fold") != fold)
                .group_by(key)
                .agg(self.learned(key))
                .with_columns(fold=fold)
                for fold in range(10)
            ]
            joined = joined.join(
                pl.concat(folds), on=[*key, "fold"], how="left", maintain_order="left"
            )
        return joined.select(f"{key}y0" for key in self.keys)
