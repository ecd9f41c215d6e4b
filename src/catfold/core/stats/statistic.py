"""What is reported for a level: its mean, weight of evidence or standard deviation.

Each statistic reads an estimate from a tally, which is smoothed and then finished. As in
`smoothing`, `evidence` and `finish` also run on a lazy engine's expressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from catfold.core.arrays import Floats
from catfold.core.stats.reml import CountTotals, fit_reml
from catfold.core.stats.smoothing import TINY, Learned, Rule, blend
from catfold.core.stats.tally import Tally


@dataclass(frozen=True)
class Evidence:
    """What each level's own rows say, and how much of them there is."""

    estimate: Any  # (outputs, views, levels); 0 where there are no rows
    weight: Any  # (views, levels)
    effective: Any  # the number of equally weighted rows that would be as reliable

    def smoothed(self, rule: Rule, prior: Any, xp: Any = np) -> Any:
        return blend(rule.trust(self.weight, self.effective, xp), self.estimate, prior)


@dataclass(frozen=True)
class Summary:
    """All that learned smoothing needs of some levels. Those of separate levels add up."""

    by_count: CountTotals
    sums: Floats  # (outputs, views): what the statistic estimates its within-level variance from
    freedom: Floats  # (views,)
    divisor: Floats

    @classmethod
    def together(cls, parts: Sequence["Summary"]) -> "Summary":
        if len(parts) == 1:
            return parts[0]
        sums = (
            np.sum([getattr(part, name) for part in parts], axis=0)
            for name in ("sums", "freedom", "divisor")
        )
        return cls(CountTotals.together([part.by_count for part in parts]), *sums)


@dataclass(frozen=True)
class Mean:
    center: float = 0.0

    def evidence(self, tally: Tally, xp: Any = np) -> Evidence:
        weight, effective = tally.weight, tally.weight
        if tally.weight_squares is not None:
            effective = weight * weight / (tally.weight_squares + TINY)
        return Evidence(tally.sums / (weight + TINY), weight, effective)

    def finish(self, value: Any, evidence: Evidence, overall: Any, xp: Any = np) -> Any:
        """From a smoothed estimate to the number that is reported."""
        return value + self.center if self.center else value

    def overall(self, tally: Tally) -> Floats:
        """The estimate of all levels together."""
        estimate: Floats = self.evidence(tally.overall()).estimate
        return estimate

    def summarise(self, tally: Tally, parent: Floats | None) -> Summary:
        evidence = self.evidence(tally)
        estimate = evidence.estimate if parent is None else evidence.estimate - parent
        by_count = CountTotals.of(estimate, evidence.effective, tally.weight_squares is None)
        explained = np.einsum("ovl,ovl->ov", tally.sums, evidence.estimate)
        freedom = evidence.effective.sum(axis=-1) - by_count.totals[0, 0].sum(axis=-1)
        divisor = freedom if tally.weight_squares is None else _spare_weight(tally).sum(axis=-1)
        return Summary(by_count, explained, freedom, divisor)

    def within(self, summary: Summary, overall: Tally) -> Floats:
        """The variance of one row around its level's estimate."""
        return np.maximum(overall.squares - summary.sums, 0) / np.where(
            summary.freedom > 1e-9, summary.divisor, np.inf
        )

    def learn(self, summary: Summary, overall: Tally) -> tuple[Rule, Floats]:
        """The rule and the prior, (outputs, views, 1), by REML."""
        strength, prior = fit_reml(summary.by_count, self.within(summary, overall), summary.freedom)
        return Learned(strength[..., None]), prior[..., None]


@dataclass(frozen=True)
class WeightOfEvidence(Mean):
    sign: float = 1.0
    repeats: bool = False  # weights count as repeated rows, as they do with a numeric `smooth`

    def learn(self, summary: Summary, overall: Tally) -> tuple[Rule, Floats]:
        return super().learn(summary, overall)[0], self.overall(overall)

    def finish(self, value: Any, evidence: Evidence, overall: Any, xp: Any = np) -> Any:
        weight = evidence.effective
        if self.repeats:
            weight = xp.where(evidence.weight > weight, evidence.weight, weight)
        has_both = (overall > _EMPTY) & (overall < 1 - _EMPTY)
        rate = xp.where(
            (value > _EMPTY) & (value < 1 - _EMPTY), value, (value * weight + 0.5) / (weight + 1)
        )
        base = xp.where(has_both, overall, 0.5)
        return xp.where(
            has_both, self.sign * (xp.log(rate / (1 - rate)) - xp.log(base / (1 - base))), 0.0
        )


_EMPTY = 1e-12  # a rate this near 0 or 1 is an empty cell and rounding


@dataclass(frozen=True)
class Spread(Mean):
    """The sample standard deviation. Variances are smoothed, each backed by n - 1 rows."""

    repeats: bool = False  # weights count as repeated rows, as they do with a numeric `smooth`

    def evidence(self, tally: Tally, xp: Any = np) -> Evidence:
        means = super().evidence(tally, xp)
        effective = xp.where(means.effective > 1 + 1e-9, means.effective - 1, 0.0)
        spare = xp.maximum(tally.weight - 1, 0.0) if self.repeats else _spare_weight(tally)
        spare = xp.where(effective > 0, spare, 0.0) if not self.repeats else spare
        deviations = xp.maximum(tally.level_squares - tally.sums * means.estimate, 0.0)
        return Evidence(deviations / xp.where(spare > 0, spare, 1.0), spare, effective)

    def summarise(self, tally: Tally, parent: Floats | None) -> Summary:
        evidence = self.evidence(tally)
        estimate = evidence.estimate if parent is None else evidence.estimate - parent
        # REML bins counts from 1 up, and a weighted pair can be backed by less.
        backing = np.where(evidence.effective > 0, np.maximum(evidence.effective, 1), 0)
        by_count, freedom = (
            CountTotals.of(estimate, backing, tally.weight_squares is None),
            backing.sum(axis=-1),
        )
        return Summary(by_count, (evidence.estimate * backing).sum(axis=-1), freedom, freedom)

    def within(self, summary: Summary, overall: Tally) -> Floats:
        """For normal data, a variance v backed by n rows varies by 2 v**2 / n."""
        return 2 * (summary.sums / (summary.divisor + TINY)) ** 2

    def learn(self, summary: Summary, overall: Tally) -> tuple[Rule, Floats]:
        rule, prior = super().learn(summary, overall)
        return rule, np.where(summary.freedom[:, None] > 0, prior, self.overall(overall))

    def finish(self, value: Any, evidence: Evidence, overall: Any, xp: Any = np) -> Any:
        return xp.sqrt(value)


def _spare_weight(tally: Tally) -> Any:
    """The weight left once a level's mean is fitted: n - 1 when rows count alike."""
    squares = tally.weight if tally.weight_squares is None else tally.weight_squares
    return tally.weight - squares / (tally.weight + TINY)


def information_value(tally: Tally) -> float:
    """How well the levels of a binary target's last view separate events from the rest."""
    tally = tally.last_view()
    statistic = WeightOfEvidence()
    events, weight = tally.sums[0], tally.weight
    evidence = statistic.evidence(tally)
    woe = statistic.finish(evidence.estimate, evidence, statistic.overall(tally))
    others = weight - events
    return float(((events / (events.sum() + TINY) - others / (others.sum() + TINY)) * woe).sum())
