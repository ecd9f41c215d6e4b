"""Training values where each row sees rows of its own: leave-one-out, ordered and `Past`.

Under `Past`, nothing may depend on later rows, even without their labels: whether a level comes
back can depend on the outcome. So counts are of earlier rows, and a level is rare for as long as it
has too few of those.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from catfold.features.output import Output
from catfold.features.pooling import Pool
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.rules import TINY, PseudoCount, Rule
from catfold.features.smoothing.statistic import Mean
from catfold.holdouts.past import Past
from catfold.holdouts.visible import Adder, VisibleRows
from catfold.kernels.arrays import Codes, Floats, Key, empty
from catfold.model.settings import Settings
from catfold.tallies.tally import Tally, Terms

Formula = Callable[[list[Tally], list[Any]], Any]
_ROWS_A_BLOCK = 32_768  # whose arrays stay in the cache


class Visible(Protocol):
    """For each row, sums over the rows that it sees: in its level of `key`, or in all for None."""

    def tally(self, key: Key | None, pool: Pool | None) -> Tally: ...

    def rows(self, key: Key) -> Any: ...

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Any: ...

    def weight(self, key: Key | None) -> Any: ...


def visible_values(
    settings: Settings,
    outputs: list[Output],
    smoothed: list[Smoothed],
    visible: Visible,
    xp: Any = np,
) -> Iterator[tuple[Output, int, Any]]:
    """Each output that the holdout changes, its row of the target array, and its values."""
    in_time = isinstance(settings.holdout, Past)
    for feature in smoothed:
        statistic, overall = feature.statistic, visible.tally(None, None)
        tallies = [
            visible.tally(link.key, None if in_time else link.pool) for link in feature.links
        ]
        for row, output in enumerate(o for o in outputs if o.feature == feature.feature):
            start = float(statistic.overall(feature.overall)[row, 0, 0])
            rules = [_rule_for(link.rule, row) for link in feature.links]
            counts = (
                [visible.rows(link.key) for link in feature.links]
                if in_time and settings.min_count > 1
                else []
            )
            formula = partial(_formula, statistic, start, rules, settings.min_count, xp)
            yield (
                output,
                row,
                visible.apply(
                    formula, [_for_output(tally, row) for tally in (overall, *tallies)], counts
                ),
            )
    for output in outputs if in_time else []:
        key = output.lookups[0].key
        if output.feature == "log_count":
            yield output, 0, xp.log(visible.rows(key) + 1)
        elif output.feature == "frequency":
            total = visible.weight(None) + TINY if settings.normalize else 1.0
            yield output, 0, visible.weight(key) / total


def _formula(
    statistic: Mean,
    start: float,
    rules: list[Rule],
    min_count: int,
    xp: Any,
    tallies: list[Tally],
    counts: list[Any],
) -> Any:
    """From the tally of all visible rows, then those of each link, and each link's rows if
    they matter.
    """
    seen = statistic.evidence(tallies[0], xp)
    value = prior = xp.where(seen.weight > 0, seen.estimate, start)
    for link, rule in enumerate(rules):
        seen, above = statistic.evidence(tallies[link + 1], xp), value
        value = seen.smoothed(rule, above, xp)
        if counts:
            value = xp.where(counts[link] >= min_count, value, above)
    return statistic.finish(value, seen, prior, xp)


def _for_output(tally: Tally, row: int) -> Tally:
    return replace(tally, sums=tally.sums[row], squares=tally.squares[row])


def _rule_for(rule: Rule, row: int) -> Rule:
    if isinstance(rule, PseudoCount) and np.ndim(rule.rows):
        return PseudoCount(float(rule.rows[row, 0, 0]))
    return rule


class VisibleInMemory:
    def __init__(
        self,
        visible: VisibleRows,
        terms: Terms,
        weight: Floats | None,
        codes: Mapping[Key, Codes],
        counted: bool,
        overall: Tally,
    ) -> None:
        self.visible, self.terms, self.row_weight, self.codes = visible, terms, weight, codes
        self.counted, self.overall = counted, overall
        self.adders: dict[Key | None, Adder] = {}

    def tally(self, key: Key | None, pool: Pool | None) -> Tally:
        if key is None:
            return self.overall
        if pool is None or pool.slots is None:
            return self.terms.add_up(self._adder(key))
        return self.terms.add_up(self.visible.adder(pool.slot_of(self.codes[key])))

    def rows(self, key: Key) -> Floats:
        weight = self.row_weight
        return self._adder(key)(weight if weight is None or self.counted else np.sign(weight))

    def weight(self, key: Key | None) -> Floats:
        return self._adder(key)(self.row_weight)

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Floats:
        result = empty(tallies[0].weight.shape)
        for start in range(0, result.shape[1], _ROWS_A_BLOCK):
            block = slice(start, start + _ROWS_A_BLOCK)
            result[:, block] = formula(
                [tally.levels(block) for tally in tallies], [count[:, block] for count in counts]
            )
        return result

    def _adder(self, key: Key | None) -> Adder:
        if key not in self.adders:
            self.adders[key] = self.visible.adder(None if key is None else self.codes[key])
        return self.adders[key]
