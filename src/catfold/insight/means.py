"""How far the levels' means have moved against each other, and whether chance could do so.

A level's effect is its mean less that of all levels, in standard deviations of the target. Each
sample has its own mean and deviation, taken over the same mix of levels. So neither a day that is
bad everywhere nor a new mix moves the effects. A level counts by how well both samples know it.
"""

from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from catfold.kernels.arrays import Codes, Floats, Mask
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target

SPARSE = 30  # rows, below which a level's mean may be far from normal
LEAST_EFFECT = 0.15  # one day's weather can turn weaker effects round
ROUNDING = 1e-12  # of the mean square: a variance below it is no variance


@dataclass(frozen=True)
class MeansShift:
    size: float = 0.0  # half the root mean square change in the effects, beyond chance: 0 to 1
    p_value: float = 1.0
    reversal: float = 1.0  # the p-value of clear effects now running the other way
    rows: float = 0.0  # labelled now, in the levels that are compared
    # The levels that moved most come first, each with the output in which it did.
    levels: Codes = field(default_factory=lambda: np.empty(0, np.intp))
    outputs: Codes = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def between(cls, before: Tally, now: Tally, target: Target) -> MeansShift:
        """From one view of the same levels. Only those with labels in both are compared."""
        shared = np.flatnonzero((before.weight[0] > 0) & (now.weight[0] > 0))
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
        reversal = 2 * _reversal_chance(old, new, mix, trained, rows)
        changed = 2 * _chance(moved, precision < SPARSE, _freedom(before, mix))
        order = np.argsort(-moved, kind="stable")[: np.count_nonzero(moved > ROUNDING)]
        outputs = np.abs(new - old).argmax(axis=0)[order]
        return cls(size, min(1.0, changed, reversal), reversal, rows.sum(), shared[order], outputs)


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


def _reversal_chance(old: Floats, new: Floats, mix: Floats, trained: Floats, rows: Floats) -> float:
    """Of unrelated labels opposing the old effects this much. 1 unless half their size is."""
    from scipy.special import ndtr

    squares = (old**2).sum(axis=0)
    strength, agreement = (squares - 1 / trained) @ mix, (old * new).sum(axis=0) @ mix
    if strength < LEAST_EFFECT**2 or agreement > -strength / 2:
        return 1.0
    return float(ndtr(agreement / sqrt(squares / rows @ mix**2)))
