"""DatePart on every route, against Python's datetime."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import databases
import duckdb
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import collected, lazy_maker
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from tables import close

import catfold as cf

UNITS = {
    "year": lambda x: x.year,
    "quarter": lambda x: (x.month - 1) // 3 + 1,
    "month": lambda x: x.month,
    "week": lambda x: x.isocalendar().week,
    "dayofyear": lambda x: x.toordinal() - date(x.year, 1, 1).toordinal() + 1,
    "day": lambda x: x.day,
    "weekday": lambda x: x.isoweekday(),
    "hour": lambda x: getattr(x, "hour", 0),
    "minute": lambda x: getattr(x, "minute", 0),
}
LAST = timedelta(days=1, microseconds=-1)  # which an engine that rounds takes for the next day
_random = random.Random(0)
HARD = [
    *(
        datetime(year, 1, 1) + timedelta(day) + _random.choice([0, 1, _random.random()]) * LAST
        for year in range(1900, 2101)
        for day in range(-4, 4)
    ),
    *(datetime(y, 3, 1) - n * LAST for y in (1900, 1968, 2000, 2024, 2100) for n in (0, 1)),
    *(datetime(1969, 12, 31, 23, 59, 59, x) for x in (0, 1, 500_000, 999_999)),
    *(datetime(2024, month, 28, 12) for month in range(1, 13)),
    datetime(2024, 3, 10, 2, 30),  # which New York's clocks, and so Spark's here, never showed
]
FAR = [datetime(1, 1, 1), datetime(1582, 10, 10, 12), datetime(9999, 12, 31), datetime.max]
ZONES = {
    **{x: ZoneInfo(x) for x in ("UTC", "Europe/Paris", "America/New_York", "Australia/Lord_Howe")},
    "Asia/Kolkata": ZoneInfo("Asia/Kolkata"),
    "-03:30": timezone(-timedelta(hours=3.5)),
}


@cache
def around_changes(zone):
    """Instants on both sides of each change of the zone's clocks in some years, and New Years."""
    starts = (datetime(year, 1, 1, tzinfo=UTC) for year in (1900, 1945, 2024, 2040, 2100, 2250))
    days = [start + timedelta(day) for start in starts for day in range(365)]
    return [
        day + timedelta(minutes=30 * step, microseconds=-early)
        for day in days
        if day.astimezone(zone).utcoffset() != (day + LAST).astimezone(zone).utcoffset()
        or (day.year, day.month, day.day) == (2024, 1, 1)
        for step in range(49)
        for early in (0, 1)
    ]


def rows(cells, kind=None):
    return pa.table({"id": range(len(cells)), "t": pa.array(cells, kind)})


def revealing(like, zone=None, units=UNITS):
    """An encoder of each unit whose codes are the levels themselves. Missing is -1."""
    parts = [cf.DatePart("t", unit, zone) for unit in units]
    sizes = {"year": 10_001, "dayofyear": 367}
    order = {part: range(sizes.get(part.unit, 60)) for part in parts}
    return cf.OrdinalEncoder(parts, order={x: list(y) for x, y in order.items()}).fit(like)


def assert_levels(result, moments, units=UNITS):
    result = pd.DataFrame(result).sort_values("id")
    wrong = [
        (str(moment), unit, level)
        for unit in units
        for moment, level in zip(moments, result[f"t_{unit}"], strict=True)
        if level != (UNITS[unit](moment) if moment else -1)
    ]
    assert wrong[:5] == []


@pytest.fixture(
    params=["arrow", "record", "polars", "duckdb", pytest.param("spark", marks=pytest.mark.engines)]
)
def serve(request):
    """From an encoder and an Arrow table to its outputs, on each route that sees types."""
    if request.param == "record":
        return lambda encoder, table: list(map(encoder.transform_one, table.to_pylist()))
    if request.param == "arrow":
        return lambda encoder, table: encoder.transform(table).drop_columns("t").to_pandas()
    lazy = lazy_maker(request)

    def run(encoder, table):
        result = encoder.transform(lazy(table))
        duck = request.param == "duckdb"  # pandas cannot hold every date
        return collected(result.project("* EXCLUDE t") if duck else result.drop("t"))

    return run


