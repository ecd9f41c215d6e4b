"""Half-lives and windows that leave training rows or new rows with little to go by."""

from math import log2

import numpy as np

from catfold.errors import warn
from catfold.holdouts import spans
from catfold.kernels.arrays import TINY, Codes, Floats, Key
from catfold.model.plan import Plan
from catfold.tallies.periods import counts_now, periods_held, tally_now
from catfold.tallies.recency import Recency, Window
from catfold.tallies.tallies import Tallies
from catfold.tallies.timeline import Timeline

THIN = 0.1  # of the rows that a span usually holds
LONG_GAP = 3  # times the span, and times the gaps that recur, as nights and weekends do


def warn_of_training_gaps(plan: Plan, tallies: Tallies) -> None:
    """Where training rows see much less than `transform` will."""
    if not (plan.past and (timeline := tallies.timeline) and plan.recent_keys):
        return
    newest, known = timeline.newest, timeline.last_known
    lag = 0 if newest is None or known is None else known - newest
    delay, later = spans.in_ticks(plan.past.delay or 0), timeline.rows[1:]
    for recency in plan.recent_keys:
        blind = _rows_within(timeline, _reach(recency), delay)[1:] == 0
        if later[blind].sum() > (1 - THIN) * later.sum():
            warn(
                f"{_named(plan, recency)} holds no earlier label for nearly all training rows, "
                "since their times lie further apart or their labels come later. Give a longer one."
            )
        elif lag > recency.span / (2 if isinstance(recency, Window) else 1):
            warn(
                f"labels come so late for {_named(plan, recency)}, some at least, that they have "
                "faded before a training row sees them, while transform gives them as of the "
                "newest row. If most do, give a longer span, or also learn the newer rows, with "
                "their labels missing."
            )


def warn_if_thin(plan: Plan, tallies: Tallies) -> None:
    """Where the newest rows have a stray date, or no labels yet."""
    if not ((timeline := tallies.timeline) and len(timeline.times)):
        return
    for recency, (key, *_) in plan.recent_keys.items():
        if _ends_after_a_gap(timeline, recency, periods_held(tallies, recency.name)):
            warn(
                f"the newest rows lie so far after all others that {_named(plan, recency)} goes by "
                "them alone, whatever earlier rows are added. If theirs is a mistyped date, forget "
                "them and learn them with the right one."
            )
        elif _is_thin(timeline, recency, _labelled_share(tallies, key, recency)):
            warn(
                f"as of the newest row, {_named(plan, recency)} holds far fewer labelled rows than "
                "usual, so new rows get much the same value. Look for a mistyped date or for "
                "missing labels, or give a longer span."
            )


def _ends_after_a_gap(timeline: Timeline, recency: Recency, periods: Codes) -> bool:
    """Whether a long gap is followed by a stretch that is short, beside it and the one before."""
    first, into = divmod(timeline.times[0].item(), recency.period)
    # The periods that have rows stand in for the times that are not kept.
    starts = (np.sort(periods[periods <= first]) - first) * float(recency.period) - float(into)
    points = np.append(starts, timeline.times - timeline.times[0])
    gaps, since = np.diff(points), points[-1] - points[1:]
    covered = np.minimum(gaps, recency.span).cumsum()
    gaps[: len(starts)] -= float(recency.period)
    is_long = gaps > LONG_GAP * np.sort(gaps)[:-2].max(initial=recency.span)  # two may be typos
    return len(gaps) > 3 and bool((is_long & (since < np.minimum(THIN * gaps, covered))).any())


def _is_thin(timeline: Timeline, recency: Recency, labelled: float) -> bool:
    held = _rows_within(timeline, _reach(recency), None)
    # The newest rows may be of a batch whose dates are all far off.
    least = THIN * np.median(held.repeat(np.minimum(timeline.rows, 9).astype(int)))
    return bool(least > 1 and held[-1] * labelled < least)


def _labelled_share(tallies: Tallies, key: Key, recency: Recency) -> float:
    if not tallies.labelled:
        return 1.0
    weight = counts_now(tallies, key, recency).weight.sum()
    return float(tally_now(tallies, key, recency).weight.sum() / (weight + TINY))


def _reach(recency: Recency) -> float:
    """The age past which a row counts for little or nothing."""
    return recency.span if isinstance(recency, Window) else recency.span * -log2(THIN)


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
