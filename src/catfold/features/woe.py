"""Weight of evidence, and the information value that comes of it."""

import numpy as np

from catfold.features.feature import Need
from catfold.features.field import Field
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.statistic import Mean, WeightOfEvidence
from catfold.kernels.arrays import TINY
from catfold.tallies.periods import tally_now
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target


class WoE(Smoothed):
    name, encoder = "woe", "WoEEncoder"
    options = (*Smoothed.options, "scorecard")

    scorecard: bool = False

    def __str__(self) -> str:
        return "weight of evidence"

    @property
    def needs(self) -> set[Need]:
        return {Need.LABELS, Need.TWO_CLASSES, Need.ROW_WEIGHTS}

    def estimator(self, target: Target) -> Mean:
        sign = -1.0 if self.scorecard else 1.0
        return WeightOfEvidence(0.0, target.rates, self.rule is not None, sign)

    def information_value(self, field: Field, tallies: Tallies) -> float:
        """The mean log-odds that events get, less that of the other rows.

        Unless `cv` is None, each row is left out of its own level. That needs only the tallies, so
        it holds after an update or a load too.
        """
        chain, held_out = self.learn(field, tallies), field.holdout is not None
        statistic, link = chain.statistic, chain.links[-1]
        tally = link.pool.add_up(tally_now(tallies, field.key, field.recency))
        rate, uneven = statistic.overall(tally), tally.uneven or tally
        value = 0.0
        for event, weight, squares in (
            (1, tally.sums[0], uneven.sums[0]),
            (0, tally.weight - tally.sums[0], uneven.weight - uneven.sums[0]),
        ):
            own = np.minimum(squares / (weight + TINY) * tally.unit, weight) * held_out
            left, sums = np.maximum(tally.weight - own, 0), tally.sums - event * own
            others = Tally(np.where(left > 1e-9 * tally.weight, left, 0), sums, sums)
            if tally.uneven:
                others = others.with_rows_of(tally.row_weight())
            seen = statistic.evidence(others)
            woe = statistic.finish(seen.smoothed(link.rule, rate), seen, rate)
            value += (1 if event else -1) * float((weight * woe).sum() / (weight.sum() + TINY))
        return max(-value if self.scorecard else value, 0.0)
