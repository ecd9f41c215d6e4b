"""Warnings for tables that are added up already, in which a row stands for many."""

import numpy as np

from catfold.core.features.smoothed import Smoothed
from catfold.core.ledger import Ledger
from catfold.core.plan import Subject
from catfold.core.settings import Settings
from catfold.core.stats.smoothing import PseudoCount
from catfold.core.stats.strength import rows_compete
from catfold.errors import warn


def warn_if_constant(
    settings: Settings, ledger: Ledger, subject: Subject, smoothed: Smoothed
) -> None:
    """Where the reason lies in what the weights mean, and not in the column."""
    tally, counts = ledger.tallies[subject.key], ledger.counts[subject.key]
    levels, rule = np.count_nonzero(counts.rows), smoothed.links[-1].rule
    if levels < 2 or len(smoothed.links) > 1 or not isinstance(rule, PseudoCount):
        return
    learned_nothing = np.all(np.isinf(rule.rows if np.isscalar(rule.rows) else rule.rows[:, -1]))
    if settings.counted:
        in_one_fold = len(tally.weight) > 1 and np.count_nonzero(tally.weight, axis=0).max() == 1
        if in_one_fold and not learned_nothing:
            warn(
                f"column {subject.name!r} is constant in the training rows, since no level lies "
                "in two folds. transform gives the learned values. Fit on other rows than the "
                "model's, such as an earlier period, or split each level's counts into more rows."
            )
    elif learned_nothing and tally.uneven and ledger.target:
        most = 1 if ledger.target.kind == "continuous" else max(len(ledger.target.classes), 2)
        heavy = counts.weight.sum() > 1.5 * counts.rows.sum()
        added_up = counts.rows.max() <= most or rows_compete(tally.total)
        if added_up and heavy:
            warn(
                f"column {subject.name!r} is constant, since each row counts as one observation "
                "whatever it weighs. If a row stands for that many, set weight_type='counts'."
            )
