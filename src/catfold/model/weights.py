"""Warnings for tables that are added up already, in which a row stands for many."""

from collections.abc import Sequence

import numpy as np

from catfold.errors import warn
from catfold.features.field import Field
from catfold.features.output import Output
from catfold.features.smoothing.strength import rows_compete
from catfold.kernels.arrays import TINY
from catfold.model.plan import Plan
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally
from catfold.tallies.target import Target


def warn_if_constant(plan: Plan, tallies: Tallies, field: Field, outputs: Sequence[Output]) -> None:
    """Where the reason lies in what the weights mean, and not in the column."""
    flat = next((output.flat for output in outputs if output.flat is not None), None)
    if flat is None or field.gain is not None or plan.resampled or tallies.target is None:
        return
    tally, counts = tallies.labelled[field.key], tallies.counts[field.key]
    if np.count_nonzero(counts.rows) < 2:
        return
    if plan.measure.counted:
        in_one_fold = len(tally.weight) > 1 and np.count_nonzero(tally.weight, axis=0).max() == 1
        if in_one_fold and not flat[-1]:
            warn(
                f"column {field.name!r} is constant in the training rows, since no level lies "
                "in two folds. transform gives the learned values. Fit on other rows than the "
                "model's, such as an earlier period, or split each level's counts into more rows."
            )
    elif flat.any() and _is_added_up(tally.total, counts, tallies.target, len(plan.fields) == 1):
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
