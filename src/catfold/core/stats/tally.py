"""Tallies: what the rows of each level add up to.

Arrays end in (views, levels). A view is a set of rows: one fold, the rows that a fold may see, or
all rows. Those with one entry for each row of the target array have that axis in front.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from catfold.core import threads
from catfold.core.arrays import Codes, Floats, empty, sum_by
from catfold.core.cells import power_sums
from catfold.core.target import Labels, Target


@dataclass(frozen=True)
class Counts:
    """All rows of each level, with or without a label. Both are (levels,)."""

    rows: Floats  # rows of positive weight
    weight: Floats

    @classmethod
    def of(cls, codes: Codes, weight: Floats | None, levels: int) -> "Counts":
        if weight is None:
            rows = power_sums(None, codes, (1, levels), None, range(1))[0, 0]
            return cls(rows, rows)
        rows, total = (
            power_sums(None, codes, (1, levels), term, range(1, 2))[0, 0]
            for term in (np.sign(weight), weight)
        )
        return cls(rows, total)

    def regroup(self, slots: Codes, size: int) -> "Counts":
        return Counts(sum_by(slots, self.rows, size), sum_by(slots, self.weight, size))

    def padded(self, size: int) -> "Counts":
        return Counts(_pad(self.rows, size), _pad(self.weight, size))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.rows + other.rows, self.weight + other.weight)


@dataclass(frozen=True)
class Tally:
    """The labelled rows of each level. `w` is a row's weight and `y` its centred target."""

    weight: Floats  # (views, levels): sum of w
    sums: Floats  # (outputs, views, levels): sum of w * y
    squares: Floats  # (outputs, views): sum of w * y**2 over all levels, all that a mean needs
    weight_squares: Floats | None = None  # like weight: sum of w**2; None if every w is 0 or 1
    level_squares: Floats | None = None  # like sums: sum of w * y**2; kept only for a spread

    def each(self, change: Callable[[Floats], Floats]) -> "Tally":
        """Apply `change` to every array that has an entry for each level."""
        return Tally(
            change(self.weight),
            change(self.sums),
            self.squares,
            None if self.weight_squares is None else change(self.weight_squares),
            None if self.level_squares is None else change(self.level_squares),
        )

    def regroup(self, slots: Codes, size: int) -> "Tally":
        """Add level i into level `slots[i]` of `size`."""
        slots = slots.astype(np.intp, copy=False)

        def add_up(array: Floats) -> Floats:
            total = empty((*array.shape[:-1], size))
            for row in np.ndindex(array.shape[:-1]):
                total[row] = sum_by(slots, array[row], size)
            return total

        return self.each(add_up)

    def levels(self, block: slice) -> "Tally":
        return self.each(lambda array: array[..., block])

    def padded(self, size: int) -> "Tally":
        """With empty levels added, up to `size`."""
        return self.each(lambda array: _pad(array, size))

    def overall(self) -> "Tally":
        """All levels as one."""
        total = self.each(lambda array: array.sum(axis=-1, keepdims=True))
        return replace(total, level_squares=self.squares[..., None])

    def total(self) -> "Tally":
        """All folds as one view."""
        total = self.each(lambda array: array.sum(axis=-2, keepdims=True))
        return replace(total, squares=self.squares.sum(axis=-1, keepdims=True))

    def seen_by_folds(self) -> "Tally":
        """From a view for each fold: what each fold may see, then all rows."""
        return replace(self.each(_others), squares=_others(self.squares[..., None])[..., 0])

    def last_view(self) -> "Tally":
        return replace(
            self.each(lambda array: array[..., -1:, :].copy()), squares=self.squares[:, -1:]
        )

    def __add__(self, other: "Tally") -> "Tally":
        weight_squares = level_squares = None
        if self.weight_squares is not None or other.weight_squares is not None:
            ours, theirs = (
                t.weight if t.weight_squares is None else t.weight_squares for t in (self, other)
            )
            weight_squares = ours + theirs
        if self.level_squares is not None and other.level_squares is not None:
            level_squares = self.level_squares + other.level_squares
        weight, sums = self.weight + other.weight, self.sums + other.sums
        return Tally(weight, sums, self.squares + other.squares, weight_squares, level_squares)

    def retarget(self, old: Target, new: Target) -> "Tally":
        """The tally that the same rows give under `new`: another centre, or more classes."""
        if old.reported == new.reported and old.center == new.center:
            return self
        if new.classes or old.classes:
            shares = dict(zip(old.reported, self.sums, strict=True))
            for label in old.classes:  # a binary tally leaves its other class implied
                shares.setdefault(label, self.weight - self.sums[0])
            sums = np.stack(
                [shares.get(label, np.zeros_like(self.weight)) for label in new.reported]
            )
            spread = None if self.level_squares is None else sums
            return replace(self, sums=sums, squares=sums.sum(axis=-1), level_squares=spread)
        shift = old.center - new.center
        gained = shift * (2 * self.sums + shift * self.weight)
        return replace(
            self,
            sums=self.sums + shift * self.weight,
            squares=self.squares + gained.sum(axis=-1),
            level_squares=None if self.level_squares is None else self.level_squares + gained,
        )


