"""For each training row, sums over the rows that it sees: leave-one-out, ordered and `Past`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, Protocol

import numpy as np

from catfold.holdouts.earlier import EarlierRows, Lineup
from catfold.holdouts.fading import Fading
from catfold.holdouts.visible import Adder, VisibleRows
from catfold.kernels.arrays import Codes, Floats, Key, Numbers, empty, gather
from catfold.kernels.running import split_exactly
from catfold.tallies.measure import Terms
from catfold.tallies.recency import Decay, Recency
from catfold.tallies.tally import Tally

Formula = Callable[[list[Tally], list[Any]], Any]
_ROWS_A_BLOCK = 32_768  # whose arrays stay in the cache


class RowSums(Protocol):
    """In the row's level of `key`, or in all levels for None. Under a recency, of recent rows."""

    xp: Any  # the functions that work on these sums

    def tally(
        self, key: Key | None, recency: Recency | None = None, slots: Codes | None = None
    ) -> Tally:
        """Levels that have the same one of `slots` count as one."""

    def rows(self, key: Key | None, recency: Recency | None = None) -> Any: ...

    def weight(self, key: Key | None, recency: Recency | None = None) -> Any: ...

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Any: ...


class _Kept:
    """Makes each thing once, whichever thread asks first."""

    def __init__(self) -> None:
        self.locks: dict[Hashable, Lock] = {}
        self.made: dict[Hashable, Any] = {}

    def __call__[Made](self, name: Hashable, make: Callable[[], Made]) -> Made:
        with self.locks.setdefault(name, Lock()):
            if name not in self.made:
                self.made[name] = make()
        made: Made = self.made[name]
        return made


@dataclass
class RowSumsInMemory:
    """What concerns all levels is kept for all fields, and the rest until one is done."""

    visible: VisibleRows
    terms: Terms | None
    row_weight: Floats | None
    each: Floats | None  # how many rows each row is
    codes: Mapping[Key, Codes]
    reads_uneven: bool  # the features do, so faded rows must have those terms
    shared: _Kept = field(default_factory=_Kept)
    own: _Kept = field(default_factory=_Kept)
    xp: Any = np

    def for_field(self) -> RowSumsInMemory:
        return replace(self, own=_Kept())

    def tally(
        self, key: Key | None, recency: Recency | None = None, slots: Codes | None = None
    ) -> Tally:
        def add_up() -> Tally:
            terms = self.terms
            assert terms
            if isinstance(recency, Decay) and self.reads_uneven:
                terms = replace(terms, uneven=terms.uneven or terms)
            adder = self._adders(key, slots, recency, terms.weight)
            even = replace(terms, uneven=None).add_up(adder(1))
            return replace(even, uneven=terms.uneven.add_up(adder(2))) if terms.uneven else even

        return self._kept(key)(("tally", key, recency, id(slots)), add_up)

    def rows(self, key: Key | None, recency: Recency | None = None) -> Floats:
        return self._sum(self.each, key, recency)

    def weight(self, key: Key | None, recency: Recency | None = None) -> Floats:
        return self._sum(self.row_weight, key, recency)

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Floats:
        result = empty(tallies[0].weight.shape)
        for start in range(0, result.shape[1], _ROWS_A_BLOCK):
            block = slice(start, start + _ROWS_A_BLOCK)
            own = [tally.levels(block) for tally in tallies]
            result[:, block] = formula(own, [count[:, block] for count in counts])
        return result

    def _kept(self, key: Key | None) -> _Kept:
        return self.shared if key is None else self.own

    def _sum(self, term: Floats | None, key: Key | None, recency: Recency | None) -> Floats:
        if self.terms and self.terms.weight is term:
            return self.tally(key, recency).weight
        name = "sum", key, recency, id(term)
        return self._kept(key)(name, lambda: self._adders(key, None, recency, term)(1)(term))

    def _adders(
        self, key: Key | None, slots: Codes | None, recency: Recency | None, weight: Floats | None
    ) -> Callable[[int], Adder]:
        """By the power to which the terms raise a row's weight."""
        visible, codes = self.visible, None if key is None else self.codes[key]
        codes = codes if slots is None or codes is None else gather(slots, codes)
        if not isinstance(visible, EarlierRows):
            return self._exact(visible.adder(codes))
        lineup: Lineup = self.own(("lineup", key, id(slots)), lambda: visible.lineup(codes))
        if recency is None:
            return self._exact(lineup.adder())
        if isinstance(recency, Decay):
            name = recency, id(weight)
            return self.shared(name, lambda: Fading(visible, recency.span, weight)).adders(lineup)
        leaving = self.shared(recency, lambda: visible.leaving(recency.span))
        return self._exact(lineup.adder(leaving))

    def _exact(self, add: Adder) -> Callable[[int], Adder]:
        """These adders subtract, which would lose light rows beside heavy ones."""

        def add_parts(term: Numbers | None) -> Floats:
            if term is None:
                return add(None)
            first, *others = self.shared(id(term), lambda: split_exactly(term))
            total = add(first)
            for part in others:
                total += add(part)
            return total

        return lambda power: add_parts
