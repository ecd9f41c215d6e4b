"""The tallies of each level and period, and what they come to as of the newest row.

Their key is a field's, followed by the name of a `Recency`. So they merge as any cross does.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Codes, Floats, Key, Mask, to_numpy
from catfold.tallies.recency import Recency, Window
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally

# A window reads at most two stretches of its own length. The others let `forget` go back, also
# past rows whose dates were far off, since only stretches that have rows are counted.
KEPT_STRETCHES = 4


def counts_now(tallies: Tallies, key: Key, recency: Recency | None) -> Counts:
    if recency is None:
        return tallies.counts[key]
    counts = tallies.counts[*key, recency.name]
    levels, factors = _factors(tallies, key, recency, counts.rows > 0)
    return counts.each(lambda array: array * factors).regroup(levels, tallies.vocabulary.size(key))


def tally_now(tallies: Tallies, key: Key, recency: Recency | None) -> Tally:
    if recency is None:
        return tallies.labelled[key]
    tally = tallies.labelled[*key, recency.name]
    levels, factors = _factors(tallies, key, recency, tally.weight[0] > 0)
    tally = tally.faded(factors) if tally.uneven else tally.each(lambda array: array * factors)
    return tally.regroup(levels, tallies.vocabulary.size(key))


def _factors(tallies: Tallies, key: Key, recency: Recency, filled: Mask) -> tuple[Codes, Floats]:
    assert tallies.timeline
    newest, since = tallies.timeline.newest, tallies.timeline.since.get(recency.name)
    if newest is None or (since is not None and recency.first_period(newest) < since):
        raise CatfoldError(
            f"without these rows, {recency.kind} would go back to a time whose rows the encoder "
            "has let go. Fit again on the rows that remain, or load an earlier copy."
        )
    levels, codes = tallies.vocabulary.halves((*key, recency.name))
    periods = periods_held(tallies, recency.name)[codes]
    return levels, recency.factors(periods, newest, levels, filled)


def first_kept(window: Recency, periods: Codes) -> int | None:
    """Among the periods that have rows. None if all are kept."""
    length = int(-(-window.span // window.period))
    stretches = np.unique(periods // length)
    return int(stretches[-KEPT_STRETCHES]) * length if len(stretches) > KEPT_STRETCHES else None


def trimmed(tallies: Tallies, recencies: Iterable[Recency]) -> Tallies:
    """Without the periods that neither a window reads now, nor did before the last update."""
    if (timeline := tallies.timeline) is None:
        return tallies
    since = dict(timeline.since)
    for window in (x for x in recencies if isinstance(x, Window)):
        if (first := first_kept(window, periods_held(tallies, window.name))) is not None:
            if earlier := [batch.newest for batch in timeline.batches[:-1]]:
                first = min(first, window.first_period(max(earlier)))
            since[window.name] = max(first, since.get(window.name, first))
    return from_periods(replace(tallies, timeline=replace(timeline, since=since)), since)


def from_periods(tallies: Tallies, since: Mapping[str, int]) -> Tallies:
    """Without the earlier periods of these windows."""
    names = (name for name in since if (name,) in tallies.vocabulary.levels)
    return tallies.keeping({(name,): periods_held(tallies, name) >= since[name] for name in names})


def periods_held(tallies: Tallies, name: str) -> Codes:
    return to_numpy(tallies.vocabulary.levels[name,].values.cast(pa.int64()))
