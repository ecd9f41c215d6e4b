"""Smoothing the levels of one key, a block at a time.

Each step makes several arrays of (views, levels). For a block they stay in the cache, where for
300,000 levels at once they would be most of a fit's time and memory.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catfold.features.smoothing.rules import PseudoCount, Rule
from catfold.features.smoothing.statistic import Evidence, Mean
from catfold.features.smoothing.strength import Errors, wild_levels
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Floats, empty
from catfold.tallies.tally import Tally

CELLS_A_BLOCK = 60_000


@dataclass(frozen=True)
class Blocks:
    statistic: Mean
    tally: Tally  # by fold, unless `viewed`
    viewed: bool = False
    parents: Codes | None = None  # each level's place in the key above
    evidence: Evidence | None = None  # of a quantile, which no tally gives
    all_rows: Tally | None = None  # as one level, if `tally` counts a row in several

    @cached_property
    def overall(self) -> Tally:
        if self.all_rows:
            return self._views(self.all_rows)
        return self._whole.overall if len(self._blocks) == 1 else self._views(self.tally.overall)

    @property
    def centre(self) -> Floats:
        """The estimate of all levels together, in each view."""
        return self.statistic.overall(self.overall)

    def observed(self) -> Blocks:
        """The things whose means are the levels' estimates."""
        if not self.statistic.adds_up:
            return Blocks(Mean(), self.statistic.observations(self._whole), True, self.parents)
        observations = self.statistic.observations(self.tally)
        return self if observations is self.tally else replace(self, tally=observations)

    def learn(self, above: Floats | None, kind: str = "") -> PseudoCount:
        """The strength of each view, toward the parents' values or else the view's own centre.

        `kind` is that of the target, if the observations are its labels.
        """
        total = self.tally.total
        repeated = total.spare_weight()[0] > 1e-9 * total.weight[0]
        if not repeated.any():  # as in a column of ids
            return PseudoCount(np.full_like(self.centre, np.inf))
        row_weight = float(np.ravel(self.overall.row_weight())[-1]) or 1.0
        rows = self._strength(above, row_weight, kind in ("binary", "multiclass"))
        if kind != "continuous" or np.isfinite(rows).all():
            return PseudoCount(rows)
        # One outlier can make any trust look costly, and must not erase what the other levels say.
        tally = self._views(self.tally.each(lambda array: array.compress(repeated, axis=-1)))
        if (wild := wild_levels(tally)).any():
            parents = None if self.parents is None else self.parents[repeated]
            calm = Blocks(Mean(), tally.each(lambda array: array * ~wild), True, parents)
            drowned = np.isinf(rows) & wild.any(axis=-1, keepdims=True)
            rows = np.where(drowned, calm._strength(above, row_weight, False), rows)
        return PseudoCount(rows)

    def _strength(self, above: Floats | None, row_weight: float, classes: bool) -> Floats:
        toward = self.centre if above is None or self.parents is None else above
        parts = threads.spread(
            lambda block: Errors.of(self._tally(block), self._part(toward, block), row_weight),
            self._blocks,
            self.tally.sums.size // 8,
        )
        return Errors.together(parts).best_strength(classes) * row_weight

    def values(self, rule: Rule, toward: Floats, prior: Floats | None = None) -> Floats:
        """(outputs, views, levels), pulled `toward` the prior or the parents' values.

        Given the `prior`, they are finished.
        """
        result = empty((*toward.shape[:2], self.tally.weight.shape[-1]))

        def fill(block: slice) -> None:
            if (given := self.evidence) is None:
                evidence = self.statistic.evidence(self._tally(block))
            else:
                evidence = Evidence(given.estimate[..., block], given.weight[..., block])
            value = evidence.smoothed(rule, self._part(toward, block))
            if prior is not None:
                value = self.statistic.finish(value, evidence, prior)
            result[..., block] = value

        threads.spread(fill, self._blocks, self.tally.sums.size // 8)
        return result

    @cached_property
    def _blocks(self) -> list[slice]:
        outputs, views, levels = self.tally.sums.shape
        step = max(CELLS_A_BLOCK // (outputs * views), 256)
        return [slice(start, start + step) for start in range(0, levels, step)]

    def _tally(self, block: slice) -> Tally:
        return self._whole if len(self._blocks) == 1 else self._views(self.tally.levels(block))

    @cached_property
    def _whole(self) -> Tally:
        return self._views(self.tally)

    def _views(self, tally: Tally) -> Tally:
        return tally if self.viewed or len(tally.weight) == 1 else tally.seen_by_folds()

    def _part(self, toward: Floats, block: slice) -> Floats:
        return toward if self.parents is None else toward.take(self.parents[block], axis=-1)
