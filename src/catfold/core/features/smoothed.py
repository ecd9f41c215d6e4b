"""Features from the target: a statistic of each level, pulled toward its parent or the prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from catfold.core.arrays import Codes, Floats, Key
from catfold.core.features.naming import float_type, output_name
from catfold.core.features.pooling import Pool
from catfold.core.ledger import Ledger
from catfold.core.noise import target_deviation
from catfold.core.output import Lookup, Output
from catfold.core.plan import Subject
from catfold.core.settings import Settings
from catfold.core.stats.blocks import Blocks
from catfold.core.stats.quantile import SortedLabels
from catfold.core.stats.smoothing import Learned, Rule
from catfold.core.stats.statistic import Mean, Spread, WeightOfEvidence
from catfold.core.stats.tally import Tally
from catfold.core.target import Target

# In the default features, a cross sits beside its parts and the model decides how far to trust it.
# A learned strength would mostly measure the parts' effects, or flatten the cross altogether.
_CROSS_RULE = Learned(3.0)


@dataclass(frozen=True)
class Link:
    """One key of a subject's chain, smoothed in every view."""

    key: Key
    pool: Pool
    rule: Rule
    values: Floats  # (outputs, views, levels), finished


@dataclass(frozen=True)
class Smoothed:
    """One target feature of one subject."""

    feature: str
    statistic: Mean
    links: list[Link]
    overall: Tally  # of all levels, in each view
    prior: Floats  # (outputs, views, 1), finished

    @classmethod
    def learn(
        cls,
        settings: Settings,
        ledger: Ledger,
        subject: Subject,
        feature: str,
        quantiles: tuple[SortedLabels, Mapping[Key, Codes]] | None = None,
    ) -> "Smoothed":
        """Smooth the ledger's tallies: in a view for each fold, if it has folds, then in
        all rows.
        """
        statistic = _statistic(settings, ledger.target or Target(), feature)
        fixed = _CROSS_RULE if subject.is_cross and _is_default(settings) else settings.smoothing
        links: list[Link] = []
        above = parents = None
        for key in subject.chain:
            pool = Pool.of(ledger, key, settings.min_count, nested=bool(links))
            if links:
                parents = pool.for_slots(ledger.vocabulary.halves(key)[0])
            blocks = Blocks(
                statistic, pool.add_up(ledger.tallies[key]), above=above, parents=parents
            )
            if quantiles is not None and feature == "target":
                evidence, sides = quantiles[0].evidence(pool.slot_of(quantiles[1][key]), pool.size)
                rule, _ = Blocks(statistic, sides, viewed=True).learn(fixed)
                blocks, prior = (
                    replace(blocks, evidence=evidence),
                    quantiles[0].overall[None, :, None],
                )
            else:
                rule, prior = blocks.learn(fixed)
            if not links:
                top, overall = prior, blocks.overall
            links.append(
                Link(key, pool, rule, pool.for_levels(blocks.values(rule, top, finished=True)))
            )
            if key != subject.key:
                above = pool.for_levels(blocks.values(rule, top, finished=False))
        return cls(
            feature,
            statistic,
            links,
            overall,
            statistic.finish(top, statistic.evidence(overall), top),
        )

    def outputs(self, settings: Settings, ledger: Ledger, subject: Subject) -> list[Output]:
        """An output for each row of the target array."""
        target = ledger.target or Target()
        noise = None
        if settings.noise and self.feature == "target":
            noise = settings.noise * target_deviation(self.overall)[..., 0]
        outputs = []
        for row, label in enumerate(target.reported):
            unseen = (
                self.prior[row, -1, 0] if settings.unseen_value is None else settings.unseen_value
            )
            lookups = []
            for link in reversed(self.links):
                values = link.values[row]
                table = np.append(values[-1], unseen if link is self.links[0] else np.nan)
                table[:-1][ledger.counts[link.key].rows == 0] = table[-1]
                lookups.append(Lookup(link.key, table, values[:-1] if len(values) > 1 else values))
            name = output_name(
                settings, subject, self.feature, label if target.kind == "multiclass" else None
            )
            deviation = None if noise is None else noise[row]
            outputs.append(
                Output(
                    name,
                    self.feature,
                    subject.name,
                    tuple(lookups),
                    float_type(settings),
                    noise=deviation,
                )
            )
        return outputs


def _is_default(settings: Settings) -> bool:
    return settings.has_default_features and (settings.smooth, settings.statistic) == (
        "auto",
        "mean",
    )


def _statistic(settings: Settings, target: Target, feature: str) -> Mean:
    if feature == "woe":
        return WeightOfEvidence(
            sign=-1.0 if settings.scorecard else 1.0, repeats=settings.smoothing is not None
        )
    if settings.spread:
        return Spread(repeats=settings.smoothing is not None)
    return Mean(target.center)
