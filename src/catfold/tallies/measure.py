"""What a row adds to the tallies. The formulas run on arrays and on a lazy engine's expressions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import mul
from typing import Any

import numpy as np

from catfold.errors import CatfoldError
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Column, Floats, empty, to_numpy
from catfold.kernels.cells import power_sums, sum_cells
from catfold.tallies.tally import Tally, unit_for
from catfold.tallies.target import Labels, Target, read_labels


@dataclass(frozen=True)
class Measure:
    """How labels and weights are read."""

    target_type: str = "auto"
    positive: Any = None
    counted: bool = False  # a row stands for as many rows as it weighs

    def labels(self, y: Column, weight: Floats | None) -> Labels:
        return read_labels(y, weight, self.target_type, self.positive, self.counted)

    def amounts(self, name: str, numbers: Column, weight: Floats | None) -> Labels:
        """Another column's numbers, which are added up as labels are."""
        if np.abs(to_numpy(numbers)).max(initial=0) > 1e60:
            raise CatfoldError(
                f"column {name!r} holds an infinity, or a number over 1e60. Drop or cap it."
            )
        labels = read_labels(numbers, weight, "continuous", None)
        return replace(labels, target=Target(center=labels.target.center), counted=self.counted)

    def rows(self, weight: Any, xp: Any = np) -> Any:
        """How many rows each row is. None stands for ones."""
        return weight if weight is None or self.counted else xp.sign(weight)


@dataclass(frozen=True)
class Terms:
    """What each row adds to a `Tally`, member for member. Worked out once, for all columns."""

    weight: Any  # None if it is 1 in every row
    sums: Sequence[Any]  # one for each row of the target array
    squares: Sequence[Any]
    uneven: Terms | None = None
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target, values: Any, weight: Any, unit: float | None) -> Terms:
        """From centred labels, which are 0 where missing. `unit` is None if rows count alike."""

        def under(weight: Any) -> Terms:
            sums = [value if weight is None else value * weight for value in values]
            zero_one = target.kind != "continuous"  # which are their own squares
            squares = sums if zero_one else list(map(mul, sums, values, strict=True))
            return cls(weight, sums, squares)

        if unit is None:
            return under(weight)
        return replace(under(weight), uneven=under(weight * (weight / unit)), unit=unit)

    @classmethod
    def of_labels(cls, labels: Labels) -> Terms:
        weight = labels.weight
        if weight is None or labels.counted or np.array_equal(weight, np.sign(weight)):
            return cls.of(labels.target, labels.values, weight, None)
        return cls.of(labels.target, labels.values, weight, unit_for(weight.max()))

    def each(self, change: Callable[[Any], Any]) -> Terms:
        """Apply `change` to every term."""
        weight, sums = change(self.weight), list(map(change, self.sums))
        squares = sums if self.squares is self.sums else list(map(change, self.squares))
        return Terms(weight, sums, squares, self.uneven and self.uneven.each(change), self.unit)

    def grown(self, growth: Any) -> Terms:
        """With each row's weight multiplied."""

        def times(factor: Any, terms: Terms) -> Terms:
            even = replace(terms, uneven=None)
            return even.each(lambda term: factor if term is None else term * factor)

        return replace(times(growth, self), uneven=times(growth * growth, self.uneven or self))

    def only(self, squares: bool, uneven: bool) -> Terms:
        """For those who read less, and would rather not add up the rest."""
        kept = self.uneven.only(squares, False) if self.uneven and uneven else None
        return replace(self, squares=self.squares if squares else self.sums, uneven=kept)

    def as_tally(self, stack: Callable[[Any], Any] = lambda terms: terms) -> Tally:
        """Once each term has been added up."""
        sums = stack(self.sums)
        squares = sums if self.squares is self.sums else stack(self.squares)
        uneven = self.uneven.as_tally(stack) if self.uneven else None
        return Tally(self.weight, sums, squares, uneven, self.unit)

    def tally(self, codes: Codes, levels: int, folds: Codes | None = None, count: int = 1) -> Tally:
        """A view for each of `count` folds."""
        if self.weight is None and len(self.sums) == 1:  # the usual case, in one pass
            powers = range(2 if self.squares is self.sums else 3)
            totals = power_sums(folds, codes, (count, levels), self.sums[0], powers)
            sums = totals[1:2]
            return Tally(totals[0], sums, totals[2:] if 2 in powers else sums)
        return self.add_up(partial(sum_cells, folds, codes, (count, levels)))

    def add_up(self, add: Callable[[Floats | None], Floats]) -> Tally:
        """The tally that `add` makes of each term, in which None stands for ones."""
        terms: list[Floats | None] = []
        self.each(terms.append)
        totals = iter(threads.spread(add, terms, len(self.sums[0])))
        return self.each(lambda _: next(totals)).as_tally(_stacked)


def alone(amount: str | None) -> str:
    """What the terms of a column are called when they are without weights."""
    return f"\0{amount}"


def _stacked(arrays: list[Floats]) -> Floats:
    if len(arrays) == 1:
        return arrays[0][None]
    return np.stack(arrays, out=empty((len(arrays), *arrays[0].shape)))
