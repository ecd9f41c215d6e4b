"""Ranges of a number as levels."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pyarrow as pa

from catfold import hints
from catfold.errors import CatfoldError
from catfold.kernels.arrays import Codes, Column, Floats, texts_to_arrow, to_arrow, to_numpy
from catfold.keys.number import Number, number_in, numbers_in
from catfold.keys.roles import Contents
from catfold.keys.values import NUMBER, spell
from catfold.publishing import public, without_defaults

MOST_BINS = 1_000


@public
@dataclass(frozen=True, repr=False)
class Bins(Number):
    """Ranges of a numeric column, to encode wherever a column's name may stand.

    It is called ``<column>_bin``, and its outputs follow the table's columns. The column itself
    stays. A range holds its lower edge, and the outer ones have no end. Ranges are the levels 0, 1
    and so on, and a missing number is the missing level.

    Parameters
    ----------
    column : column name
        It holds numbers, or text that spells them.
    bins : int or list of float, default 10
        The edges, in ascending order; or how many ranges to make, of about equally many rows.
        Equal numbers stay together, so there may be fewer. Under `Past`, give the edges.
    special : list of float, optional
        Numbers that stand for something else, such as -999. They are the levels -1, -2 and so on.
    suffix : str, default "bin"
        The end of its name, to tell two of one column apart.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"age": [17, 18, 29, 70, -999]})
    >>> ages = cf.Bins("age", [18, 30, 65], special=[-999])
    >>> cf.FrequencyEncoder(ages).fit(X).table(ages)[["level", "count"]]
            level  count
    0    [18, 30)      2
    1        -999      1
    2  (-inf, 18)      1
    3   [65, inf)      1
    """

    bins: hints.Whole | Iterable[hints.Number] = 10
    special: Iterable[hints.Number] = ()
    _: KW_ONLY
    suffix: str = "bin"

    kind, options = "bins", ("bins", "special", "suffix")
    __repr__ = without_defaults

    def __post_init__(self) -> None:
        special, bins = _finite(self.special), _finite(self.bins)
        fine = bins is not None and len(bins) < MOST_BINS and all(a < b for a, b in pairwise(bins))
        if isinstance(self.bins, Integral):
            bins, fine = int(self.bins), 2 <= int(self.bins) <= MOST_BINS
        if not fine:
            raise CatfoldError(
                f"bins={self.bins!r} is not valid for column {self.column!r}. Give a count from 2 "
                f"to {MOST_BINS:,}, or a list of finite edges in ascending order."
            )
        if special is None or len(set(special)) < len(special) or len(special) > MOST_BINS:
            raise CatfoldError(
                f"special={self.special!r} is not valid for column {self.column!r}. "
                "Give a short list of different, finite numbers."
            )
        vars(self).update(bins=bins, special=special)

    @classmethod
    def from_text(cls, column: str, options: str) -> Self:
        # 10, or edges such as 18/30/65 and 18/. Special numbers follow an @.
        first, second, suffix = [*options.split("@", 2), "", ""][:3]

        def numbers(text: str) -> list[Any]:
            return [float(x) if NUMBER.fullmatch(x) else x for x in text.split("/") if x]

        count: Any = int(first) if first.isdecimal() else first or cls.bins
        bins = numbers(first) if "/" in first else count
        return cls(column, bins, numbers(second), suffix=suffix or cls.suffix)

    @property
    def name(self) -> str:
        return f"{self.column}_{self.suffix}"

    @property
    def is_learned(self) -> bool:
        return isinstance(self.bins, int)

    @cached_property
    def _edges(self) -> Any:
        return self.bins

    @cached_property
    def _special(self) -> dict[float, int]:
        return {float(value): -place for place, value in enumerate(self.special, 1)}

    def learn(self, contents: Contents) -> Self:
        if not self.is_learned:
            return self
        numbers, counts = np.empty(0), np.empty(0)
        for cells, rows in contents.amounts(self.source):
            more = numbers_in(cells, self.source)
            if rows is None:
                more, rows = np.unique(more, return_counts=True)
            numbers, places = np.unique(np.append(numbers, more), return_inverse=True)
            counts = np.bincount(places, np.append(counts, rows))
        return self.among(numbers, counts)

    def among(self, numbers: Floats, counts: Floats | Codes) -> Self:
        """Choose the edges that share some rows out most evenly.

        Parameters
        ----------
        numbers : ndarray
            The distinct numbers, ascending.
        counts : ndarray
            The rows of each.

        Returns
        -------
        Bins
            With those edges in place of a count.
        """
        usable = np.isfinite(numbers) & ~np.isin(numbers, list(self._special))
        numbers, below = numbers[usable], np.cumsum(counts[usable])
        if len(numbers) < 2:
            return replace(self, bins=())
        wanted = below[-1] * np.arange(1, self._edges) / self._edges
        gaps = np.unique(np.searchsorted((below[:-2] + below[1:-1]) / 2, wanted))
        return replace(
            self, bins=list(map(_between, numbers[gaps], numbers[gaps + 1], strict=True))
        )

    def array(self, cells: Column) -> Column:
        numbers = numbers_in(cells, self.source)
        levels = np.searchsorted(np.array(self._edges, float), numbers, side="right")
        for value, level in self._special.items():
            levels[numbers == value] = level
        return to_arrow(levels, np.isnan(numbers))

    def one(self, cell: object) -> int | None:
        if (number := number_in(cell, self.source)) is None:
            return None
        return self._special.get(number) or bisect_right(self._edges, number)

    def labels(self, levels: pa.Array) -> pa.Array:
        starts = ["(-inf", *(f"[{spell(edge)}" for edge in self._edges)]
        ranges = map("{}, {})".format, starts, [*map(spell, self._edges), "inf"], strict=True)
        names = [*reversed(list(map(spell, self._special))), *ranges]
        places = to_numpy(levels.cast(pa.int64())) + len(self._special)
        return texts_to_arrow(names).take(to_arrow(places, to_numpy(levels.is_null())))

    def expr(self, cell: Any, kind: pa.DataType, xp: Any) -> Any:
        if (number := super().expr(cell, kind, xp)) is None:
            return None

        def among(first: int, last: int) -> Any:
            if first == last:
                return first
            middle = (first + last) // 2
            is_below = number < float(self._edges[middle])
            return xp.where(is_below, among(first, middle), among(middle + 1, last))

        level = among(0, len(self._edges))
        for value, own in self._special.items():
            level = xp.where(number == value, own, level)
        return xp.where(number.is_null(), None, level)

    def sql(self, cell: str, dialect: str) -> str:
        def double(value: float) -> str:  # with an exponent, or it would be a decimal
            return repr(float(value)) + "e0" * ("e" not in repr(float(value)))

        cases = [f"{cell} = {double(x)} THEN {level}" for x, level in self._special.items()]
        cases += [f"{cell} < {double(x)} THEN {level}" for level, x in enumerate(self._edges)]
        cases.append(f"{cell} IS NOT NULL THEN {len(self._edges)}")
        return f"CASE WHEN {' WHEN '.join(cases)} END"

    def onnx(self, cell: str, graph: Any) -> str:
        level: str = graph.count_up_to(cell, self._edges)
        for value, own in self._special.items():
            is_special = graph.add("Equal", cell, np.float64(value))
            level = graph.add("Where", is_special, np.int64(own), level)
        missing = graph.add("IsNaN", cell)
        return str(graph.add("Where", missing, cell, graph.as_double(level)))


def _finite(numbers: Any) -> Any:
    """A tuple of them, in which whole ones are integers; or None."""
    if isinstance(numbers, str) or not isinstance(numbers, Iterable):
        return None
    numbers = list(numbers)
    if not all(isinstance(x, Real) and math.isfinite(x) for x in numbers):
        return None
    return tuple(int(x) if x.is_integer() and abs(x) < 2**53 else x for x in map(float, numbers))


def _between(low: np.float64, high: np.float64) -> float:
    """A short number far from both, so that no route's rounding moves a row across it."""
    if low.is_integer() and high.is_integer():
        return float(high)
    edge = round(float(low / 2 + high / 2), math.ceil(math.log10(2) - math.log10(high - low)))
    return edge if low < edge <= high else float(high)
