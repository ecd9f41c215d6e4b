"""Sums over the earlier rows of each row's level, in NumPy.

Rows come in the order of their labels, and are lined up by level. What a row sees is then a stretch
of that line, and its sum the difference of two running sums.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catfold.kernels.arrays import Codes, Floats, Numbers, empty, gather, sort_by_code

# From a term (None for ones) to its sum over the rows that each row sees, as (1, rows).
Adder = Callable[[Numbers | None], Floats]


class Leaving(NamedTuple):
    """The rows that leave a window."""

    order: Codes | None  # None if they leave as they came
    gone: Codes  # for each row, how many have left


@dataclass(frozen=True, eq=False)
class Lineup:
    """Beyond these two, and `places`, arrays have an entry for each place in the line."""

    codes: Codes
    horizon: Codes  # how many rows each may see

    @cached_property
    def line(self) -> tuple[Codes, Codes]:
        """The rows, and their codes."""
        return sort_by_code(self.codes)

    @cached_property
    def places(self) -> Codes:
        places = empty(len(self.codes), np.intp)
        places[self.line[0]] = np.arange(len(places))
        return places

    @cached_property
    def firsts(self) -> Codes:
        """The place at which each level begins."""
        codes = self.line[1]
        return np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)

    @cached_property
    def start(self) -> Codes:
        return np.repeat(self.firsts, np.diff(self.firsts, append=len(self.codes)))

    @cached_property
    def stop(self) -> Codes:
        """The first place that is not seen."""
        return self._first_from(self.horizon)

    def adder(self, leaving: Leaving | None) -> Adder:
        rows = left = self.line[0]
        if leaving is None:
            start = self.start
        elif leaving.order is None:
            start = self._first_from(leaving.gone)
        else:
            other = Lineup(self.codes[leaving.order], leaving.gone[leaving.order])
            left, start = leaving.order[other.line[0]], np.empty_like(rows)
            start[self.places[left]] = other.stop

        def add(term: Numbers | None) -> Floats:
            if term is None:
                seen: Floats = np.subtract(self.stop, start, out=empty(len(start)))
            else:
                running = _running(term, rows)
                seen = gather(running, self.stop)
                seen -= gather(running if left is rows else _running(term, left), start)
            return gather(seen, self.places)[None]

        return add

    def _first_from(self, horizon: Codes) -> Codes:
        """The first place in the level whose row is at the horizon or later."""
        rows, codes = self.line
        horizons, found = gather(horizon, rows), np.arange(len(rows))  # as a rule, its own
        if codes[0] == codes[-1]:
            return horizons
        behind = np.flatnonzero((rows[:-1] >= horizons[1:]) & (codes[:-1] == codes[1:]))
        behind += 1
        if len(behind):
            keys = np.left_shift(codes, 32, out=empty(len(rows), np.int64))
            limits = keys[behind] | horizons[behind]
            keys |= rows
            found[behind] = np.searchsorted(keys, limits)
        return found


def _running(term: Numbers, rows: Codes) -> Floats:
    """The sum before each place, and of all."""
    running = empty(len(rows) + 1)
    running[0], running[1:] = 0, gather(term, rows)
    return np.cumsum(running, out=running)
