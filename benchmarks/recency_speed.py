"""Half-lives and windows on 2M rows x 6 columns, beside Polars by hand.

python benchmarks/recency_speed.py [ROWS]

Both sides encode the training rows from strictly earlier ones, smoothed by 10 rows toward the
recent mean, and make the tables for new rows. Their values are checked to be equal. The peer's time
is that of the quicker of two ways.
"""

import sys
from functools import partial

import numpy as np
import polars as pl
from timing import duration, heading, row, seconds
from workloads import tables

import catfold as cf

SMOOTH, SPAN = 10, "28d"
YEAR = 365 * 86_400


def earlier(term, job, ties):
    """A term's sum over the strictly earlier rows. `ties` is that over the rows of its own time."""
    if job == "window":
        return pl.col(term).rolling_sum_by("time", SPAN, closed="left", min_samples=0)
    return pl.col(term).ewm_sum_by("time", half_life=SPAN) - ties


def value(sums, count):
    return (sums + SMOOTH * pl.col("prior")) / (count + SMOOTH)


def by_cells(rows, key, job):
    """Adds up each level and time, and joins the result back."""
    cells = rows.group_by(key, "time").agg(pl.col("y", "n").sum(), pl.col("prior").first())
    sums = (earlier(term, job, pl.col(term)).over(key) for term in "yn")
    cells = cells.sort("time").select(key, "time", value(*sums).alias("value"))
    joined = rows.select(key, "time").join(cells, on=[key, "time"], maintain_order="left")
    return joined.select(pl.col("value").alias(key))


def by_rows(rows, key, job):
    """Runs along the rows themselves."""

    def seen(term):
        total = earlier(term, job, 0).over(key)
        return total if job == "window" else total - pl.col(term).cum_sum().over(key, "time")

    return rows.select(value(seen("y"), seen("n")).alias(key))


def by_hand(frame, keys, job, way):
    rows = frame.lazy().with_columns(pl.col("y").cast(pl.Float64), n=1.0)
    in_order = frame["time"].is_sorted()
    rows = rows.set_sorted("time") if in_order else rows.with_row_index().sort("time")
    steps = rows.group_by("time").agg(pl.col("y", "n").sum()).sort("time")
    sums, count = (earlier(term, job, pl.col(term)) for term in "yn")
    steps = steps.select("time", prior=sums / count)
    rows = rows.join(steps, on="time", maintain_order="left").collect()
    age = (pl.col("time").max() - pl.col("time")) / pl.duration(days=int(SPAN[:-1]))
    weight = (age <= 1).cast(pl.Float64) if job == "window" else 0.5**age
    recent = rows.select(*keys, y=pl.col("y") * weight, n=weight).filter(pl.col("n") > 0)
    recent = recent.with_columns(prior=pl.col("y").sum() / pl.col("n").sum()).lazy()
    state = value(pl.col("y").sum(), pl.col("n").sum()).first()
    learned = [recent.group_by(key).agg(state) for key in keys]
    found = pl.collect_all([*(way(rows.lazy(), key, job) for key in keys), *learned])
    result = pl.DataFrame([column.to_series() for column in found[: len(keys)]])
    return result if in_order else result[rows["index"].arg_sort()]


def shapes(rows):
    rng = np.random.default_rng(0)
    moments = rng.integers(0, YEAR, rows)
    yield "days, shuffled", moments // 86_400 * 86_400
    yield "days, in order", np.sort(moments) // 86_400 * 86_400
    yield "seconds, shuffled", moments
    yield "seconds, in order", np.sort(moments)


def timed(call):
    """Its result, and the best time of up to three runs."""
    results = {}
    best = seconds(lambda: results.update(last=call()), budget=6, most=3)
    return results["last"], best


def main(rows=2_000_000):
    cf.warm_up()
    train, _, y = tables(rows)
    keys = train.column_names
    heading("Times over a year", "Job", "catfold", "Polars by hand", "Ratio")
    for shape, moments in shapes(rows):
        time = np.datetime64("2024-01-01", "us") + moments.astype("timedelta64[s]")
        frame = pl.from_arrow(train).with_columns(time=time, y=y)
        for job in ("half_life", "window"):
            encoder = cf.TargetEncoder(keys, smooth=SMOOTH, cv=cf.Past("time", **{job: SPAN}))
            ways = [partial(by_hand, frame, keys, job, way) for way in (by_cells, by_rows)]
            results, times = zip(
                *map(timed, [partial(encoder.fit_transform, frame, "y"), *ways]), strict=True
            )
            ours, *theirs = (x.select(keys).to_numpy()[time > time.min()] for x in results)
            for values in theirs:
                np.testing.assert_allclose(ours, values, atol=1e-7)
            peer = min(times[1:])
            row(shape, job, duration(times[0]), duration(peer), f"{peer / times[0]:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
