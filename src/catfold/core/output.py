"""Output columns as lookup tables. Every engine and export reads these, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catfold.core import threads
from catfold.core.arrays import Codes, Floats, Key, Numbers, gather


@dataclass(frozen=True, eq=False)
class Lookup:
    key: Key
    values: Floats  # (levels + 1,): the last is for an unseen level
    training: Floats | None = None  # (folds, levels), or one row for all folds

    def in_training(self, codes: Codes, folds: Codes | None, cells: Codes | None = None) -> Floats:
        """`cells` may give `folds * levels + codes`, if that is at hand."""
        if self.training is None:
            return gather(self.values, codes)
        if folds is None or len(self.training) == 1:
            return gather(self.training[0], codes)
        if cells is None:
            cells = np.multiply(folds, self.training.shape[1], dtype=np.intp) + codes
        return gather(self.training.reshape(-1), cells)


@dataclass(frozen=True, eq=False)
class Output:
    """One column: the first of its lookups that is not NaN or, if `additive`, their sum.

    With `indicators` it is a block of 0/1 columns of those names, and the number looked up is the
    place of the one that is 1, or -1 for none.
    """

    name: str
    feature: str
    subject: str | None
    lookups: tuple[Lookup, ...]
    dtype: str = "float64"
    additive: bool = False
    indicators: tuple[str, ...] | None = None
    noise: Floats | None = None  # (folds,): the standard deviation to add to training rows

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,) if self.indicators is None else self.indicators

    def values(self, codes: Mapping[Key, Codes]) -> Numbers:
        first, *others = self.lookups
        if not others:
            found = codes[first.key]
            result = np.empty(len(found), self.dtype)
            threads.over_rows(
                lambda rows: gather(self.table, found[rows], result[rows]), len(found)
            )
            return result
        result = gather(first.values, codes[first.key])
        for lookup in others:
            if self.additive:
                result += gather(lookup.values, codes[lookup.key])
            else:
                open_rows = np.flatnonzero(np.isnan(result))
                result[open_rows] = gather(lookup.values, codes[lookup.key][open_rows])
        return result.astype(self.dtype, copy=False)

    def training_values(
        self, codes: Mapping[Key, Codes], folds: Codes | None, cells: Codes | None = None
    ) -> Numbers:
        """Values for the rows of the fit, before noise."""
        first, *others = self.lookups
        if first.training is None:
            return self.values(codes)
        result = first.in_training(codes[first.key], folds, cells)
        for lookup in others if self.additive else []:
            result += lookup.in_training(codes[lookup.key], folds)
        return result.astype(self.dtype, copy=False)

    def for_new_rows(self) -> "Output":
        """Without the tables that only training needs."""
        return replace(
            self, lookups=tuple(Lookup(x.key, x.values) for x in self.lookups), noise=None
        )

    @cached_property
    def table(self) -> Numbers:
        """The first lookup in the output's type."""
        return self.lookups[0].values.astype(self.dtype, copy=False)
