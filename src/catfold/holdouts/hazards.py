"""Holdouts that a user may choose, but that let a model read the labels."""

import numpy as np

from catfold.errors import LeakageWarning, warn
from catfold.kernels.arrays import TINY, Codes, sum_by
from catfold.tallies.target import Labels

MOST_SAFE_FOLDS = 30
ENOUGH_NOISE = 0.05  # in standard deviations of the target


def warn_of_small_folds(folds: int | None, noise: float, levels_a_row: float) -> None:
    """`folds` is None for one a row. `levels_a_row` is that of the column with the most levels.

    Within a level, a lower value means a higher label in the fold, and so in its few rows.
    """
    # One label moves a level's value by about one part in its rows, which noise must drown.
    needed = min(ENOUGH_NOISE, 4 * levels_a_row)
    if (folds is None or folds > MOST_SAFE_FOLDS) and noise < needed:
        holdout = "cv='loo'" if folds is None else f"{folds:,} folds, much as with cv='loo'"
        warn(
            f"with {holdout}, a tree model can read each row's label back from its value. "
            f"Use 10 folds or fewer, or add noise of {needed:.2g} or more.",
            LeakageWarning,
        )


def warn_of_lopsided_folds(labels: Labels, folds: Codes, count: int) -> None:
    """A splitter that cuts sorted rows gives each fold labels unlike those that it sees."""
    weight = labels.relative_weight()
    sizes = sum_by(folds, weight, count) + TINY
    for values in labels.values:
        mean = np.average(values, weights=weight)
        variance = np.average((values - mean) ** 2, weights=weight)
        gaps = sum_by(folds, (values - mean) * (1 if weight is None else weight), count) / sizes
        between = (sizes * gaps**2).sum()
        # Rare events can all lie in one fold, and still explain little of the variance.
        scale = variance if labels.target.kind == "continuous" else 4 * min(mean, 1 - mean) ** 2
        if between > variance * (20 + 3 * count) and between > 0.1 * scale * sizes.sum():
            warn(
                "the folds of cv hold very different labels, as when sorted rows are cut without "
                "shuffling. Each row's value then runs against its own label. "
                "Shuffle, as with KFold(shuffle=True), or give cv a number of folds.",
                LeakageWarning,
            )
            return
