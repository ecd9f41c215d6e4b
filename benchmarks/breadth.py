"""Every feature, container and shape, beside the fastest peer for that job.

python benchmarks/breadth.py [--seed N] [--data FOLDER] [--only TEXT] [--polars-peers]
"""

import argparse
import warnings
from dataclasses import dataclass, field

import category_encoders as ce
import numpy as np
import polars as pl
import pyarrow as pa
from feature_engine import encoding as fe
from peers import ByHand, OnPandas, PolarsDs, StatisticByHand
from polars_ds.pipeline import transforms
from real_tables import real_tables
from sklearn import preprocessing as sk
from timing import duration, heading, row, seconds
from workloads import CONTAINERS, MAIN_LEVELS, tables

import catfold as cf

LEVELS = (7, 2_500, 150_000)


@dataclass
class Ours:
    encoder: object
    columns: dict = field(default_factory=dict)  # added to the training frame
    arguments: dict = field(default_factory=dict)

    def fit_transform(self, X, y):
        if isinstance(X, pl.LazyFrame):
            return self.encoder.fit_transform(X.with_columns(y=pl.Series(y)), "y").collect()
        return self.encoder.fit_transform(
            X.assign(**self.columns) if self.columns else X, y, **self.arguments
        )

    def transform(self, X):
        result = self.encoder.transform(X)
        return result.collect() if isinstance(result, pl.LazyFrame) else result


def target_job(**parameters):
    return Ours(cf.TargetEncoder("all", **parameters)), {
        "scikit-learn": OnPandas(lambda _: sk.TargetEncoder(**parameters)),
        "category_encoders": OnPandas(lambda names: ce.TargetEncoder(cols=names)),
        "feature-engine": OnPandas(
            lambda _: fe.MeanEncoder(unseen="encode", ignore_format=True, missing_values="ignore")
        ),
        "polars-ds": PolarsDs(),
        "Polars by hand": ByHand(),
    }


