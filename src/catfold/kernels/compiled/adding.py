"""The loops behind `cells`. A row's cell is `group * size + code`; no groups means group 0."""

import numpy as np
from numba import types

from catfold.kernels.arrays import Numbers
from catfold.kernels.compiled.entry import entry, read_only

GROUPS, CODES, FLOATS = (read_only(kind) for kind in (types.int16, types.int32, types.float64))
OUT = types.float64[::1]


@entry(types.void(GROUPS, CODES, types.int64, FLOATS, OUT, OUT, OUT))
def add_powers(
    groups: Numbers,
    codes: Numbers,
    size: int,
    values: Numbers,
    counts: Numbers,
    sums: Numbers,
    squares: Numbers,
) -> None:
    """Add to those of `counts`, `sums` and `squares` that are not empty."""
    last = np.uint64(max(len(counts), len(sums)) - 1)
    for row in range(len(codes)):
        cell = min(np.uint64(codes[row] + (groups[row] * size if len(groups) else 0)), last)
        if len(counts):
            counts[cell] += 1
        if len(sums):
            sums[cell] += values[row]
        if len(squares):
            squares[cell] += values[row] * values[row]


@entry(types.void(GROUPS, CODES, types.int64, FLOATS, OUT))
def read(groups: Numbers, codes: Numbers, size: int, table: Numbers, out: Numbers) -> None:
    """A code of -1 in group 0 is huge as an unsigned number, and so reads the last entry."""
    last = np.uint64(len(table) - 1)
    for row in range(len(codes)):
        cell = min(np.uint64(codes[row] + (groups[row] * size if len(groups) else 0)), last)
        out[row] = table[cell]
