"""Unseen levels that must not pass in silence, or be mistaken for known ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from catfold.core.arrays import UNSEEN, Mask
from catfold.core.features.places import Places
from catfold.core.ledger import Ledger
from catfold.core.output import Output
from catfold.core.plan import Plan, Subject
from catfold.core.settings import Settings
from catfold.errors import CatfoldError, quote, warn


@dataclass(frozen=True, eq=False)
class Watch:
    """A subject whose unseen levels are an error if `strict`, and else get a warning."""

    subject: Subject
    unknown: Mask  # for each code, then UNSEEN: whether training gave it no value
    strict: bool

    def error(self, rows: int, cells: Sequence[Sequence[object]]) -> CatfoldError:
        examples = list(dict.fromkeys(tuple(row) if len(row) > 1 else row[0] for row in cells))
        return CatfoldError(
            f"column {self.subject.name!r} has {rows:,} unseen values, such as "
            f"{quote(examples[:5])}. "
            "Fit on data that has them, or set `unseen` to a value for them."
        )

    def warn(self) -> None:
        # Always the same words, so that a service or a loop over batches hears them once.
        warn(
            f"column {self.subject.name!r} has unseen values, whose indicators are all zeros, like "
            "those of the level that `drop` leaves out. Set drop=None to tell them apart, or "
            "unseen='error' to refuse them."
        )


def watches(
    settings: Settings, plan: Plan, ledger: Ledger, outputs: Sequence[Output]
) -> Iterator[Watch]:
    # New combinations are to be expected in a cross that the user did not ask for.
    for subject in (s for s in plan.subjects if settings.unseen == "error" and s.gain is None):
        unknown = np.append(ledger.counts[subject.key].rows == 0, True)
        if "ordinal" in settings.feature_names and len(subject.key) == 1:
            unknown[ledger.orders.get(subject.key[0], [])] = False
        yield Watch(subject, unknown, strict=True)
    subjects = {subject.name: subject for subject in plan.subjects}
    for output in (o for o in outputs if settings.drop and o.feature == "onehot"):
        (lookup,) = output.lookups
        unknown = np.append(ledger.counts[lookup.key].rows == 0, True)
        if np.any(lookup.values[~unknown] < 0):  # a known level has no indicator
            yield Watch(subjects[str(output.subject)], unknown, strict=False)


def collisions(
    settings: Settings, plan: Plan, ledger: Ledger, outputs: Sequence[Output]
) -> Iterator[str]:
    """The subjects in which an unseen level gets the ordinal code of a known one."""
    subjects = {subject.name: subject for subject in plan.subjects}
    for output in (o for o in outputs if o.feature == "ordinal"):
        code, subject = float(output.table[UNSEEN]), subjects[str(output.subject)]
        could_be_a_code = code.is_integer() and code >= 0
        if could_be_a_code and code < len(Places.of(settings, ledger, subject, "ordinal")):
            yield subject.name
