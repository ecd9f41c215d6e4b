"""Tallies: what the rows of each level add up to.

Arrays end in (views, levels). A view is a set of rows: one fold, the rows that a fold may see, or
all rows. Those with one entry for each row of the target array have that axis in front.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from catfold.kernels.arrays import TINY, Codes, Floats, empty, sum_by
from catfold.kernels.cells import sum_cells
from catfold.tallies.target import Target

type Named = dict[str, Floats]
UNEVEN = "uneven_"


@dataclass(frozen=True)
class Counts:
    """All rows of each level, with or without a label. Both are (levels,)."""

    rows: Floats  # rows of positive weight
    weight: Floats
    by_fold: Floats | None = None  # (folds, levels): `rows`, while there are folds of groups

    @classmethod
    def of(
        cls,
        codes: Codes,
        weight: Floats | None,
        levels: int,
        each: Floats | None,
        folds: Codes | None = None,
        count: int = 1,
    ) -> Counts:
        """`each` is how many rows each row is."""
        by_fold = sum_cells(folds, codes, (count, levels), each)
        rows = by_fold.sum(axis=0) if count > 1 else by_fold[0]
        total = rows if each is weight else sum_cells(None, codes, (1, levels), weight)[0]
        return cls(rows, total, by_fold)

    def each(self, change: Callable[[Floats], Floats]) -> Counts:
        by_fold = None if self.by_fold is None or len(self.by_fold) == 1 else change(self.by_fold)
        return Counts(change(self.rows), change(self.weight), by_fold)

    def regroup(self, slots: Codes, size: int) -> Counts:
        return self.each(partial(_regrouped, slots, size))

    def padded(self, size: int) -> Counts:
        return self.each(lambda array: _pad(array, size))

    @property
    def total(self) -> Counts:
        return Counts(self.rows, self.weight)

    def __add__(self, other: Counts) -> Counts:
        folds = [part.by_fold for part in (self, other) if part.by_fold is not None]
        by_fold = np.sum(folds, axis=0) if folds else None
        return Counts(self.rows + other.rows, self.weight + other.weight, by_fold)


@dataclass(frozen=True)
class Tally:
    """The labelled rows of each level. `w` is a row's weight and `y` its centred target.

    The methods that `Evidence` is read with also run on a lazy engine's expressions.
    """

    weight: Floats  # (views, levels): sum of w
    sums: Floats  # (outputs, views, levels): sum of w * y
    squares: Floats  # likewise of w * y**2; the very array `sums` if y is 0 or 1
    uneven: Tally | None = None  # the same rows, weighted w * w / unit; None if they count alike
    unit: float = 1.0  # near the largest w, so that no square overflows

    def each(self, change: Callable[[Floats], Floats]) -> Tally:
        """Apply `change` to every array."""
        sums = change(self.sums)
        squares = sums if self.squares is self.sums else change(self.squares)
        uneven = self.uneven and self.uneven.each(change)
        return Tally(change(self.weight), sums, squares, uneven, self.unit)

    def row_weight(self) -> Any:
        """The weight of each level's typical row. The level is as reliable as so many of those."""
        return self.uneven.weight / (self.weight + TINY) * self.unit if self.uneven else 1.0

    def spare_weight(self) -> Any:
        """The weight left once a level's mean is fitted: n - 1 when rows count alike."""
        return self.weight - self.row_weight()

    def explained(self) -> Floats:
        """The part of `squares` that the levels' means account for."""
        return self.sums * (self.sums / (self.weight + TINY))

    def own_squares(self) -> Floats:
        """The sum of (w * y)**2: the part of a squared sum in which each row meets itself."""
        return self.uneven.squares * self.unit if self.uneven else self.squares

    def with_rows_of(self, weight: Floats) -> Tally:
        """As if all rows of a level had this weight."""
        unit, even = unit_for(weight.max()), replace(self, uneven=None)
        return replace(even, uneven=even.each(lambda array: array * (weight / unit)), unit=unit)

    def scaled(self, factor: float) -> Tally:
        """With every weight multiplied."""
        uneven = replace(self, uneven=self.uneven or self)
        return replace(uneven.each(lambda array: array * factor), unit=self.unit * factor)

    def faded(self, factors: Floats) -> Tally:
        """With the weights of each level multiplied by its own factor."""
        uneven = (self.uneven or self).each(lambda array: array * factors**2)
        even = replace(self, uneven=None).each(lambda array: array * factors)
        return replace(even, uneven=uneven)

    def shifted(self, shift: Any) -> Tally:
        """With `shift` added to every label."""
        sums = self.sums + shift * self.weight
        uneven = self.uneven and self.uneven.shifted(shift)
        squares = self.squares + shift * (self.sums + sums)
        return replace(self, sums=sums, squares=squares, uneven=uneven)

    def regroup(self, slots: Codes, size: int) -> Tally:
        """Add level i into level `slots[i]` of `size`."""
        return self.each(partial(_regrouped, slots.astype(np.intp, copy=False), size))

    def levels(self, block: slice) -> Tally:
        return self.each(lambda array: array[..., block])

    def padded(self, size: int) -> Tally:
        """With empty levels added, up to `size`."""
        return self.each(lambda array: _pad(array, size))

    @cached_property
    def overall(self) -> Tally:
        """All levels as one."""
        return self.each(lambda array: array.sum(axis=-1, keepdims=True))

    @property
    def total(self) -> Tally:
        """All folds as one view."""
        return self if len(self.weight) == 1 else self._total

    @cached_property
    def _total(self) -> Tally:
        return self.each(lambda array: array.sum(axis=-2, keepdims=True))

    def in_fewer_folds(self, count: int) -> Tally:
        """Fold i added into fold `i % count`."""

        def add_up(array: Floats) -> Floats:
            total = array[..., :count, :].copy()
            for start in range(count, array.shape[-2], count):
                part = array[..., start : start + count, :]
                total[..., : part.shape[-2], :] += part
            return total

        return self.each(add_up)

    def seen_by_folds(self) -> Tally:
        """From a view for each fold: what each fold may see, then all rows."""
        are_counts = self.squares is self.sums and self.uneven is None
        return self.each(_other_counts if are_counts else _others)

    def __add__(self, other: Tally) -> Tally:
        sums = self.sums + other.sums
        zero_one = self.squares is self.sums and other.squares is other.sums
        squares = sums if zero_one else self.squares + other.squares
        total = Tally(self.weight + other.weight, sums, squares)
        if not (self.uneven or other.uneven):
            return total
        # A tally of no weight has no scale of its own to impose.
        unit = max((tally.unit for tally in (self, other) if tally.weight.any()), default=1.0)
        return replace(total, uneven=self.uneven_in(unit) + other.uneven_in(unit), unit=unit)

    def uneven_in(self, unit: float) -> Tally:
        return (self.uneven or self).each(lambda array: array * (self.unit / unit))

    def retarget(self, old: Target, new: Target) -> Tally:
        """The tally that the same rows give under `new`: another centre, or more classes."""
        if old.reported == new.reported and old.center == new.center:
            return self
        if not (new.classes or old.classes):
            return self.shifted(old.center - new.center)
        shares = dict(zip(old.reported, self.sums, strict=True))
        for label in old.classes:  # a binary tally leaves its other class implied
            shares.setdefault(label, self.weight - self.sums[0])
        sums = np.stack([shares.get(label, np.zeros_like(self.weight)) for label in new.reported])
        uneven = self.uneven and self.uneven.retarget(old, new)
        return replace(self, sums=sums, squares=sums, uneven=uneven)


