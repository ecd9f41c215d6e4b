"""What rows in memory add under `Past`: their timeline, and tallies for each level and period."""

from dataclasses import replace
from typing import Any

import numpy as np

from catfold.errors import CatfoldError
from catfold.features.feature import Need
from catfold.holdouts.times import Moments
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Floats, Key, Numbers, gather, to_arrow
from catfold.keys.vocabulary import Coder, with_parts
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.tallies.measure import Terms
from catfold.tallies.periods import first_kept
from catfold.tallies.recency import Recency
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts
from catfold.tallies.timeline import FEW_TIMES, MOST_TIMES, Batch, Timeline


def with_periods(plan: Plan, rows: Rows, tallies: Tallies, terms: Terms | None) -> Tallies:
    """`tallies` has the levels of these rows."""
    counted = None if rows.weight is None else np.flatnonzero(rows.weight)
    if rows.moments is None or not (rows.size if counted is None else len(counted)):
        return tallies
    timeline = _timeline(plan, rows.moments, rows.weight, terms)
    times, since = rows.moments.scale.coarse(rows.moments.asked), {}
    for recency, keys in plan.recent_keys.items():
        periods, chosen = periods_of(plan, recency, times), counted
        if plan.lets_go(recency):
            used = periods if counted is None else periods[counted]
            if (first := first_kept(recency, used)) is not None:
                since[recency.name], chosen = first, np.flatnonzero(used >= first)
                chosen = chosen if counted is None else counted[chosen]
        tallies = _add_up(recency, keys, rows, tallies, terms, times, periods, chosen)
    return replace(tallies, timeline=replace(timeline, since=since))


def most_times(plan: Plan) -> int:
    return MOST_TIMES if plan.recent_keys else FEW_TIMES


def periods_of(plan: Plan, recency: Recency, times: Numbers) -> Codes:
    if _divides_exactly(recency, times):
        return times // int(recency.period)
    periods = np.floor(times / float(recency.period))
    if np.abs(periods).max(initial=0) > 2**52:
        raise CatfoldError(
            f"a {recency.kind} of {recency.span!r} is lost in the rounding of column "
            f"{plan.past and plan.past.time!r}. Give a longer one, or subtract the least time."
        )
    return periods.astype(np.int64)


def _divides_exactly(recency: Recency, times: Numbers) -> bool:
    """In whole numbers, since floats would round times past 2**53."""
    return isinstance(recency.period, int) and recency.period < 2**63 and times.dtype.kind == "i"


def _timeline(plan: Plan, moments: Moments, weight: Floats | None, terms: Terms | None) -> Timeline:
    scale, asked = moments.scale, moments.asked if weight is None else moments.asked[weight > 0]
    times, rows = np.unique(scale.coarse(asked), return_counts=True)
    weight = terms.weight if terms else weight
    known = moments.known if weight is None else moments.known[weight > 0]
    teaches = len(known) and (terms or Need.LABELS not in plan.needs)
    batch = Batch(
        times[-1].item(), scale.coarse(known.max().item()) if teaches else None, len(asked)
    )
    return Timeline.of(scale.kind, times, rows.astype(np.float64), batch, most_times(plan))


def _add_up(
    recency: Recency,
    keys: list[Key],
    rows: Rows,
    tallies: Tallies,
    terms: Terms | None,
    times: Numbers,
    periods: Codes,
    chosen: Codes | None,
) -> Tallies:
    """`tallies`, with those by period of the `chosen` rows, or of all."""

    def own(values: Numbers | None) -> Any:
        return values if values is None or chosen is None else gather(values, chosen)

    periods, terms, weight = own(periods), terms and terms.each(own), own(rows.weight)
    length = recency.period if _divides_exactly(recency, times) else float(recency.period)
    each, unweighted = rows.measure.rows(weight), terms and terms.weight is None
    if (growth := recency.growth(own(times) - periods * length)) is not None:
        terms = terms and terms.grown(growth)
        each, weight = (growth if x is None else x * growth for x in (each, weight))
    coder = Coder(lambda _: to_arrow(periods), len(periods), rows.coder.spelling)
    coder.levels |= rows.coder.levels
    coder.codes |= {key: own(rows.coder.codes[key]) for key in with_parts(keys)}
    timed = [(*key, recency.name) for key in keys]
    levels = {**tallies.vocabulary.levels, **coder.learn(timed).levels}
    counts, labelled = dict(tallies.counts), dict(tallies.labelled)

    def add_up(key: Key) -> None:
        codes, size = coder.codes[key], len(levels[key])
        if terms:
            labelled[key] = terms.tally(codes, size)
        if unweighted:
            counts[key] = Counts(labelled[key].weight[0], labelled[key].weight[0])
        else:
            counts[key] = Counts.of(codes, weight, size, each).total

    threads.spread(add_up, timed, len(periods))
    vocabulary = replace(tallies.vocabulary, levels=levels)
    return replace(tallies, vocabulary=vocabulary, counts=counts, labelled=labelled)
