"""A 0/1 column for each level."""

from collections.abc import Iterator, Sequence
from itertools import count

from catfold.errors import CatfoldError
from catfold.features.field import Field, safe_text
from catfold.features.order import LevelOrder, Ordered
from catfold.features.output import Output
from catfold.kernels.arrays import Codes, Numbers, to_arrow
from catfold.kernels.limits import MAX_OUTPUT_COLUMNS
from catfold.keys.values import spell
from catfold.tallies.seats import POOL
from catfold.tallies.tallies import Tallies


class OneHot(Ordered):
    name, encoder, unseen_words = "onehot", "OneHotEncoder", ("zeros", "error")
    options = (*Ordered.options, "drop", "sparse")
    keeps_unused = False

    drop: str | None = None
    sparse: bool = False

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        places = self.places(field, tallies)
        if len(places) > MAX_OUTPUT_COLUMNS and not self.sparse:
            raise CatfoldError(
                f"column {field.name!r} would give {len(places):,} indicator columns, over the "
                f"limit of {MAX_OUTPUT_COLUMNS:,}. "
                "Set max_levels, min_count or sparse=True, or use target encoding."
            )
        first = self._dropped(places)
        names = _indicator_names(tallies, field, places)[first:]
        name, lookups = f"{field.name}_{self.name}", (places.lookup(field, -1.0, -first),)
        return [Output(name, self.name, field.name, lookups, "int32", indicators=names)]

    def unseen_warning(self, field: Field, tallies: Tallies) -> str:
        if not (self.drop and self._dropped(self.places(field, tallies))):
            return ""
        return (
            "whose indicators are all zeros, like those of the level that `drop` leaves out. "
            "Set drop=None to tell them apart, or unseen='error' to refuse them."
        )

    def invert(self, field: Field, tallies: Tallies, values: Sequence[Numbers]) -> Codes:
        places = self.places(field, tallies)
        return places.codes(values[0] + self._dropped(places))

    def _dropped(self, places: LevelOrder) -> int:
        return int(self.drop == "first" or (self.drop == "if_binary" and places.seats.fitted == 2))


def _indicator_names(tallies: Tallies, field: Field, places: LevelOrder) -> tuple[str, ...]:
    order = to_arrow(places.seats.levels)
    parts = [
        ["missing" if value is None else spell(value) for value in values.take(order).to_pylist()]
        for values in tallies.vocabulary.decode(field.key).values()
    ]
    spelt = map("_".join, zip(*parts, strict=True))
    texts = [
        next(spelt) if holder >= 0 else "other" if holder == POOL else f"erased_{place}"
        for place, holder in enumerate(places.seats.holders.tolist())
    ]
    names = [f"{field.name}_{safe_text(text).replace(' ', '_')}" for text in texts]
    if len(taken := set(names)) == len(names):
        return tuple(names)
    numbers: dict[str, Iterator[int]] = {}  # for the repeats of each name
    for place, name in enumerate(names):
        if name in numbers:
            names[place] = next(x for n in numbers[name] if (x := f"{name}_{n}") not in taken)
        else:
            numbers[name] = count(2)
    return tuple(names)