@cache
def naive(kind):
    """A table of hard dates of this type, and what it holds."""
    cells = [*HARD, *(FAR if kind != "timestamp[ns]" else []), None]
    if kind.startswith("date"):
        cells = [x and x.date() for x in cells]
    if kind == "string":
        forms = (
            datetime.isoformat,
            str,
            lambda x: x.isoformat(timespec="minutes"),
            lambda x: x.isoformat(timespec="microseconds") + "9",
        )
        return rows([x and forms[at % 4](x) for at, x in enumerate(cells)], kind), cells
    tick = {"timestamp[s]": 10**6, "timestamp[ms]": 10**3}.get(kind)
    if tick:
        cells = [x and x.replace(microsecond=x.microsecond // tick * tick) for x in cells]
    if kind == "timestamp[ns]":  # the last nanosecond of each microsecond
        return rows(pa.compute.add(pa.array(cells, kind).cast("int64"), 999).cast(kind)), cells
    return rows(cells, kind), cells


@pytest.mark.parametrize("kind", ["timestamp[us]", "date32", "string"])
def test_every_unit(serve, kind):
    table, moments = naive(kind)
    assert_levels(serve(revealing(table[:1]), table), moments)


@pytest.mark.parametrize("serve", ["arrow", "record", "polars", "duckdb"], indirect=True)
@pytest.mark.parametrize("kind", ["timestamp[s]", "timestamp[ms]", "timestamp[ns]", "date64"])
def test_types_that_spark_lacks(serve, kind):
    table, moments = naive(kind)
    assert_levels(serve(revealing(table[:1]), table), moments)


@pytest.mark.parametrize("kind", ["timestamp[us]", "date32", "string"])
def test_every_unit_in_sql(database, kind):
    table, moments = naive(kind)
    database.load("t", table)
    check_sql(database, table, moments)


@pytest.mark.parametrize("kind", ["timestamp[s]", "timestamp[ns]"])
def test_duckdb_types_in_sql(kind):
    database, (table, moments) = databases.embedded("duckdb"), naive(kind)
    database.connection.from_arrow(table).create("t")
    check_sql(database, table, moments)


def check_sql(database, table, moments):
    # Few listed years keep the query short.
    years = sorted({x.year for x in moments if x})
    order = {
        f"t_{unit}": years if unit == "year" else list(range(367 if unit == "dayofyear" else 60))
        for unit in UNITS
    }
    encoder = cf.OrdinalEncoder([cf.DatePart("t", x) for x in UNITS], order=order).fit(table[:1])
    result = database.run(encoder.to_sql("t", database.dialect, "id"))
    assert_levels(result.assign(t_year=np.array([*years, -1])[result.t_year]), moments)


CLOCK = ["weekday", "hour", "minute"]


@pytest.mark.parametrize("zone", ZONES)
def test_times_are_read_in_the_zone_of_the_fit(serve, zone):
    instants = [*around_changes(ZONES[zone]), None]
    encoder = revealing(rows(instants[:1], pa.timestamp("us", zone)), units=CLOCK)
    local = [x and x.astimezone(ZONES[zone]) for x in instants]
    assert_levels(serve(encoder, rows(instants, pa.timestamp("us", "Asia/Tokyo"))), local, CLOCK)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "America/New_York"])
def test_times_that_are_in_that_zone_already(serve, zone, request):
    """Then an engine might read them itself, by its own rules for summer time."""
    instants = [*around_changes(ZONES[zone]), *(x.replace(tzinfo=UTC) for x in HARD[::7]), None]
    if request.node.callspec.params["serve"] == "polars":  # whose rules end there, as documented
        instants = [x for x in instants if not x or x.year < 2100]
    table = rows(instants, pa.timestamp("us", zone))
    assert_levels(
        serve(revealing(table[:1]), table), [x and x.astimezone(ZONES[zone]) for x in instants]
    )


@pytest.mark.parametrize("serve", ["arrow", "polars", "duckdb"], indirect=True)
@pytest.mark.parametrize("zone", ["UTC", "Etc/UTC", "Europe/Paris"])
def test_the_last_nanosecond_in_a_zone(serve, zone):
    last = pd.Timestamp("2024-01-01", tz=zone).as_unit("ns") - pd.Timedelta(1)
    table = rows([last], pa.timestamp("ns", zone))
    assert_levels(serve(revealing(table, units=CLOCK), table), [last], CLOCK)


