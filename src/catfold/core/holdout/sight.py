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

    def adder(self, codes: Codes | None) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        cells = np.zeros(self.rows, np.intp) if codes is None else codes.astype(np.intp, copy=False)

        def add(term: Floats | None) -> Floats:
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

    def adder(self, codes: Codes | None) -> Adder:
        """Sums within each row's level, or without `codes` over all levels."""
        rows, stop, counts = self.order, self.horizon, np.array([len(self.order)])
        if codes is not None:
            ranks, sorted_codes = sort_by_code(gather(codes, self.order))
            rows, base = gather(self.order, ranks), sorted_codes << 32
            stop = _count_below(base | ranks, base | gather(self.horizon, ranks))
            counts = np.bincount(sorted_codes)
            counts = counts[counts > 0]
        # One running sum serves all levels. A spare entry before each level takes off the total of
        # the
        # last, so that a level's rounding does not depend on how large the others are.
        starts, level = np.cumsum(counts) - counts, np.arange(len(counts))
        spare = starts + level
        seen, sources = stop - np.repeat(starts, counts), np.insert(rows, starts, 0)
        ends = np.repeat(spare, counts) + seen

        def add(term: Floats | None) -> Floats:
            result = np.empty((1, len(rows)))
            if term is None:
                result[0][rows] = seen
                return result
            running = gather(term, sources)
            running[spare] = 0
            running[spare[1:]] = -np.add.reduceat(running, spare)[:-1]
            np.cumsum(running, out=running)
            result[0][rows] = gather(running, ends) - np.repeat(running[spare], counts)
            return result

        return add


def _count_below(keys: Codes, limits: Codes) -> Codes:
    """`searchsorted`, where each answer is at most its own position and usually just that."""
    counts = np.arange(len(keys))
    behind = np.flatnonzero(keys[:-1] >= limits[1:]) + 1
    counts[behind] = np.searchsorted(keys, limits[behind])
    return counts


Sight = OtherRows | OtherFolds | EarlierRows
