"""How far the levels' means have moved against each other, and whether chance could do so.

A level's effect is its mean less that of all levels, in standard deviations of the target. Each
sample has its own mean and deviation, taken over the same mix of levels. So neither a day that is
bad everywhere nor a new mix moves the effects. A level counts by how well both samples know it.
"""

from dataclasses import dataclass, field, replace
from math import exp, sqrt

import numpy as np

from catfold.features.smoothing.statistic import Mean, Spread
from catfold.features.smoothing.strength import wild_levels
from catfold.kernels.arrays import Codes, Floats, Mask
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target

SPARSE = 30  # rows, below which a level's mean may be far from normal
LEAST_EFFECT = 0.15  # one day's weather can turn weaker effects round
LEAST_RATE_EFFECT = 0.6  # or this share of the rate, since rare events have no larger effects
WILD = 0.5  # of the squares that all the new rows were due
ROUNDING = 1e-12  # of the mean square: a variance below it is no variance


@dataclass(frozen=True)
class MeansShift:
    size: float = 0.0  # half the root mean square change in the effects, beyond chance: 0 to 1
    p_value: float = 1.0
    reversal: float = 1.0  # the p-value of clear effects now running the other way
    rows: float = 0.0  # labelled now, in the levels that are compared
    lost: float = (
        0.0  # rows that were due another label, if a class is gone or all labels are equal
    )
    # The levels that moved most come first, each with the output in which it did.
    levels: Codes = field(default_factory=lambda: np.empty(0, np.intp))
    outputs: Codes = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def between(cls, before: Tally, now: Tally, target: Target) -> MeansShift:
        """From one view of the same levels. Only those with labels in both are compared."""
        shift = cls._in_effects(before, now, target)
        lost = _rows_lost(before, now.overall, target) if before.weight.any() else 0.0
        return replace(shift, lost=lost, p_value=min(shift.p_value, exp(-lost) * 2))

    @classmethod
    def _in_effects(cls, before: Tally, now: Tally, target: Target) -> MeansShift:
        compared = (before.weight[0] > 0) & (now.weight[0] > 0)
        if target.kind == "continuous" and not target.rates:
            tame = ~wild_levels(before)[0]
            compared &= tame & ~_hold_outliers(before.each(lambda array: array * tame), now)
        shared = np.flatnonzero(compared)
        if len(shared) < 2:
            return cls()
        before, now = (x.each(lambda array: array[..., 0, shared]) for x in (before, now))
        trained, rows = (x.weight / x.row_weight() for x in (before, now))
        precision = 1 / (1 / trained + 1 / rows)
        mix = precision / precision.sum()
        old, new = _effects(before, mix, target), _effects(now, mix, target)
        # About 1 for each level by chance, or less if the levels explain much of the target.
        moved = precision * ((new - old) ** 2).sum(axis=0)
        size = sqrt(max(moved.sum() - (len(shared) - 1), 0) / precision.sum()) / 2
        least = LEAST_EFFECT
        if target.kind == "binary" or target.rates:
            rate = float((before.sums / before.weight @ mix)[0])
            least = min(least, LEAST_RATE_EFFECT * sqrt(max(min(rate, 1 - rate), 0)))
        reversal = 2 * _reversal_chance(old, new, mix, trained, rows, least)
        changed = 2 * _chance(moved, precision < SPARSE, _freedom(before, mix))
        order = np.argsort(-moved, kind="stable")[: np.count_nonzero(moved > ROUNDING)]
        outputs = np.abs(new - old).argmax(axis=0)[order]
        chance = min(1.0, changed, reversal)
        return cls(size, chance, reversal, rows.sum(), levels=shared[order], outputs=outputs)


def _rows_lost(before: Tally, now: Tally, target: Target) -> float:
    """`now` has all levels together."""
    rows = float(np.sum(now.weight / now.row_weight()))
    if target.kind == "continuous" and not target.rates:
        varies = (now.squares - now.explained() > ROUNDING * now.squares).all()
        return 0.0 if varies else (rows - 1) * _share_unlike(before, now.sums / now.weight)
    shares = (np.ravel(x.sums / x.weight) for x in (before.overall, now))
    due, found = (x if target.kind == "multiclass" else np.append(x, 1 - x) for x in shares)
    return rows * float(due[found < ROUNDING].sum())


def _share_unlike(tally: Tally, label: Floats) -> float:
    """At least so many rows had another label. Few may, as 0 is usual among insurance claims.

    In each level, the gaps' squared mean over their mean square bounds it, by Cauchy-Schwarz.
    """
    gap = tally.shifted(-label)
    differs = gap.squares > ROUNDING * (tally.squares + tally.weight * label**2)
    shares = gap.explained() / np.where(differs, gap.squares, np.inf)
    return float((shares * tally.weight).sum() / tally.weight.sum())


def _hold_outliers(before: Tally, now: Tally) -> Mask:
    """Levels whose new mean is one wild label's doing, which would drown all other effects."""
    moved = now.shifted(-Mean().evidence(before).estimate)
    by_few = moved.sums[0] ** 2 < 4 * moved.own_squares()[0]
    usual = Spread().overall(before)[0]
    wild = moved.squares[0] > WILD * usual * now.weight.sum()
    found: Mask = (by_few & wild)[0]
    return found


def _effects(tally: Tally, mix: Floats, target: Target) -> Floats:
    """(outputs, levels). Their mean square is at most 1."""
    means = tally.sums / tally.weight
    squares = (means if target.rates else tally.squares / tally.weight) @ mix
    overall = means @ mix
    variance = (squares - overall**2).sum()
    if variance <= ROUNDING * squares.sum():
        return np.zeros_like(means)
    effects: Floats = (means - overall[:, None]) / sqrt(variance)
    return effects


def _freedom(tally: Tally, mix: Floats) -> float:
    """How many independent outputs the classes amount to."""
    shares = tally.sums / tally.weight @ mix
    if len(shares) == 1 or shares.max() > 1 - ROUNDING:
        return 1.0
    same = (shares**2).sum()
    return float((1 - same) ** 2 / (same - 2 * (shares**3).sum() + same**2))


def _chance(moved: Floats, sparse: Mask, freedom: float) -> float:
    """By a chi-square, which is widened if rare events or wild labels scatter the sparse levels."""
    from scipy.special import chdtrc

    expected, usual = len(moved) - 1, 2 / freedom
    wider = max(((moved[sparse] - 1) ** 2 - usual).sum(), 0)
    scale = (usual * expected + wider) / (2 * expected)
    return float(chdtrc(expected / scale, moved.sum() / scale))


def _reversal_chance(
    old: Floats, new: Floats, mix: Floats, trained: Floats, rows: Floats, least: float
) -> float:
    """Of unrelated labels opposing the old effects this much. 1 unless half their size is."""
    from scipy.special import ndtr

    squares = (old**2).sum(axis=0)
    strength, agreement = (squares - 1 / trained) @ mix, (old * new).sum(axis=0) @ mix
    if strength <= least**2 or agreement > -strength / 2:
        return 1.0
    return float(ndtr(agreement / sqrt(squares / rows @ mix**2)))
