"""What the features that read a level's place in an order share."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from catfold.errors import CatfoldError, quote
from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.features.output import Lookup
from catfold.features.pooling import by_frequency, by_value
from catfold.kernels.arrays import UNSEEN, Codes, Mask, Numbers, to_arrow
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True)
class LevelOrder:
    """The levels that have a place of their own, in order. Pooled levels share the next place."""

    order: Codes
    pooled: Codes
    levels: int

    def __len__(self) -> int:
        return len(self.order) + bool(len(self.pooled))

    def lookup(self, field: Field, unseen: float, first: int = 0) -> Lookup:
        """Each level's place, counted from `first`."""
        table = np.full(self.levels + 1, unseen)
        table[self.order] = np.arange(len(self.order)) + first
        table[self.pooled] = len(self.order) + first
        return Lookup(field.key, table)

    def codes(self, places: Numbers) -> Codes:
        """The level at each place; UNSEEN for the pool and for any other number."""
        known = (places >= 0) & (places < len(self.order)) & (places == np.trunc(places))
        return np.append(self.order, UNSEEN)[np.where(known, places, -1).astype(np.intp)]


class Ordered(Feature):
    options = (*Feature.options, "order", "max_levels")
    keeps_unused: ClassVar[bool] = True  # a declared level has its place, even without a row

    order: str = "auto"  # or "sorted", "frequency", or "given" if the tallies hold the user's list
    max_levels: int | None = None

    @property
    def needs(self) -> set[Need]:
        return {Need.ORDER}

    def known(self, field: Field, tallies: Tallies) -> Mask:
        known = super().known(field, tallies)
        if self.keeps_unused and len(field.key) == 1:
            known[tallies.orders.get(field.key[0], [])] = True
        return known

    def places(self, field: Field, tallies: Tallies) -> LevelOrder:
        key, notations, rows = field.key, field.notations, tallies.counts[field.key].rows
        if self.order == "frequency":
            order = by_frequency(tallies, key, notations)
        else:
            order = by_value(tallies.vocabulary, key, notations)
        order = order[rows[order] > 0]
        if len(key) == 1 and (declared := tallies.orders.get(key[0])) is not None:
            others = order[~np.isin(order, declared)]
            unlisted = tallies.vocabulary.levels[key].values.take(to_arrow(others)).drop_null()
            if self.order == "given" and len(unlisted):
                raise CatfoldError(
                    f"column {field.name!r} has levels that `order` does not list: "
                    f"{quote(unlisted.to_pylist())}. Add them to the list."
                )
            order = np.concatenate([declared[self.known(field, tallies)[declared]], others])
        if self.min_count == 1 and self.max_levels is None:
            return LevelOrder(order, order[:0], len(rows))
        rare = (rows < self.min_count) & (rows > 0)
        most = self.max_levels
        if most is not None and np.count_nonzero(rows >= self.min_count) + rare.any() > most:
            beyond = by_frequency(tallies, key, notations)[most - 1 :]
            rare[beyond] = rows[beyond] > 0
        return LevelOrder(order[~rare[order]], np.flatnonzero(rare), len(rows))
