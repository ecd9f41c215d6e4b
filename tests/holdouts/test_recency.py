"""Half-lives and windows, against an encoder that weighs every pair of rows."""

from datetime import timedelta
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import collected
from sklearn.base import clone
from tables import close, trips

import catfold as cf

# Labels are late here on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:labels come so late|.* holds no earlier label")
START = pd.Timestamp("1969-12-20")  # so that some times are below zero


def history(rows=400, seed=0, days=1_000):
    rng, data = np.random.default_rng(seed), trips(rows, seed)
    day = rng.integers(0, days, rows)
    data = data.assign(day=day, known=day + rng.integers(0, 40, rows), city=data.city.fillna("c3"))
    when = (START + pd.to_timedelta(day, unit="D")).as_unit("us")
    return data.assign(when=when, sparse=data.amount.where(data.id % 4 > 0))


DATA = history()
NEW = history(seed=1)[["state", "city", "shop"]].replace("c1", "new")


def fades(past, ages):
    """In extended precision, which holds 2**-1000 and its square."""
    if past.window is not None:
        return (ages <= past.window).astype(np.longdouble)
    return np.exp2(-np.maximum(ages, 0).astype(np.longdouble) / past.half_life)


def visible(data, past):
    day = data.day.to_numpy()
    known = data[past.known_at].to_numpy() if past.known_at else day + (past.delay or 0)
    return known[None] < day[:, None], fades(past, day[:, None] - day[None])


def smoothed(weights, same, y, smooth, prior):
    own = weights * same
    with np.errstate(invalid="ignore"):
        values = (own @ y + smooth * prior) / (own.sum(axis=1) + smooth)
    return np.where(np.isnan(values), prior, values).astype(float)


def by_hand(data, past, target, weight, smooth):
    """The training values, where a row sees any label, and each row's value in `transform`."""
    w = (data[weight] if weight else 1.0) * data[target].notna().to_numpy(float)
    w, y, city = np.asarray(w), data[target].fillna(0).to_numpy(), data.city.to_numpy()
    (sees, fade), same = visible(data, past), city[:, None] == city[None]
    weights, ever = sees * fade * w, sees * w
    with np.errstate(invalid="ignore"):
        prior = np.where(weights.any(1), weights @ y / weights.sum(1), ever @ y / ever.sum(1))
    newest = data.day[data[weight] > 0].max() if weight else data.day.max()
    now = fades(past, newest - data.day.to_numpy()) * w
    later = smoothed(now[None], same, y, smooth, now @ y / now.sum())
    return smoothed(weights, same, y, smooth, prior), later


HOLDOUTS = [
    cf.Past("day", half_life=1),
    cf.Past("day", half_life=30.5, delay=7),
    cf.Past("day", half_life=2, known_at="known"),
    cf.Past("day", window=20),
    cf.Past("day", window=90, delay=30),
    cf.Past("day", window=25, known_at="known"),
]
holdouts = pytest.mark.parametrize("past", HOLDOUTS, ids=repr)


@holdouts
@pytest.mark.parametrize("smooth", [0, 2.5])
@pytest.mark.parametrize(("target", "weight"), [("late", None), ("sparse", "weight")])
@pytest.mark.parametrize("in_order", [False, True])
def test_values_are_those_of_every_pair(past, smooth, target, weight, in_order, kernels):
    data = DATA.sort_values("day") if in_order else DATA
    encoder = cf.TargetEncoder("city", smooth=smooth, cv=past)
    training, later = by_hand(data, past, target, weight, smooth)
    found, sees = encoder.fit_transform(data, target, weight).city, ~np.isnan(training)
    assert sees.mean() > 0.9
    close(found[sees], training[sees])
    close(encoder.transform(data[["city"]].assign(other=0.5)[::7]).city, later[::7])


@pytest.mark.parametrize("gap", [150, 990, 1_030, 10**6])
@pytest.mark.filterwarnings("ignore:the newest rows lie so far")
def test_a_long_silence_loses_neither_means_nor_shares(gap, kernels):
    data = pd.DataFrame({"x": list("aabab"), "t": [0, 1, 2, 2 + gap, 3 + gap]})
    past = cf.Past("t", half_life=1)
    encoder = cf.TableEncoder(
        "x", features=["target", "frequency"], crosses=None, smooth=0, cv=past
    )
    found = encoder.fit_transform(data, [3.0, 6.0, 9.0, 1.0, 2.0])
    close(found.x_target[3:], [5, 9])
    close(found.x_frequency[3:], [3 / 7, 0])
    encoder.fit(data[:4], [3.0, 6.0, 9.0, np.nan])
    close(encoder.transform(pd.DataFrame({"x": list("abz")})).x_target, [5, 9, 51 / 7])


