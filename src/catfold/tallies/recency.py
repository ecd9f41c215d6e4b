"""How much a row counts at its age: less by half in each half-life, or fully within a window.

Spans and times are microseconds, or else the time column's own numbers. So that tallies still add,
they are kept for each level and period, and weighed by the period's age when they are read.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

import numpy as np

from catfold.kernels.arrays import Codes, Floats, Mask

DAY = 86_400_000_000
_CLOCK_UNITS = (DAY, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)
# In half-lives. A level's newest row grows no older, so that its sums stay in range: they count for
# nothing beside a newer row or a prior, but are still a mean.
OLDEST = 200.0


@dataclass(frozen=True)
class Recency(ABC):
    kind: ClassVar[str]

    span: int | float
    dated: bool
    label: str = ""  # ends the outputs' names, where spans are listed

    @property
    def name(self) -> str:
        """Of the periods, as the last part of a key. No column has it."""
        return f"\0{self.kind}={float(self.span)!r}"

    @property
    def length(self) -> timedelta | int | float:
        """As a user would give it."""
        return timedelta(microseconds=self.span) if self.dated else self.span

    @property
    @abstractmethod
    def period(self) -> int | float: ...

    def first_period(self, newest: int | float) -> int:
        """The one that lies a span before the `newest` row."""
        return int((newest - self.span) // self.period)

    def growth(self, into_period: Any, xp: Any = np) -> Any:
        """A row's weight against that of one at its period's start. None if they are equal."""
        return None

    @abstractmethod
    def factors(self, periods: Codes, newest: int | float, levels: Codes, filled: Mask) -> Floats:
        """What each tally counts as of the `newest` row. Those that are not `filled` are empty."""


class Decay(Recency):
    kind = "half_life"

    @property
    def period(self) -> int | float:
        """Within one, weights differ too little for a subtraction to lose the lighter rows."""
        return _power_of_two(8 * self.span)

    def growth(self, into_period: Any, xp: Any = np) -> Any:
        return xp.exp(into_period * (math.log(2) / self.span))

    def factors(self, periods: Codes, newest: int | float, levels: Codes, filled: Mask) -> Floats:
        last, into = divmod(newest, self.period)
        ages = ((last - periods) * float(self.period) + into) / self.span
        if ages.max(initial=0) > OLDEST / 2 and filled.any():
            youngest = np.full(levels.max() + 1, ages.max())
            np.minimum.at(youngest, levels[filled], ages[filled])
            ages += (np.minimum(youngest - unaged(youngest.min()), OLDEST) - youngest)[levels]
        return np.exp2(-np.where(filled, ages, 0.0))


class Window(Recency):
    kind = "window"

    @property
    def period(self) -> int | float:
        if not self.dated:
            return _power_of_two(self.span / 500)
        return next((unit for unit in _CLOCK_UNITS if 100 * unit <= self.span), 1)

    def factors(self, periods: Codes, newest: int | float, levels: Codes, filled: Mask) -> Floats:
        return (periods >= self.first_period(newest)).astype(np.float64)


RECENCIES = {kind.kind: kind for kind in (Decay, Window)}


def unaged(least_age: Any, xp: Any = np) -> Any:
    """What is taken off all ages once even the newest row is old, which keeps shares and prior."""
    return xp.maximum(least_age - OLDEST / 2, 0.0)


def _power_of_two(most: float) -> int | float:
    power: int | float = 2 ** (math.frexp(most)[1] - 1)
    return power
