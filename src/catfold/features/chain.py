"""A field's smoothed values, from the top of its hierarchy down: as lookups, or row by row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catfold.features.field import Field
from catfold.features.output import Lookup
from catfold.features.pooling import Pool
from catfold.features.smoothing.rules import PseudoCount, Rule
from catfold.features.smoothing.statistic import Mean, Spread
from catfold.holdouts.row_sums import RowSums
from catfold.kernels.arrays import Codes, Floats, Key, Mask
from catfold.tallies.recency import Window
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally


@dataclass(frozen=True)
class Link:
    """One key of the chain, smoothed in every view."""

    key: Key
    pool: Pool
    rule: Rule
    values: Floats  # (outputs, views, levels), finished


@dataclass(frozen=True)
class Chain:
    """`row`, in its methods, is a row of the target array."""

    statistic: Mean
    links: list[Link]
    overall: Tally  # of all levels and all time, in each view
    prior: Floats  # (outputs, views, 1), finished
    views: Codes | None  # the view of each fold, if several share one
    # A row that sees no other takes its own number, or 0, and not the mean of all rows.
    starts_alone: bool = False

    @property
    def flat(self) -> Mask | None:
        """For each view, whether a learned strength has left every level at the prior."""
        rule = self.links[-1].rule
        if len(self.links) > 1 or not isinstance(rule, PseudoCount):
            return None
        return np.asarray(np.isinf(np.atleast_3d(rule.rows)).all(axis=0))

    def lookups(self, tallies: Tallies, row: int, unseen: float) -> tuple[Lookup, ...]:
        """The finest key first. A level that it lacks is NaN, and so falls to its parent."""
        lookups, folds = [], slice(-1) if self.views is None else self.views
        for link in reversed(self.links):
            values = link.values[row]
            table = np.append(values[-1], unseen if link is self.links[0] else np.nan)
            table[:-1][tallies.counts[link.key].rows == 0] = table[-1]
            if not self.statistic.is_defined(self.overall):
                table[:] = np.nan
            lookups.append(Lookup(link.key, table, values[folds] if len(values) > 1 else values))
        return tuple(lookups)

    def noise(self, scale: float, row: int, seen: RowSums | None) -> Floats:
        """Its standard deviation in each fold or, given what each row has `seen`, in each row."""
        variance = Spread().evidence(seen.tally(None) if seen else self.overall).estimate[row]
        deviation: Floats = scale * np.sqrt(variance).ravel()
        return deviation if self.views is None else deviation[self.views]

    def by_row(self, row: int, field: Field, min_count: int, seen: RowSums) -> Any:
        """Each training row's value, from the rows that it has `seen`.

        In time, nothing may depend on later rows, even without their labels: whether a level comes
        back can depend on the outcome. So a level is rare while it has too few earlier rows.
        """
        statistic, xp = self.statistic, seen.xp
        start = float(statistic.overall(self.overall)[row, 0, 0])
        start = -statistic.center if self.starts_alone else start
        rules = [_rule_for(link.rule, row) for link in self.links]

        def formula(tallies: list[Tally], counts: list[Any]) -> Any:
            prior = start
            for found in (statistic.evidence(x, xp) for x in tallies[len(rules) :]):
                prior = xp.where(found.weight > 0, found.estimate, prior)
            value = prior
            for link, rule in enumerate(rules):
                found, above = statistic.evidence(tallies[link], xp), value
                value = found.smoothed(rule, above, xp)
                if counts:
                    value = xp.where(counts[link] >= min_count, value, above)
            return statistic.finish(value, found, prior, xp)

        in_time, recency = field.holdout == "past", field.recency
        tallies = [
            seen.tally(x.key, recency, None if in_time else x.pool.slots) for x in self.links
        ]
        tallies += [seen.itself()] if self.starts_alone else []
        # A window may be empty where earlier labels are not.
        tallies += [seen.tally(None)] if isinstance(recency, Window) else []
        tallies.append(seen.tally(None, recency))
        counts = [seen.rows(link.key) for link in self.links if in_time and min_count > 1]
        own = [replace(x, sums=x.sums[row], squares=x.squares[row]) for x in tallies]
        return seen.apply(formula, own, counts)


def _rule_for(rule: Rule, row: int) -> Rule:
    if isinstance(rule, PseudoCount) and np.ndim(rule.rows):
        return PseudoCount(float(rule.rows[row, 0, 0]))
    return rule
