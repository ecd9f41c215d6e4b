"""Features from a level's place in an order: ordinal codes and one-hot indicators."""

from dataclasses import dataclass

import numpy as np

from catfold.core.arrays import UNSEEN, Codes, to_arrow
from catfold.core.features.naming import float_type, output_name, safe_text
from catfold.core.features.pooling import Pool, by_frequency, by_value
from catfold.core.ledger import Ledger
from catfold.core.levels.values import spell
from catfold.core.limits import MAX_OUTPUT_COLUMNS
from catfold.core.output import Lookup, Output
from catfold.core.plan import Subject
from catfold.core.settings import Settings
from catfold.errors import CatfoldError, quote


@dataclass(frozen=True)
class Places:
    """The levels that have a place of their own, in order. Pooled levels share the next place."""

    order: Codes
    pooled: Codes
    levels: int

    @classmethod
    def of(cls, settings: Settings, ledger: Ledger, subject: Subject, feature: str) -> "Places":
        key, rows = subject.key, ledger.counts[subject.key].rows
        order = (
            by_frequency(ledger, key, subject.notations)
            if settings.order == "frequency"
            else by_value(ledger.vocabulary, key, subject.notations)
        )
        order = order[rows[order] > 0]
        declared = ledger.orders.get(key[0]) if len(key) == 1 else None
        if declared is not None:
            others = order[~np.isin(order, declared)]
            if not isinstance(settings.order, str):
                _require_listed(settings, ledger, subject, others)
            # An ordinal code keeps its declared place, whether or not training had the level.
            order = np.concatenate(
                [declared if feature == "ordinal" else declared[rows[declared] > 0], others]
            )
        rare = Pool.of(
            ledger, key, settings.min_count, settings.max_levels, notations=subject.notations
        ).rare
        if rare is None:
            return cls(order, order[:0], len(rows))
        return cls(order[~rare[order]], np.flatnonzero(rare), len(rows))

    def __len__(self) -> int:
        return len(self.order) + bool(len(self.pooled))

    def dropped(self, drop: str | None) -> int:
        return int(drop == "first" or (drop == "if_binary" and len(self) == 2))

    def lookup(self, subject: Subject, unseen: float, first: int = 0) -> Lookup:
        table = np.full(self.levels + 1, unseen)
        table[self.order], table[self.pooled] = (
            np.arange(len(self.order)) - first,
            len(self.order) - first,
        )
        return Lookup(subject.key, table)

    def codes(self, places: Codes) -> Codes:
        """The level at each place; UNSEEN for the pool and for anything else."""
        known = (places >= 0) & (places < len(self.order))
        return np.append(self.order, UNSEEN)[np.where(known, places, -1)]


def ordinal_output(settings: Settings, ledger: Ledger, subject: Subject) -> Output:
    unseen = -1.0 if settings.unseen_value is None else settings.unseen_value
    dtype = "int32" if unseen.is_integer() and abs(unseen) < 2**31 else float_type(settings)
    lookup = Places.of(settings, ledger, subject, "ordinal").lookup(subject, unseen)
    return Output(
        output_name(settings, subject, "ordinal"), "ordinal", subject.name, (lookup,), dtype
    )


def onehot_output(settings: Settings, ledger: Ledger, subject: Subject) -> Output:
    places = Places.of(settings, ledger, subject, "onehot")
    if len(places) > MAX_OUTPUT_COLUMNS and not settings.sparse:
        raise CatfoldError(
            f"column {subject.name!r} would give {len(places):,} indicator columns, over the limit "
            "of "
            f"{MAX_OUTPUT_COLUMNS:,}. "
            "Set max_levels, min_count or sparse=True, or use target encoding."
        )
    first = places.dropped(settings.drop)
    names = _indicator_names(ledger, subject, places)[first:]
    lookups = (places.lookup(subject, -1.0, first),)
    return Output(
        f"{subject.name}_onehot", "onehot", subject.name, lookups, "int32", indicators=names
    )


def _indicator_names(ledger: Ledger, subject: Subject, places: Places) -> tuple[str, ...]:
    order = to_arrow(places.order)
    parts = [
        ["missing" if value is None else spell(value) for value in values.take(order).to_pylist()]
        for values in ledger.vocabulary.decode(subject.key).values()
    ]
    texts = [*map("_".join, zip(*parts, strict=True)), *["other"] * bool(len(places.pooled))]
    names = [f"{subject.name}_{safe_text(text).replace(' ', '_')}" for text in texts]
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


def _require_listed(settings: Settings, ledger: Ledger, subject: Subject, others: Codes) -> None:
    given = not isinstance(settings.order, dict) or any(
        subject.name in (str(column), f"x{column}") for column in settings.order
    )
    unlisted = ledger.vocabulary.levels[subject.key].values.take(to_arrow(others)).drop_null()
    if given and len(unlisted):
        raise CatfoldError(
            f"column {subject.name!r} has levels that `order` does not list: "
            f"{quote(unlisted.to_pylist())}. Add them to the list."
        )
