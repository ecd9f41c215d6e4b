"""Learned smoothing: the one-way random-effects model, fitted by restricted maximum likelihood.

A level's mean over n rows varies by `within * (1 / n + 1 / m)`, where the strength m is the
within-level variance over the between-level variance. Levels of equal n enter the likelihood only
through their totals, so every view is fitted at once on one grid of m.
"""

import numpy as np

from catfold.core.arrays import Floats, sum_by

_STEP = 0.4
_LOG_STRENGTHS = np.arange(-14.0, 22.0, _STEP)
_INVERSE_STRENGTHS = np.exp(-_LOG_STRENGTHS)
# The best grid point and three on each side give a polynomial, whose minimum is the answer.
_REACH = np.arange(-3, 4)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_REACH.astype(float), increasing=True))
_FINE = np.linspace(-1, 1, 201)
_POWERS = np.arange(7)
_FINE_VALUES = (_FINE[:, None] ** _POWERS @ _TO_POLYNOMIAL).T
_NEARBY = np.arange(-1, 2)

# Counts are binned by their leading float bits: exactly up to 2,048, and to 0.03% beyond.
_DROPPED_BITS = 42
_ONE = np.float64(1).view(np.int64) >> _DROPPED_BITS


def fit_reml(
    means: Floats, counts: Floats, within: Floats, freedom: Floats
) -> tuple[Floats, Floats]:
    """The strength and the prior, each (outputs, views).

    `means` is (outputs, views, levels) and `counts` (views, levels), 0 for an absent level.
    `within` estimates the variance of one row, with `freedom` (views,) degrees of freedom.
    """
    sizes, levels, first, second = _totals_by_count(means, counts)
    present = levels.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse = np.append(_INVERSE_STRENGTHS, 0.0)  # the last has no between-level variance
        precision = 1 / (1 / sizes[:, None] + inverse)
        weight = levels @ precision
        weighted = first @ precision
        raw = second @ precision
        between = np.maximum(raw - weighted**2 / weight, 0)

        # With few repeats, a chance agreement of their labels would say "trust every level". The
        # overall variance stands in for the degrees of freedom that are lacking.
        residual = within * freedom
        overall = (residual + between[..., -1]) / (freedom + present - 1)
        lacking = np.maximum(np.clip(present / 2, 20, 300) - freedom, 0)
        residual = residual + lacking * overall
        deviance = (
            (freedom + lacking + present - 1)[:, None] * np.log(residual[..., None] + between)
            - levels @ np.log(precision)
            + np.log(weight)
        )
        strength = _minimum(deviance[..., :-1])
        pooled = deviance[..., -1] <= deviance[..., :-1].min(axis=-1) + 1e-7
        varies = between[..., -1] > 1e-13 * raw[..., -1]
        strength[pooled | ~varies | (present < 2) | (freedom <= 1e-9)] = np.inf

        precision = 1 / (1 / sizes + 1 / strength[..., None])
        prior = (first * precision).sum(axis=-1) / (levels * precision).sum(axis=-1)
    return strength, np.where(present > 0, prior, 0.0)


def _totals_by_count(means: Floats, counts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each distinct count; and for each view and count, the levels, their means and their
    squares.
    """
    outputs, views, size = means.shape
    # Many small views go in one call; a large one goes alone, and stays in the cache.
    group = max(1, 50_000 // max(size, 1))
    width = int(_bin(np.array([counts.max(initial=1.0)]))[0]) + 1
    used = np.zeros(width, np.bool_)
    parts = []
    for start in range(0, views, group):
        rows = slice(start, start + group)
        bins = _bin(counts[rows])
        here = np.zeros(width, np.bool_)
        if size < width:  # few levels: number the bins in use, and skip the rest
            here[bins] = True
            kept = np.flatnonzero(here)
            number = np.empty(width, np.intp)
            number[kept] = np.arange(len(kept))
            bins = number[bins]
        else:
            kept = np.arange(width)
        if len(bins) > 1:
            bins += np.arange(len(bins))[:, None] * len(kept)
        terms = [
            None,
            *(m.ravel() for m in means[:, rows]),
            *(m.ravel() ** 2 for m in means[:, rows]),
        ]
        totals = np.stack([sum_by(bins.ravel(), term, len(bins) * len(kept)) for term in terms])
        totals = totals.reshape(len(terms), len(bins), len(kept))
        filled = (totals[0].any(axis=0)) & (kept > 0)
        used[kept[filled]] = True
        parts.append((rows, kept[filled], totals[..., filled]))
    ids = np.flatnonzero(used)
    result = np.zeros((1 + 2 * outputs, views, len(ids)))
    for rows, kept, totals in parts:
        result[:, rows, np.searchsorted(ids, kept)] = totals
    sizes = ((ids - 1 + _ONE) << _DROPPED_BITS).view(np.float64)
    return sizes, result[0], result[1 : 1 + outputs], result[1 + outputs :]


def _bin(counts: Floats) -> "np.ndarray[tuple[int, ...], np.dtype[np.int64]]":
    """0 for an absent level, 1 for a count of one, and so on upward."""
    bins = counts.view(np.int64) + ((1 << _DROPPED_BITS - 1) - (int(_ONE) - 1 << _DROPPED_BITS))
    bins >>= _DROPPED_BITS
    return np.maximum(bins, 0, out=bins)


def _minimum(deviance: Floats) -> Floats:
    """The strength at the bottom of each curve along the last axis."""
    curves = deviance.reshape(-1, deviance.shape[-1])
    each = np.arange(len(curves))[:, None]
    best = np.clip(curves.argmin(axis=1), 3, curves.shape[1] - 4)[:, None]
    fine = (curves[each, best + _REACH] - curves[each, best]) @ _FINE_VALUES
    low = np.clip(fine.argmin(axis=1), 1, len(_FINE) - 2)[:, None]
    left, middle, right = fine[each, low + _NEARBY].T
    bend = left - 2 * middle + right
    vertex = np.clip(np.where(bend > 0, (left - right) / (2 * bend), 0), -1, 1)
    offset = _FINE[low[:, 0]] + vertex * (_FINE[1] - _FINE[0])
    strength: Floats = np.exp(_LOG_STRENGTHS[best[:, 0]] + _STEP * offset)
    return strength.reshape(deviance.shape[:-1])
