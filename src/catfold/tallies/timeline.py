"""When the learned rows took place: enough to know the newest, also once some are forgotten."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Floats, Numbers, sum_by

# The newest distinct times that are kept: where values depend on the newest row, and where only a
# warning does.
MOST_TIMES, FEW_TIMES = 100_000, 1_000


class Batch(NamedTuple):
    """The rows of one fit or update."""

    newest: int | float
    known: int | float | None  # when the last of its labels was, if it has any
    rows: int


@dataclass(frozen=True)
class Timeline:
    kind: str  # numbers, or times with or without a zone, which are microseconds here
    times: Numbers  # ascending: all that lie after `cut`
    rows: Floats  # at each of them
    batches: tuple[Batch, ...]  # in the order that they came
    most: int
    cut: int | float | None = None
    erased: int | float | None = None  # the newest row that was forgotten, but not with its batch
    # For each window that has let periods go, the first that it keeps.
    since: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: str, times: Numbers, rows: Floats, batch: Batch, most: int) -> Timeline:
        """From the newest distinct times of one batch: all, or more than `most`."""
        return cls(kind, times, rows, (batch,), most)._thinned()

    @property
    def newest(self) -> int | float | None:
        """None if it may have been forgotten, and those before it were not kept."""
        if len(self.times):
            newest: int | float = self.times[-1].item()
            return newest
        newest = max((batch.newest for batch in self.batches), default=-math.inf)
        return newest if newest > _or_never(self.erased) else None

    @property
    def last_known(self) -> int | float | None:
        """When the newest label was known."""
        if (newest := self.newest) is None:
            return None
        known = (x.known - max(x.newest - newest, 0) for x in self.batches if x.known is not None)
        return max(known, default=None)

    def merge(self, other: Timeline, later: bool) -> Timeline:
        """`later` rows are another batch, and else more of the same."""
        batches = (*self.batches, *other.batches)
        if not later:
            newest, known, rows = zip(*batches, strict=True)
            batches = (Batch(max(newest), max(known, key=_or_never), sum(rows)),)
        both = {**self.since, **other.since}
        since = {name: max(first, self.since.get(name, first)) for name, first in both.items()}
        erased = max(self.erased, other.erased, key=_or_never)
        return replace(self._plus(other, 1), batches=batches, erased=erased, since=since)._thinned()

    def holds(self, other: Timeline) -> bool:
        """Whether the rows of `other` can be among these, as far as times are kept."""
        return not len(other._plus(self, -1).times)

    def without(self, other: Timeline) -> Timeline:
        """`other` is of one batch."""
        (batch,), batches, erased = other.batches, list(self.batches), self.erased
        if batch in batches and len(batches) > 1:
            batches.remove(batch)
        else:
            erased = max(erased, batch.newest, key=_or_never)
        return replace(self._plus(other, -1), batches=tuple(batches), erased=erased)

    def _plus(self, other: Timeline, sign: int) -> Timeline:
        if other.kind != self.kind:
            raise CatfoldError(
                f"the time column held {self.kind} before, but holds {other.kind} now. "
                "Convert it to the same kind."
            )
        times, places = np.unique(np.append(self.times, other.times), return_inverse=True)
        rows = sum_by(places, np.append(self.rows, sign * other.rows), len(times))
        cut = max(self.cut, other.cut, key=_or_never)
        kept = (rows > 0) & (cut is None or times > cut)
        return replace(self, times=times[kept], rows=rows[kept], cut=cut)

    def _thinned(self) -> Timeline:
        if (more := len(self.times) - self.most) <= 0:
            return self
        times, rows = self.times[more:].copy(), self.rows[more:].copy()
        return replace(self, times=times, rows=rows, cut=self.times[more - 1].item())


def _or_never(time: int | float | None) -> int | float:
    return -math.inf if time is None else time
