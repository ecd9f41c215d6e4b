"""Features from the target: a statistic of each level, pulled toward its parent or the prior."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from catfold.features.chain import Chain, Link
from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.features.output import Output
from catfold.features.pooling import Pool
from catfold.features.smoothing.blocks import Blocks
from catfold.features.smoothing.quantile import SortedLabels
from catfold.features.smoothing.rules import PseudoCount, Rule, Sigmoid
from catfold.features.smoothing.statistic import Mean
from catfold.holdouts.hazards import MOST_SAFE_FOLDS
from catfold.kernels.arrays import TINY, Codes, Floats, Key
from catfold.tallies.periods import tally_now
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import Target

# In the default features, a cross sits beside its parts and the model decides how far to trust it.
# A learned strength would mostly measure the parts' effects, or flatten the cross altogether.
_CROSS_ROWS = 3.0
# With few events, a level's value in a fold tells how many the fold holds, and a tree reads that.
# Hiding a fifth of the rows from each, whatever the number of folds, blurs it.
WIDER_FOLDS, ENOUGH_EVENTS = 5, 5_000


class Smoothed(Feature):
    unseen_words, follows_time = ("prior", "error", "nan"), True
    options = (*Feature.options, "smooth")

    smooth: str | float | Sigmoid | None = "auto"

    @property
    def needs(self) -> set[Need]:
        return {Need.LABELS}

    @property
    def rule(self) -> Rule | None:
        """None if it is learned."""
        if isinstance(self.smooth, Sigmoid):
            return self.smooth
        return None if isinstance(self.smooth, str) else PseudoCount(float(self.smooth or 0))

    @property
    def quantile(self) -> float | None:
        return None

    @abstractmethod
    def estimator(self, target: Target) -> Mean: ...

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        """An output for each row of the target array."""
        target, chain = tallies.target or Target(), self.learn(field, tallies)
        outputs = []
        for row, label in enumerate(target.reported):
            name = field.output_name(self, label if target.kind == "multiclass" else None)
            lookups = chain.lookups(tallies, row, self.unseen_or(chain.prior[row, -1, 0]))
            output = Output(name, self.name, field.name, lookups, self.dtype, flat=chain.flat)
            if self.noise:
                output = replace(output, noise=partial(chain.noise, self.noise, row))
            if field.holdout in ("past", "rows"):
                output = replace(output, by_row=partial(chain.by_row, row, field, self.min_count))
            outputs.append(output)
        return outputs

    def learn(self, field: Field, tallies: Tallies) -> Chain:
        """Smooth the tallies: in a view for each fold, if they have folds, then in all rows."""
        target = tallies.target or Target()
        statistic, fixed = self.estimator(target), self._fixed_rule(field, tallies)
        kind = "" if Need.NUMBERS in self.needs else "binary" if target.rates else target.kind
        views = self._wider_folds(field, tallies)
        all_time = tallies.rows_once.labelled[field.chain[0]].overall if field.recency else None
        is_capped = field.recency and not fixed
        ever = self.learn(replace(field, recencies=()), tallies) if is_capped else None
        links: list[Link] = []
        # The parents' values: as they are reported, and as each fold has them without the shared
        # prior, so that no strength depends on a fold's own labels.
        above = blind = None
        for key in field.chain:
            pool = Pool.of(tallies, key, self.min_count, nested=bool(links))
            parents = pool.for_slots(tallies.vocabulary.halves(key)[0]) if links else None
            tally = pool.add_up(tally_now(tallies, key, field.recency))
            mixes = tallies.of_mixes
            once = tally_now(mixes, key, field.recency).overall if mixes else None
            if views is not None:
                tally = tally.in_fewer_folds(WIDER_FOLDS)
                once = once and once.in_fewer_folds(WIDER_FOLDS)
            blocks = Blocks(statistic, tally, parents=parents, all_rows=once)
            blocks, observed, centre = self._observe(blocks, tallies, key, pool, fixed)
            rule = fixed or observed.learn(blind, kind)
            if ever and isinstance(rule, PseudoCount):
                rule = _no_stronger(rule, ever.links[len(links)].rule)
            if above is None or blind is None:
                overall, prior = blocks.overall, self._prior(blocks, rule, centre, fixed)
                if all_time:  # as training rows have it
                    told = statistic.evidence(overall).weight.any()
                    prior = centre = statistic.overall(overall if told else all_time)
                above, blind = prior, centre
            links.append(Link(key, pool, rule, pool.for_levels(blocks.values(rule, above, prior))))
            if key != field.key:
                above, blind = (pool.for_levels(blocks.values(rule, x)) for x in (above, blind))
        finished = statistic.finish(prior, statistic.evidence(overall), prior)
        return Chain(statistic, links, all_time or overall, finished, views)

    def _observe(
        self, blocks: Blocks, tallies: Tallies, key: Key, pool: Pool, fixed: Rule | None
    ) -> tuple[Blocks, Blocks, Floats]:
        """What is smoothed, what the strength is learned on, and the estimate of all levels."""
        if self.quantile is None or tallies.rows is None:
            observed = blocks if fixed else blocks.observed()
            return blocks, observed, observed.centre
        labels = SortedLabels.of(tallies.rows, self.quantile)
        evidence, sides = labels.evidence(pool.slot_of(tallies.rows.codes[key]), pool.size)
        observed = Blocks(Mean(), sides, True)
        return replace(blocks, evidence=evidence), observed, labels.overall[None, :, None]

    def _prior(self, blocks: Blocks, rule: Rule, centre: Floats, fixed: Rule | None) -> Floats:
        if self.rule is not None:
            return centre
        # A fold that holds more events sees fewer, so its own prior would run against its labels.
        shared = centre[:, -1:]
        if isinstance(rule, PseudoCount) and not (fixed or blocks.evidence):
            shared = blocks.statistic.prior(blocks.tally.total, rule.rows[:, -1:])
        return shared.repeat(centre.shape[1], axis=1)

    def _wider_folds(self, field: Field, tallies: Tallies) -> Codes | None:
        """Under learned smoothing, if the rarest class is scarce: the view of each fold."""
        tally, target = tallies.labelled[field.key], tallies.target or Target()
        ours = self.rule is None and self.quantile is None and field.holdout == "folds"
        folds = len(tally.weight)
        many = 2 * WIDER_FOLDS <= folds <= MOST_SAFE_FOLDS
        if not (ours and target.kind != "continuous" and many):
            return None
        total = tally.overall.total
        rarest = np.minimum(total.sums, total.weight - total.sums) / (total.row_weight() + TINY)
        return np.arange(folds) % WIDER_FOLDS if rarest.min() < ENOUGH_EVENTS else None

    def _fixed_rule(self, field: Field, tallies: Tallies) -> Rule | None:
        """None if the strength is to be learned."""
        beside_counts = field.defaults and sum(not x.amount for x in field.features) > 1
        if self.rule is None and field.is_cross and beside_counts and self.is_mean:
            counts = tallies.counts[field.key]
            return PseudoCount(_CROSS_ROWS * counts.weight.sum() / counts.rows.sum())
        return self.rule


def _no_stronger(recent: PseudoCount, ever: Rule) -> PseudoCount:
    """Recent rows may be too few to show what all rows do: that levels differ."""
    assert isinstance(ever, PseudoCount)
    return PseudoCount(np.minimum(recent.rows, ever.rows))
