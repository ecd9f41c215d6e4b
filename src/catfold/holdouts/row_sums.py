"""For each training row, sums over the rows that it sees: leave-one-out, ordered and `Past`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, Protocol

import numpy as np

from catfold.holdouts.earlier import EarlierRows
from catfold.holdouts.fading import Fading
from catfold.holdouts.lineup import Adder
from catfold.holdouts.visible import VisibleRows
from catfold.kernels.arrays import Codes, Floats, Key, Numbers, empty, gather
from catfold.kernels.compiled import switch
from catfold.kernels.running import split_exactly
from catfold.tallies.measure import Terms, alone
from catfold.tallies.recency import Decay, Recency
from catfold.tallies.tally import Tally

Formula = Callable[[list[Tally], list[Any]], Any]
_LINEUP_COST = 4  # times that of coding the rows, which the compiled loops would save too
_ROWS_A_BLOCK = 32_768  # whose arrays stay in the cache


class RowSums(Protocol):
    """In the row's level of `key`, or in all levels for None. Under a recency, of recent rows."""

    xp: Any  # the functions that work on these sums

    def of(self, amount: str) -> RowSums:
        """With that column's numbers in place of the labels."""

    def itself(self) -> Tally:
        """Each row as a level of its own, whatever it weighs."""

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
    """What concerns all levels is kept for all fields, and the rest until one is done.

    Its arrays and its sums are in the holdout's order of rows, until they are `restored`.
    """

    visible: VisibleRows
    measures: Mapping[str | None, Terms]  # of each amount, and for None of the labels
    row_weight: Floats | None
    each: Floats | None  # how many rows each row is
    codes: Mapping[Key, Codes]
    reads_uneven: bool  # the features do, so faded rows must have those terms
    amount: str | None = None
    shared: _Kept = field(default_factory=_Kept)
    own: _Kept = field(default_factory=_Kept)
    xp: Any = np

    @classmethod
    def start(
        cls,
        visible: VisibleRows,
        measures: Mapping[str | None, Terms],
        row_weight: Floats | None,
        each: Floats | None,
        codes: Mapping[Key, Codes],
        reads_uneven: bool = False,
    ) -> RowSumsInMemory:
        if isinstance(visible, EarlierRows):
            switch.count(len(visible.horizon), _LINEUP_COST * len(codes))
            done = _Kept()  # one array may serve as several

            def ordered(term: Floats | None) -> Any:
                return done(id(term), lambda: visible.ordered(term))

            measures = {name: terms.each(ordered) for name, terms in measures.items()}
            row_weight, each = ordered(row_weight), ordered(each)
        return cls(visible, measures, row_weight, each, codes, reads_uneven)

    @property
    def terms(self) -> Terms | None:
        return self.measures.get(self.amount)

    def of(self, amount: str) -> RowSumsInMemory:
        return replace(self, amount=amount)

    def itself(self) -> Tally:
        terms = self.measures[alone(self.amount)]
        return terms.add_up(lambda x: np.ones((1, len(terms.sums[0]))) if x is None else x[None])

    def restored(self, values: Floats) -> Floats:
        return self.visible.restored(values) if isinstance(self.visible, EarlierRows) else values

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
            adder = partial(self._adder, key, slots, recency, terms.weight)
            even = replace(terms, uneven=None).add_up(adder(1))
            return replace(even, uneven=terms.uneven.add_up(adder(2))) if terms.uneven else even

        return self._kept(key)(("tally", self.amount, key, recency, id(slots)), add_up)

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
        return self._kept(key)(name, lambda: self._adder(key, None, recency, term)(term))

    def _adder(
        self,
        key: Key | None,
        slots: Codes | None,
        recency: Recency | None,
        weight: Floats | None,
        power: int = 1,
    ) -> Adder:
        """For terms that hold each row's `weight` to that power."""
        visible, codes = self.visible, None if key is None else self.codes[key]
        codes = codes if slots is None or codes is None else gather(slots, codes)
        if not isinstance(visible, EarlierRows):
            return self._exact(visible.adder(codes))
        lineup = self.own((key, id(slots)), lambda: visible.lineup(visible.ordered(codes)))
        if isinstance(recency, Decay):
            fading = self.shared(
                (recency, id(weight)), lambda: Fading(visible, recency.span, weight)
            )
            return fading.adder(lineup, power)
        leaving = self.shared(recency, lambda: visible.leaving(recency.span)) if recency else None
        return self._exact(visible.within(lineup, leaving))

    def _exact(self, add: Adder) -> Adder:
        """These adders subtract, which would lose light rows beside heavy ones."""

        def add_parts(term: Numbers | None) -> Floats:
            if term is None:
                return add(None)
            first, *others = self.shared(id(term), lambda: split_exactly(term))
            total = add(first)
            for part in others:
                total += add(part)
            return total

        return add_parts
