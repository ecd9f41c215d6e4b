"""Warnings for tables that are added up already, in which a row stands for many."""

import numpy as np

from catfold.errors import warn
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.rules import TINY, PseudoCount
from catfold.features.smoothing.strength import rows_compete
from catfold.model.plan import Field, Plan
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally
from catfold.tallies.target import Target


def warn_if_constant(
    settings: Settings, plan: Plan, tallies: Tallies, field: Field, smoothed: Smoothed
) -> None:
    """Where the reason lies in what the weights mean, and not in the column."""
    tally, counts = tallies.labelled[field.key], tallies.counts[field.key]
    levels, rule = np.count_nonzero(counts.rows), smoothed.links[-1].rule
    if levels < 2 or len(smoothed.links) > 1 or not isinstance(rule, PseudoCount):
        return
    if field.gain is not None or plan.resampled or (target := tallies.target) is None:
        return
    flat = np.isinf(np.atleast_3d(rule.rows)).all(axis=0)  # for each view
    if settings.counted:
        in_one_fold = len(tally.weight) > 1 and np.count_nonzero(tally.weight, axis=0).max() == 1
        if in_one_fold and not flat[-1]:
            warn(
                f"column {field.name!r} is constant in the training rows, since no level lies "
                "in two folds. transform gives the learned values. Fit on other rows than the "
                "model's, such as an earlier period, or split each level's counts into more rows."
            )
    elif flat.any() and _is_added_up(tally.total, counts, target, len(plan.fields) == 1):
        warn(
            f"column {field.name!r} is constant, since each row counts as one observation "
            "whatever it weighs. If a row stands for that many, set weight_type='counts'."
        )


def _is_added_up(tally: Tally, counts: Counts, target: Target, alone: bool) -> bool:
    """Whether a level is one row, or a row for each class. `alone` if it is the only column."""
    if tally.uneven is None:
        return False
    if target.kind == "continuous":
        whole = counts.weight.mean() > 1.5 and not (counts.weight % 1).any()
        return bool((whole or alone) and np.mean(counts.rows <= 1) >= 0.8)
    shares = tally.sums / (tally.weight + TINY)
    mixed = (shares.max(axis=0) < 1 - 1e-9) & (shares.max(axis=0) > 1e-9)
    classes = max(len(target.classes), 2)
    if np.mean(mixed) >= 0.5 and np.mean(counts.rows <= classes) >= 0.8:
        return True
    # Counts differ from cell to cell, where a class's weight is the same in every race.
    events = (tally.uneven.sums / (tally.sums + TINY))[tally.sums > 0]
    return rows_compete(tally) and bool(np.ptp(events) > 1e-9 * events.max())
