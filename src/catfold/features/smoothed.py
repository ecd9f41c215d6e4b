"""Features from the target: a statistic of each level, pulled toward its parent or the prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from catfold.features.naming import float_type, output_name
from catfold.features.output import Lookup, Output
from catfold.features.pooling import Pool
from catfold.features.smoothing.blocks import Blocks
from catfold.features.smoothing.quantile import SortedLabels
from catfold.features.smoothing.rules import TINY, PseudoCount, Rule
from catfold.features.smoothing.statistic import Mean, Spread, WeightOfEvidence, has_one_class
from catfold.holdouts.folds import Folds
from catfold.holdouts.hazards import MOST_SAFE_FOLDS
from catfold.holdouts.noise import target_deviation
from catfold.kernels.arrays import Codes, Floats, Key
from catfold.model.plan import Field
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target

# In the default features, a cross sits beside its parts and the model decides how far to trust it.
# A learned strength would mostly measure the parts' effects, or flatten the cross altogether.
_CROSS_ROWS = 3.0
# With few events, a level's value in a fold tells how many the fold holds, and a tree reads that.
# Hiding a fifth of the rows from each, whatever the number of folds, blurs it.
WIDER_FOLDS, ENOUGH_EVENTS = 5, 5_000


@dataclass(frozen=True)
class Link:
    """One key of a field's chain, smoothed in every view."""

    key: Key
    pool: Pool
    rule: Rule
    values: Floats  # (outputs, views, levels), finished


@dataclass(frozen=True)
class Smoothed:
    """One target feature of one field."""

    feature: str
    statistic: Mean
    links: list[Link]
    overall: Tally  # of all levels, in each view
    prior: Floats  # (outputs, views, 1), finished
    views: Codes | None  # the view of each fold, if several share one

    @classmethod
    def learn(
        cls,
        settings: Settings,
        tallies: Tallies,
        field: Field,
        feature: str,
        quantiles: tuple[SortedLabels, Mapping[Key, Codes]] | None = None,
    ) -> "Smoothed":
        """Smooth the tallies's tallies: in a view for each fold, if it has folds, then in
        all rows.
        """
        target = tallies.target or Target()
        statistic = _statistic(settings, target, feature)
        kind = "binary" if target.rates else target.kind
        kind = kind if feature == "woe" or settings.statistic == "mean" else ""
        fixed = _fixed_rule(settings, tallies, field)
        views = None if quantiles else _wider_folds(settings, tallies, field)
        links: list[Link] = []
        # The parents' values: as they are reported, and as each fold has them without the shared
        # prior, so that no strength depends on a fold's own labels.
        above = blind = None
        for key in field.chain:
            pool = Pool.of(tallies, key, settings.min_count, nested=bool(links))
            parents = pool.for_slots(tallies.vocabulary.halves(key)[0]) if links else None
            tally = pool.add_up(tallies.labelled[key])
            tally = tally if views is None else tally.in_fewer_folds(WIDER_FOLDS)
            blocks = Blocks(statistic, tally, parents=parents)
            if quantiles is not None and feature == "target":
                evidence, sides = quantiles[0].evidence(pool.slot_of(quantiles[1][key]), pool.size)
                blocks, observed = replace(blocks, evidence=evidence), Blocks(Mean(), sides, True)
                centre = quantiles[0].overall[None, :, None]
            else:
                observed = blocks if fixed else blocks.observed()
                centre = observed.centre
            rule = fixed or observed.learn(blind, kind)
            if above is None or blind is None:
                overall, prior = blocks.overall, centre
                if settings.smoothing is None:
                    # A fold that holds more events sees fewer, so a prior of its own would run
                    # against its labels.
                    shared = centre[:, -1:]
                    if isinstance(rule, PseudoCount) and not (fixed or blocks.evidence):
                        shared = statistic.prior(blocks.tally.total, rule.rows[:, -1:])
                    prior = shared.repeat(centre.shape[1], axis=1)
                above, blind = prior, centre
            links.append(Link(key, pool, rule, pool.for_levels(blocks.values(rule, above, prior))))
            if key != field.key:
                above, blind = (pool.for_levels(blocks.values(rule, x)) for x in (above, blind))
        finished = statistic.finish(prior, statistic.evidence(overall), prior)
        return cls(feature, statistic, links, overall, finished, views)

    def outputs(self, settings: Settings, tallies: Tallies, field: Field) -> list[Output]:
        """An output for each row of the target array."""
        target = tallies.target or Target()
        noise, folds = None, slice(-1) if self.views is None else self.views
        if settings.noise and self.feature == "target":
            noise = settings.noise * target_deviation(self.overall)[..., 0]
            noise = noise if self.views is None else noise[:, self.views]
        outputs = []
        # Updates may yet bring the other class. Until then, the odds are not a number.
        undefined = self.feature == "woe" and has_one_class(self.overall)
        for row, label in enumerate(target.reported):
            unseen = (
                self.prior[row, -1, 0] if settings.unseen_value is None else settings.unseen_value
            )
            lookups = []
            for link in reversed(self.links):
                values = link.values[row]
                table = np.append(values[-1], unseen if link is self.links[0] else np.nan)
                table[:-1][tallies.counts[link.key].rows == 0] = table[-1]
                table = np.full_like(table, np.nan) if undefined else table
                training = values[folds] if len(values) > 1 else values
                lookups.append(Lookup(link.key, table, training))
            name = output_name(
                settings, field, self.feature, label if target.kind == "multiclass" else None
            )
            deviation = None if noise is None else noise[row]
            outputs.append(
                Output(
                    name,
                    self.feature,
                    field.name,
                    tuple(lookups),
                    float_type(settings),
                    noise=deviation,
                )
            )
        return outputs


def _wider_folds(settings: Settings, tallies: Tallies, field: Field) -> Codes | None:
    """Under learned smoothing, if the rarest class is scarce: the view of each fold."""
    tally = tallies.labelled[field.key]
    folds, target = len(tally.weight), tallies.target or Target()
    ours = settings.smoothing is None and isinstance(settings.holdout, Folds)
    if not (ours and 2 * WIDER_FOLDS <= folds <= MOST_SAFE_FOLDS and target.kind != "continuous"):
        return None
    total = tally.overall.total
    rarest = np.minimum(total.sums, total.weight - total.sums) / (total.row_weight() + TINY)
    return np.arange(folds) % WIDER_FOLDS if rarest.min() < ENOUGH_EVENTS else None


def _fixed_rule(settings: Settings, tallies: Tallies, field: Field) -> Rule | None:
    """None if the strength is to be learned."""
    defaults = settings.has_default_features and settings.statistic == "mean"
    if settings.smoothing is None and field.is_cross and defaults:
        counts = tallies.counts[field.key]
        return PseudoCount(_CROSS_ROWS * counts.weight.sum() / counts.rows.sum())
    return settings.smoothing


def _statistic(settings: Settings, target: Target, feature: str) -> Mean:
    repeats = settings.smoothing is not None
    if feature == "woe":
        return WeightOfEvidence(0.0, target.rates, repeats, -1.0 if settings.scorecard else 1.0)
    if settings.spread:
        return Spread(0.0, target.rates, repeats)
    return Mean(target.center, target.rates)
