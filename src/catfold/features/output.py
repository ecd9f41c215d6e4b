"""Output columns as lookup tables. Every engine and export reads these, and nothing else."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from catfold.holdouts.row_sums import RowSums, RowSumsInMemory
from catfold.kernels.arrays import UNSEEN, Codes, Floats, Key, Mask, Numbers, gather, to_numpy
from catfold.kernels.cells import read_cells
from catfold.keys.number import Number
from catfold.keys.vocabulary import Read


@dataclass(frozen=True, eq=False)
class Lookup:
    key: Key
    values: Floats  # (levels + 1,): the last is for an unseen level
    training: Floats | None = None  # (folds, levels), or one row for all folds

    def in_training(self, codes: Codes, folds: Codes | None) -> Floats:
        tables = self.values[None] if self.training is None else self.training
        if folds is None or len(tables) == 1:
            return read_cells(tables[0], None, codes)
        return read_cells(tables, folds, codes)

    def in_sum(self, codes: Codes, folds: Codes | None) -> Floats:
        """In training too. The levels of a key without tallies are only those of a sample."""
        if codes.min(initial=0) > UNSEEN:
            return self.in_training(codes, folds)
        return np.where(codes == UNSEEN, self.values[-1], self.in_training(codes.clip(0), folds))


class Noise:
    """For training rows. Each output has a stream, so that batches get what a whole table does."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.streams: dict[str, np.random.Generator] = {}

    def add(self, name: str, values: Numbers, deviation: Any) -> Numbers:
        if name not in self.streams:
            self.streams[name] = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        noisy: Numbers = values + deviation * self.streams[name].standard_normal(len(values))
        return noisy.astype(values.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Output:
    """One column: the first of its lookups that is not NaN or, if `additive`, their sum.

    With `indicators` it is a block of 0/1 columns of those names, and the number looked up is the
    place of the one that is 1, or -1 for none.
    """

    name: str
    feature: str
    field: str | None
    lookups: tuple[Lookup, ...]
    dtype: str = "float64"
    additive: bool = False
    indicators: tuple[str, ...] | None = None
    plus: str | None = None  # a column whose number is added
    # Only training reads the rest.
    by_row: Callable[[RowSums], Any] | None = None  # its values, where each row sees its own rows
    noise: Callable[[RowSums | None], Floats] | None = None  # the deviation, by fold or by row
    flat: Mask | None = None  # for each view, whether every level was left at the prior

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,) if self.indicators is None else self.indicators

    @property
    def is_sum(self) -> bool:
        """If so, its terms are not rounded to its type."""
        return self.additive or self.plus is not None

    def values(self, codes: Mapping[Key, Codes], added: Floats | None = None) -> Numbers:
        """`added` is what each row gets beside its lookups."""
        first, *others = self.lookups
        if not others and added is None:
            return read_cells(self.table, None, codes[first.key])
        result = read_cells(first.values, None, codes[first.key])
        for lookup in others:
            if self.additive:
                result += read_cells(lookup.values, None, codes[lookup.key])
            else:
                open_rows = np.flatnonzero(np.isnan(result))
                result[open_rows] = gather(lookup.values, codes[lookup.key][open_rows])
        if added is not None:
            result += added
        return result.astype(self.dtype, copy=False)

    def one(self, codes: Mapping[Key, int]) -> float:
        """The first of one row's lookups that is not NaN."""
        values = (float(lookup.values[codes[lookup.key]]) for lookup in self.lookups)
        return next((value for value in values if value == value), np.nan)

    def training_values(
        self,
        codes: Mapping[Key, Codes],
        folds: Codes | None,
        noise: Noise,
        seen: RowSumsInMemory | None,
        read: Read,
    ) -> Numbers:
        """Values for the rows of the fit: from their folds, or from what each has `seen`."""
        first, *others = self.lookups
        if self.by_row and seen:
            result: Numbers = seen.restored(self.by_row(seen).ravel())
        elif first.training is None:
            return self.values(codes, self.amounts(read))
        else:
            result = first.in_training(codes[first.key], folds)
            for lookup in others if self.additive else []:
                result += lookup.in_sum(codes[lookup.key], folds)
            result = result if self.plus else result.astype(self.dtype, copy=False)
        if self.plus:
            result = result + self.amounts(read)
        if self.noise:
            deviation = seen.restored(self.noise(seen)) if seen else self.noise(None)
            deviation = deviation if folds is None else gather(deviation, folds)
            result = noise.add(self.name, result, deviation)
        return result.astype(self.dtype, copy=False)

    def amounts(self, read: Read) -> Any:
        """The numbers of `plus`, or None."""
        return self.plus and to_numpy(read(Number(self.plus).name), np.nan)

    def for_new_rows(self) -> Output:
        """Without what only training needs."""
        lookups = tuple(Lookup(x.key, x.values) for x in self.lookups)
        named = self.name, self.feature, self.field
        return Output(*named, lookups, self.dtype, self.additive, self.indicators, self.plus)

    @cached_property
    def table(self) -> Numbers:
        """The first lookup in the output's type."""
        return self.lookups[0].values.astype(self.dtype, copy=False)
