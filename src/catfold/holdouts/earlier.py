"""Rows in the order that their labels come, and how many of those each may see."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from catfold.holdouts.lineup import Adder, Leaving, Lineup
from catfold.holdouts.times import Moments, after
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Floats, Numbers, empty, gather, sort_by_code
from catfold.kernels.cells import read_cells
from catfold.kernels.compiled import switch

NO_CODES, NO_FLOATS = np.empty(0, np.int32), np.empty(0)


@dataclass(frozen=True, eq=False)
class EarlierRows:
    """Except in `adder`, arrays are `ordered`."""

    order: Codes | None  # None if the rows are in it
    horizon: Codes  # how many labels each may see
    moments: Moments | None = None

    @classmethod
    def shuffled(cls, rows: int, seed: int) -> EarlierRows:
        return cls(np.random.default_rng(seed).permutation(rows), np.arange(rows, dtype=np.int32))

    @classmethod
    def in_time(cls, moments: Moments) -> EarlierRows:
        order = ascending(moments.known)
        moments = moments if order is None else moments.take(order)
        return cls(order, _count_before(moments.known, moments.asked), moments)

    def ordered(self, values: Numbers | None) -> Any:
        return values if self.order is None or values is None else gather(values, self.order)

    def restored(self, values: Floats) -> Floats:
        """In the table's order again."""
        return values if self.order is None else read_cells(values, None, self._places)

    def adder(self, codes: Codes | None) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        add = self.within(self.lineup(self.ordered(codes)))
        return lambda term: self.restored(add(self.ordered(term))[0])[None]

    def lineup(self, codes: Codes | None) -> Lineup:
        codes = np.zeros(len(self.horizon), np.int32) if codes is None else codes
        return Lineup(np.ascontiguousarray(codes, np.int32), self.horizon)

    def leaving(self, span: int | float) -> Leaving:
        """When rows grow older than `span`. One whose label is later than that comes and goes."""
        assert self.moments
        asked, known = self.moments.asked, self.moments.known
        ends = np.maximum(after(asked, span * self.moments.scale.ticks), known)
        order = ascending(ends)
        return Leaving(order, _count_before(ends if order is None else ends[order], asked))

    def within(self, lineup: Lineup, leaving: Leaving | None = None) -> Adder:
        """Sums within each row's level. They subtract, so give them `exact_parts`."""
        if not switch.is_on():
            return lineup.adder(leaving)
        if leaving is None:
            return self.sweep("within", lineup, NO_CODES, NO_CODES)
        order = (
            np.arange(len(self.horizon), dtype=np.int32) if leaving.order is None else leaving.order
        )
        gone = leaving.gone if self._turns is None else leaving.gone[self._turns]
        return self.sweep("within", lineup, order.astype(np.int32, copy=False), gone)

    def sweep(self, loop: str, lineup: Lineup, *more: Any) -> Adder:
        """A compiled loop gives the same without lining the rows up."""

        def add(term: Numbers | None) -> Floats:
            terms = NO_FLOATS if term is None else np.ascontiguousarray(term, np.float64)
            seen = empty(len(self.horizon))
            getattr(switch.loops("sweeping"), loop)(*self._asking, lineup.codes, terms, seen, *more)
            return seen[None]

        return add

    @cached_property
    def _turns(self) -> Codes | None:
        """The order in which rows are encoded, if it is not that in which labels come."""
        turns = ascending(self.moments.asked) if self.moments else None
        horizon = self.horizon if turns is None else self.horizon[turns]
        return turns if ascending(horizon) is None else ascending(self.horizon)

    @cached_property
    def _asking(self) -> tuple[Codes, Codes]:
        if self._turns is None:
            return np.arange(len(self.horizon), dtype=np.int32), self.horizon
        return self._turns.astype(np.int32), self.horizon[self._turns]

    @cached_property
    def _places(self) -> Codes:
        places = empty(len(self.horizon), np.int32)
        places[self.order] = np.arange(len(places), dtype=np.int32)
        return places


def ascending(times: Numbers) -> Codes | None:
    """Their order, or None if they are in it."""
    if (times[1:] >= times[:-1]).all():
        return None
    if times.dtype.kind == "i" and (length := int(times.max()) - int(times.min())) < 2**63:
        # Whole days or seconds are few enough for the quicker sort.
        offsets = times - times.min()
        step = math.gcd(length, *offsets[:: len(times) // 100 + 1].tolist())
        if length // step < 2**31 and np.array_equal((steps := offsets // step) * step, offsets):
            return sort_by_code(steps)[0]
    return np.argsort(times)


def _count_before(times: Numbers, asked: Numbers) -> Codes:
    counts = empty(len(asked), np.int32)

    def count(rows: slice) -> None:
        counts[rows] = np.searchsorted(times, asked[rows], side="left")

    threads.over_rows(count, len(asked))
    return counts
