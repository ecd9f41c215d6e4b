"""The rule that gives each row its fold, which holds across batches and engines."""

from dataclasses import dataclass, replace

import numpy as np

from catfold.holdouts.folds import (
    deal_evenly,
    fold_of_id,
    fold_of_position,
    folds_of_rows,
    group_ids,
)
from catfold.kernels.arrays import Codes, Column, Floats, gather
from catfold.keys.levels import Levels


@dataclass(frozen=True)
class FoldRule:
    count: int
    seed: int
    dealt: tuple[Levels, Codes] | None = None  # few groups, and the fold of each

    @property
    def few_groups(self) -> int:
        """With more than these, a hash balances the folds well enough."""
        return 50 * self.count

    def for_groups(self, groups: Levels, sizes: Floats) -> "FoldRule":
        if len(groups) > self.few_groups:
            return self
        return replace(
            self, dealt=(groups, deal_evenly(groups.values, sizes, self.count, self.seed))
        )

    def deal(self, positions: range | Codes) -> Codes:
        """The fold of the row at each position."""
        if isinstance(positions, range):
            return folds_of_rows(positions.start, len(positions), self.count, self.seed)
        return np.asarray(fold_of_position(positions, self.count, self.seed), np.int16)

    def deal_groups(self, values: Column) -> Codes:
        """The fold of each distinct group."""
        if self.dealt is None:
            return np.asarray(fold_of_id(group_ids(values), self.count, self.seed), np.int16)
        return gather(self.dealt[1], self.dealt[0].find(values))
