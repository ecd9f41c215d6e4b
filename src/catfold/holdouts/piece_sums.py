"""`RowSums` for each piece of each row, where a row has several levels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catfold.holdouts.earlier import EarlierRows
from catfold.holdouts.row_sums import Formula, RowSumsInMemory
from catfold.kernels.arrays import Codes, Floats, Key
from catfold.keys.pieces import Pieces
from catfold.tallies.recency import Recency
from catfold.tallies.tally import Tally


@dataclass
class PieceSums:
    """A row's pieces come together, so none sees another. In other keys a row counts once."""

    of_rows: RowSumsInMemory
    of_pieces: RowSumsInMemory
    pieces: Pieces  # of the rows, in the holdout's order
    owners: Codes
    xp: Any = np

    @classmethod
    def start(cls, seen: RowSumsInMemory, of_levels: Mapping[Key, Pieces]) -> PieceSums:
        visible = seen.visible
        assert isinstance(visible, EarlierRows)
        of_rows = {key: x.take(visible.ordered(seen.codes[key])) for key, x in of_levels.items()}
        pieces = next(iter(of_rows.values()))
        owners, moments = pieces.owners, visible.moments

        def spread(term: Floats | None) -> Floats | None:
            return None if term is None else term[owners]

        horizon = pieces.starts[visible.horizon[owners]].astype(np.int32)
        own = RowSumsInMemory(
            EarlierRows(None, horizon, moments and moments.take(owners)),
            {name: terms.each(spread) for name, terms in seen.measures.items()},
            spread(seen.row_weight),
            spread(seen.each),
            {key: x.codes for key, x in of_rows.items()},
            seen.reads_uneven,
        )
        return cls(seen, own, pieces, owners)

    def of(self, amount: str) -> PieceSums:
        return replace(self, of_rows=self.of_rows.of(amount), of_pieces=self.of_pieces.of(amount))

    def itself(self) -> Tally:
        return self.of_pieces.itself()

    def tally(
        self, key: Key | None, recency: Recency | None = None, slots: Codes | None = None
    ) -> Tally:
        if key in self.of_pieces.codes:
            return self.of_pieces.tally(key, recency, slots)
        return self.of_rows.tally(key, recency, slots).each(self._spread)

    def rows(self, key: Key | None, recency: Recency | None = None) -> Floats:
        if key in self.of_pieces.codes:
            return self.of_pieces.rows(key, recency)
        return self._spread(self.of_rows.rows(key, recency))

    def weight(self, key: Key | None, recency: Recency | None = None) -> Floats:
        if key in self.of_pieces.codes:
            return self.of_pieces.weight(key, recency)
        return self._spread(self.of_rows.weight(key, recency))

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Floats:
        return self.of_pieces.apply(formula, tallies, counts)

    def _spread(self, sums: Floats) -> Floats:
        return sums.take(self.owners, axis=-1)