def feature_jobs(rows, y, rng):
    """For each job: ours, the peers that have it, and its target."""
    amount, kind = y + rng.normal(size=rows), (y + rng.integers(0, 4, rows)).astype(np.int64)
    weight, group, time = (
        rng.random(rows),
        rng.integers(0, rows // 50 + 2, rows),
        rng.integers(0, 10**6, rows),
    )
    hand = "Polars by hand"
    yield (
        "frequency",
        Ours(cf.FrequencyEncoder()),
        {
            hand: ByHand("frequency"),
            "category_encoders": OnPandas(lambda _: ce.CountEncoder()),
            "feature-engine": OnPandas(lambda _: fe.CountFrequencyEncoder()),
        },
        y,
    )
    yield (
        "ordinal",
        Ours(cf.OrdinalEncoder()),
        {
            hand: ByHand("ordinal"),
            "scikit-learn": OnPandas(
                lambda _: sk.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
            ),
            "category_encoders": OnPandas(lambda _: ce.OrdinalEncoder()),
            "feature-engine": OnPandas(lambda _: fe.OrdinalEncoder("arbitrary")),
        },
        y,
    )
    yield (
        "sparse one-hot",
        Ours(cf.OneHotEncoder(sparse=True)),
        {"scikit-learn": OnPandas(lambda _: sk.OneHotEncoder(handle_unknown="ignore"))},
        y,
    )
    yield (
        "dense one-hot",
        Ours(cf.OneHotEncoder(max_levels=20)),
        {
            "scikit-learn": OnPandas(
                lambda _: sk.OneHotEncoder(
                    max_categories=20, sparse_output=False, dtype=np.uint8, handle_unknown="ignore"
                )
            ),
            "feature-engine": OnPandas(lambda _: fe.OneHotEncoder(20)),
        },
        y,
    )
    yield (
        "weight of evidence",
        Ours(cf.WoEEncoder()),
        {
            "polars-ds": PolarsDs(transforms.woe_encode),
            "category_encoders": OnPandas(lambda _: ce.WOEEncoder()),
            "feature-engine": OnPandas(lambda _: fe.WoEEncoder(fill_value=0.5)),
        },
        y,
    )
    yield "regression", *target_job(), amount
    yield (
        "5 classes",
        Ours(cf.TargetEncoder(target_type="multiclass")),
        {hand: ByHand(classes=range(5)), "scikit-learn": OnPandas(lambda _: sk.TargetEncoder())},
        kind,
    )
    yield (
        "weights",
        Ours(cf.TargetEncoder(), arguments={"sample_weight": weight}),
        {hand: ByHand(weight=weight)},
        y,
    )
    yield (
        "groups",
        Ours(cf.TargetEncoder(), arguments={"groups": group}),
        {hand: ByHand(group=group)},
        y,
    )
    yield (
        "Past",
        Ours(cf.TargetEncoder(cv=cf.Past("time")), {"time": time}),
        {hand: ByHand("past", time=time)},
        y,
    )
    yield (
        "leave-one-out",
        Ours(cf.TargetEncoder(cv="loo")),
        {hand: ByHand("loo"), "category_encoders": OnPandas(lambda _: ce.LeaveOneOutEncoder())},
        y,
    )
    yield (
        "ordered",
        Ours(cf.TargetEncoder(cv="ordered")),
        {hand: ByHand("ordered"), "category_encoders": OnPandas(lambda _: ce.CatBoostEncoder())},
        y,
    )
    yield "cross", Ours(cf.TargetEncoder([("c0", "c1")])), {hand: ByHand(cross=True)}, y
    yield (
        "std",
        Ours(cf.TargetEncoder(statistic="std")),
        {hand: StatisticByHand(pl.Expr.std)},
        amount,
    )
    yield (
        "median",
        Ours(cf.TargetEncoder(statistic="median")),
        {
            hand: StatisticByHand(pl.Expr.median),
            "category_encoders": OnPandas(lambda _: ce.QuantileEncoder()),
        },
        amount,
    )


def cells(seed, data):
    """Each cell's name, and a function that makes its ours, peers, training rows, new rows
    and target.
    """
    containers = CONTAINERS | {"polars lazy": lambda table: pl.from_arrow(table).lazy()}

    def shape(rows, levels=LEVELS, keys="mixed", container="pandas"):
        def make():
            train, new, y = tables(
                rows,
                [min(count, rows) if count >= 10**6 else count for count in levels],
                keys,
                seed,
            )
            return *target_job(), containers[container](train), containers[container](new), y

        return make

    for rows in (100, 10_000, 1_000_000):
        for container in containers:
            yield f"{rows:,} rows, {container}", shape(rows, container=container)
        for container in ("pandas", "polars", "numpy"):
            yield (
                f"{rows:,} rows, {container} integers",
                shape(rows, keys="integer", container=container),
            )
    for keys in ("short", "uuid", "url"):
        yield f"1,000,000 rows, {keys} keys", shape(10**6, keys=keys, container="polars")
    for container in ("pandas", "polars"):
        yield (
            f"1,000,000 rows, 1 column of 5 levels, {container}",
            shape(10**6, [5], "short", container),
        )
        yield (
            f"1,000,000 rows, 1 column all distinct, {container}",
            shape(10**6, [10**6], "uuid", container),
        )
        yield (
            f"10,000 rows, 500 columns, {container}",
            shape(10_000, [20, 900] * 250, "short", container),
        )
        yield (
            f"20,000,000 rows, 1 column, {container}",
            shape(20_000_000, [40_000], "short", container),
        )
    for rows in (10_000, 2_000_000):
        train, new, y = tables(rows, MAIN_LEVELS if rows > 10**6 else LEVELS, "mixed", seed)
        X, Z = train.to_pandas(), new.to_pandas()
        for name, ours, peers, target in feature_jobs(rows, y, np.random.default_rng(seed)):
            yield f"{rows:,} rows, {name}", lambda cell=(ours, peers, X, Z, target): cell
    for table in real_tables(data) if data else []:
        X, Z, y, _ = table.split(seed, most_rows=10**6)
        X, Z = (pa.table(part[table.categorical]).to_pandas() for part in (X, Z))
        y = y if table.task == "regression" else (y == y.max()).astype(np.int64)
        kind = "continuous" if table.task == "regression" else "binary"
        cell = *target_job(target_type=kind), X, Z, y
        yield f"{len(X):,} rows, {table.name}", lambda cell=cell: cell


def both_steps(encoder, X, Z, y):
    return seconds(lambda: encoder.fit_transform(X, y), 0.6, 30), seconds(
        lambda: encoder.transform(Z), 0.3, 30
    )


def main(arguments):
    cf.warm_up()
    heading(
        "Cell",
        "fit_transform",
        "x fastest peer",
        "transform",
        "x fastest peer",
        "x fastest pandas library",
    )
    for name, make in cells(arguments.seed, arguments.data):
        if not any(text in name for text in arguments.only or [""]):
            continue
        ours, peers, X, Z, y = make()
        mine, theirs = both_steps(ours, X, Z, y), {}
        for peer, encoder in peers.items():
            if not (isinstance(encoder, OnPandas) and arguments.polars_peers):
                try:
                    theirs[peer] = both_steps(encoder, X, Z, y)
                except Exception as error:  # a peer that cannot take this input is not in the race
                    print(f"<!-- {peer} failed on {name}: {type(error).__name__} -->")
        results = []
        for step in (0, 1):
            best = min(theirs, key=lambda peer: theirs[peer][step], default=None)
            results += [
                duration(mine[step]),
                best and f"{theirs[best][step] / mine[step]:.1f} ({best})",
            ]
        libraries = [times for peer, times in theirs.items() if isinstance(peers[peer], OnPandas)]
        margins = [
            f"{min(times[step] for times in libraries) / mine[step]:.1f}"
            for step in (0, 1)
            if libraries
        ]
        row(name, *results, " / ".join(margins))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", help="a folder of real tables")
    parser.add_argument("--only", action="append", help="just the cells whose names hold this")
    parser.add_argument(
        "--polars-peers", action="store_true", help="skip the slow pandas libraries"
    )
    warnings.simplefilter("ignore")
    main(parser.parse_args())
