"""Training values where each row sees rows of its own: leave-one-out, ordered and `Past`.

Under `Past`, nothing may depend on later rows, even without their labels: whether a level comes
back can depend on the outcome. So counts are of earlier rows, and a level is rare for as long as it
has too few of those.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from catfold.core.arrays import Codes, Floats, Key
from catfold.core.features.pooling import Pool
from catfold.core.features.smoothed import Smoothed
from catfold.core.holdout.past import Past
from catfold.core.holdout.sight import Adder, Sight
from catfold.core.output import Output
from catfold.core.settings import Settings
from catfold.core.stats.smoothing import TINY, Learned, Rule
from catfold.core.stats.tally import Tally, Terms


class Visible(Protocol):
    """For each row, sums over the rows that it sees: in its level of `key`, or in all for None."""

    def tally(self, key: Key | None, pool: Pool | None) -> Tally: ...

    def rows(self, key: Key) -> Any: ...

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
            seen = statistic.evidence(_for_output(overall, row), xp)
            start = float(statistic.overall(feature.overall)[row, 0, 0])
            value = prior = xp.where(seen.weight > 0, seen.estimate, start)
            for link, tally in zip(feature.links, tallies, strict=True):
                seen, above = statistic.evidence(_for_output(tally, row), xp), value
                value = seen.smoothed(_rule_for(link.rule, row), above, xp)
                if in_time and settings.min_count > 1:
                    value = xp.where(visible.rows(link.key) >= settings.min_count, value, above)
            yield output, row, statistic.finish(value, seen, prior, xp)
    for output in outputs if in_time else []:
        key = output.lookups[0].key
        if output.feature == "log_count":
            yield output, 0, xp.log(visible.rows(key) + 1)
        elif output.feature == "frequency":
            total = visible.weight(None) + TINY if settings.normalize else 1.0
            yield output, 0, visible.weight(key) / total


def _for_output(tally: Tally, row: int) -> Tally:
    squares = None if tally.level_squares is None else tally.level_squares[row]
    return replace(tally, sums=tally.sums[row], level_squares=squares)


def _rule_for(rule: Rule, row: int) -> Rule:
    if isinstance(rule, Learned) and isinstance(rule.rows, np.ndarray):
        return Learned(float(rule.rows[row, 0, 0]))
    return rule


class VisibleInMemory:
    def __init__(
        self,
        sight: Sight,
        terms: Terms,
        weight: Floats | None,
        codes: Mapping[Key, Codes],
        spread: bool,
        overall: Tally,
    ) -> None:
        self.sight, self.terms, self.row_weight, self.codes = sight, terms, weight, codes
        self.spread, self.overall = spread, overall
        self.adders: dict[Key | None, Adder] = {}

    def tally(self, key: Key | None, pool: Pool | None) -> Tally:
        if key is None:
            return self.overall
        if pool is None or pool.slots is None:
            return self.terms.add_up(self._adder(key), self.spread)
        return self.terms.add_up(self.sight.adder(pool.slot_of(self.codes[key])), self.spread)

    def rows(self, key: Key) -> Floats:
        return self._adder(key)(None if self.row_weight is None else np.sign(self.row_weight))

    def weight(self, key: Key | None) -> Floats:
        return self._adder(key)(self.row_weight)

    def _adder(self, key: Key | None) -> Adder:
        if key not in self.adders:
            self.adders[key] = self.sight.adder(None if key is None else self.codes[key])
        return self.adders[key]
