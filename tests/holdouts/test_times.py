"""Spans, times as text, pending rows, the holdout's columns, and rows that would see the future."""

import pickle
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected, on_spark
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from tables import close, trips

import catfold as cf

DATA = trips(300)[["id", "city", "shop", "school", "day", "amount", "late"]]
DATA["when"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.day, unit="D")).dt.as_unit("us")
DATA["closed"] = DATA.when + pd.to_timedelta(DATA.id % 5, unit="D")
without_spark = pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)
NEW = DATA[["city", "shop"]][:40]


def encoded(past, data=DATA, target="amount"):
    return cf.TargetEncoder("city", cv=past).fit_transform(data, target)


@pytest.mark.parametrize(
    "span",
    ["36h", "1.5d", "1d12h", " 36 Hours", "2160m", pd.Timedelta("36h"), np.timedelta64(36, "h")],
)
@pytest.mark.parametrize("parameter", ["delay", "half_life", "window"])
def test_a_span_in_any_form(parameter, span):
    expected = encoded(cf.Past("day", **{parameter: 1.5})).city
    assert not expected.equals(encoded(cf.Past("day")).city)
    close(encoded(cf.Past("when", **{parameter: span})).city, expected)


@pytest.mark.parametrize("parameter", ["half_life", "window"])
@pytest.mark.parametrize(
    "span",
    [
        0,
        -1,
        "0d",
        "-2d",
        "",
        "soon",
        "3M",
        "1mo",
        "1y",
        "9" * 30 + "d",
        np.nan,
        np.inf,
        True,
        timedelta(0),
        pd.NaT,
        np.timedelta64(1, "M"),
        ["7d", 0],
        ["auto", "7d"],
        date.min,
    ],
    ids=repr,
)
def test_what_is_no_span(parameter, span):
    with pytest.raises(cf.CatfoldError, match=f"{parameter} for column 'when'.*not a span"):
        cf.Past("when", **{parameter: span})


