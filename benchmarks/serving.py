"""One record, small batches, start-up and SQL. Nothing here loads the compiled kernels.

python benchmarks/serving.py
"""

import os
import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import polars as pl
import pyarrow as pa
from peers import ByHand, PolarsDs
from sklearn import preprocessing
from timing import duration, heading, python, row, seconds
from workloads import tables

import catfold as cf

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import databases

COLUMNS = 6
OURS = "import catfold; catfold.Encoding.load('m').transform_one({record})"
THEIRS = (
    "import pickle, pandas; pickle.load(open('p', 'rb')).transform(pandas.DataFrame([{record}]))"
)


def fitted(levels):
    """Every level is in training, and new rows draw on all of them alike."""
    train, new, y = tables(levels, [levels] * COLUMNS, "mixed")
    repeats = max(1, 10_000 // levels)
    cf.TargetEncoder().fit(train, y).save("m")
    peers = {
        "scikit-learn": preprocessing.TargetEncoder().fit(train.to_pandas(), y),
        "polars-ds": PolarsDs(),
        "Polars by hand": ByHand(),
    }
    for name in ("polars-ds", "Polars by hand"):
        peers[name].fit_transform(train, y)
    Path("p").write_bytes(pickle.dumps(peers["scikit-learn"]))
    return cf.Encoding.load("m"), peers, pa.concat_tables([new] * repeats)[:10_000].combine_chunks()


def serve(levels):
    encoding, peers, new = fitted(levels)
    records, first = new[:2_000].to_pylist(), new[:1].to_pandas()
    encoding.transform_one(records[0])
    ours = seconds(lambda: list(map(encoding.transform_one, records)), 3) / len(records)
    theirs = seconds(lambda: peers["scikit-learn"].transform(first))
    row(
        f"{levels:,}",
        "`transform_one`",
        f"{duration(ours)} ({duration(ours / COLUMNS)} a column)",
        f"{duration(theirs)} (scikit-learn)",
        f"{theirs / ours:,.0f}",
    )
    for size in (1, 100, 10_000):
        batch = pl.from_arrow(new[:size])
        inputs = {name: batch.to_pandas() if name == "scikit-learn" else batch for name in peers}
        times = {
            name: seconds(lambda name=name, inputs=inputs: peers[name].transform(inputs[name]), 0.5)
            for name in peers
        }
        ours, best = (
            seconds(lambda batch=batch: encoding.transform(batch)),
            min(times, key=times.get),
        )
        row(
            f"{levels:,}",
            f"`transform`, {size:,} rows",
            duration(ours),
            f"{duration(times[best])} ({best})",
            f"{times[best] / ours:,.1f}",
        )
    ours, theirs = (
        seconds(lambda code=code: python("-c", code.format(record=records[0])), 3)
        for code in (OURS, THEIRS)
    )
    row(
        f"{levels:,}",
        "process start to first record",
        duration(ours),
        f"{duration(theirs)} (scikit-learn)",
        f"{theirs / ours:.1f}",
    )


def run_sql():
    train, new, y = tables(10_000, [10_000], "mixed")
    encoder = cf.TargetEncoder(smooth=1).fit(train, y)
    heading("SQL, 10,000 levels x 20,000 rows", "Time")
    with databases.postgres() as postgres:
        for database in (databases.embedded("duckdb"), postgres, databases.embedded("sqlite")):
            database.load("t", pa.concat_tables([new, new]))
            query = encoder.to_sql("t", database.dialect)
            row(
                database.dialect, duration(seconds(lambda d=database, query=query: d.run(query), 0))
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        heading("Levels in each of 6 columns", "Job", "catfold", "Fastest peer", "Ratio")
        for levels in (100, 10_000, 100_000, 1_000_000):
            serve(levels)
        run_sql()
