"""Everything beside plain encoding, on the main table: TableEncoder, rank, drift, files, commands.

python benchmarks/tools.py
"""

import os
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from feature_engine.selection import DropHighPSIFeatures
from sklearn import preprocessing
from timing import command, duration, heading, python, row, seconds
from workloads import tables

import catfold as cf

SCRIPT = """
import sys, polars as pl
from polars_ds.pipeline import transforms
source, output = sys.argv[1:]
kind = source.rsplit(".", 1)[1]
table = getattr(pl, "read_" + kind)(source)
encoded = table.with_columns(transforms.target_encode(table, table.columns[:-1], "y"))
getattr(encoded, "write_" + kind)(output)
"""


def compare(job, ours, peer, theirs):
    ours, theirs = seconds(ours, 2), seconds(theirs, 2)
    row(job, duration(ours), peer, duration(theirs), f"{theirs / ours:.2g}")


def sums_by_hand(table, y, earlier=None):
    """Each column's rows and events by level, added to the earlier ones, and their means."""
    rows = table.lazy().select(pl.all(), rows=pl.lit(1), events=pl.Series(y))
    queries = []
    for place, name in enumerate(table.columns):
        sums = rows.group_by(name).agg(pl.col("rows", "events").sum())
        if earlier:
            sums = pl.concat([earlier[place].lazy().drop("mean"), sums]).group_by(name).sum()
        prior = pl.sum("events") / pl.sum("rows")
        queries.append(sums.with_columns(mean=(pl.col("events") + prior) / (pl.col("rows") + 1)))
    return pl.collect_all(queries)


def compare_updates(train, new, y):
    train, new = pl.from_arrow(train), pl.from_arrow(new)
    ours, theirs = cf.TargetEncoder().fit(train, y).encoding_, sums_by_hand(train, y)
    for rows in (10_000, 2_000_000):
        batch = new[:rows], y[:rows]
        compare(
            f"an update with {rows:,} more rows",
            lambda batch=batch: ours.updated(*batch),
            "Polars by hand, which notices no repeat",
            lambda batch=batch: sums_by_hand(*batch, theirs),
        )
    grown = ours.updated(new, y)
    compare(
        "`forget` of those 2M rows",
        lambda: grown.without(new, y),
        "a new fit on the others",
        lambda: cf.TargetEncoder().fit(train, y),
    )


def main():
    train, new, y = tables(2_000_000, keys="mixed", seed=2)
    X, Z = train.to_pandas(), new.to_pandas()
    encoder, peer = cf.TargetEncoder(), preprocessing.TargetEncoder()
    heading("Job, on 2M rows x 6 columns", "catfold", "Compared with", "Its time", "Ratio")
    compare(
        "`TableEncoder().fit_transform`",
        lambda: cf.TableEncoder().fit_transform(X, y),
        "scikit-learn's `TargetEncoder`",
        lambda: peer.fit_transform(X, y),
    )
    folds = "default `TargetEncoder`", lambda: encoder.fit_transform(X, y)
    timed = X.assign(time=np.random.default_rng(0).integers(0, 10**6, len(X)))
    compare("`Past`", lambda: cf.TargetEncoder(cv=cf.Past("time")).fit_transform(timed, y), *folds)
    compare("`rank`", lambda: cf.rank(X, y), *folds)
    compare(
        "`rank`",
        lambda: cf.rank(X, y),
        "scikit-learn's `TargetEncoder`",
        lambda: peer.fit_transform(X, y),
    )
    compare("`report`", lambda: cf.report(X, y, "report.html"), "`rank`", lambda: cf.rank(X, y))
    compare(
        "`drift`",
        lambda: encoder.drift(Z),
        "feature-engine's stability index",
        lambda: DropHighPSIFeatures(variables="all").fit(Z),
    )
    compare_updates(train, new, y)
    compare(
        "`save`",
        lambda: encoder.save("m"),
        "pickle of scikit-learn's",
        lambda: Path("p").write_bytes(pickle.dumps(peer)),
    )
    compare(
        "`load`",
        lambda: cf.load("m"),
        "pickle of scikit-learn's",
        lambda: pickle.loads(Path("p").read_bytes()),
    )
    for rows in (10_000, 2_000_000):
        for kind in ("csv", "parquet"):
            getattr(pl.from_arrow(train).with_columns(y=y)[:rows], f"write_{kind}")(f"in.{kind}")
            files = f"in.{kind}", f"out.{kind}"
            compare(
                f"`catfold encode --features target --crosses none`, {rows:,} rows of {kind}",
                lambda files=files: command(
                    "encode",
                    files[0],
                    "-t",
                    "y",
                    "-o",
                    files[1],
                    "--features",
                    "target",
                    "--crosses",
                    "none",
                ),
                "a polars-ds script",
                lambda files=files: python("-c", SCRIPT, *files),
            )
    wide, _, y = tables(50_000, [20, 300] * 50, seed=2)
    compare(
        "`TableEncoder().fit_transform`, 50,000 rows x 100",
        lambda: cf.TableEncoder().fit_transform(wide, y),
        "scikit-learn's `TargetEncoder`",
        lambda: peer.fit_transform(wide.to_pandas(), y),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cf.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
