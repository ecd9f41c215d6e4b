"""Holdouts in which every row sees its own set of rows: the others, or the earlier ones."""

from dataclasses import dataclass

import numpy as np

from catfold.holdouts.earlier import EarlierRows
from catfold.holdouts.lineup import Adder
from catfold.kernels.arrays import Codes, Floats, Numbers, gather, sum_by


@dataclass(frozen=True)
class OtherRows:
    rows: int

    def adder(self, codes: Codes | None) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        cells = np.zeros(self.rows, np.intp) if codes is None else codes.astype(np.intp, copy=False)

        def add(term: Numbers | None) -> Floats:
            seen: Floats = gather(sum_by(cells, term, 0), cells)
            seen -= 1.0 if term is None else term
            return seen[None]

        return add


@dataclass(frozen=True)
class OtherFolds:
    """Folds, for callers that want a sum for each row and no table."""

    folds: Codes
    count: int

    def adder(self, codes: Codes | None) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        whole = OtherRows(len(self.folds)).adder(codes)
        cells = self.folds if codes is None else codes * self.count + self.folds
        own = OtherRows(len(self.folds)).adder(cells)
        return lambda term: whole(term) - own(term)


VisibleRows = OtherRows | OtherFolds | EarlierRows
