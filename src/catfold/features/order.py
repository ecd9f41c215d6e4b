"""Features from a level's place in an order: ordinal codes and one-hot indicators."""

from dataclasses import dataclass

import numpy as np

from catfold.errors import CatfoldError, quote
from catfold.features.naming import float_type, output_name, safe_text
from catfold.features.output import Lookup, Output
from catfold.features.pooling import Pool, by_frequency, by_value
from catfold.kernels.arrays import UNSEEN, Codes, to_arrow
from catfold.kernels.limits import MAX_OUTPUT_COLUMNS
from catfold.keys.values import spell
from catfold.model.plan import Field
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True)
class LevelOrder:
    """The levels that have a place of their own, in order. Pooled levels share the next place."""

    order: Codes
    pooled: Codes
    levels: int

    @classmethod
    def of(cls, settings: Settings, tallies: Tallies, field: Field, feature: str) -> "LevelOrder":
        key, rows = field.key, tallies.counts[field.key].rows
        order = (
            by_frequency(tallies, key, field.notations)
            if settings.order == "frequency"
            else by_value(tallies.vocabulary, key, field.notations)
        )
        order = order[rows[order] > 0]
        declared = tallies.orders.get(key[0]) if len(key) == 1 else None
        if declared is not None:
            others = order[~np.isin(order, declared)]
            if not isinstance(settings.order, str):
                _require_listed(settings, tallies, field, others)
            # An ordinal code keeps its declared place, whether or not training had the level.
            order = np.concatenate(
                [declared if feature == "ordinal" else declared[rows[declared] > 0], others]
            )
        rare = Pool.of(
            tallies, key, settings.min_count, settings.max_levels, notations=field.notations
        ).rare
        if rare is None:
            return cls(order, order[:0], len(rows))
        return cls(order[~rare[order]], np.flatnonzero(rare), len(rows))

    def __len__(self) -> int:
        return len(self.order) + bool(len(self.pooled))

    def dropped(self, drop: str | None) -> int:
        return int(drop == "first" or (drop == "if_binary" and len(self) == 2))

    def lookup(self, field: Field, unseen: float, first: int = 0) -> Lookup:
        table = np.full(self.levels + 1, unseen)
        table[self.order], table[self.pooled] = (
            np.arange(len(self.order)) - first,
            len(self.order) - first,
        )
        return Lookup(field.key, table)

    def codes(self, places: Codes) -> Codes:
        """The level at each place; UNSEEN for the pool and for anything else."""
        known = (places >= 0) & (places < len(self.order))
        return np.append(self.order, UNSEEN)[np.where(known, places, -1)]


def ordinal_output(settings: Settings, tallies: Tallies, field: Field) -> Output:
    unseen = -1.0 if settings.unseen_value is None else settings.unseen_value
    dtype = "int32" if unseen.is_integer() and abs(unseen) < 2**31 else float_type(settings)
    lookup = LevelOrder.of(settings, tallies, field, "ordinal").lookup(field, unseen)
    return Output(output_name(settings, field, "ordinal"), "ordinal", field.name, (lookup,), dtype)


def onehot_output(settings: Settings, tallies: Tallies, field: Field) -> Output:
    places = LevelOrder.of(settings, tallies, field, "onehot")
    if len(places) > MAX_OUTPUT_COLUMNS and not settings.sparse:
        raise CatfoldError(
            f"column {field.name!r} would give {len(places):,} indicator columns, over the limit "
            "of "
            f"{MAX_OUTPUT_COLUMNS:,}. "
            "Set max_levels, min_count or sparse=True, or use target encoding."
        )
    first = places.dropped(settings.drop)
    names = _indicator_names(tallies, field, places)[first:]
    lookups = (places.lookup(field, -1.0, first),)
    return Output(f"{field.name}_onehot", "onehot", field.name, lookups, "int32", indicators=names)


def _indicator_names(tallies: Tallies, field: Field, places: LevelOrder) -> tuple[str, ...]:
    order = to_arrow(places.order)
    parts = [
        ["missing" if value is None else spell(value) for value in values.take(order).to_pylist()]
        for values in tallies.vocabulary.decode(field.key).values()
    ]
    texts = [*map("_".join, zip(*parts, strict=True)), *["other"] * bool(len(places.pooled))]
    names = [f"{field.name}_{safe_text(text).replace(' ', '_')}" for text in texts]
    if len(taken := set(names)) == len(names):
        return tuple(names)
    repeats: dict[str, int] = {}
    for place, name in enumerate(names):
        repeats[name] = repeats.get(name, 0) + 1
        while repeats[name] > 1 and names[place] == name:
            if (numbered := f"{name}_{repeats[name]}") in taken:
                repeats[name] += 1
            else:
                names[place] = numbered
                taken.add(numbered)
    return tuple(names)


def _require_listed(settings: Settings, tallies: Tallies, field: Field, others: Codes) -> None:
    given = not isinstance(settings.order, dict) or any(
        field.name in (str(column), f"x{column}") for column in settings.order
    )
    unlisted = tallies.vocabulary.levels[field.key].values.take(to_arrow(others)).drop_null()
    if given and len(unlisted):
        raise CatfoldError(
            f"column {field.name!r} has levels that `order` does not list: "
            f"{quote(unlisted.to_pylist())}. Add them to the list."
        )