@pytest.mark.parametrize("session", ["Europe/Paris", "Asia/Tokyo"])
def test_the_zone_of_a_duckdb_session(session):
    instants, connection = around_changes(ZONES["Europe/Paris"]), duckdb.connect()
    connection.execute(f"SET TimeZone = '{session}'")
    table = rows(instants)
    result = revealing(table[:1], "Europe/Paris").transform(connection.from_arrow(table))
    assert_levels(collected(result), [x.astimezone(ZONES["Europe/Paris"]) for x in instants])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_zoned_pandas_times(unit):
    instants = around_changes(ZONES["Europe/Paris"])
    X = rows(instants).to_pandas().assign(t=lambda X: X.t.dt.floor(unit).dt.as_unit(unit))
    encoder = revealing(X[:1], "Europe/Paris", CLOCK)
    local = [x.astimezone(ZONES["Europe/Paris"]) for x in instants]
    assert_levels(encoder.transform(X), local, CLOCK)
    assert_levels(map(encoder.transform_one, X.to_dict("records")), local, CLOCK)


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/New_York"])
def test_the_last_and_first_day_in_a_zone(serve, zone):
    """Tables use them for "never". The zone may push them into a year that Python lacks."""
    table = rows([datetime(9999, 12, 31, 23, 30, tzinfo=UTC), datetime(1, 1, 1, 2, tzinfo=UTC)])
    result = pd.DataFrame(serve(revealing(table, zone, ["year", "weekday", "hour"]), table))
    assert result.drop(columns=["id", "t"], errors="ignore").to_numpy().tolist() == (
        [[10_000, 6, 0], [1, 1, 2]] if zone == "Europe/Paris" else [[9999, 5, 18], [0, 7, 21]]
    )


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_text_with_offsets(serve, zone):
    texts = ["2024-07-01T23:30Z", " 2024-07-01 01:00:00.5+05:30", "20240101T1200-0800", "NA"]
    local = [datetime.fromisoformat(x.strip()).astimezone(ZONES[zone or "UTC"]) for x in texts[:3]]
    encoder = revealing(rows(texts[:1]), zone, CLOCK)
    assert_levels(serve(encoder, rows(texts)), [*local, None], CLOCK)


NOON = datetime(2024, 1, 31, 12)
NAIVE, ZONED = [NOON, NOON.date(), str(NOON)], [NOON.replace(tzinfo=UTC), f"{NOON}+01:00"]


@pytest.mark.parametrize(
    ("fitted", "served"),
    [*((NAIVE[0], x) for x in ZONED), *((ZONED[0], x) for x in NAIVE)],
    ids=repr,
)
def test_zoned_and_naive_never_stand_in_for_each_other(serve, fitted, served):
    with pytest.raises(cf.CatfoldError, match=r"'t' holds times with(out)? a zone.* Give"):
        serve(revealing(rows([fitted]), units=["day"]), rows([served]))


def test_sql_refuses_zones(database):
    naive, zoned = (revealing(rows([x]), units=["day"]) for x in (NOON, ZONED[0]))
    with pytest.raises(cf.CatfoldError, match=r"cannot compute DatePart.*UTC.* Add it"):
        zoned.to_sql("t", database.dialect)
    if database.dialect in ("duckdb", "postgres", "spark"):  # which have a type for each
        database.load("t", rows(ZONED[:1]))
        with pytest.raises(Exception, match="the fit had times without a zone"):
            database.run(naive.to_sql("t", database.dialect))


def test_sql_does_not_check_text(database):
    query = revealing(rows([NOON]), units=["hour"]).to_sql("t", database.dialect)
    database.load("t", rows([f" {NOON} ", f"{NOON}+05:00", None]))
    assert_levels(database.run(query), [NOON, NOON, None], ["hour"])
    database.load("t", rows(["NA"]))
    if database.dialect in ("sqlite", "mysql"):
        assert_levels(database.run(query), [None], ["hour"])
    else:
        with pytest.raises(Exception, match=r"\bNA\b"):
            database.run(query)


@pytest.mark.parametrize("cell", NAIVE, ids=repr)
def test_a_zone_needs_zoned_times_in_the_fit(lazy, cell):
    for table in (rows([cell]), lazy(rows([cell]))):
        with pytest.raises(cf.CatfoldError, match="without a zone"):
            cf.FrequencyEncoder(cf.DatePart("t", "day", "Europe/Paris")).fit(table)


