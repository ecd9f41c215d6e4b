"""Half-lives and windows that leave training rows or new rows with little to go by."""

import numpy as np

from catfold.errors import warn
from catfold.holdouts import spans
from catfold.kernels.arrays import TINY, Floats
from catfold.model.plan import Plan
from catfold.tallies.periods import counts_now, tally_now
from catfold.tallies.recency import Recency, Window
from catfold.tallies.tallies import Tallies
from catfold.tallies.timeline import Timeline

THIN = 0.1  # of the rows that a span usually holds


def warn_of_training_gaps(plan: Plan, tallies: Tallies) -> None:
    """Where training rows see much less than `transform` will."""
    if not (plan.past and (timeline := tallies.timeline) and plan.recent_keys):
        return
    newest, known, delay = (
        timeline.newest,
        timeline.last_known,
        spans.in_ticks(plan.past.delay or 0),
    )
    lag = 0 if newest is None or known is None else known - newest
    for recency in plan.recent_keys:
        is_window = isinstance(recency, Window)
        blind = timeline.rows[_rows_within(timeline, recency.span, delay) == 0].sum()
        if is_window and len(timeline.times) > 5 and blind > 0.9 * timeline.rows.sum():
            warn(
                f"{_named(plan, recency)} holds no earlier label for nearly all training rows, "
                "since their times lie further apart. Give a longer window."
            )
        elif lag > recency.span / (2 if is_window else 1):
            warn(
                f"labels come so late for {_named(plan, recency)} that they have faded before a "
                "training row sees them, while transform gives them as of the newest row. Give a "
                "longer span, or also learn the newer rows, with their labels missing."
            )


def warn_if_thin(plan: Plan, tallies: Tallies) -> None:
    """Where the newest rows are a stray date, or have no labels yet."""
    if not ((timeline := tallies.timeline) and len(timeline.times)):
        return
    for recency, (key, *_) in plan.recent_keys.items():
        held = _rows_within(timeline, recency.span, None)
        # The newest rows may be of a batch whose dates are all far off.
        usual, now = (
            float(np.median(held.repeat(np.minimum(timeline.rows, 9).astype(int)))),
            held[-1],
        )
        if tallies.labelled:
            weight = counts_now(tallies, key, recency).weight.sum()
            now *= tally_now(tallies, key, recency).weight.sum() / (weight + TINY)
        if usual * THIN > 1 and now < usual * THIN:
            warn(
                f"as of the newest row, {_named(plan, recency)} holds far fewer labelled rows than "
                "usual, so new rows get much the same value. Look for a mistyped date, or leave "
                "out the newest rows until they have labels."
            )


def _rows_within(timeline: Timeline, span: float, delay: float | None) -> Floats:
    """For each time, the rows of the span up to it: all, or those known after a `delay`."""
    times, before = timeline.times, np.append(0, np.cumsum(timeline.rows))
    times = times - np.float64(0) if max(span, delay or 0) >= 2**62 else times
    end = np.arange(len(times)) + 1 if delay is None else np.searchsorted(times, times - delay)
    rows: Floats = np.maximum(before[end] - before[np.searchsorted(times, times - span)], 0)
    return rows


def _named(plan: Plan, recency: Recency) -> str:
    column = plan.past and plan.past.time
    return f"the {recency.kind} of {spans.label(recency.length)} on column {column!r}"
