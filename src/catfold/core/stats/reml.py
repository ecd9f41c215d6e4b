"""Learned smoothing: the one-way random-effects model, fitted by restricted maximum likelihood.

A level's mean over n rows varies by `within * (1 / n + 1 / m)`, where the strength m is the
within-level variance over the between-level variance. Levels of equal n enter the likelihood only
through their totals, so every view is fitted at once on one grid of m.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catfold.core.arrays import Codes, Floats
from catfold.core.cells import power_sums

_STEP = 0.4
_LOG_STRENGTHS = np.arange(-14.0, 22.0, _STEP)
_INVERSE_STRENGTHS = np.append(np.exp(-_LOG_STRENGTHS), 0.0)  # last: no between-level variance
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


@dataclass(frozen=True)
class CountTotals:
    """For each distinct count: how many levels have it, and the sums of their means and squares."""

    sizes: Floats  # (counts,)
    totals: Floats  # (3, outputs, views, counts)

    @classmethod
    def of(cls, means: Floats, counts: Floats, whole: bool) -> "CountTotals":
        """`means` is (outputs, views, levels) and `counts` (views, levels), 0 for an absent
        level.
        """
        bins: Codes
        top = counts.max(initial=0)
        if whole and top <= min(2_048, counts.shape[1]):
            bins, sizes = counts.astype(np.int32), np.arange(top + 1)
        else:
            bins, sizes = _binned(counts)
        shape = len(counts), len(sizes)
        bins += np.arange(0, shape[0] * shape[1], shape[1], dtype=np.int32)[:, None]
        totals = np.stack(
            [power_sums(None, bins.ravel(), shape, row.ravel(), range(3)) for row in means], axis=1
        )
        used = totals[0, 0].any(axis=0) & (sizes > 0)
        return cls(sizes[used], totals[..., used])

    @classmethod
    def together(cls, parts: Sequence["CountTotals"]) -> "CountTotals":
        if len(parts) == 1:
            return parts[0]
        sizes = np.unique(np.concatenate([part.sizes for part in parts]))
        totals = np.zeros((*parts[0].totals.shape[:-1], len(sizes)))
        for part in parts:
            totals[..., np.searchsorted(sizes, part.sizes)] += part.totals
        return cls(sizes, totals)


def fit_reml(by_count: CountTotals, within: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """The strength and the prior, each (outputs, views).

    `within` estimates the variance of one row, with `freedom` (views,) degrees of freedom.
    """
    sizes, levels, first = by_count.sizes, by_count.totals[0, 0], by_count.totals[1]
    present = levels.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = 1 / (1 / sizes[:, None] + _INVERSE_STRENGTHS)
        weight, weighted, raw = _product(by_count.totals, precision)
        between = np.maximum(raw - weighted**2 / weight, 0)

        # With few repeats, a chance agreement of their labels would say "trust every level". The
        # overall variance stands in for the degrees of freedom that are lacking.
        residual = within * freedom
        overall = (residual + between[..., -1]) / (freedom + present - 1)
        lacking = np.maximum((present / 2).clip(20, 300) - freedom, 0)
        residual = residual + lacking * overall
        deviance = (
            (freedom + lacking + present - 1)[:, None] * np.log(residual[..., None] + between)
            - _product(levels, np.log(precision))
            + np.log(weight)
        )
        strength = _minimum(deviance[..., :-1])
        pooled = deviance[..., -1] <= deviance[..., :-1].min(axis=-1) + 1e-7
        varies = between[..., -1] > 1e-13 * raw[..., -1]
        strength[pooled | ~varies | (present < 2) | (freedom <= 1e-9)] = np.inf

        precision = 1 / (1 / sizes + 1 / strength[..., None])
        prior = (first * precision).sum(axis=-1) / (levels * precision).sum(axis=-1)
    return strength, np.where(present > 0, prior, 0.0)


def _product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, in pieces too small for BLAS to start threads, which would spin
    beside ours.
    """
    rows, result = (
        left.reshape(math.prod(left.shape[:-1]), len(right)),
        np.zeros((*left.shape[:-1], right.shape[1])),
    )
    flat, side = result.reshape(len(rows), -1), 200_000 // (33 * right.shape[1])
    for top in range(0, len(rows), 33):
        for start in range(0, len(right), side):
            flat[top : top + 33] += (
                rows[top : top + 33, start : start + side] @ right[start : start + side]
            )
    return result


def _binned(counts: Floats) -> tuple[Codes, Floats]:
    """Each count's bin, and each bin's count. Only bins in use are numbered."""
    bits = counts.view(np.int64) + ((1 << _DROPPED_BITS - 1) - (int(_ONE) - 1 << _DROPPED_BITS))
    bits >>= _DROPPED_BITS
    np.maximum(bits, 0, out=bits)  # 0 for an absent level, 1 for a count of one, and so on upward
    used = np.zeros(bits.max(initial=0) + 1, np.bool_)
    used[bits] = True
    kept, number = np.flatnonzero(used), np.empty(len(used), np.int32)
    number[kept] = np.arange(len(kept))
    return number.take(bits), ((kept - 1 + _ONE) << _DROPPED_BITS).view(np.float64) * (kept > 0)


def _minimum(deviance: Floats) -> Floats:
    """The strength at the bottom of each curve along the last axis."""
    curves = deviance.reshape(-1, deviance.shape[-1])
    each = np.arange(len(curves))[:, None]
    best = np.minimum(np.maximum(curves.argmin(axis=1), 3), curves.shape[1] - 4)[:, None]
    fine = _product(curves[each, best + _REACH] - curves[each, best], _FINE_VALUES)
    low = np.minimum(np.maximum(fine.argmin(axis=1), 1), len(_FINE) - 2)[:, None]
    left, middle, right = fine[each, low + _NEARBY].T
    bend = left - 2 * middle + right
    vertex = np.clip(np.where(bend > 0, (left - right) / (2 * bend), 0), -1, 1)
    offset = _FINE[low[:, 0]] + vertex * (_FINE[1] - _FINE[0])
    strength: Floats = np.exp(_LOG_STRENGTHS[best[:, 0]] + _STEP * offset)
    return strength.reshape(deviance.shape[:-1])