def named(counts: Counts, tally: Tally | None) -> Named:
    """Every array, under the name that it has in a saved file."""
    arrays = {"rows": counts.rows, "row_weight": counts.weight}
    for at, own in (("", tally), (UNEVEN, tally and tally.uneven)):
        if own:
            arrays |= {
                f"{at}weight": own.weight,
                f"{at}sums": own.sums,
                f"{at}squares": own.squares,
            }
    return arrays


def from_named(arrays: Named, unit: float) -> tuple[Counts, Tally | None]:
    """Labels without squares are their own."""

    def tally(at: str) -> Tally | None:
        if (sums := arrays.get(f"{at}sums")) is None:
            return None
        return Tally(arrays[f"{at}weight"], sums, arrays.get(f"{at}squares", sums))

    counts, even = Counts(arrays["rows"], arrays["row_weight"]), tally("")
    return counts, even and replace(even, uneven=tally(UNEVEN), unit=unit)


def unit_for(heaviest: float) -> float:
    """A power of two, by which weights divide without rounding."""
    return math.ldexp(0.5, math.frexp(heaviest)[1])


def _regrouped(slots: Codes, size: int, array: Floats) -> Floats:
    total = empty((*array.shape[:-1], size))
    for row in np.ndindex(array.shape[:-1]):
        total[row] = sum_by(slots, array[row], size)
    return total


def _pad(array: Floats, size: int) -> Floats:
    zeros = np.zeros((*array.shape[:-1], size - array.shape[-1]))
    return array if size == array.shape[-1] else np.concatenate([array, zeros], axis=-1)


def _other_counts(array: Floats) -> Floats:
    """`_others` in fewer steps, for counts, which subtract exactly."""
    result = np.empty((*array.shape[:-2], array.shape[-2] + 1, array.shape[-1]))
    total = array.sum(axis=-2, keepdims=True, out=result[..., -1:, :])
    np.subtract(total, array, out=result[..., :-1, :])
    return result


def _others(array: Floats) -> Floats:
    """Sums over the other folds, then over all. Subtracting would let a huge own label show."""
    folds = array.shape[-2]
    result = np.empty((*array.shape[:-2], folds + 1, array.shape[-1]))
    source, target = array.swapaxes(0, -2), result.swapaxes(0, -2)
    target[0] = 0
    for fold in range(folds):
        np.add(target[fold], source[fold], out=target[fold + 1])
    later = source[-1].copy()
    for fold in range(folds - 2, -1, -1):
        target[fold] += later
        later += source[fold]
    return result
