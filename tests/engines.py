"""Each lazy engine: from an Arrow table to its own, and back. And onnxruntime."""

import os
import sys

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa


def spark_session(master="local[2]"):
    from pyspark.sql import SparkSession

    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_SCALA_VERSION="2.13"
    )
    builder = SparkSession.builder.master(master)
    for option, value in {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "America/New_York",
    }.items():
        builder = builder.config(option, value)
    return builder.getOrCreate()


def on_spark(session, table):
    from pyspark.sql.pandas.types import from_arrow_schema

    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return session.createDataFrame(table, schema).repartition(3)


def lazy_maker(request):
    if request.param == "spark":
        return lambda table: on_spark(request.getfixturevalue("spark"), table)
    return (
        duckdb.connect().from_arrow
        if request.param == "duckdb"
        else lambda table: pl.from_arrow(table).lazy()
    )


def collected(result):
    """As pandas. Spark has no row order, so its rows are put in order of id."""
    if isinstance(result, pl.LazyFrame):
        return result.collect().to_pandas()
    if isinstance(result, duckdb.DuckDBPyRelation):
        return pa.table(result).to_pandas()
    return result.toArrow().sort_by("id").to_pandas()


def run_onnx(model, table):
    import onnx
    import onnxruntime

    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    types = {
        "tensor(string)": object,
        "tensor(int64)": np.int64,
        "tensor(double)": float,
        "tensor(float)": np.float32,
    }
    return np.hstack(
        session.run(
            None,
            {
                given.name: np.array(table[given.name].to_pylist(), types[given.type])[:, None]
                for given in session.get_inputs()
            },
        )
    )
