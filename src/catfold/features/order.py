"""What the features that read a level's place in an order share."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.features.output import Lookup
from catfold.features.pooling import by_frequency, by_value
from catfold.kernels.arrays import UNSEEN, Codes, Mask, Numbers, to_arrow
from catfold.tallies.seats import POOL, VACANT, Seats
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True)
class LevelOrder:
    """Each place has a level of its own, or is the pool's, or was that of a forgotten level."""

    seats: Seats
    pooled: Codes
    levels: int

    def __len__(self) -> int:
        return len(self.seats)

    def lookup(self, field: Field, unseen: float, first: int = 0) -> Lookup:
        """Each level's place, counted from `first`."""
        table, holders = np.full(self.levels + 1, unseen), self.seats.holders
        table[self.seats.levels] = np.flatnonzero(holders >= 0) + first
        if len(self.pooled):
            table[self.pooled] = np.argmax(holders == POOL) + first
        return Lookup(field.key, table)

    def codes(self, places: Numbers) -> Codes:
        """The level at each place; UNSEEN for the pool and for any other number."""
        known = (places >= 0) & (places < len(self)) & (places == np.trunc(places))
        levels = np.append(np.maximum(self.seats.holders, UNSEEN), UNSEEN)
        return levels[np.where(known, places, -1).astype(np.intp)]


class Ordered(Feature):
    options = (*Feature.options, "order", "max_levels")
    keeps_unused: ClassVar[bool] = True  # a declared level has its place, even without a row

    order: str = "auto"  # or "sorted", "frequency", or "given" if the tallies hold the user's list
    max_levels: int | None = None

    @property
    def needs(self) -> set[Need]:
        return {Need.ORDER}

    def known(self, field: Field, tallies: Tallies) -> Mask:
        known = self._present(field, tallies)
        seats = tallies.seats.get((field.name, self.name))
        if seats is not None and POOL not in seats.holders:  # `max_levels` may have left no room
            known &= np.isin(np.arange(len(known)), seats.levels)
        return known

    def places(self, field: Field, tallies: Tallies) -> LevelOrder:
        seats, rows = tallies.seats.get((field.name, self.name)), tallies.counts[field.key].rows
        seats = self.seats(field, tallies) if seats is None else seats
        pooled = (rows > 0) & (POOL in seats.holders)
        pooled[seats.levels] = False
        return LevelOrder(seats, np.flatnonzero(pooled), len(rows))

    def seats(self, field: Field, tallies: Tallies, before: Mask | None = None) -> Seats:
        """The places in `tallies` stay, and levels that had no rows `before` come last."""
        key, rows, order = field.key, tallies.counts[field.key].rows, self._order(field, tallies)
        old = tallies.seats.get((field.name, self.name))
        holders = order[:0] if old is None else self._still_held(old, order, len(rows))
        has_pool = POOL in holders
        if old is not None:
            order = order[~np.isin(order, holders)]
            if before is not None:  # a deployed model knows them as the pool, or as unseen
                order = order[~np.isin(order, np.flatnonzero(before))]
        rare = np.zeros(len(rows), np.bool_)
        rare[order] = (rows[order] < self.min_count) & (rows[order] > 0)
        if self.max_levels is not None:
            room = self.max_levels - len(holders)
            if np.count_nonzero(rows[order] >= self.min_count) + (rare.any() > has_pool) > room:
                commonest = by_frequency(tallies, key, field.notations)
                beyond = commonest[np.isin(commonest, order)][max(room - (not has_pool), 0) :]
                rare[beyond] = rows[beyond] > 0
            if old is not None and rare.any() and room <= 0 and not has_pool:
                has_pool = True  # or rather, can have none
                warn(
                    f"column {field.name!r} has used all the places of `max_levels`, and none is a "
                    "pool, so new levels count as unseen. Fit again to share them out."
                )
        pool = np.full(int(rare.any() and not has_pool), POOL)
        holders = np.concatenate([holders, order[~rare[order]], pool]).astype(np.intp)
        return Seats(key, holders, len(holders) if old is None else old.fitted)

    def _still_held(self, seats: Seats, order: Codes, levels: int) -> Codes:
        """Empty places stay empty, unless updates added them and none after them is held."""
        present = np.zeros(levels + 2, np.bool_)
        present[order] = True
        present[POOL] = not np.isin(order, seats.holders).all()
        held = present[seats.holders]
        holders = np.where(held | (seats.holders == POOL), seats.holders, VACANT)
        return holders[: max(seats.fitted, np.flatnonzero(held).max(initial=-1) + 1)]

    def _present(self, field: Field, tallies: Tallies) -> Mask:
        present = super().known(field, tallies)
        if self.keeps_unused and len(field.key) == 1:
            present[tallies.orders.get(field.key[0], [])] = True
        return present

    def _order(self, field: Field, tallies: Tallies) -> Codes:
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
            order = np.concatenate([declared[self._present(field, tallies)[declared]], others])
        return order
