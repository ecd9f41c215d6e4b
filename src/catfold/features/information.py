"""The information value of a column: how well its levels separate events from the rest."""

import numpy as np

from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.rules import TINY
from catfold.model.plan import Field
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally


def information_value(tallies: Tallies, field: Field, settings: Settings) -> float:
    """The mean log-odds that events get, less that of the other rows.

    Unless `cv` is None, each row is left out of its own level. That needs only the tallies, so it
    holds after an update or a load too.
    """
    smoothed = Smoothed.learn(settings, tallies, field, "woe")
    statistic, link = smoothed.statistic, smoothed.links[-1]
    tally = link.pool.add_up(tallies.labelled[field.key])
    rate, uneven = statistic.overall(tally), tally.uneven or tally
    value = 0.0
    for event, weight, squares in (
        (1, tally.sums[0], uneven.sums[0]),
        (0, tally.weight - tally.sums[0], uneven.weight - uneven.sums[0]),
    ):
        own = np.minimum(squares / (weight + TINY) * tally.unit, weight) * (settings.cv is not None)
        left, sums = np.maximum(tally.weight - own, 0), tally.sums - event * own
        others = Tally(np.where(left > 1e-9 * tally.weight, left, 0), sums, sums)
        if tally.uneven:
            others = others.with_rows_of(tally.row_weight())
        seen = statistic.evidence(others)
        woe = statistic.finish(seen.smoothed(link.rule, rate), seen, rate)
        value += (1 if event else -1) * float((weight * woe).sum() / (weight.sum() + TINY))
    return max(-value if settings.scorecard else value, 0.0)
