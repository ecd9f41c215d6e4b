"""Adding rows into a table of (groups, levels), and reading them back. Most groups are folds."""

import numpy as np

from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Floats, Numbers, empty, gather
from catfold.kernels.compiled import switch

_NO_GROUPS, _NOTHING = np.empty(0, np.int16), np.empty(0)


def power_sums(
    groups: Codes | None, codes: Codes, shape: tuple[int, int], values: Floats | None, powers: range
) -> Floats:
    """For each of `powers`, from 0 to 2, the sum of `values` to that power in each cell."""
    size, rows = shape[0] * shape[1], len(codes)

    def add(part: slice) -> Floats:
        own = None if groups is None else groups[part]
        terms = _NOTHING if values is None else values[part]
        totals = empty((len(powers), size))
        if not (switch.is_on() and size):
            cells = _cells(own, codes[part], shape[1])
            for total, power in zip(totals, powers, strict=True):
                total[:] = np.bincount(
                    cells, None if power == 0 else terms if power == 1 else terms * terms, size
                )
            return totals
        totals.fill(0)
        targets = [totals[powers.index(at)] if at in powers else _NOTHING for at in range(3)]
        add_powers = switch.loops("adding").add_powers
        add_powers(*_narrow(own, codes[part]), shape[1], np.ascontiguousarray(terms), *targets)
        return totals

    # The halves are fixed, so that rounding does not depend on the number of threads.
    large = rows > max(500_000, 20 * size)
    halves = [slice(rows // 2), slice(rows // 2, None)] if large else [slice(None)]
    first, *others = threads.spread(add, halves, rows)
    return sum(others, first).reshape(len(powers), *shape)


def sum_cells(
    groups: Codes | None, codes: Codes, shape: tuple[int, int], values: Floats | None
) -> Floats:
    """The sum of `values` in each cell, or the count of rows without them."""
    power = int(values is not None)
    total: Floats = power_sums(groups, codes, shape, values, range(power, power + 1))[0]
    return total


def read_cells(table: Numbers, groups: Codes | None, codes: Codes) -> Numbers:
    """`table[group, code]` for each row. Without groups it is flat, and UNSEEN reads its end."""
    result, flat = empty(len(codes), table.dtype), table.reshape(-1)
    size = table.shape[-1]

    def read(part: slice) -> None:
        own = None if groups is None else groups[part]
        if switch.is_on() and table.dtype == np.float64 and len(flat):
            loops = switch.loops("adding")
            loops.read(*_narrow(own, codes[part]), size, np.ascontiguousarray(flat), result[part])
        else:
            gather(flat, _cells(own, codes[part], size), result[part])

    threads.over_rows(read, len(codes))
    return result


def _cells(groups: Codes | None, codes: Codes, size: int) -> Codes:
    cells = empty(len(codes), np.intp)
    if groups is None:
        cells[:] = codes
        return cells
    np.multiply(groups, size, out=cells, dtype=np.intp)
    cells += codes
    return cells


def _narrow(groups: Codes | None, codes: Codes) -> tuple[Codes, Codes]:
    groups = _NO_GROUPS if groups is None else np.ascontiguousarray(groups, np.int16)
    return groups, np.ascontiguousarray(codes, np.int32)
