"""`half_life="auto"`: for each field, the one with which earlier rows best predict later ones."""

import math
from dataclasses import replace

import numpy as np

from catfold.features.field import Field
from catfold.features.smoothing.rules import PseudoCount, Rule
from catfold.holdouts.earlier import EarlierRows
from catfold.holdouts.row_sums import RowSumsInMemory
from catfold.holdouts.times import NUMBERS, Moments
from catfold.kernels import threads
from catfold.kernels.arrays import TINY, Codes, Floats, sum_by
from catfold.model.plan import Plan
from catfold.model.sample import Sample, renumber
from catfold.tallies.measure import Terms
from catfold.tallies.recency import DAY, Decay

# The rows are cut into steps. Half are predicted as if the encoder were updated at each step, and
# half as if at every tenth. Row by row, a memory of minutes would win, and be of no use by evening.
STEPS, STALE, FIRST_SCORED = 100, 10, 20
CANDIDATES = 8  # each half as long as the last, from about the length of the history
STRENGTHS = (0.5, 3.0, 20.0, 150.0, math.inf)
# A half-life must beat having none by this share of the error, and by so many standard errors.
LEAST_GAIN, LEAST_Z = 0.001, 2.0


def with_half_lives(plan: Plan, sample: Sample) -> Plan:
    assert sample.moments
    earlier = EarlierRows.in_time(sample.moments)
    assert earlier.moments
    asked, known = earlier.moments.asked, earlier.moments.known
    times = np.sort(asked)
    starts = times[np.arange(STEPS) * len(times) // STEPS]
    steps = np.searchsorted(starts, asked, side="right") - 1
    updated = np.where(earlier.ordered(np.arange(len(steps)) % 2), steps, steps - steps % STALE)
    earlier = replace(earlier, horizon=np.searchsorted(known, starts).astype(np.int32)[updated])
    codes = {field.key: _codes(plan, field, sample) for field in plan.fields}
    terms = Terms.of_labels(sample.labels).only(squares=False, uneven=False)
    sums = RowSumsInMemory.start(earlier, {None: terms}, None, None, codes)
    labels = sample.labels.take(earlier.ordered(np.arange(len(sample))))
    scored = (steps >= FIRST_SCORED) & (earlier.horizon > 0)
    weight = scored * (1.0 if labels.weight is None else labels.weight)
    candidates = [None, *_candidates(sample.moments, times)]

    def choose(field: Field) -> Field:
        errors, seen = [], sums.for_field()
        for decay in candidates:
            overall, own = seen.tally(None, decay), seen.tally(field.key, decay)
            prior = overall.sums[:, 0] / (overall.weight + TINY)
            gap, miss = own.sums[:, 0] / (own.weight + TINY) - prior, prior - labels.values
            misses = (miss + rule.trust(own.weight) * gap for rule in _rules(field))
            by_step = (sum_by(steps, (x * x).sum(axis=0) * weight, STEPS) for x in misses)
            errors.append(min(by_step, key=np.sum))
        best = candidates[_best(np.array(errors))]
        return replace(field, recencies=(best,) if best else ())

    return replace(plan, fields=tuple(threads.spread(choose, plan.fields, len(sample))))


def _candidates(moments: Moments, times: Codes) -> list[Decay]:
    """Powers of two, in days or the column's own numbers. A stray date does not stretch them."""
    edge, dated = len(times) // 50, moments.scale.kind != NUMBERS
    history = (times[-1 - edge].item() - times[edge].item()) / moments.scale.ticks
    if not history:
        return []
    unit = DAY if dated else 1
    longest = math.floor(math.log2(history / unit))
    spans = (unit * 2**power for power in range(longest, longest - CANDIDATES, -1))
    # Training rows see labels that have aged by a step, and new rows see them at full weight.
    least = np.median(np.diff(np.unique(times))) / moments.scale.ticks / 2
    return [Decay(math.ceil(span) if dated else span, dated) for span in spans if span >= least]


def _codes(plan: Plan, field: Field, sample: Sample) -> Codes:
    """A cross that was found in the sample is not among its keys."""
    if field.key in sample.codes:
        return sample.codes[field.key]
    codes, *others = (sample.codes[plan.field(name).key] for name in field.columns)
    for other in others:
        codes = renumber(codes * (int(other.max()) + 1) + other)[0]
    return codes


def _rules(field: Field) -> list[Rule]:
    given = (getattr(feature, "rule", None) for feature in field.features)
    return list(filter(None, given))[:1] or list(map(PseudoCount, STRENGTHS))


def _best(errors: Floats) -> int:
    """From (candidates, steps), of which the first candidate is to have no half-life."""
    gains = errors[0] - errors
    total, steps = gains.sum(axis=1), np.count_nonzero(errors[0])
    spread = np.sqrt(np.maximum((gains**2).sum(axis=1) - total**2 / max(steps, 1), 0))
    if not ((total > LEAST_Z * spread) & (total > LEAST_GAIN * errors[0].sum())).any():
        return 0
    return int(total.argmax())
