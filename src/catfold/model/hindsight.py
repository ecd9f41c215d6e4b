"""Recognising rows that come to `transform` from before the newest label of a fit under `Past`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from catfold.errors import CatfoldError, LeakageWarning, warn
from catfold.holdouts.past import Past
from catfold.holdouts.spans import MICROSECOND
from catfold.holdouts.times import NUMBERS, ZONED, Scale, ticks_of, typed
from catfold.kernels.arrays import Column
from catfold.keys.values import parse, plain
from catfold.tallies.recency import DAY
from catfold.tallies.timeline import Timeline


@dataclass(frozen=True)
class Hindsight:
    """No value depends on these times, so any that cannot be read are passed over."""

    column: str
    kind: str
    last_known: int | float

    @classmethod
    def of(cls, past: Past | None, timeline: Timeline | None) -> Hindsight | None:
        if past is None or timeline is None or (last := timeline.last_known) is None:
            return None
        return cls(past.time, timeline.kind, last)

    def sees(self, read: Callable[[str], Column]) -> bool:
        """Whether any of a table's rows is too early."""
        with suppress(CatfoldError):
            column = typed(self.column, read(self.column))
            scale = Scale.of(Past(self.column), {self.column: column.type})
            ticks, missing = ticks_of(self.column, column, scale)
            ticks = ticks if missing is None else ticks[~missing]
            return len(ticks) > 0 and self.sees_from(ticks.min().item(), scale)
        return False

    def sees_from(self, first: int | float, scale: Scale) -> bool:
        if (scale.kind == NUMBERS) != (self.kind == NUMBERS):
            return False
        unknown_offset = 0 if scale.kind == self.kind else DAY  # only one side has a zone
        return bool(scale.coarse(first) < self.last_known - unknown_offset)

    def sees_one(self, cell: Any) -> bool:
        time = plain(cell)
        if isinstance(time, str):
            time = parse(time, "zoned datetime" if self.kind == ZONED else "datetime")
        try:
            return bool(time < self._moment)
        except TypeError:
            return False

    def warn(self) -> None:
        # Always the same words, so that a service or a loop over batches hears them once.
        warn(
            f"column {self.column!r} has times before {self._moment}, when the newest label was "
            "known, so those rows see the future. Encode them as training rows, with fit_transform "
            "or `catfold encode`, or fit only on the labels known by their time.",
            LeakageWarning,
        )

    @cached_property
    def _moment(self) -> Any:
        if self.kind == NUMBERS:
            return self.last_known
        epoch = datetime(1970, 1, 1, tzinfo=UTC if self.kind == ZONED else None)
        with suppress(OverflowError):
            return epoch + self.last_known * MICROSECOND
        return (datetime.max if self.last_known > 0 else datetime.min).replace(tzinfo=epoch.tzinfo)
