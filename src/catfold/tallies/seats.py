"""The places of a field's levels in an order, once updates must keep them."""

from dataclasses import dataclass, replace

import numpy as np

from catfold.kernels.arrays import Codes, Key, Mask

VACANT, POOL = -1, -2


@dataclass(frozen=True)
class Seats:
    key: Key
    holders: Codes  # for each place: its level, POOL, or VACANT if its level was forgotten
    fitted: int  # how many of them the fit gave

    def __len__(self) -> int:
        return len(self.holders)

    @property
    def levels(self) -> Codes:
        return self.holders[self.holders >= 0]

    def keeping(self, kept: Mask) -> Seats:
        """In a vocabulary of only these levels."""
        codes = np.append(np.where(kept, np.cumsum(kept) - 1, VACANT), [POOL, VACANT])
        return replace(self, holders=codes[self.holders])
