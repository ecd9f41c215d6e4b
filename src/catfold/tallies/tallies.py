"""All that is learned by adding up: levels, counts and tallies. Those of two tables merge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Key, Mask
from catfold.keys.vocabulary import Vocabulary
from catfold.tallies.measure import Measure
from catfold.tallies.seats import Seats
from catfold.tallies.tally import Counts, Named, Tally
from catfold.tallies.target import Labels, Target
from catfold.tallies.timeline import Timeline


@dataclass(frozen=True)
class LabelledRows:
    """The rows themselves, for a feature that does not add up."""

    labels: Labels
    codes: Mapping[Key, Codes]
    folds: Codes | None
    fold_count: int
    derived: dict[Any, Any] = field(default_factory=dict)  # what the fields share, under `lock`
    lock: Lock = field(default_factory=Lock)


@dataclass(frozen=True)
class Amount:
    """What the numbers of another column add up to. They have one view."""

    target: Target | None
    labelled: Mapping[Key, Tally]
    rounding: Mapping[Key, Named] = field(default_factory=dict)


@dataclass(frozen=True)
class Tallies:
    vocabulary: Vocabulary
    counts: Mapping[Key, Counts] = field(default_factory=dict)
    # A view for each fold while training, and one afterwards.
    labelled: Mapping[Key, Tally] = field(default_factory=dict)
    target: Target | None = None  # None until a label is seen
    orders: Mapping[str, Codes] = field(default_factory=dict)  # levels in declared or given order
    rows: LabelledRows | None = None  # while training in memory
    timeline: Timeline | None = None  # under `Past`
    amounts: Mapping[str, Amount] = field(default_factory=dict)  # by column
    of_mixes: Tallies | None = None  # if these are of pieces, in which a row counts several times
    # Only updates make the rest: places by field and feature, and what `rounding.py` carries.
    seats: Mapping[tuple[str, str], Seats] = field(default_factory=dict)
    rounding: Mapping[Key, Named] = field(default_factory=dict)

    def of(self, amount: str | None) -> Tallies:
        """With that column's sums in place of the labels'."""
        if amount is None:
            return self
        own = self.amounts.get(amount) or Amount(None, {})
        measured = replace(self, amounts={}, of_mixes=self.of_mixes and self.of_mixes.of(amount))
        return replace(measured, target=own.target, labelled=own.labelled, rounding=own.rounding)

    @property
    def rows_once(self) -> Tallies:
        """Tallies whose levels add up to all rows."""
        return self.of_mixes or self

    def each_measure(self, make: Callable[[str | None], Tallies], *more: str) -> Tallies:
        """What `make` gives for the labels, with the sums that it gives for each amount."""
        made = {name: make(name) for name in dict.fromkeys([*self.amounts, *more])}
        amounts = {name: Amount(x.target, x.labelled, x.rounding) for name, x in made.items()}
        return replace(make(None), amounts=amounts) if amounts else make(None)

    def merge(self, other: Tallies, measure: Measure) -> Tallies:
        """The tallies of two parts of one table."""
        both, codes = self.joined(other, later=False)
        both = replace(both, counts=_add(self.counts, other.counts, codes, both.vocabulary))

        def merged(amount: str | None) -> Tallies:
            first, second = self.of(amount), other.of(amount)
            target = first.target or second.target
            if first.target and second.target:
                target = first.target.union(second.target, measure.target_type, measure.positive)
            ours, theirs = first._tallies_under(target), second._tallies_under(target)
            return replace(both, labelled=_add(ours, theirs, codes, both.vocabulary), target=target)

        return self.each_measure(merged, *other.amounts)

    def joined(self, other: Tallies, later: bool) -> tuple[Tallies, dict[Key, Codes]]:
        """The levels, orders and times of both, without sums, and the codes of `other`'s levels."""
        vocabulary, codes = self.vocabulary.merge(other.vocabulary, later)
        orders = dict(self.orders)
        for name, order in other.orders.items():
            orders[name] = _wider(name, orders.get(name, order[:0]), codes[name,][order])
        timeline = self.timeline or other.timeline
        if self.timeline and other.timeline:
            timeline = self.timeline.merge(other.timeline, later)
        return Tallies(vocabulary, orders=orders, timeline=timeline), codes

    def keeping(self, masks: Mapping[Key, Mask]) -> Tallies:
        """Only these levels of these keys, and of longer keys those that are made of them."""
        vocabulary, kept = self.vocabulary.keeping(masks)

        def fewer[Sums: (Counts, Tally)](sums: Mapping[Key, Sums]) -> dict[Key, Sums]:
            return {
                key: own.each(partial(np.compress, kept[key], axis=-1)) if key in kept else own
                for key, own in sums.items()
            }

        orders = dict(self.orders)
        for name in (name for name in orders if (name,) in kept):
            mask = kept[name,]
            orders[name] = (np.cumsum(mask) - 1)[orders[name][mask[orders[name]]]]
        seats = {at: x.keeping(kept[x.key]) if x.key in kept else x for at, x in self.seats.items()}
        left = replace(
            self, vocabulary=vocabulary, counts=fewer(self.counts), orders=orders, seats=seats
        )

        def sums_left(amount: str | None) -> Tallies:
            measured = left.of(amount)
            rounding = {
                key: {name: x[..., kept[key]] for name, x in own.items()} if key in kept else own
                for key, own in measured.rounding.items()
            }
            return replace(measured, labelled=fewer(measured.labelled), rounding=rounding)

        return self.each_measure(sums_left)

    def declare(self, name: str, levels: pa.Array) -> Tallies:
        """Record an order for a column's levels. Those that no row had join with a count of 0."""
        extended, order = self.vocabulary.levels[name,].extend(levels)
        if len(np.unique(order)) < len(order):
            raise CatfoldError(f"the order of column {name!r} repeats a level. List each once.")
        vocabulary = replace(self.vocabulary, levels={**self.vocabulary.levels, (name,): extended})
        counts = _add(self.counts, {}, {}, vocabulary)
        more = replace(
            self, vocabulary=vocabulary, counts=counts, orders={**self.orders, name: order}
        )
        return more.each_measure(
            lambda x: replace(more.of(x), labelled=_add(self.of(x).labelled, {}, {}, vocabulary))
        )

    @property
    def total(self) -> Tallies:
        """With the folds added up."""
        counts = {key: own.total for key, own in self.counts.items()}
        return replace(self, counts=counts, labelled={k: x.total for k, x in self.labelled.items()})

    @property
    def size(self) -> int:
        return sum(len(counts.rows) for counts in self.counts.values())

    def _tallies_under(self, target: Target | None) -> Mapping[Key, Tally]:
        if self.target is None or target is None:
            return {}
        return {key: tally.retarget(self.target, target) for key, tally in self.labelled.items()}


def _wider(name: str, first: Codes, second: Codes) -> Codes:
    short, long = sorted((first, second), key=len)
    if not np.array_equal(long[np.isin(long, short)], short):
        raise CatfoldError(
            f"column {name!r} has two declared orders that disagree. Give one with `order`."
        )
    return long


def _add[Sums: (Counts, Tally)](
    ours: Mapping[Key, Sums],
    theirs: Mapping[Key, Sums],
    codes: Mapping[Key, Codes],
    vocabulary: Vocabulary,
) -> dict[Key, Sums]:
    def add(key: Key) -> Sums:
        size = vocabulary.size(key)
        if key not in theirs:
            return ours[key].padded(size)
        moved = theirs[key].regroup(codes[key], size)
        return ours[key].padded(size) + moved if key in ours else moved

    keys = list({**ours, **theirs})
    largest = max(map(vocabulary.size, keys), default=0)
    return dict(zip(keys, threads.spread(add, keys, largest), strict=True))
