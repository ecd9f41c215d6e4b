"""Whether new rows could be a random sample of the population that training came from.

Two tests allow for the sizes of both samples and for the number of levels. A chi-square test
compares the samples over bins. The bins depend only on the two samples' joint counts, so rare
levels raise no false alarm. The unseen rows are compared with the Good-Turing estimate: as many as
there were rows alone in their level.
"""

from math import pi, sqrt

import numpy as np

from catfold.kernels.arrays import Codes, Floats, sum_by

LEAST_EXPECTED = 8  # rows of the smaller sample in a bin


def chi_square(before: Floats, now: Floats) -> tuple[float, float]:
    """The chance of so large a difference, and the share of rows that moved beyond chance."""
    from scipy.special import chdtrc  # far quicker to import than scipy.stats

    trained, rows = before.sum(), now.sum()
    share = rows / (trained + rows)
    bins = _bins(before + now, LEAST_EXPECTED / min(share, 1 - share))
    totals, found = sum_by(bins, before + now, 0), sum_by(bins, now, 0)
    if (freedom := len(totals) - 1) < 1:
        return 1.0, 0.0
    gap, variance = found - totals * share, totals * share * (1 - share)
    by_chance = np.sqrt(2 / pi * variance * (1 - totals / totals.sum())).sum()
    moved = max(float(np.abs(gap).sum() - by_chance), 0.0) / (2 * rows * (1 - share))
    return float(chdtrc(freedom, (gap**2 / variance).sum())), moved


def _bins(totals: Floats, least: float) -> Codes:
    """A bin for each level of `least` rows. Smaller ones share one with those of like size."""
    small = totals < least
    band = np.log2(np.maximum(totals[small], 1)).astype(np.intp)
    merged, filled, count = [], 0.0, 0
    for rows in sum_by(band, totals[small], 0):
        merged.append(count)
        filled += rows
        if filled >= least:
            filled, count = 0.0, count + 1
    bins = np.cumsum(~small) - 1 + count
    bins[small] = np.minimum(merged, max(count - 1, 0)).astype(np.intp)[band]
    return bins


def unseen_chance(unseen: float, rows: float, before: Floats) -> float:
    """The chance of this many unseen rows or more."""
    from scipy.special import ndtr

    scale = rows / before.sum()
    # A few rows' grace covers a training set without rare levels.
    alone, pairs = np.count_nonzero(before == 1) + 1, np.count_nonzero(before == 2) + 1
    expected = scale * alone + 0.5
    variance = expected + scale**2 * (alone + 2 * pairs)
    # Square roots, because the count is skewed.
    return float(ndtr(2 * (sqrt(expected) - sqrt(unseen)) * sqrt(expected / variance)))