@holdouts
def test_counts_and_shares(past, kernels):
    encoder = cf.TableEncoder("city", features=["frequency", "log_count"], cv=past)
    found = encoder.fit_transform(DATA, sample_weight="weight")
    (sees, fade), city = visible(DATA, past), DATA.city.to_numpy()
    same, w = city[:, None] == city[None], DATA.weight.to_numpy()
    now = fades(past, DATA.day[w > 0].max() - DATA.day.to_numpy())[None]
    for result, weights in ((found, sees * fade), (encoder.transform(DATA[["city"]][:99]), now)):
        total, own = weights @ w, weights * same[: len(result)]
        close(result.city_frequency, (own @ w / (total + (total == 0))).astype(float))
        close(result.city_log_count, np.log1p(own @ (w > 0)).astype(float))


def test_a_fading_spread_is_that_of_pandas(kernels):
    data = pd.DataFrame({"x": "a", "t": np.arange(30), "y": np.random.default_rng(0).random(30)})
    encoder = cf.TargetEncoder("x", statistic="std", cv=cf.Past("t", half_life=4))
    expected = data.y.ewm(halflife=4).std()
    close(encoder.fit_transform(data, "y").x[2:], expected[1:-1])
    close(encoder.transform(data[["x"]][:1]).x, expected[-1:])


def nested(kind, **parameters):
    return kind(["city", ("city", "shop")], parents={"city": "state"}, **parameters)


MANY = [
    (nested(cf.TargetEncoder, cv=cf.Past("day", half_life=[1, 50], delay=3)), "sparse", "weight"),
    (nested(cf.TargetEncoder, cv=cf.Past("when", window=["30d", "200d"])), "kind", None),
    (nested(cf.WoEEncoder, cv=cf.Past("day", half_life=40, known_at="known")), "late", None),
    (
        nested(
            cf.TableEncoder,
            features=["target", "frequency", "log_count"],
            crosses=None,
            statistic="std",
            min_count=3,
            cv=cf.Past("day", window=60, known_at="known"),
        ),
        "amount",
        "weight",
    ),
]
many = pytest.mark.parametrize(("encoder", "target", "weight"), MANY, ids=range(len(MANY)))


@many
def test_updates_and_merges_in_any_order_give_one_state(encoder, target, weight, tmp_path):
    expected = clone(encoder).fit(DATA, target, weight).transform(NEW)
    assert expected.filter(like="city").nunique().median() > 3
    parts = DATA[DATA.day < 500], DATA[DATA.day >= 500][::2], DATA[DATA.day >= 500][1::2]
    for order in permutations(parts):
        stepwise = clone(encoder)
        for part in order:
            stepwise.partial_fit(part, target, weight).save(tmp_path / "m")
            stepwise = cf.load(tmp_path / "m")
        first, second, third = (clone(encoder).fit(part, target, weight) for part in order)
        for updated in (stepwise, first.merge(second.merge(third))):
            pd.testing.assert_frame_equal(updated.transform(NEW), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("lazy", "encoder", "target", "weight"),
    [
        *((engine, *case) for engine in ("polars", "duckdb") for case in MANY),
        *(  # which takes seconds for each key
            pytest.param(
                "spark",
                cf.TargetEncoder("city", cv=x),
                "sparse",
                "weight",
                marks=pytest.mark.engines,
            )
            for x in (cf.Past("when", "3d", half_life="1d"), HOLDOUTS[-1])
        ),
    ],
    indirect=["lazy"],
)
def test_lazy_tables_give_the_same(encoder, target, weight, lazy):
    here, there, table = clone(encoder), clone(encoder), pa.table(DATA)
    expected = here.fit_transform(DATA, target, weight)
    outputs = [name for name in expected if name.startswith("city")]
    close(collected(there.fit_transform(lazy(table), target, weight))[outputs], expected[outputs])
    pd.testing.assert_frame_equal(there.transform(NEW), here.transform(NEW), rtol=1e-9)
    there.fit(DATA[:150], target, weight).partial_fit(lazy(table[150:]), target, weight)
    pd.testing.assert_frame_equal(there.transform(NEW), here.transform(NEW), rtol=1e-9)


@pytest.mark.parametrize("span", [{"half_life": 7}, {"half_life": 0.11}, {"window": 9}], ids=str)
def test_lazy_times_may_be_fractions(lazy, span):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": [*"ab"] * 40, "t": rng.integers(-300, 300, 80) / 10})
    rows["y"] = rng.random(80)
    here, there = (cf.TargetEncoder("x", smooth=1, cv=cf.Past("t", **span)) for _ in range(2))
    expected = here.fit(rows, "y").transform_one({"x": "a"})["x"]
    close(there.fit(lazy(pa.table(rows)), "y").transform_one({"x": "a"})["x"], expected)
    there.forget(rows[:40], "y")
    close(there.table("x")["count"], [20, 20])


@pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)
def test_a_lazy_table_refuses_more_half_lives_than_it_can_hold(lazy):
    encoder = cf.TargetEncoder("city", cv=cf.Past("day", half_life=0.5))
    with pytest.raises(cf.CatfoldError, match=r"half-lives.*collect the table"):
        encoder.fit_transform(lazy(pa.table(DATA)), "late")
    expected = clone(encoder).fit(DATA, "late").transform(NEW)
    close(encoder.fit(lazy(pa.table(DATA)), "late").transform(NEW).city, expected.city)


@pytest.mark.parametrize(
    ("past", "ends"),
    [
        (cf.Past("when", half_life="28d"), [""]),
        (cf.Past("when", half_life=["28d"]), ["_target_28d"]),
        (cf.Past("when", window=("24h", timedelta(weeks=2))), ["_target_24h", "_target_14d"]),
        (cf.Past("day", half_life=np.array([7, 0.5])), ["_target_7", "_target_0.5"]),
    ],
    ids=repr,
)
def test_listed_spans_name_their_outputs(past, ends):
    encoder = cf.TargetEncoder("city", cv=past)
    found = encoder.fit_transform(DATA[["city", past.time]], DATA.late)
    assert list(found) == [f"city{end}" for end in ends] + [past.time]
    assert list(encoder.get_feature_names_out()) == list(found)


def test_each_listed_span_gives_what_it_gives_alone():
    def encoded(span):
        past = cf.Past("when", half_life=span)
        encoder = cf.TableEncoder("city", features=["target", "ordinal"], cv=past)
        return encoder.fit_transform(DATA[["city", "when"]], DATA.kind).drop(columns="when")

    both = encoded(["7d", "90d"])
    assert list(both)[2:5] == ["city_target_top_7d", "city_target_low_90d", "city_target_mid_90d"]
    assert list(both)[6:] == ["city_ordinal"]
    close(both.iloc[:, :3], encoded("7d").iloc[:, :3])
    close(both.iloc[:, 3:], encoded("90d"))


def test_a_window_begins_with_a_whole_period():
    """For 7 days, an hour."""
    newest = pd.Timestamp("2024-01-08 12:30")
    times = ["2024-01-01 11:59", "2024-01-01 12:00", "2024-01-01 12:30", newest, newest]
    data = pd.DataFrame({"x": "a", "t": pd.to_datetime(times)})
    past = cf.Past("t", window="7d")
    encoder = cf.TableEncoder("x", features=["frequency"], normalize=False, cv=past)
    assert encoder.fit_transform(data).x_frequency.tolist() == [0, 1, 2, 1, 1]
    assert encoder.transform_one({"x": "a"}) == {"x_frequency": 4}


def test_the_table_shows_what_the_values_come_from():
    data = pd.DataFrame({"x": list("aaab"), "t": [0, 8, 9, 1], "y": [9.0, 1.0, 2.0, 5.0]})
    table = cf.TargetEncoder(smooth=0, cv=cf.Past("t", window=2)).fit(data, "y").table("x")
    close(
        table[["count", "recent_count", "mean", "encoded"]], [[3, 2, 1.5, 1.5], [1, 0, np.nan, 1.5]]
    )


def test_a_window_lets_old_periods_go(tmp_path):
    encoder, sizes = cf.TargetEncoder("city", cv=cf.Past("day", window=3)), []
    for day in range(60):
        encoder.partial_fit(history(seed=day).assign(day=day), "amount").save(tmp_path / "m")
        sizes.append((tmp_path / "m").stat().st_size)
    assert max(sizes[40:]) < max(sizes[:20]) + 40 * 250  # a line for each batch


def test_a_window_without_labels_gives_the_mean_of_all():
    data = pd.DataFrame({"x": list("aab"), "t": [0, 1, 9]})
    encoder = cf.TargetEncoder("x", unseen="nan", cv=cf.Past("t", window=2))
    close(encoder.fit_transform(data, [1.0, 4.0, np.nan]).x, [2.5, 1, 2.5])
    close(encoder.transform(pd.DataFrame({"x": list("abz")})).x, [2.5, 2.5, np.nan])


def test_updates_need_the_times_and_the_same_spans():
    encoder = cf.TargetEncoder("city", cv=cf.Past("when", half_life="7d")).fit(DATA[:99], "late")
    with pytest.raises(cf.CatfoldError, match="no column 'when'"):
        encoder.partial_fit(DATA[99:].drop(columns="when"), "late")
    with pytest.raises(cf.CatfoldError, match=r"without a zone before.*with a zone now"):
        encoder.partial_fit(DATA[99:].assign(when=DATA.when.dt.tz_localize("UTC")), "late")
    for other in (cf.Past("when", half_life="8d"), cf.Past("when", window="7d"), 5):
        with pytest.raises(cf.CatfoldError, match="differ in half_life"):
            encoder.merge(cf.TargetEncoder("city", cv=other).fit(DATA[99:], "late"))
    same = cf.TargetEncoder("city", cv=cf.Past("when", half_life=timedelta(weeks=1)))
    assert encoder.merge(same.fit(DATA[99:], "late")).table("city")["count"].sum() == len(DATA)


