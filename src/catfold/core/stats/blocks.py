"""Smoothing the levels of one key, a block at a time.

Each step makes several arrays of (views, levels). For a block they stay in the cache, where for
300,000 levels at once they would be most of a fit's time and memory.
"""

from dataclasses import dataclass
from functools import cached_property

from catfold.core import threads
from catfold.core.arrays import Codes, Floats, empty
from catfold.core.stats.smoothing import Rule
from catfold.core.stats.statistic import Evidence, Mean, Summary
from catfold.core.stats.tally import Tally

CELLS_A_BLOCK = 60_000


@dataclass(frozen=True)
class Blocks:
    statistic: Mean
    tally: Tally  # by fold, unless `viewed`
    viewed: bool = False
    above: Floats | None = None  # the smoothed values of the parent key, and each level's parent
    parents: Codes | None = None
    evidence: Evidence | None = None  # of a quantile, which no tally gives

    @cached_property
    def overall(self) -> Tally:
        return (
            self._whole.overall() if len(self._blocks) == 1 else self._views(self.tally.overall())
        )

    def learn(self, fixed: Rule | None) -> tuple[Rule, Floats]:
        """The rule, which is learned unless it is `fixed`, and the prior."""
        if fixed is not None:
            return fixed, self.statistic.overall(self.overall)
        parts = threads.spread(
            lambda block: self.statistic.summarise(self._tally(block), self._parent(block)),
            self._blocks,
            self.tally.sums.size // 8,
        )
        return self.statistic.learn(Summary.together(parts), self.overall)

    def values(self, rule: Rule, prior: Floats, finished: bool) -> Floats:
        """(outputs, views, levels)."""
        result = empty((*prior.shape[:2], self.tally.weight.shape[-1]))

        def fill(block: slice) -> None:
            if self.evidence is None:
                evidence = self.statistic.evidence(self._tally(block))
            else:
                evidence = Evidence(*(part[..., block] for part in vars(self.evidence).values()))
            parent = self._parent(block)
            value = evidence.smoothed(rule, prior if parent is None else parent)
            result[..., block] = (
                self.statistic.finish(value, evidence, prior) if finished else value
            )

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

    def _parent(self, block: slice) -> Floats | None:
        return (
            None
            if self.above is None or self.parents is None
            else self.above.take(self.parents[block], axis=-1)
        )
