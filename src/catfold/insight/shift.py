"""How far a column's levels have shifted, and whether a random sample could have done so.

Three tests allow for the sizes of both samples and for the number of levels. A chi-square test
compares the samples over bins, which depend only on their joint counts, so rare levels raise no
false alarm. A binomial test finds surges in single levels, which a shared bin would hide. The
unseen rows are compared with the Good-Turing estimate: as many as there were rows alone in their
level.
"""

from dataclasses import dataclass
from math import pi, sqrt

import numpy as np

from catfold.kernels.arrays import TINY, Codes, Floats, Mask, sum_by

FALSE_ALARMS = 0.001
# One group booking can be most of a small day, so fewer rows count as a part of this many.
FULL_DAY = 200
LEAST_EXPECTED = 8  # rows of the smaller sample in a bin
# Below this a level's count says more about how rows cluster than about how common it is: a day
# has each flight once, a patient books twice, and a day of the fit has no unseen level.
RARE = 64
PSI_SHARE, PSI_EXPECTED = 0.01, 50  # either earns a level its own bin in the stability index


@dataclass(frozen=True)
class Share:
    """Of the rows that are unseen, or missing."""

    found: float
    expected: float
    most: float = 1.0  # the share that could have become so

    @property
    def excess(self) -> float:
        """The share of the other rows that have become so."""
        others = self.most - self.expected
        return (self.found - self.expected) / others if others > 0 else 0.0


@dataclass(frozen=True)
class Shift:
    size: float  # the share of rows that would have to change level, beyond chance
    p_value: float
    psi: float
    unseen: Share
    missing: Share
    rows: float
    lost: float  # if the column is constant now, the rows that other levels were due; else 0

    @classmethod
    def between(cls, before: Floats, now: Floats, missing: Mask) -> Shift:
        """From the rows of each level."""
        trained, rows = before.sum(), now.sum()
        old, new = before / trained, now / rows
        least = LEAST_EXPECTED * (trained + rows) / min(trained, rows)
        # A column that is mostly missing is judged by the rows that have a value.
        valued = ~missing | (before == 0)
        filled, known = now[valued].sum(), before[valued]
        alone = np.count_nonzero(known == 1) / max(known.sum(), TINY) * filled / rows
        unseen = Share(now[before == 0].sum() / rows, alone, min(max(filled, FULL_DAY) / rows, 1))
        # The false alarms are shared out: a half to the bins, and a quarter to each other test.
        binned, moved = _chi_square(before, now, _bins(before + now, least))
        surges = 4 * _surge_chances(before, now, before + now < least)
        novel = 4 * _unseen_chance(unseen.found * rows, filled, known)
        surged = surges < FALSE_ALARMS
        sizes = moved, (new - old)[surged].sum(), unseen.excess if novel < FALSE_ALARMS else 0.0
        return cls(
            min(1.0, max(sizes)),
            min(1.0, 2 * binned, surges.min(), novel),
            _psi(before, now, least, surged, unseen),
            unseen,
            Share(new[missing].sum(), old[missing].sum()),
            rows,
            rows * old[now == 0].sum() if np.count_nonzero(now) == 1 else 0.0,
        )


def _bins(totals: Floats, least: float, apart: Mask | bool = False) -> Codes:
    """A bin for each level of `least` rows, or set `apart`. Others join those of like size."""
    small = (totals < least) & np.logical_not(apart)
    band = np.log2(np.maximum(2 * totals[small] / RARE, 1)).astype(np.intp)
    merged, filled, count = [], 0.0, 0
    for rows in sum_by(band, totals[small], 0):
        merged.append(count)
        filled += rows
        if filled >= least:
            filled, count = 0.0, count + 1
    bins = np.cumsum(~small) - 1 + count
    bins[small] = np.minimum(merged, max(count - 1, 0)).astype(np.intp)[band]
    return bins


def _chi_square(before: Floats, now: Floats, bins: Codes) -> tuple[float, float]:
    """The chance of so large a difference, and the share of rows that moved beyond chance."""
    from scipy.special import chdtrc  # far quicker to import than scipy.stats

    trained, rows = before.sum(), now.sum()
    share = rows / (trained + rows)
    totals, found = sum_by(bins, before + now, 0), sum_by(bins, now, 0)
    if (freedom := len(totals) - 1) < 1:
        return 1.0, 0.0
    gap, variance = found - totals * share, totals * share * (1 - share)
    by_chance = np.sqrt(2 / pi * variance * (1 - totals / totals.sum())).sum()
    moved = max(float(np.abs(gap).sum() - by_chance), 0.0) / (2 * rows * (1 - share))
    return float(chdtrc(freedom, (gap**2 / variance).sum())), moved


def _surge_chances(before: Floats, now: Floats, small: Mask) -> Floats:
    """For each small level, a bound on the chance that any has so many of its rows now."""
    from scipy.special import betainc

    chances, grown = np.ones(len(now)), small & (now > 0)
    share = now.sum() / (before.sum() + now.sum())
    chances[grown] = betainc(now[grown], before[grown] + 1, share) * np.count_nonzero(small)
    return chances


def _unseen_chance(unseen: float, rows: float, before: Floats) -> float:
    """The chance of this many unseen rows or more."""
    from scipy.special import ndtr

    scale = rows / before.sum() if before.any() else 0.0
    # A few rows' grace covers a training set without rare levels.
    alone, pairs = np.count_nonzero(before == 1) + 1, np.count_nonzero(before == 2) + 1
    expected = scale * alone + 0.5
    variance = expected + scale**2 * (alone + 2 * pairs)
    # Square roots, because the count is skewed.
    return float(ndtr(2 * (sqrt(expected) - sqrt(unseen)) * sqrt(expected / variance)))


def _psi(before: Floats, now: Floats, least: float, surged: Mask, unseen: Share) -> float:
    """Unseen rows have one bin, but for the expected share, which stays with the rare levels."""
    totals, trained, rows = before + now, before.sum(), now.sum()
    rare = (totals < least) & ~surged
    # Each bin adds its noise to the index, so there are fewer than in the test.
    least = np.clip(PSI_SHARE * totals.sum(), least, least * PSI_EXPECTED / LEAST_EXPECTED)
    usual = min(now[rare & (before == 0)].sum() / rows, unseen.expected)
    bins = _bins(np.where(before > 0, totals, 0), least, surged & (before > 0))
    old, new = sum_by(bins, before, 0) / trained, sum_by(bins, now * (before > 0), 0) / rows
    new[bins[np.argmax(before == 1)]] += usual
    old, new = np.append(old, 0), np.append(new, unseen.found - usual)
    # Half a row in an empty bin keeps the logarithm finite.
    old = np.where(old > 0, old, np.minimum(0.5 / trained, new))
    new = np.where(new > 0, new, np.minimum(0.5 / rows, old))
    return float(((new - old)[old > 0] * np.log(new[old > 0] / old[old > 0])).sum())
