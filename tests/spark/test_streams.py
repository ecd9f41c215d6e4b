"""The ordinary encoders and the stages on a streaming frame, compared with the result in memory."""

import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engines import collected, on_spark
from tables import close, trips

import catfold as cf

pytestmark = pytest.mark.engines


def table(seed):
    data = trips(seed=seed).replace("c1", "new" if seed else "c1")
    time = pd.Timestamp("2024-03-09") + pd.to_timedelta(data.day * 7, unit="h")
    return pa.table(data.assign(time=time.astype("M8[us]"))).replace_schema_metadata()


TRAIN, NEW = table(0), table(1)
PARTS = ["state", ("state", "city"), cf.DatePart("time", "weekday"), "school"]


@pytest.fixture
def stream(spark, tmp_path):
    """From a table to a stream of two batches."""

    def make(rows):
        (folder := tmp_path / uuid.uuid4().hex).mkdir()
        for start in (0, 300):
            pq.write_table(rows.slice(start, 300), folder / f"{start}.parquet")
        reader = spark.readStream.schema(on_spark(spark, rows).schema)
        return reader.option("maxFilesPerTrigger", 1).parquet(str(folder))

    return make


def drained(frame):
    name = f"sink{uuid.uuid4().hex}"
    query = frame.writeStream.format("memory").queryName(name).trigger(availableNow=True).start()
    assert query.awaitTermination(300)
    return collected(frame.sparkSession.table(name))


def same(result, expected):
    pd.testing.assert_frame_equal(result, expected.to_pandas(), check_dtype=False, rtol=1e-7)


@pytest.mark.parametrize(
    "encoder",
    [
        cf.TableEncoder(PARTS, parents={"city": "state"}),
        cf.OneHotEncoder(["city", cf.DatePart("time", "month")], drop="first"),
        cf.TableEncoder(["city", (cf.Words("shop"), "state")], text=["city"], crosses=None),
    ],
    ids=["joint", "indicators", "guesses"],
)
@pytest.mark.filterwarnings("ignore:.*has unseen values")
def test_a_stream_gets_the_values_of_memory(stream, encoder):
    encoder.fit(TRAIN, "late")
    same(drained(encoder.transform(stream(NEW))), encoder.transform(NEW))


def test_a_stream_is_trimmed_and_converted(stream):
    def with_types(rows):
        data = rows.to_pandas()
        return data.assign(flag=data.late > 0, ratio=data.day / 4, date=data.time.dt.date)

    columns = ["city", "school", "day", "flag", "ratio", "date", "time", ("city", "school")]
    encoder = cf.TargetEncoder(columns, trim=True).fit(with_types(TRAIN), "amount")
    new = with_types(NEW)
    new = new.assign(city=" " + new.city + "\t", school=new.school.astype(str), day=new.day * 1.0)
    new = pa.table(new).replace_schema_metadata()
    same(drained(encoder.transform(stream(new))), encoder.transform(new))


def test_plain_encoders_fit_a_batch_and_serve_one(spark):
    local, remote = (cf.TableEncoder(PARTS, cv=cf.Folds(3, by="id")) for _ in range(2))
    crossed = remote.fit_transform(on_spark(spark, TRAIN), "late")
    same(collected(crossed), local.fit_transform(TRAIN, "late"))
    same(collected(remote.transform(on_spark(spark, NEW))), local.transform(NEW))


def test_a_pipeline_scores_a_stream(spark, stream):
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.regression import LinearRegression

    from catfold.spark import TargetEncoder

    stages = [
        TargetEncoder(inputCols=["city", "shop"], labelCol="amount", cv=cf.Past("day")),
        VectorAssembler(inputCols=["encoded", "school"], outputCol="features"),
        LinearRegression(labelCol="amount"),
    ]
    stages[0].setOutputCol("encoded")
    model = Pipeline(stages=stages).fit(on_spark(spark, TRAIN))
    rows = cf.TargetEncoder(["city", "shop"]).fit(TRAIN, "amount").transform(NEW).to_pandas()
    line = model.stages[-1]
    expected = rows[["city", "shop", "school"]] @ line.coefficients.toArray() + line.intercept
    scored = model.transform(stream(NEW)).select("id", "prediction")
    close(drained(scored).prediction, expected, 1e-7)


def test_what_would_query_a_stream_is_refused(stream):
    from catfold.spark import OneHotEncoder, TargetEncoder

    rows, fitted = stream(NEW), cf.TargetEncoder("city").fit(TRAIN, "late")
    by_text = cf.FrequencyEncoder(cf.DatePart("time", "hour")).fit(TRAIN)
    for call in (
        lambda: cf.TargetEncoder().fit(rows, "late"),
        lambda: cf.TargetEncoder("city", cv=cf.Past("day")).fit_transform(rows, "late"),
        lambda: cf.TargetEncoder("city").fit_transform(rows, "late"),
        lambda: cf.FrequencyEncoder("city").fit(rows),
        lambda: TargetEncoder(labelCol="late", idCol="id").fit(rows),
        lambda: TargetEncoder(inputCols=["city"], labelCol="late").fit(rows),
        lambda: OneHotEncoder().fit(rows),
        lambda: fitted.partial_fit(rows, "late"),
        lambda: fitted.drift(rows),
        lambda: by_text.transform(rows.selectExpr("CAST(time AS STRING) AS time")),
        lambda: cf.FrequencyEncoder("city", unseen="error").fit(TRAIN).transform(rows),
    ):
        with pytest.raises(cf.CatfoldError, match=r"stream.*foreachBatch"):
            call()
