"""For each training row, sums over the rows that it sees: leave-one-out, ordered and `Past`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from catfold.holdouts.visible import Adder, VisibleRows
from catfold.kernels.arrays import Codes, Floats, Key, empty, gather
from catfold.tallies.measure import Measure, Terms
from catfold.tallies.tally import Tally

Formula = Callable[[list[Tally], list[Any]], Any]
_ROWS_A_BLOCK = 32_768  # whose arrays stay in the cache


class RowSums(Protocol):
    """In the row's level of `key`, or in all levels for None."""

    xp: Any  # the functions that work on these sums

    def tally(self, key: Key | None, slots: Codes | None = None) -> Tally:
        """Levels that have the same one of `slots` count as one."""

    def rows(self, key: Key) -> Any: ...

    def weight(self, key: Key | None) -> Any: ...

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Any: ...


@dataclass
class RowSumsInMemory:
    """Of one field, and kept until it is done."""

    visible: VisibleRows
    terms: Terms
    overall: Tally
    row_weight: Floats | None
    measure: Measure
    codes: Mapping[Key, Codes]
    xp: Any = np

    def __post_init__(self) -> None:
        self.adders: dict[Key | None, Adder] = {}
        self.tallies: dict[tuple[Key | None, int], Tally] = {(None, id(None)): self.overall}

    def tally(self, key: Key | None, slots: Codes | None = None) -> Tally:
        if (key, id(slots)) not in self.tallies:
            if key is None or slots is None:
                add = self._adder(key)
            else:
                add = self.visible.adder(gather(slots, self.codes[key]))
            self.tallies[key, id(slots)] = self.terms.add_up(add)
        return self.tallies[key, id(slots)]

    def rows(self, key: Key) -> Floats:
        return self._adder(key)(self.measure.rows(self.row_weight))

    def weight(self, key: Key | None) -> Floats:
        return self._adder(key)(self.row_weight)

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Floats:
        result = empty(tallies[0].weight.shape)
        for start in range(0, result.shape[1], _ROWS_A_BLOCK):
            block = slice(start, start + _ROWS_A_BLOCK)
            own = [tally.levels(block) for tally in tallies]
            result[:, block] = formula(own, [count[:, block] for count in counts])
        return result

    def _adder(self, key: Key | None) -> Adder:
        if key not in self.adders:
            self.adders[key] = self.visible.adder(None if key is None else self.codes[key])
        return self.adders[key]
