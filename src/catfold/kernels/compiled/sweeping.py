"""The loops behind sums over earlier rows: one sweep through time, with a total for each level.

Rows are in the order that their labels come. The row `asking[at]` sees the first `seen[at]` of
them. Empty `terms` are ones.
"""

import numpy as np
from numba import types

from catfold.kernels.arrays import Numbers
from catfold.kernels.compiled.adding import CODES, FLOATS, OUT
from catfold.kernels.compiled.entry import entry


@entry(types.void(CODES, CODES, CODES, FLOATS, OUT, CODES, CODES))
def within(
    asking: Numbers,
    seen: Numbers,
    codes: Numbers,
    terms: Numbers,
    out: Numbers,
    leaving: Numbers,
    gone: Numbers,
) -> None:
    """Less the first `gone[at]` of the rows `leaving`, if there are any."""
    totals, entered, left = np.zeros(codes.max() + 1), 0, 0
    for at, row in enumerate(asking):
        while entered < seen[at]:
            totals[codes[entered]] += terms[entered] if len(terms) else 1.0
            entered += 1
        while len(gone) and left < gone[at]:
            totals[codes[leaving[left]]] -= terms[leaving[left]] if len(terms) else 1.0
            left += 1
        out[row] = totals[codes[row]]


@entry(
    types.void(
        CODES, CODES, CODES, FLOATS, OUT, FLOATS, FLOATS, FLOATS, types.float64, types.float64
    )
)
def fading(
    asking: Numbers,
    seen: Numbers,
    codes: Numbers,
    terms: Numbers,
    out: Numbers,
    times: Numbers,
    now: Numbers,
    weight: Numbers,
    oldest: float,
    power: float,
) -> None:
    """Times are in half-lives. A level's total is as of its newest row that has `weight`."""
    state, entered = np.zeros((codes.max() + 1, 2)), 0
    state[:, 1] = times.min()
    for at, row in enumerate(asking):
        while entered < seen[at]:
            code, term = codes[entered], terms[entered] if len(terms) else 1.0
            gap = times[entered] - state[code, 1]
            if gap > 0 and (not len(weight) or weight[entered] > 0):
                state[code, 0] = state[code, 0] * np.exp2(-gap * power) + term
                state[code, 1] = times[entered]
            else:
                state[code, 0] += term * np.exp2(gap * power) if gap < 0 else term
            entered += 1
        age = min(max(now[row] - state[codes[row], 1], 0.0), oldest)
        out[row] = state[codes[row], 0] * np.exp2(-age * power)
