"""Streamed files, growth with size, and Spark.

python benchmarks/scale.py streaming|growth|spark
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet
from timing import command, duration, heading, row, seconds
from workloads import tables

import catfold as cf

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from engines import spark_session


def write(path, rows, levels=None, copies=False, part_rows=2_000_000):
    """A file of parts that are shuffles of one table, so that levels stay as rows grow.

    With `copies` its rows are shuffled whole, and else each column on its own.
    """
    table, _, y = tables(min(rows, part_rows), *filter(None, [levels]))
    frame = pl.from_arrow(table).with_columns(y=y)
    parts = [
        frame.lazy().select(
            pl.col(name).shuffle(part * (1 if copies else 1 + 100 * at))
            for at, name in enumerate(frame.columns)
        )
        for part in range(max(1, rows // part_rows))
    ]
    getattr(pl.concat(parts), f"sink_{path.rsplit('.', 1)[1]}")(path)


def streaming():
    heading("`catfold encode`, 6 columns, to Parquet", "4M rows", "40M rows", "Memory ratio")
    features = {"default features": [], "`--features target`": ["--features", "target"]}
    for kind, copies in (("parquet", False), ("csv", False), ("parquet", True)):
        for rows in (4, 40):
            write(f"{rows}.{kind}", rows * 10**6, copies=copies)
        for name, flags in list(features.items())[: 1 if copies else None]:
            runs = [
                command("encode", f"{rows}.{kind}", "-t", "y", "-o", "out.parquet", *flags)
                for rows in (4, 40)
            ]
            row(
                f"{kind}, {name}" + ", copies of 2M rows" * copies,
                *(f"{duration(time)}, {peak:.0f} MB" for time, peak in runs),
                f"{runs[1][1] / runs[0][1]:.2f}",
            )


def growth():
    heading("`catfold encode` on CSV", "Small", "10 times as large", "Time ratio", "Memory ratio")
    shapes = {
        "rows: 200,000 x 3 columns": lambda times: (200_000 * times, [10, 1_000, 10_000]),
        "levels: 200,000 rows, all distinct": lambda times: (200_000 * times, [200_000 * times]),
        "columns: 200 x 5,000 rows": lambda times: (5_000, [50] * 200 * times),
    }
    for name, shape in shapes.items():
        runs = []
        for times in (1, 10):
            write("in.csv", *shape(times))
            runs.append(command("encode", "in.csv", "-t", "y", "-o", "out.parquet"))
        row(
            name,
            *(f"{duration(time)}, {peak:.0f} MB" for time, peak in runs),
            *(f"{b / a:.1f}" for a, b in zip(*runs, strict=True)),
        )


def spark():
    from pyspark.ml import Pipeline, feature

    os.environ["PYSPARK_SUBMIT_ARGS"] = "--driver-memory 8g pyspark-shell"
    session = spark_session()
    session.sparkContext.setLogLevel("ERROR")
    table, _, y = tables(2_000_000)
    names, indexed, encoded = (
        [f"c{at}{suffix}" for at in range(6)] for suffix in ("", "_index", "_target")
    )
    peer = Pipeline(
        stages=[
            feature.StringIndexer(inputCols=names, outputCols=indexed, handleInvalid="keep"),
            feature.TargetEncoder(
                inputCols=indexed,
                outputCols=encoded,
                labelCol="y",
                targetType="binary",
                handleInvalid="keep",
            ),
        ]
    )
    jobs = {
        "catfold, 10 folds": lambda frame: (
            cf.TargetEncoder(cv=cf.Folds(10, by="id")).fit_transform(frame, "y").select(names)
        ),
        "catfold, `cv=None`": lambda frame: (
            cf.TargetEncoder(cv=None).fit_transform(frame, "y").select(names)
        ),
        "StringIndexer + Spark ML's TargetEncoder, no folds": lambda frame: (
            peer.fit(frame).transform(frame).select(encoded)
        ),
    }
    for part in range(10):
        ids = pa.array(np.arange(len(y)) + part * len(y))
        labels = np.roll(y, part)  # so that the parts are not copies of each other
        pyarrow.parquet.write_table(
            table.append_column("y", pa.array(labels)).append_column("id", ids),
            f"{part}.parquet",
            row_group_size=250_000,
        )

    def run(job, files):
        job(session.read.parquet(os.path.abspath(files))).write.format("noop").mode(
            "overwrite"
        ).save()

    heading("Spark `local[2]`: fit, encode and read every row", "2M rows", "20M rows")
    for name, job in jobs.items():
        small = min(seconds(lambda job=job: run(job, "0.parquet"), 0) for _ in range(4))
        large = (
            duration(seconds(lambda job=job: run(job, "*.parquet"), 0))
            if "10 folds" in name
            else ""
        )
        row(name, duration(small), large)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"streaming": streaming, "growth": growth, "spark": spark}[sys.argv[1]]()
