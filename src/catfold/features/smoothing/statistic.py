"""What is reported for a level: its mean, weight of evidence or standard deviation.

Each statistic reads an estimate from a tally, which is smoothed and then finished. As in
`smoothing`, `evidence` and `finish` also run on a lazy engine's expressions.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from catfold.features.smoothing.rules import Rule, blend
from catfold.features.smoothing.strength import learned_prior
from catfold.kernels.arrays import TINY, Floats
from catfold.tallies.tally import Tally

_EMPTY = 1e-12  # a rate this near 0 or 1 is an empty cell and rounding
_ROUNDING = 1e-14  # the share of a sum of squares that may be left where all numbers are equal


@dataclass(frozen=True)
class Evidence:
    """What each level's own rows say, and how much of them there is."""

    estimate: Any  # (outputs, views, levels); 0 where there are no rows
    weight: Any  # (views, levels)
    rows: Any = None  # the number of equally weighted rows that would be as reliable, if needed

    def smoothed(self, rule: Rule, prior: Any, xp: Any = np) -> Any:
        return blend(rule.trust(self.weight, xp), self.estimate, prior)


@dataclass(frozen=True)
class Mean:
    # Whether the observations of some rows and of others add up to those of both.
    adds_up: ClassVar[bool] = True

    center: float = 0.0
    rates: bool = False  # a label is the share of events in as many 0/1 trials as its row weighs
    repeats: bool = False  # weights count as repeated rows, as they do with a numeric `smooth`

    def evidence(self, tally: Tally, xp: Any = np) -> Evidence:
        return Evidence(tally.sums / (tally.weight + TINY), tally.weight)

    def finish(self, value: Any, evidence: Evidence, overall: Any, xp: Any = np) -> Any:
        """From a smoothed estimate to the number that is reported."""
        return value + self.center if self.center else value

    def overall(self, tally: Tally) -> Floats:
        """The estimate of all levels together."""
        estimate: Floats = self.evidence(tally.overall).estimate
        return estimate

    def is_defined(self, overall: Tally) -> bool:
        return True

    def observations(self, tally: Tally) -> Tally:
        """A tally of things whose mean is the level's estimate. The strength is learned on it."""
        return replace(tally, squares=tally.sums) if self.rates else tally

    def prior(self, tally: Tally, strength: Floats) -> Floats:
        """The prior that goes with a learned strength, from the tally of all rows."""
        return learned_prior(tally, strength)


@dataclass(frozen=True)
class WeightOfEvidence(Mean):
    sign: float = 1.0

    def evidence(self, tally: Tally, xp: Any = np) -> Evidence:
        rows = tally.weight / (tally.row_weight() + TINY)
        if self.repeats:
            rows = xp.where(tally.weight > rows, tally.weight, rows)
        return replace(super().evidence(tally, xp), rows=rows)

    def prior(self, tally: Tally, strength: Floats) -> Floats:
        return self.overall(tally)

    def is_defined(self, overall: Tally) -> bool:
        """Updates may yet bring the other class. Until then, the odds are not a number."""
        return not has_one_class(overall)

    def finish(self, value: Any, evidence: Evidence, overall: Any, xp: Any = np) -> Any:
        rows = evidence.rows
        has_both = (overall > _EMPTY) & (overall < 1 - _EMPTY)
        # Past 1e12 rows, the half that is added would be lost in rounding.
        least = xp.maximum(0.5 / (rows + 1), _EMPTY / 2)
        rate = xp.where(value > _EMPTY, xp.where(value < 1 - _EMPTY, value, 1 - least), least)
        base = xp.where(has_both, overall, 0.5)
        return xp.where(
            has_both, self.sign * (xp.log(rate / (1 - rate)) - xp.log(base / (1 - base))), 0.0
        )


@dataclass(frozen=True)
class Spread(Mean):
    """The sample standard deviation. Variances are smoothed, each backed by n - 1 rows."""

    adds_up = False

    def evidence(self, tally: Tally, xp: Any = np) -> Evidence:
        spare = tally.weight - 1 if self.repeats else tally.spare_weight()
        spare = xp.where(spare > 1e-9 * tally.weight, spare, 0.0)
        squares = super().observations(tally).squares
        deviations = squares - tally.sums * super().evidence(tally, xp).estimate
        is_real = (spare > 0) & (deviations > _ROUNDING * xp.maximum(squares, 0.0))
        return Evidence(xp.where(is_real, deviations, 0.0) / (spare + TINY), spare)

    def observations(self, tally: Tally) -> Tally:
        """A variance is a mean of n - 1 squares, which for normal data vary by twice its square."""
        found, each = self.evidence(tally), tally.row_weight()
        count, sums = found.weight / (each + TINY), found.weight * found.estimate
        squares = sums * found.estimate * (1 + 2 * np.maximum(count - 1, 0) / (count + 2))
        even = Tally(found.weight, sums, squares)
        return even.with_rows_of(each) if tally.uneven else even

    def prior(self, tally: Tally, strength: Floats) -> Floats:
        variances = self.observations(tally)
        return learned_prior(variances, strength) if variances.weight.any() else self.overall(tally)

    def finish(self, value: Any, evidence: Evidence, overall: Any, xp: Any = np) -> Any:
        return xp.sqrt(value)


def has_one_class(tally: Tally) -> bool:
    """Whether the last view of a binary target lacks events, or everything else."""
    return not _EMPTY < Mean().overall(tally)[0, -1, 0] < 1 - _EMPTY