@pytest.mark.parametrize(
    ("time", "parameters", "message"),
    [
        ("when", {"half_life": 7}, "'when' holds times without a zone, but half_life is 7"),
        ("when", {"window": ["7d", 30]}, "window is 30. Give the window as a span with a unit"),
        ("day", {"half_life": "7d"}, "'day' holds numbers, but half_life is '7d'"),
        ("day", {"delay": "8h"}, "Give the delay as a number"),
        ("day", {"delay": "-1"}, "not a span of time of 0 or more"),
        ("day", {"window": []}, "List 1 to 20 spans"),
        ("day", {"window": "auto"}, "not a span"),
        ("when", {"window": ["7d", "1w"]}, "each once"),
        ("day", {"window": 3, "half_life": 3}, "not both"),
        ("day", {"window": 3, "delay": 3}, "no label is known while"),
        ("day", {"half_life": 1e-20}, "lost in the rounding"),
        ("day", {"keep": "no"}, "True or False"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("method", ["fit", "fit_transform"])
def test_spans_that_do_not_fit(time, parameters, message, method):
    with pytest.raises(cf.CatfoldError, match=message):
        getattr(cf.TargetEncoder("city", cv=cf.Past(time, **parameters)), method)(DATA, "late")


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", " %Y-%m-%d %H:%M+02:00"])
@without_spark
def test_times_as_iso_text(form, lazy):
    past = cf.Past("when", known_at="closed", half_life="5d")
    text = DATA.assign(when=DATA.when.dt.strftime(form), closed=DATA.closed.dt.strftime(form))
    expected = encoded(past).city
    close(encoded(past, text).city, expected)
    close(encoded(past, text.astype({"when": "category"})).city, expected)
    found = collected(encoded(past, lazy(pa.table(text))))
    close(found.city, expected)
    assert found.when.tolist() == text.when.tolist()


@pytest.mark.parametrize("odd", ["01/02/2024", "2024-02-30", "2024-01-05T10:00Z"])
def test_text_that_is_no_time_like_the_others(odd):
    text = DATA.when.astype(str).where(DATA.id != 77, odd)
    with pytest.raises(cf.CatfoldError, match=f"'when' holds text such as '{odd}'"):
        encoded(cf.Past("when"), DATA.assign(when=text))


@without_spark
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_lazy_nanoseconds(lazy, zone):
    data = DATA.assign(when=DATA.when.dt.as_unit("ns").dt.tz_localize(zone))
    past = cf.Past("when", half_life="3d", delay="1d")
    close(collected(encoded(past, lazy(pa.table(data)))).city, encoded(past).city)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_any_unit_of_time(unit):
    data = DATA.assign(when=DATA.when.dt.as_unit(unit))
    for past in (cf.Past("when", half_life="3d", delay="1d"), cf.Past("when", window="3d")):
        here, there = (cf.TargetEncoder("city", cv=past) for _ in "ab")
        close(there.fit_transform(data, "late").city, here.fit_transform(DATA, "late").city)
        there.fit(data[:99], "late").partial_fit(DATA[99:], "late")
        close(there.transform(NEW).city, here.transform(NEW).city)


@pytest.mark.parametrize("spans", [{}, {"half_life": "4d"}, {"window": "9d"}], ids=repr)
@without_spark
def test_pending_rows_are_encoded_and_teach_nothing(spans, lazy):
    pending = (DATA.day > 35) | (DATA.id % 9 == 0)
    data = DATA.assign(closed=DATA.closed.mask(pending), amount=DATA.amount.mask(pending))

    def encoder():
        past = cf.Past("when", known_at="closed", **spans)
        return cf.TableEncoder("city", features=["target", "frequency"], smooth=2, cv=past)

    without, outputs = encoder(), ["city_target", "city_frequency"]
    expected = without.fit_transform(data[~pending], "amount")[outputs]
    later = data.assign(closed=data.closed.fillna(pd.Timestamp("2030")))
    for table, read in ((data, lambda x: x), (lazy(pa.table(data)), collected)):
        found = read((fitted := encoder()).fit_transform(table, "amount"))[outputs]
        close(found[~pending], expected)
        close(found[pending], encoder().fit_transform(later, "amount")[outputs][pending], 0.2)
        close(fitted.transform(NEW)[outputs], without.transform(NEW)[outputs])
    without.partial_fit(data[pending], "amount")
    close(fitted.transform(NEW)[outputs], without.transform(NEW)[outputs])
    for table in (wrong := data.assign(amount=DATA.amount), lazy(pa.table(wrong))):
        with pytest.raises(cf.CatfoldError, match=r"'closed' is missing in \d+ rows that have a"):
            encoder().fit_transform(table, "amount")


@without_spark
def test_frequency_alone_sees_earlier_rows_only(lazy, catfold):
    data = pd.DataFrame({"id": range(5), "x": list("abaab"), "t": [1, 2, 3, 3, 4]})
    encoder, expected = (
        cf.TableEncoder("x", features=["frequency"], cv=cf.Past("t")),
        [0, 0, 0.5, 0.5, 0.25],
    )
    close(encoder.fit_transform(data).x_frequency, expected)
    close(encoder.transform(pd.DataFrame({"x": ["a", "new"]})).x_frequency, [0.6, 0])
    close(collected(encoder.fit_transform(lazy(pa.table(data)))).x_frequency, expected)
    data.to_csv("in.csv", index=False)
    catfold("encode in.csv --time t -o out.csv")
    close(pd.read_csv("out.csv").x_frequency, expected)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("cv", [cf.Past("t"), cf.Past("t", window=120), "loo"], ids=repr)
@pytest.mark.filterwarnings("ignore::catfold.LeakageWarning")
def test_light_rows_are_not_lost_beside_heavy_ones(cv, direction, kernels):
    rng, t = np.random.default_rng(0), np.arange(4_000)
    x, y = np.where(t % 3, t // 400, 10 + t % 2), (rng.random(len(t)) < 0.8).astype(float)
    x[[0, -1]] = 99, 99  # a heavy row and a light one
    w = 0.5 ** (direction * t / 50)
    data = pd.DataFrame({"id": t, "x": x.astype(str), "t": t, "y": y, "w": w})
    encoder = cf.TargetEncoder("x", smooth=0, cv=cv)
    found = [encoder.fit_transform(data, "y", "w").x]
    if cv != "loo":
        found.append(collected(encoder.fit_transform(duckdb.from_df(data), "y", "w")).x)
    for row in [*range(0, len(t), 37), len(t) - 1]:
        sees = t != row if cv == "loo" else (t < row) & (t >= row - (cv.window or row))
        if (sees := sees & (x == x[row])).any():
            close([own[row] for own in found], np.average(y[sees], weights=w[sees]))


@pytest.mark.parametrize(
    "cv",
    [cf.Past("when", known_at="closed", keep=False), cf.Folds(3, by="school", keep=False)],
    ids=repr,
)
@without_spark
def test_the_holdout_s_columns_can_be_dropped(cv, lazy, tmp_path):
    own = ["when", "closed"] if isinstance(cv, cf.Past) else ["school"]
    X = DATA[["id", "city", *own]]
    later = X.assign(when=pd.Timestamp("2025")) if isinstance(cv, cf.Past) else X.assign(id=-1)
    later = later[:20]
    model = make_pipeline(cf.TargetEncoder(cv=cv), LinearRegression()).fit(X, DATA.amount)
    assert (
        list(model[1].feature_names_in_) == list(model[0].get_feature_names_out()) == ["id", "city"]
    )
    model[0].save(tmp_path / "m")
    for encoder in (model[0], cf.load(tmp_path / "m"), pickle.loads(pickle.dumps(model[0]))):
        assert encoder.cv == cv
        assert list(encoder.transform(later)) == list(encoder.transform(later[["id", "city"]]))
        assert list(encoder.transform_one(later.iloc[0].to_dict())) == ["id", "city"]
        assert duckdb.sql(encoder.to_sql("later")).columns == ["id", "city"]
    table = lazy(pa.table(X.assign(y=DATA.amount)))
    assert list(collected(model[0].fit_transform(table, "y"))) == ["id", "city", "y"]


def test_a_dropped_column_still_gives_its_parts():
    past, weekday = cf.Past("when", keep=False), cf.DatePart("when", "weekday")
    found = cf.TargetEncoder(weekday, cv=past).fit_transform(DATA[["when"]], DATA.late)
    assert list(found) == ["when_weekday"]
    encoder = cf.TableEncoder(features=["ordinal"], cv=cf.Folds(by="shop", keep=False))
    assert list(encoder.fit_transform(NEW)) == ["city_ordinal"]


@pytest.mark.filterwarnings("error::catfold.LeakageWarning")
def test_rows_from_before_the_newest_label_warn(lazy, tmp_path):
    encoder = cf.TargetEncoder("city", cv=cf.Past("when", delay="2d")).fit(DATA, "late")
    encoder.save(tmp_path / "m")
    last = DATA.when.max() + timedelta(2)
    fine, early = (DATA[:3].assign(when=x) for x in (last, last - timedelta(seconds=1)))
    loaded = cf.Encoding.load(tmp_path / "m")
    routes = [
        encoder.transform,
        lambda rows: loaded.transform(rows.astype({"when": str})),
        lambda rows: loaded.transform(lazy(pa.table(rows))),
        lambda rows: loaded.transform_one(rows.iloc[0].to_dict()),
        lambda rows: loaded.transform_one(rows.astype({"when": str}).iloc[0].to_dict()),
    ]
    for route in routes:
        for rows in (fine, early.assign(when="soon"), early.assign(when=1)):
            route(rows)
        with pytest.warns(cf.LeakageWarning, match=f"'when' has times before {last}"):
            route(early)
    encoder.partial_fit(fine, "late")
    with pytest.warns(cf.LeakageWarning, match="see the future"):
        encoder.transform(fine)


@without_spark
@pytest.mark.filterwarnings("error::catfold.LeakageWarning")
def test_rows_without_labels_are_no_future(lazy):
    data = DATA.assign(amount=DATA.amount.where(DATA.day < 30))
    for table in (data, lazy(pa.table(data))):
        encoder = cf.TargetEncoder("city", cv=cf.Past("day", delay=2)).fit(table, "amount")
        encoder.transform(data[data.day >= 31])
        with pytest.warns(cf.LeakageWarning, match="before 31"):
            encoder.transform(data[data.day >= 30])


def test_an_update_without_spans_needs_no_times():
    encoder = cf.TargetEncoder("city", cv=cf.Past("when", known_at="closed")).fit(DATA[:99], "late")
    encoder.partial_fit(DATA[99:200].drop(columns="closed"), "late")
    encoder.partial_fit(DATA[200:250].assign(when="soon"), "late")
    encoder.partial_fit(DATA[250:][["city", "late"]], "late")
    close(
        encoder.transform(NEW).city, cf.TargetEncoder("city").fit(DATA, "late").transform(NEW).city
    )


@pytest.mark.parametrize(
    ("flags", "past"),
    [
        ("--half-life 7d --delay 8h", cf.Past("when", "8h", half_life="7d")),
        ("--half-life auto", cf.Past("when", half_life="auto")),
        (
            "--window 9d,2w --known-at closed --no-keep-holdout",
            cf.Past("when", known_at="closed", window=["9d", "2w"], keep=False),
        ),
    ],
)
@pytest.mark.filterwarnings("default::catfold.LeakageWarning")
def test_in_the_shell(catfold, flags, past):
    data = DATA.assign(amount=DATA.amount + DATA.day).drop(columns="late")
    first, later = data[data.day < 30], data[data.day >= 30]
    first.to_csv("first.csv", index=False, date_format="%d %b %Y")
    later.to_csv("later.csv", index=False)
    encoder = cf.TableEncoder("city", features=["target"], cv=past)
    expected = encoder.fit_transform(first, "amount")
    flags = f"-t amount --columns city --features target --time when {flags}"
    summary = catfold(f"encode first.csv {flags} -o out.csv --save m").output
    assert ("Half-lives" in summary) == ("auto" in flags)
    found = pd.read_csv("out.csv")
    assert list(found) == list(expected)
    close(found.filter(like="city"), expected.filter(like="city"))
    assert cf.load("m").cv == past
    catfold("update m later.csv")
    expected = encoder.partial_fit(later, "amount").transform(NEW).filter(like="city")
    close(cf.load("m").transform(NEW).filter(like="city"), expected)
    Path("new.csv").write_text("city,when\nc1,2025-01-01\n")
    assert "Warning" not in catfold("apply m new.csv").output
    assert "Warning: column 'when' has times before" in catfold("apply m later.csv").output


def test_spans_in_the_shell_need_a_time(catfold):
    DATA.to_csv("in.csv", index=False)
    for flags, message in (
        ("--window 3d", "needs --time"),
        ("--time when --half-life 0d", "above 0"),
    ):
        assert message in catfold(f"encode in.csv -t late -o out.csv {flags}", fails=True).output


@pytest.mark.engines
def test_text_and_pending_rows_on_spark(spark):
    pending = DATA.id % 9 == 0
    data = DATA.assign(
        closed=DATA.closed.astype(str).mask(pending, ""), amount=DATA.amount.mask(pending)
    )
    past = cf.Past("when", known_at="closed", keep=False)
    encoder = cf.TableEncoder("city", features=["target", "frequency"], cv=past)
    found = collected(encoder.fit_transform(on_spark(spark, pa.table(data)), "amount"))
    later, expected = encoder.transform(NEW), encoder.fit_transform(data, "amount")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    pd.testing.assert_frame_equal(later, encoder.transform(NEW), rtol=1e-9)


def test_the_default_features_hold_no_clock():
    """Later rows' values lie where those of the training rows do."""
    early, late = DATA[DATA.day < 30], DATA[DATA.day >= 30]
    encoder = cf.TableEncoder(["shop"], cv=cf.Past("day"))
    training = encoder.fit_transform(early, "amount").filter(like="shop_")
    later = encoder.transform(late)[list(training)]
    assert ((later >= training.min()) & (later <= training.max())).all(axis=None)
    assert (training.corrwith(early.day).abs() < 0.5).all()


def test_drift_counts_pending_rows():
    encoder = cf.TargetEncoder("city", cv=cf.Past("when", known_at="closed")).fit(DATA, "late")
    assert encoder.drift(DATA.assign(closed=pd.NaT, city="new")).unseen_share[0] == 1


def test_dates_in_digits_are_not_spaced_as_numbers(catfold):
    DATA.to_csv("in.csv", index=False, date_format="%Y%m%d")
    command = "encode in.csv -t late --columns city --time when -o out.csv --window"
    assert "'when' holds times" in catfold(command, "7", fails=True).output
    catfold(command, "7d")
    expected = encoded(cf.Past("day", window=7), target="late").city
    close(pd.read_csv("out.csv").city_target, expected)


def test_a_zone_on_one_side_does_not_hide_the_future():
    encoder = cf.TargetEncoder("city", cv=cf.Past("when")).fit(DATA, "late")
    with pytest.warns(cf.LeakageWarning, match="see the future"):
        encoder.transform(DATA[:9].assign(when=pd.Timestamp("2024-01-05", tz="UTC")))


def test_a_fit_of_only_pending_rows():
    with pytest.raises(cf.CatfoldError, match="every row is pending"):
        encoded(cf.Past("when", known_at="closed"), DATA.assign(closed=pd.NaT, amount=np.nan))