@dataclass(frozen=True)
class Terms:
    """What each row adds to a tally. Worked out once, for all columns."""

    weight: Floats | None  # None if it is 1 in every row
    sums: Floats  # (outputs, rows)
    squares: Floats  # (outputs, rows)
    weight_squares: Floats | None
    folds: Codes | None
    fold_squares: Floats  # (outputs, folds)

    @classmethod
    def of(cls, labels: Labels, folds: Codes | None = None, fold_count: int = 1) -> "Terms":
        weight, values = labels.weight, labels.values
        sums = values if weight is None else values * weight
        squares = sums * values if labels.target.kind == "continuous" else sums
        weight_squares = None if weight is None else weight * weight
        if weight_squares is not None and np.array_equal(weight_squares, weight):  # type: ignore[arg-type]
            weight_squares = None
        if folds is None:
            fold_squares = squares.sum(axis=1, keepdims=True)
        else:
            fold_squares = np.concatenate(
                [power_sums(None, folds, (1, fold_count), row, range(1, 2))[0] for row in squares]
            )
        return cls(weight, sums, squares, weight_squares, folds, fold_squares)

    def tally(self, codes: Codes, levels: int, spread: bool) -> Tally:
        """A view for each fold."""
        shape = (self.fold_squares.shape[1], levels)
        if self.weight is None and len(self.sums) == 1:  # the usual case, in one pass
            totals = power_sums(self.folds, codes, shape, self.sums[0], range(2 + spread))
            return Tally(
                totals[0], totals[1:2], self.fold_squares, None, totals[2:] if spread else None
            )

        def add(term: Floats | None) -> Floats:
            total: Floats = power_sums(
                self.folds, codes, shape, term, range(1) if term is None else range(1, 2)
            )[0]
            return total

        return self.add_up(add, spread)

    def add_up(self, add: Callable[[Floats | None], Floats], spread: bool) -> Tally:
        """The tally that `add` makes of each term, in which None stands for ones."""
        optional = [] if self.weight_squares is None else [self.weight_squares]
        terms = [self.weight, *optional, *self.sums, *(self.squares if spread else [])]
        totals = threads.spread(add, terms, self.sums.shape[1])
        first, outputs = 1 + len(optional), len(self.sums)
        return Tally(
            weight=totals[0],
            sums=totals[first][None]
            if outputs == 1
            else np.stack(totals[first : first + outputs], out=empty((outputs, *totals[0].shape))),
            squares=self.fold_squares,
            weight_squares=totals[1] if optional else None,
            level_squares=np.stack(totals[first + outputs :]) if spread else None,
        )


def _pad(array: Floats, size: int) -> Floats:
    extra = size - array.shape[-1]
    return (
        np.concatenate([array, np.zeros((*array.shape[:-1], extra))], axis=-1) if extra else array
    )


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
