"""Unseen levels that must not pass in silence, or be mistaken for known ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.order import LevelOrder
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN, Mask
from catfold.model.plan import Field, Plan
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True, eq=False)
class Watch:
    """A field whose unseen levels are an error if `strict`, and else get a warning."""

    field: Field
    unknown: Mask  # for each code, then UNSEEN: whether training gave it no value
    strict: bool

    def error(self, rows: int, cells: Sequence[Sequence[object]]) -> CatfoldError:
        examples = list(dict.fromkeys(tuple(row) if len(row) > 1 else row[0] for row in cells))
        return CatfoldError(
            f"column {self.field.name!r} has {rows:,} unseen values, such as "
            f"{quote(examples[:5])}. "
            "Fit on data that has them, or set `unseen` to a value for them."
        )

    def warn(self) -> None:
        # Always the same words, so that a service or a loop over batches hears them once.
        warn(
            f"column {self.field.name!r} has unseen values, whose indicators are all zeros, like "
            "those of the level that `drop` leaves out. Set drop=None to tell them apart, or "
            "unseen='error' to refuse them."
        )


def watches(
    settings: Settings, plan: Plan, tallies: Tallies, outputs: Sequence[Output]
) -> Iterator[Watch]:
    # New combinations are to be expected in a cross that the user did not ask for.
    for field in (s for s in plan.fields if settings.unseen == "error" and s.gain is None):
        unknown = np.append(tallies.counts[field.key].rows == 0, True)
        if "ordinal" in settings.feature_names and len(field.key) == 1:
            unknown[tallies.orders.get(field.key[0], [])] = False
        yield Watch(field, unknown, strict=True)
    fields = {field.name: field for field in plan.fields}
    for output in (o for o in outputs if settings.drop and o.feature == "onehot"):
        (lookup,) = output.lookups
        unknown = np.append(tallies.counts[lookup.key].rows == 0, True)
        if np.any(lookup.values[~unknown] < 0):  # a known level has no indicator
            yield Watch(fields[str(output.field)], unknown, strict=False)


def collisions(
    settings: Settings, plan: Plan, tallies: Tallies, outputs: Sequence[Output]
) -> Iterator[str]:
    """The fields in which an unseen level gets the ordinal code of a known one."""
    fields = {field.name: field for field in plan.fields}
    for output in (o for o in outputs if o.feature == "ordinal"):
        code, field = float(output.table[UNSEEN]), fields[str(output.field)]
        could_be_a_code = code.is_integer() and code >= 0
        if could_be_a_code and code < len(LevelOrder.of(settings, tallies, field, "ordinal")):
            yield field.name
