"""How far a rare level is pulled to the prior.

The formulas use operators and a few functions of `xp`, so a lazy engine can pass its own
expressions and namespace in place of arrays and NumPy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catfold.errors import CatfoldError

# Added to a divisor so that 0 / 0 is 0. It is lost in the rounding of any real count.
TINY = 1e-300


@dataclass(frozen=True)
class PseudoCount:
    """Pull each level toward the prior as if it had `rows` more rows there."""

    rows: Any  # a number or, once learned, one for each output and view

    def trust(self, weight: Any, xp: Any = np) -> Any:
        """Share of each level's value that comes from its own rows."""
        return weight / (weight + (self.rows + TINY))


@dataclass(frozen=True)
class Sigmoid:
    """Trust a level by half at `midpoint` rows, and more along an S-curve of scale `width`."""

    midpoint: float = 20.0
    width: float = 10.0

    def __post_init__(self) -> None:
        if not (np.isfinite(self.midpoint) and 0 < self.width < np.inf):
            raise CatfoldError(f"{self} needs a finite midpoint and a width above 0.")

    def trust(self, weight: Any, xp: Any = np) -> Any:
        """Share of each level's value that comes from its own rows."""
        odds_against = xp.exp(xp.minimum((self.midpoint - weight) / self.width, 700.0))
        return xp.where(weight > 0, 1 / (1 + odds_against), 0.0)


Rule = PseudoCount | Sigmoid


def blend(trust: Any, estimate: Any, prior: Any) -> Any:
    """Exact at both ends: full trust gives the estimate, and none the prior."""
    return trust * estimate + (1 - trust) * prior