def test_a_lazy_fit_takes_the_zone_in_which_its_engine_shows_times(lazy, request):
    table = lazy(rows([NOON.replace(tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo")))
    engine = request.node.callspec.params["lazy"]
    if engine == "duckdb":
        table.query("v", "SET TimeZone = 'Europe/Paris'")
    levels = pa.table(cf.FrequencyEncoder(HOUR).fit(table).table(HOUR))["level"]
    assert levels.to_pylist() == [{"polars": 21, "duckdb": 13, "spark": 7}[engine]]


def test_blanks_are_missing(serve):
    blanks = [None, "", " ", "NA", "null", "NaT", "unknown", "0000-00-00"]
    table = rows([f" {NOON}\t", *blanks])
    assert_levels(serve(revealing(table[:1], units=CLOCK), table), [NOON, *[None] * 8], CLOCK)


@pytest.mark.parametrize(
    "cell", [20240131, 1.7e9, True, "soon", "01/02/2024", "2024-02-30", "17:45", "2024"], ids=repr
)
def test_other_values_are_refused(serve, cell):
    with pytest.raises(cf.CatfoldError, match=r"'t' holds .*, which has no day\. Convert"):
        serve(revealing(rows([NOON]), units=["day"]), rows([cell]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fortnight"], "no part 'fortnight'.*'weekday'"),
        ([["day"]], "no part"),
        *((["day", x], "zone=.* is not known") for x in ("Mars/Base", "+25:00", "", "Europe", 2)),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cf.CatfoldError, match=message):
        cf.DatePart("t", *arguments)


@pytest.mark.parametrize("fitted", [NAIVE[0], ZONED[0]], ids=["naive", "zoned"])
@pytest.mark.parametrize(
    "kind", ["double", "string", "date32", "timestamp[us]", pa.timestamp("us", "UTC")], ids=str
)
def test_a_column_of_only_missing_values(serve, fitted, kind):
    encoder = cf.FrequencyEncoder(HOUR, normalize=False).fit(rows([fitted, None, None]))
    assert list(pd.DataFrame(serve(encoder, rows([None], kind))).t_hour) == [2]


@pytest.mark.parametrize("cells", [[None], [np.nan], [pd.NaT], [pd.NA], []], ids=repr)
@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_only_missing_values_in_pandas(cells, dtype):
    X = pd.DataFrame({"t": pd.Series(cells, dtype=dtype)})
    for fitted in (NAIVE[0], ZONED[0]):
        encoder = cf.FrequencyEncoder(HOUR, normalize=False).fit(rows([fitted, None, None]))
        assert list(encoder.transform(X).t_hour) == [2] * len(cells)


PARIS = NOON.replace(tzinfo=ZONES["Europe/Paris"])
OBJECTS = {
    "date": (NOON.date(), NOON.date()),
    "datetime": (NOON, NOON),
    "Timestamp": (pd.Timestamp(NOON) + pd.Timedelta(1), NOON),
    "text": (NOON.isoformat(), NOON),
    "datetime64[ns]": (np.datetime64(NOON, "ns"), NOON),
    "datetime64[s]": (np.datetime64(NOON, "s"), NOON),
    "datetime64[D]": (np.datetime64(NOON, "D"), NOON.date()),
}


def objects(*cells):
    return pd.DataFrame({"id": range(len(cells)), "t": pd.Series(cells, dtype=object)})


@pytest.mark.parametrize("first", OBJECTS)
def test_columns_of_objects(first):
    """Arrow guesses a type from the first cell."""
    encoder = revealing(rows([NOON]), units=CLOCK)
    for second in OBJECTS:
        cells, moments = zip(OBJECTS[first], OBJECTS[second], (None, None), strict=True)
        assert_levels(
            map(encoder.transform_one, objects(*cells).to_dict("records")), moments, CLOCK
        )
        assert_levels(encoder.transform(objects(*cells)), moments, CLOCK)


def test_numpy_times_in_minutes():
    encoder, cell = revealing(rows([NOON]), units=CLOCK), np.datetime64("2024-01-31T12:00")
    assert_levels([encoder.transform_one({"id": 0, "t": cell})], [NOON], CLOCK)
    assert_levels(encoder.transform(objects(cell)), [NOON], CLOCK)


def test_objects_in_several_zones():
    X = objects(PARIS, PARIS.astimezone(UTC), pd.Timestamp(PARIS).tz_convert("Asia/Tokyo"))
    assert_levels(revealing(X, "Europe/Paris", CLOCK).transform(X), [NOON] * 3, CLOCK)


@pytest.mark.parametrize("cells", [(NOON, PARIS), (PARIS, NOON), (str(NOON), str(PARIS))])
def test_a_column_that_mixes_zoned_and_naive_is_refused(cells):
    with pytest.raises(cf.CatfoldError, match="zone"):
        cf.FrequencyEncoder(HOUR).fit(objects(*cells))


@pytest.mark.parametrize("cell", [NOON, NOON.date(), str(NOON), PARIS], ids=repr)
def test_categorical_dates(cell):
    X = pd.DataFrame({"id": [0, 1], "t": pd.Categorical([cell, None])})
    moment = NOON if isinstance(cell, str) else cell
    assert_levels(revealing(X[:1], units=CLOCK).transform(X), [moment, None], CLOCK)


WEEKDAY, HOUR = cf.DatePart("t", "weekday"), cf.DatePart("t", "hour")


def bookings(seed=0, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    t = pd.Series(pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, 28 * 24, 400), unit="h"))
    y = (t.dt.day_of_week > 4) + rng.normal(size=400) / 4
    return pd.DataFrame({"t": t, "city": rng.choice(list("abc"), 400), "y": y})


def derived(X):
    return X.assign(t_weekday=X.t.dt.day_of_week + 1, t_hour=X.t.dt.hour)


DATA, LATER = bookings(), bookings(1, "2024-02-05")


@pytest.mark.parametrize(
    "build",
    [
        lambda day, hour: cf.TargetEncoder(day),
        lambda day, hour: cf.TargetEncoder(["city", day, hour], keep=True),
        lambda day, hour: cf.TargetEncoder([("city", day), (day, hour)]),
        lambda day, hour: cf.TableEncoder(["city"], crosses=[("city", hour)], features=["target"]),
        lambda day, hour: cf.TargetEncoder(hour, parents={hour: "city"}, smooth=5),
        lambda day, hour: cf.TargetEncoder("city", parents={"city": day}, smooth=5),
        lambda day, hour: cf.TargetEncoder(parents={hour: day}, smooth=5),
        lambda day, hour: cf.OrdinalEncoder(day, order={day: [7, 1, 2, 3, 4, 5, 6]}),
        lambda day, hour: cf.OneHotEncoder(day),
        lambda day, hour: cf.FrequencyEncoder(["t", day]),
        lambda day, hour: cf.TargetEncoder(day, cv=cf.Past("t", timedelta(hours=5))),
    ],
    ids=lambda build: repr(build("day", "hour")),
)
def test_a_part_stands_wherever_a_name_does(build, tmp_path):
    ours, theirs = clone(build(WEEKDAY, HOUR)), build("t_weekday", "t_hour")
    training = ours.fit_transform(DATA, "y"), theirs.fit_transform(derived(DATA), "y")
    ours.save(tmp_path / "m")
    new = cf.load(tmp_path / "m").transform(LATER), theirs.transform(derived(LATER))
    for result, expected in (training, new):
        assert list(result) == list(ours.get_feature_names_out())
        assert set(expected) - set(result) <= {"t_weekday", "t_hour"}
        # With keep, or as a parent, the derived column holds levels and the part gives none.
        pd.testing.assert_frame_equal(result, expected[list(result)])


@pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)
def test_a_lazy_part_beside_its_column_and_as_the_time(lazy):
    encoder = cf.TargetEncoder(["t", WEEKDAY, ("city", HOUR)], cv=cf.Past("t"), smooth=2)
    result = collected(encoder.fit_transform(lazy(pa.table(DATA)), "y"))
    pd.testing.assert_frame_equal(result, encoder.fit_transform(DATA, "y"), check_dtype=False)


def test_tables_charts_drift_ranks_and_reports(tmp_path):
    matplotlib.use("agg")
    ours = cf.TargetEncoder([WEEKDAY, ("city", HOUR)]).fit(DATA, "y")
    theirs = cf.TargetEncoder(["t_weekday", ("city", "t_hour")]).fit(derived(DATA), "y")
    for name in (WEEKDAY, "t_weekday"):
        assert ours.table(name).equals(theirs.table("t_weekday"))
    assert ours.table(("city", HOUR)).equals(theirs.table(("city", "t_hour")))
    chart = ours.plot(WEEKDAY)
    assert "t_weekday" in repr([x.get_text() for x in chart.findobj(matplotlib.text.Text)])
    weekends = LATER[LATER.t.dt.day_of_week > 4]
    assert ours.drift(weekends).equals(theirs.drift(derived(weekends)))
    assert ours.drift(weekends).drifted[0]
    ranks = cf.rank(DATA, "y", ["city", HOUR, WEEKDAY])
    assert ranks.equals(cf.rank(derived(DATA), "y", ["city", "t_hour", "t_weekday"]))
    assert ranks.column[0] == "t_weekday"
    cf.report(DATA, "y", tmp_path / "r.html", ["city", WEEKDAY])
    assert "t_weekday" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("place", [0, -2, "x0"])
def test_arrays_by_position(place):
    encoder, X = cf.FrequencyEncoder(cf.DatePart(place, "weekday")), DATA[["t", "city"]]
    expected = cf.FrequencyEncoder(WEEKDAY).fit_transform(X).t_weekday
    close(encoder.fit_transform(X.to_numpy())[:, 2].astype(float), expected)
    assert list(encoder.get_feature_names_out()) == ["x0", "x1", "x0_weekday"]


def test_an_array_of_times():
    result = cf.OrdinalEncoder(cf.DatePart(0, "weekday")).fit_transform(DATA[["t"]].to_numpy())
    assert list(result[:, 1]) == list(DATA.t.dt.day_of_week)


def test_unseen_error_names_the_level(serve):
    encoder = cf.FrequencyEncoder(HOUR, unseen="error").fit(rows([NOON]))
    assert list(pd.DataFrame(serve(encoder, rows([NOON + timedelta(400)]))).t_hour) == [1]
    with pytest.raises(cf.CatfoldError, match=r"'t_hour' has .*unseen.* 17\b"):
        serve(encoder, rows([NOON.replace(hour=17)]))


def test_a_grid_search_chooses_the_part():
    class Numbers(Ridge):
        def fit(self, X, y):
            return super().fit(X.drop(columns="t"), y)

        def predict(self, X):
            return super().predict(X.drop(columns="t"))

    pipeline = make_pipeline(cf.TargetEncoder(HOUR), Numbers())
    search = GridSearchCV(pipeline, {"targetencoder__columns": [HOUR, [WEEKDAY]]}, cv=2)
    assert search.fit(DATA[["t"]], DATA.y).best_params_ == {"targetencoder__columns": [WEEKDAY]}


@pytest.mark.parametrize("kind", [cf.OrdinalEncoder, cf.OneHotEncoder, cf.BinaryEncoder])
@pytest.mark.parametrize("columns", [["city", WEEKDAY], ["t", WEEKDAY], [("city", HOUR)]], ids=str)
def test_inverse_transform_gives_the_table_back(kind, columns):
    encoder = kind(columns)
    pd.testing.assert_frame_equal(
        encoder.inverse_transform(encoder.fit_transform(DATA[:30])), DATA[:30]
    )


def test_names_that_clash():
    with pytest.raises(cf.CatfoldError, match="would be called 't_hour'"):
        cf.FrequencyEncoder(HOUR).fit(derived(DATA))
    with pytest.raises(cf.CatfoldError, match="'t_hour'"):
        cf.FrequencyEncoder(HOUR).fit(DATA).transform(derived(LATER))
    with pytest.raises(cf.CatfoldError, match="would be called 't_hour'"):
        cf.FrequencyEncoder([HOUR, cf.DatePart("t", "hour", "UTC")]).fit(rows([PARIS]))


def test_a_duckdb_query_refuses_nanoseconds_with_a_zone():
    encoder = revealing(rows([datetime(2024, 1, 1)], pa.timestamp("us")), units=["hour"])
    connection = duckdb.connect()
    connection.register(
        "later", rows([datetime(2024, 1, 1, tzinfo=UTC)], pa.timestamp("ns", "UTC"))
    )
    with pytest.raises(duckdb.Error, match="without a zone"):
        connection.sql(encoder.to_sql("later")).fetchall()


def test_updates_keep_the_zone_and_merges_need_the_same():
    paris, utc = (rows([PARIS], pa.timestamp("us", zone)) for zone in ("Europe/Paris", "UTC"))
    encoder = cf.FrequencyEncoder(HOUR).fit(paris)
    for other in (utc, rows([NOON])):
        with pytest.raises(cf.CatfoldError, match="'t_hour'"):
            encoder.merge(clone(encoder).fit(other))
    table = encoder.partial_fit(utc).table(HOUR)
    assert (table["level"].to_pylist(), table["count"].to_pylist()) == ([12], [2])
    with pytest.raises(cf.CatfoldError, match="without a zone"):
        encoder.partial_fit(rows([NOON]))


def test_a_later_period_with_the_same_weekdays_is_not_the_training_rows():
    encoder, X = cf.TargetEncoder([WEEKDAY, "city"]), DATA[["t", "city"]]
    encoder.fit_transform(X, DATA.y)
    with pytest.warns(cf.LeakageWarning):
        expected = encoder.transform(X)
    later = encoder.transform(X.assign(t=X.t + pd.Timedelta(weeks=4)))  # a warning is an error
    close(later.t_weekday, expected.t_weekday)


WRITERS = {
    "iso.csv": lambda X, path: X.to_csv(path, index=False),
    "day_first.csv": lambda X, path: X.to_csv(path, index=False, date_format="%d/%m/%Y %H:%M%z"),
    "typed.parquet": lambda X, path: X.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("--columns t:date=weekday", {"columns": WEEKDAY}),
        ("--crosses city:t:date=hour", {"columns": "city", "crosses": [("city", HOUR)]}),
        (
            "--parents t:date=hour=t:date=weekday",
            {"columns": ["city", HOUR], "parents": {HOUR: WEEKDAY}},
        ),
        (
            "--columns t:date=hour@Europe/Paris",
            {"columns": cf.DatePart("t", "hour", "Europe/Paris")},
        ),
        ("--columns t:date=hour@UTC", {"columns": cf.DatePart("t", "hour", "UTC")}),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_the_shell(catfold, name, flags, parameters):
    zone = "Asia/Tokyo" if "@" in flags else None
    data, later = (X.assign(t=X.t.dt.tz_localize(zone).where(X.index > 3)) for X in (DATA, LATER))
    WRITERS[name](data, name)
    WRITERS[name](later, f"later_{name}")
    encoder = cf.TableEncoder(**{"crosses": None} | parameters, features=["target"], smooth=2)

    def check(expected):
        made = [name for name in expected if name.endswith("_target")]
        assert list(pd.read_csv("out.csv")) == list(expected)
        close(pd.read_csv("out.csv")[made], expected[made])

    flags += "" if "--crosses" in flags else " --crosses none"
    catfold(f"encode {name} -t y --features target --smooth 2 -o out.csv --save m {flags}")
    check(encoder.fit_transform(data, "y"))
    catfold(f"apply m later_{name} -o out.csv")
    check(encoder.transform(later))
    catfold(f"drift m later_{name} --no-fail -o out.csv")
    close(pd.read_csv("out.csv").p_value, encoder.drift(later).p_value)
    catfold(f"update m later_{name}")
    updated, first = encoder.partial_fit(later, "y"), later[:50]
    pd.testing.assert_frame_equal(cf.load("m").transform(first), updated.transform(first))


@pytest.mark.parametrize("name", WRITERS)
def test_rank_in_the_shell(catfold, name):
    WRITERS[name](DATA, name)
    catfold(f"rank {name} -t y --columns city,t:date=weekday -o out.csv")
    expected = cf.rank(DATA, "y", ["city", WEEKDAY]).select_dtypes("number")
    close(pd.read_csv("out.csv")[list(expected)], expected)


def test_the_shell_reads_iso_offsets_in_utc_and_others_in_a_named_zone(catfold):
    for name in ("iso.csv", "day_first.csv"):
        WRITERS[name](pd.DataFrame({"t": [PARIS]}), name)
    command = "--columns t:date=hour -o out.csv --save m"
    assert "with a zone" in catfold(f"encode day_first.csv {command}", fails=True).output
    catfold(f"encode iso.csv {command}")
    assert pa.table(cf.load("m").table(HOUR))["level"].to_pylist() == [11]


def test_the_shell_does_not_guess(catfold):
    Path("a.csv").write_text("t,n\n01/02/2024,7\n")
    command = "encode a.csv -o out.csv --save m --columns"
    assert "--day-first" in catfold(command, "t:date=month", fails=True).output
    assert "'7'" in catfold(command, "n:date=month", fails=True).output
    assert "'weekday'" in catfold(command, "t:date=wekday", fails=True).output
    for flag, month in (("--day-first", 2), ("--month-first", 1)):
        catfold(command, "t:date=month", flag)
        assert pa.table(cf.load("m").table("t_month"))["level"].to_pylist() == [month]


def test_the_shell_refuses_a_third_option(catfold):
    Path("a.csv").write_text("t\n2024-01-31\n")
    command = "encode a.csv -o out.csv --columns t:date=hour@UTC@UTC"
    assert "hour@UTC@UTC" in catfold(command, fails=True).output


@pytest.mark.parametrize("text", ["2024-01-05+02:00", "2024-01-05-05:00", "20240105+0200"])
def test_an_offset_after_a_date_is_not_its_hour(text):
    with pytest.raises(cf.CatfoldError, match="has no hour"):
        cf.FrequencyEncoder(cf.DatePart("t", "hour")).fit(pd.DataFrame({"t": [text]}))


def test_offsets_after_many_missing_cells():
    X = pd.DataFrame({"t": [None] * 2_000 + ["2024-01-05T10:00+02:00"]})
    table = cf.FrequencyEncoder(cf.DatePart("t", "hour")).fit(X).table("t_hour")
    assert table["level"].dropna().tolist() == [8]


@pytest.mark.parametrize(
    "engine", ["polars", "duckdb", pytest.param("spark", marks=pytest.mark.engines)]
)
def test_a_text_cell_that_comes_after_transform_is_not_taken_for_unseen(engine, tmp_path, request):
    mondays, path = pa.table({"t": ["2024-01-01", "2024-01-08"]}), tmp_path / "t.csv"
    encoder = cf.OrdinalEncoder(cf.DatePart("t", "weekday")).fit(mondays)
    path.write_text("id,t\n0,2024-01-15\n")
    if engine == "polars":
        result = encoder.transform(pl.scan_csv(path))
    elif engine == "duckdb":
        result = encoder.transform(duckdb.connect().read_csv(path, all_varchar=True))
    else:
        result = encoder.transform(
            request.getfixturevalue("spark").read.csv(str(path), header=True)
        )
    assert collected(result.limit(9))["t_weekday"].tolist() == [0]
    path.write_text("id,t\n0,2024-01-22\n")
    if engine == "polars":  # which hands its batches over as it runs
        assert collected(result)["t_weekday"].tolist() == [0]
    else:
        with pytest.raises(Exception, match="cells that it lacked when it was encoded"):
            collected(result.limit(8))


def test_utc_is_one_zone_whatever_it_is_called(monkeypatch):
    monkeypatch.setattr("catfold.backends.lazy.coding.MAX_DRIVER_LEVELS", 10)
    X = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=70, tz="UTC")})
    (connection := duckdb.connect()).execute("SET timezone = 'Etc/UTC'")
    encoder = cf.FrequencyEncoder(cf.DatePart("t", "weekday"), normalize=False)
    merged = (
        clone(encoder).fit(X).merge(clone(encoder).fit(connection.from_df(X)), allow_repeat=True)
    )
    assert set(collected(merged.transform(connection.from_df(X)))["t_weekday"]) == {20}
    connection.execute("SET timezone = 'Asia/Tokyo'")
    with pytest.raises(cf.CatfoldError, match=r"'t' has over .* in the zone of their part"):
        merged.transform(connection.from_df(X))
    with pytest.raises(cf.CatfoldError, match=r"differ in 't_weekday'.*'UTC'.*'Asia/Tokyo'"):
        merged.merge(clone(encoder).fit(connection.from_df(X)))


def test_a_subclass_is_refused_since_it_would_load_as_its_base():
    class Weekend(cf.DatePart):
        pass

    with pytest.raises(cf.CatfoldError, match="could not be saved"):
        cf.FrequencyEncoder(Weekend("t", "weekday")).fit(pd.DataFrame({"t": ["2024-01-01"]}))


def test_an_offset_in_a_cross_of_the_shell(catfold):
    Path("in.csv").write_text("c,t\na,2024-01-01T10:00Z\nb,2024-01-01T11:00Z\n")
    catfold("encode in.csv -o out.csv --save m --crosses c:t:date=hour@+02:00")
    assert cf.load("m").table("c_x_t_hour")["level_t_hour"].to_pylist() == [12, 13]
