"""Holdouts in which every row sees its own set of rows: the others, or the earlier ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catfold.core.arrays import Codes, Floats, Numbers, gather, sum_by
from catfold.core.stats.quantile import sort_by_code

# From a term (None for ones) to its sum over the rows that each row sees, as (1, rows).
Adder = Callable[[Floats | None], Floats]


@dataclass(frozen=True)
class OtherRows:
    rows: int

    def adder(self, codes: Codes | None, levels: int) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        cells = np.zeros(self.rows, np.intp) if codes is None else codes.astype(np.intp, copy=False)

        def add(term: Floats | None) -> Floats:
            seen: Floats = gather(sum_by(cells, term, levels), cells)
            seen -= 1.0 if term is None else term
            return seen[None]

        return add


@dataclass(frozen=True)
class OtherFolds:
    """Folds, for callers that want a sum for each row and no table."""

    folds: Codes
    count: int

    def adder(self, codes: Codes | None, levels: int) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        whole = OtherRows(len(self.folds)).adder(codes, levels)
        cells = self.folds if codes is None else codes * self.count + self.folds
        own = OtherRows(len(self.folds)).adder(cells, 0)
        return lambda term: whole(term) - own(term)


@dataclass(frozen=True)
class EarlierRows:
    order: Codes  # the rows in the order that their labels become known
    horizon: Codes  # for the rows in that order: how many labels each may see

    @classmethod
    def shuffled(cls, rows: int, seed: int) -> "EarlierRows":
        return cls(np.random.default_rng(seed).permutation(rows), np.arange(rows))

    @classmethod
    def in_time(cls, asked: Numbers, known: Numbers) -> "EarlierRows":
        order = np.argsort(known)
        return cls(order, np.searchsorted(known[order], asked[order], side="left"))

    def adder(self, codes: Codes | None, levels: int) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        rows, stop, start = self.order, self.horizon, None
        if codes is not None:
            ranks, sorted_codes = sort_by_code(gather(codes, self.order))
            rows, base = gather(self.order, ranks), sorted_codes << 32
            stop = _count_below(base | ranks, base | gather(self.horizon, ranks))
            counts = np.bincount(sorted_codes, minlength=levels)
            start = np.repeat(np.cumsum(counts) - counts, counts)

        def add(term: Floats | None) -> Floats:
            running = np.arange(len(rows) + 1.0)
            if term is not None:
                np.cumsum(gather(term, rows), out=running[1:])
            seen = gather(running, stop)
            if start is not None:
                seen -= gather(running, start)
            result = np.empty((1, len(rows)))
            result[0, rows] = seen
            return result

        return add


def _count_below(keys: Codes, limits: Codes) -> Codes:
    """`searchsorted`, where each answer is at most its own position and usually just that."""
    counts = np.arange(len(keys))
    behind = np.flatnonzero(keys[:-1] >= limits[1:]) + 1
    counts[behind] = np.searchsorted(keys, limits[behind])
    return counts


Sight = OtherRows | OtherFolds | EarlierRows
