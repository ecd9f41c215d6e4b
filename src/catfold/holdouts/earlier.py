"""Sums over the earlier rows of each row's level: all of them, or those in a window.

Rows are lined up by level, and within it as their labels come. What a row sees is then a stretch of
that line, and its sum the difference of two running sums.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catfold.holdouts.times import Moments, after
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Floats, Numbers, empty, gather, sort_by_code
from catfold.kernels.cells import read_cells


@dataclass(frozen=True, eq=False)
class EarlierRows:
    order: Codes | None  # the rows in the order that their labels become known; None as they stand
    horizon: Codes  # for the rows in that order: how many labels each may see
    moments: Moments | None = None  # of the rows in that order

    @classmethod
    def shuffled(cls, rows: int, seed: int) -> EarlierRows:
        return cls(np.random.default_rng(seed).permutation(rows), np.arange(rows, dtype=np.int32))

    @classmethod
    def in_time(cls, moments: Moments) -> EarlierRows:
        order = ascending(moments.known)
        moments = moments if order is None else moments.take(order)
        return cls(order, _count_before(moments.known, moments.asked), moments)

    def ordered(self, values: Numbers) -> Numbers:
        return values if self.order is None else gather(values, self.order)

    def rows_at(self, ranks: Codes) -> Codes:
        return ranks if self.order is None else gather(self.order, ranks)

    def lineup(self, codes: Codes | None) -> Lineup:
        """By level or, without `codes`, all as one."""
        if codes is None:
            size = len(self.horizon)
            return Lineup(self, np.arange(size), np.zeros(size, np.int64))
        return Lineup(self, *sort_by_code(self.ordered(codes)))

    def adder(self, codes: Codes | None) -> Callable[[Numbers | None], Floats]:
        """Sums within each row's level, or without `codes` over all levels."""
        return self.lineup(codes).adder()

    def leaving(self, span: int | float) -> EarlierRows:
        """Of the rows in our order: those that each sees, but that are older than `span`."""
        moments = self.moments
        assert moments
        ends = np.maximum(after(moments.asked, span * moments.scale.ticks), moments.known)
        order = ascending(ends)
        ends, asked = (x if order is None else gather(x, order) for x in (ends, moments.asked))
        return EarlierRows(order, _count_before(ends, asked))


@dataclass(frozen=True, eq=False)
class Lineup:
    """Arrays have an entry for each place in the line."""

    earlier: EarlierRows
    ranks: Codes  # in the order of `earlier`
    codes: Codes  # ascending

    @cached_property
    def rows(self) -> Codes:
        return self.earlier.rows_at(self.ranks)

    @cached_property
    def places(self) -> Codes:
        """Of each row."""
        places = empty(len(self.rows), np.int32)
        places[self.rows] = np.arange(len(places), dtype=np.int32)
        return places

    @cached_property
    def firsts(self) -> Codes:
        """The place at which each level begins."""
        return np.append(0, np.flatnonzero(self.codes[1:] != self.codes[:-1]) + 1)

    @cached_property
    def start(self) -> Codes:
        return np.repeat(self.firsts.astype(np.int32), np.diff(self.firsts, append=len(self.ranks)))

    @cached_property
    def stop(self) -> Codes:
        """The first place that is not seen."""
        return self.first_from(self.earlier.horizon)

    def first_from(self, horizon: Codes) -> Codes:
        """The first place in the level whose rank is at the row's horizon or later."""
        ranks, codes, horizons = self.ranks, self.codes, gather(horizon, self.ranks)
        if codes[0] == codes[-1]:
            return horizons
        found = np.arange(len(ranks), dtype=np.int32)  # as a rule, its own
        behind = np.flatnonzero((ranks[:-1] >= horizons[1:]) & (codes[:-1] == codes[1:]))
        behind += 1
        if len(behind):
            keys = np.left_shift(codes, 32, out=empty(len(ranks), np.int64))
            limits = keys[behind] | horizons[behind]
            keys |= ranks
            found[behind] = np.searchsorted(keys, limits)
        return found

    def adder(self, leaving: EarlierRows | None = None) -> Callable[[Numbers | None], Floats]:
        """Less the rows that are `leaving`, if any. It subtracts, so give it `exact_parts`."""
        left_rows = None
        if leaving is None:
            start = self.start
        elif leaving.order is None:
            start = self.first_from(leaving.horizon)
        else:  # late labels leave in another order than they came
            codes = empty(len(self.ranks), np.int64)
            codes[self.ranks] = self.codes
            other = leaving.lineup(codes)
            start = gather(other.stop, gather(other.places, self.ranks))
            left_rows = (
                self.earlier.order[other.rows] if self.earlier.order is not None else other.rows
            )

        def add(term: Numbers | None) -> Floats:
            if term is None:
                seen: Floats = np.subtract(self.stop, start, out=empty(len(start)))
            else:
                running = _running(term, self.rows)
                seen = read_cells(running, None, self.stop)
                running = running if left_rows is None else _running(term, left_rows)
                seen -= read_cells(running, None, start)
            return read_cells(seen, None, self.places)[None]

        return add


def ascending(times: Numbers) -> Codes | None:
    """Their order, or None if they are in it."""
    if (times[1:] >= times[:-1]).all():
        return None
    if times.dtype.kind == "i" and int(times.max()) - int(times.min()) < 2**31:
        return sort_by_code(times - times.min())[0]
    return np.argsort(times)


def _count_before(times: Numbers, asked: Numbers) -> Codes:
    counts = empty(len(asked), np.int32)

    def count(rows: slice) -> None:
        counts[rows] = np.searchsorted(times, asked[rows], side="left")

    threads.over_rows(count, len(asked))
    return counts


def _running(term: Numbers, rows: Codes) -> Floats:
    """The sum before each place, and of all."""
    running = empty(len(rows) + 1)
    running[0], running[1:] = 0, gather(term, rows)
    return np.cumsum(running, out=running)
