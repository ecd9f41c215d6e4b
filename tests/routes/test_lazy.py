"""One test body for Polars, DuckDB and Spark, compared with the result in memory."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected, on_spark
from sklearn.base import clone
from tables import trips

import catfold as cf
from catfold.sources.lazy import database
from catfold.sources.lazy import table as lazy_table

CITY, SHOP = "ci.ty `a`", 'Sh"op; --*'
COLUMNS = ["state", CITY, (CITY, SHOP)]
BY_ID = cf.Folds(3, by="id")


def table(seed=0):
    data = trips(seed=seed).rename(columns={"city": CITY, "shop": SHOP})
    data = data.assign(
        amount=data.amount.where(data.id % 17 > 0),
        uid="u" + data.id.astype(str).where(data.id % 50 > 0),
        ratio=(data.school / 4).where(data.school > 1),
        time=pd.Timestamp("2024-03-09") + pd.to_timedelta(data.day, unit="h"),
        known=pd.Timestamp("2024-03-09") + pd.to_timedelta(data.day + data.school % 3, unit="h"),
        flag=data.late > 0,
        seen=pd.to_datetime(data.school.where(data.school > 2), unit="D"),
    )
    return pa.Table.from_pandas(
        data.replace("c1", "new") if seed else data
    ).replace_schema_metadata()


TRAIN, NEW = table(), table(1)


def same(result, expected):
    pd.testing.assert_frame_equal(
        collected(result), expected.to_pandas(), check_dtype=False, rtol=1e-7, atol=1e-9
    )


@pytest.mark.parametrize(
    ("encoder", "target", "weight"),
    [
        (cf.TargetEncoder(COLUMNS, cv=BY_ID), "amount", "weight"),
        (
            cf.TargetEncoder([CITY, "school", "ratio"], cv=cf.Folds(4, by="uid"), keep=True),
            "kind",
            None,
        ),
        (
            cf.TargetEncoder(
                CITY,
                cv=cf.Folds(5, by="school"),
                parents={CITY: "state"},
                min_count=4,
                unseen="nan",
            ),
            "late",
            None,
        ),
        (
            cf.TargetEncoder(CITY, cv=None, statistic="std", ignore_case=True, dtype="float32"),
            "amount",
            None,
        ),
        (cf.WoEEncoder([CITY, "time", "seen"], cv=BY_ID, smooth=0), "flag", None),
        (cf.TargetEncoder(COLUMNS, cv=cf.Folds(10, by="id")), "kind", "weight"),
        (cf.TableEncoder(COLUMNS, cv=BY_ID, weight_type="counts"), "amount", "weight"),
        (cf.WoEEncoder(CITY, cv=cf.Past("day")), "late", "weight"),
        (cf.TargetEncoder(SHOP, cv=cf.Past("day"), statistic="std"), "amount", "weight"),
        (cf.FrequencyEncoder(COLUMNS), None, "weight"),
        (cf.OrdinalEncoder([CITY, "flag"]), None, None),
        (cf.OneHotEncoder(CITY, max_levels=3), None, None),
        (cf.TableEncoder(["state", CITY, SHOP], cv=BY_ID), "amount", None),
        (
            cf.TargetEncoder(CITY, cv=cf.Past("day", 1.5), parents={CITY: "state"}, min_count=4),
            "kind",
            "weight",
        ),
        (
            cf.TableEncoder(
                CITY,
                features=["woe", "log_count", "frequency", "target"],
                smooth=cf.Sigmoid(3, 2),
                cv=cf.Past("time", timedelta(hours=2)),
            ),
            "late",
            None,
        ),
        (
            cf.TargetEncoder(SHOP, cv=cf.Past("time", known_at="known"), statistic="std"),
            "amount",
            None,
        ),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else value,
)
def test_same_numbers_as_in_memory(lazy, encoder, target, weight):
    local, remote = clone(encoder), clone(encoder)
    same(
        remote.fit_transform(lazy(TRAIN), target, weight),
        local.fit_transform(TRAIN, target, weight),
    )
    expected = local.transform(NEW)
    same(local.transform(lazy(NEW)), expected)
    pd.testing.assert_frame_equal(
        remote.transform(NEW).to_pandas(), expected.to_pandas(), rtol=1e-7
    )


def test_updates_groups_and_columns_inside_groups(lazy):
    data = TRAIN.select(["id", "state", SHOP, "late"]).append_column("region", TRAIN["state"])
    local, remote = cf.TargetEncoder(cv=3), cf.TargetEncoder(cv=3)
    same(
        remote.fit_transform(lazy(data), "late", groups="state"),
        local.fit_transform(data, "late", groups="state"),
    )
    assert remote.columns_ == [SHOP]
    same(
        remote.partial_fit(lazy(NEW), "late").transform(lazy(NEW)),
        local.partial_fit(NEW, "late").transform(NEW),
    )


def test_a_changed_type_is_converted_or_refused(lazy):
    as_text = NEW.set_column(4, "school", NEW["school"].cast(pa.string()))
    encoder = cf.FrequencyEncoder("school").fit(TRAIN)
    same(encoder.transform(lazy(as_text)), encoder.transform(NEW))
    with pytest.raises(cf.CatfoldError, match="'school' was int64"):
        encoder.transform(lazy(NEW.set_column(4, "school", NEW["state"])))


@pytest.mark.parametrize(
    ("encoder", "target", "message"),
    [
        (cf.TargetEncoder(cv="loo"), "late", "in memory"),
        (cf.TargetEncoder(cv=BY_ID, noise=0.1), "late", "noise"),
        (cf.TargetEncoder(cv=BY_ID, statistic=0.5), "late", "quantiles"),
        (cf.OneHotEncoder(sparse=True), None, "sparse"),
        (cf.TargetEncoder(cv=BY_ID), [0, 1], "names of its columns"),
        (cf.TargetEncoder(cv=cf.Past("ratio")), "late", "'ratio' is missing"),
        (cf.TargetEncoder(cv=cf.Past("known", known_at="time")), "late", "'time' is before"),
    ],
)
def test_clear_errors(lazy, encoder, target, message):
    with pytest.raises(cf.CatfoldError, match=message):
        encoder.fit_transform(lazy(TRAIN), target)


def test_a_decimal_column_is_a_covariate_as_in_memory(lazy):
    price = (TRAIN["amount"].fill_null(0).to_numpy() / 3 + np.arange(len(TRAIN)) % 7).round(2)
    rows = TRAIN.select(["id", "state", CITY, "amount"])
    priced = rows.append_column("price", pa.array(price).cast(pa.decimal128(12, 2)))
    encoder = cf.TableEncoder(crosses=None, cv=BY_ID)
    joint = encoder.fit_transform(priced, "amount")["joint"].to_numpy()
    assert np.abs(joint - encoder.fit_transform(rows, "amount")["joint"].to_numpy()).max() > 0.01
    result = collected(encoder.fit_transform(lazy(priced), "amount"))
    np.testing.assert_allclose(result["joint"], joint, rtol=1e-7)


def test_unseen_error(lazy):
    with pytest.raises(cf.CatfoldError, match="unseen values, such as 'new'"):
        cf.FrequencyEncoder(CITY, unseen="error").fit(TRAIN).transform(lazy(NEW))


def test_too_many_levels_for_the_driver(lazy, monkeypatch):
    for module in (lazy_table, database):
        monkeypatch.setattr(module, "MAX_DRIVER_LEVELS", 100)
    with pytest.raises(cf.CatfoldError, match=r"'uid' has over .* driver"):
        cf.FrequencyEncoder(["state", "uid"]).fit(lazy(TRAIN))


ordered = pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)


@ordered
def test_folds_by_position(lazy):
    encoder = cf.TableEncoder(["state", CITY, SHOP])
    same(encoder.fit_transform(lazy(TRAIN), "late"), encoder.fit_transform(TRAIN, "late"))


@ordered
def test_one_encoder_follows_another(lazy):
    first, second = cf.FrequencyEncoder(SHOP).fit(TRAIN), cf.TargetEncoder(CITY)
    same(
        second.fit_transform(first.transform(lazy(TRAIN)), "late"),
        second.fit_transform(first.transform(TRAIN), "late"),
    )


@ordered
@pytest.mark.engines
@pytest.mark.parametrize("cv", [10, cf.Past("day")], ids=str)
def test_row_order_survives_at_size(lazy, cv):
    rng, rows = np.random.default_rng(0), 2_000_000
    data = pa.table(
        {"x": rng.integers(0, 50_000, rows), "day": rng.integers(0, 9, rows), "y": rng.random(rows)}
    )
    data, encoder = (
        pa.Table.from_batches(data.to_batches(100_000)),
        cf.TargetEncoder("x", cv=cv, smooth=2),
    )
    same(encoder.fit_transform(lazy(data), "y"), encoder.fit_transform(data, "y"))


@pytest.mark.engines
def test_spark_needs_an_id_and_runs_no_python(spark):
    frame = on_spark(spark, TRAIN)
    with pytest.raises(cf.CatfoldError, match=r'cv=catfold.Folds\(10, by="id"\)'):
        cf.TargetEncoder(CITY).fit_transform(frame, "late")
    plan = (
        cf.TargetEncoder(CITY, cv=BY_ID)
        .fit_transform(frame, "late")
        ._jdf.queryExecution()
        .executedPlan()
        .toString()
    )
    assert "BroadcastHashJoin" in plan
    assert "EvalPython" not in plan


@pytest.mark.engines
def test_spark_with_separate_executors():
    script = """
import catfold as cf, engines, routes.test_lazy as t
frame = engines.on_spark(engines.spark_session("local-cluster[2,1,1024]"), t.TRAIN)
encoder = cf.TargetEncoder(t.COLUMNS, cv=t.BY_ID)
t.same(encoder.fit_transform(frame, "amount"), encoder.fit_transform(t.TRAIN, "amount"))
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent.parent, check=True, timeout=600
    )


def test_an_empty_table_with_groups_is_refused_for_having_no_rows(lazy):
    with pytest.raises(cf.CatfoldError, match="0 rows"):
        cf.TargetEncoder(cv=cf.Folds(3, by="school")).fit_transform(lazy(TRAIN).limit(0), "late")


@pytest.mark.parametrize("encoder", [cf.OneHotEncoder("state"), cf.BinaryEncoder("state")], ids=str)
def test_indicators_are_int8_on_every_route(lazy, encoder):
    rows = TRAIN.select(["id", "state"])
    for result in (
        encoder.fit_transform(rows).to_pandas(),
        collected(encoder.transform(lazy(rows))),
    ):
        assert set(result.drop(columns="id").dtypes) == {np.dtype("int8")}
