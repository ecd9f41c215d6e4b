"""How far a rare level is pulled to the prior.

The formulas use operators and a few functions of `xp`, so a lazy engine can pass its own
expressions and namespace in place of arrays and NumPy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catfold.errors import CatfoldError
from catfold.kernels.arrays import TINY
from catfold.publishing import public, without_defaults


@dataclass(frozen=True)
class PseudoCount:
    """Pull each level toward the prior as if it had `rows` more rows there."""

    rows: Any  # a number or, once learned, one for each output and view

    def trust(self, weight: Any, xp: Any = np) -> Any:
        """Share of each level's value that comes from its own rows."""
        return weight / (weight + (self.rows + TINY))


@public
@dataclass(frozen=True)
class Sigmoid:
    """A rule for `smooth`: trust a level by half at `midpoint` rows, and more along an S-curve.

    A level of n rows gets the share ``1 / (1 + exp((midpoint - n) / width))`` of its value from
    its own rows, and the rest from the prior.

    Parameters
    ----------
    midpoint : float, default 20.0
        The rows, or total weight, at which a level is trusted by half.
    width : float, default 10.0
        The scale of the curve, above 0. The smaller, the steeper.

    Examples
    --------
    Level "a" has two rows, so it lies halfway from its mean of 1 to the prior of 0.5.

    >>> import catfold as cf
    >>> encoder = cf.TargetEncoder(smooth=cf.Sigmoid(midpoint=2, width=1))
    >>> encoder.fit([["a"], ["a"], ["b"], ["c"]], [1, 1, 0, 0]).transform([["a"]]).tolist()
    [[0.75]]
    """

    midpoint: float = 20.0
    width: float = 10.0

    def __post_init__(self) -> None:
        if not (np.isfinite(self.midpoint) and 0 < self.width < np.inf):
            raise CatfoldError(f"{self} needs a finite midpoint and a width above 0.")

    __repr__ = without_defaults

    def trust(self, weight: Any, xp: Any = np) -> Any:
        """Find the share of each level's value that comes from its own rows.

        Parameters
        ----------
        weight : ndarray
            Each level's rows, or total weight.
        xp : namespace, default numpy
            Has `exp`, `minimum` and `where`. A lazy engine gives its own.

        Returns
        -------
        ndarray
            From 0 to 1, and 0 for a level without weight.
        """
        odds_against = xp.exp(xp.minimum((self.midpoint - weight) / self.width, 700.0))
        return xp.where(weight > 0, 1 / (1 + odds_against), 0.0)


Rule = PseudoCount | Sigmoid


def blend(trust: Any, estimate: Any, prior: Any) -> Any:
    """Exact at both ends: full trust gives the estimate, and none the prior."""
    return trust * estimate + (1 - trust) * prior