def test_whole_times_past_what_floats_hold():
    t, y = np.array([1, 20, 75, 90, 130]), np.array([1.5, 2, 3, 4, 9])
    data = pd.DataFrame({"x": "a", "t": 1_700_000_000_000_000_000 + t})
    encoder = cf.TargetEncoder("x", smooth=0, cv=cf.Past("t", half_life=50)).fit(data, y)
    close(encoder.transform_one({"x": "a"})["x"], np.average(y, weights=2 ** (t / 50)))


DAILY = pd.DataFrame({"x": list("ab") * 500, "t": np.arange(1_000) // 10, "y": [2.5, 0.5] * 500})
DAILY["y"] += DAILY.index % 7 / 7


@pytest.mark.parametrize(
    ("past", "data", "message"),
    [
        (cf.Past("t", 10, half_life=7), DAILY, "so late for the half_life of 7 on column 't'"),
        (cf.Past("t", known_at="k", window=7), DAILY.assign(k=DAILY.t + 30), "so late for the win"),
        (cf.Past("t", window=0.5), DAILY, "holds no earlier label"),
        (cf.Past("t", window=7), DAILY.assign(t=DAILY.t // 25 * 30), "holds no earlier label"),
        (cf.Past("t", half_life=0.1), DAILY, "holds no earlier label"),
        (cf.Past("t", window=7), DAILY.assign(y=DAILY.y.mask(DAILY.t >= 90)), "far fewer labelled"),
        (
            cf.Past("t", half_life=7),
            DAILY.assign(t=DAILY.t.mask(DAILY.index == 0, 999)),
            "mistyped",
        ),
    ],
    ids=range(7),
)
def test_spans_that_leave_little_to_go_by_warn(past, data, message):
    with pytest.warns(cf.CatfoldWarning, match=message):
        cf.TargetEncoder("x", cv=past).fit_transform(data, "y")


@pytest.mark.parametrize("span", [{"half_life": 7}, {"window": 7}], ids=str)
@pytest.mark.parametrize("times_kept", [5, 1_000])
def test_a_batch_with_a_far_date_warns_until_it_is_forgotten(monkeypatch, span, times_kept):
    monkeypatch.setattr("catfold.model.periods.MOST_TIMES", times_kept)
    encoder = cf.TargetEncoder("x", cv=cf.Past("t", **span)).fit(DAILY[:-10], "y")
    stray = DAILY[-10:].assign(t=465 + np.arange(10) / 10)
    for batch in (stray, DAILY[-10:]):
        with pytest.warns(cf.CatfoldWarning, match="so far after all others"):
            encoder.partial_fit(batch, "y")
    assert encoder.forget(stray, "y").table("x")["count"].sum() == len(DAILY)


@pytest.mark.filterwarnings("error::catfold.CatfoldWarning")
@pytest.mark.parametrize("times", [[108, 108], [-20_000, -40_000]], ids=["pause", "stray old"])
def test_other_gaps_are_no_cause_to_warn(times):
    rows = pd.concat([DAILY, DAILY[:2].assign(t=times)])
    encoder = cf.TargetEncoder("x", cv=cf.Past("t", half_life=7)).fit(rows, "y")
    assert encoder.transform_one({"x": "a"})["x"] > 2.5


def test_encoders_that_age_by_different_columns_do_not_merge():
    first, second = (
        cf.TargetEncoder("x", cv=cf.Past(time, half_life=7)).fit(rows.assign(u=rows.t), "y")
        for time, rows in (("t", DAILY[:500]), ("u", DAILY[500:]))
    )
    with pytest.raises(cf.CatfoldError, match="different columns: 't', 'u'"):
        first.merge(second)


@pytest.mark.filterwarnings("error::catfold.CatfoldWarning")
def test_rows_without_labels_age_the_others_as_in_training():
    encoder = cf.TargetEncoder("x", smooth=5, cv=cf.Past("t", 10, half_life=7))
    known = DAILY.assign(y=DAILY.y.where(DAILY.t + 10 < 99))
    close(encoder.fit_transform(known, "y").x[998], encoder.transform_one({"x": "a"})["x"])
    with pytest.warns(cf.CatfoldWarning, match="mistyped date"):
        encoder.partial_fit(DAILY[:2].assign(t=999), "y")
