"""The holdout for rows in time."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column, Numbers, to_numpy
from catfold.keys.values import is_number, type_name


@dataclass(frozen=True)
class Past:
    """Encode each row from the labels known strictly before its `time`.

    A label is known at its row's `known_at`, or else at its row's time plus `delay`: a timedelta
    for dates and datetimes, a number for numbers.
    """

    time: str
    delay: Any = None
    known_at: str | None = None

    def __post_init__(self) -> None:
        delay = self.delay
        if isinstance(delay, np.timedelta64):
            delay = delay.astype("timedelta64[us]")
        delay = delay.item() if isinstance(delay, np.generic) else delay
        if delay is not None and self.known_at is not None:
            raise CatfoldError("Past takes `delay` or `known_at`, not both. Remove one.")
        zero = timedelta(0) if isinstance(delay, timedelta) else 0
        if delay is not None and not (isinstance(delay, timedelta | int | float) and delay >= zero):  # type: ignore[operator]
            raise CatfoldError(
                f"the delay after column {self.time!r} is {delay!r}. "
                "Give a timedelta or a number, of 0 or more."
            )
        object.__setattr__(self, "delay", delay)
        object.__setattr__(self, "time", str(self.time))
        object.__setattr__(self, "known_at", None if self.known_at is None else str(self.known_at))

    def moments(self, table: Mapping[str, Column]) -> tuple[Numbers, Numbers]:
        """When each row is encoded and when its label is known, on one scale."""
        columns = {name: table[name] for name in (self.time, self.known_at) if name is not None}
        unit = self.unit({name: column.type for name, column in columns.items()})
        ticks = {name: _ticks(name, column, unit) for name, column in columns.items()}
        asked = ticks[self.time]
        if self.known_at is None:
            delay = self.delay_in(unit)
            if asked.dtype.kind == "i" and isinstance(
                delay, int
            ):  # the end of time must not wrap around
                delay = min(delay, 2**63 - 1)
                return asked, np.minimum(asked, 2**63 - 1 - delay) + delay if delay else asked
            return asked, asked + delay
        if early := np.count_nonzero(ticks[self.known_at] < asked):
            raise self.known_too_early(int(early))
        return asked, ticks[self.known_at]

    def delay_in(self, unit: str | None) -> Any:
        if unit and self.delay:
            return self.delay // timedelta(microseconds=1) * (1_000 if unit == "ns" else 1)
        return self.delay or 0

    def unit(self, types: dict[str, pa.DataType]) -> str | None:
        """The unit that the time columns share, or None for numbers."""
        kinds = {name: _kind(name, kind) for name, kind in types.items()}
        if len(set(kinds.values())) > 1:
            found = " but ".join(f"column {name!r} holds {kind}" for name, kind in kinds.items())
            raise CatfoldError(f"{found}. Convert one of them.")
        numbers = kinds[self.time] == "numbers"
        if self.delay and numbers == isinstance(self.delay, timedelta):
            raise CatfoldError(
                f"column {self.time!r} holds {kinds[self.time]}, but delay is {self.delay!r}. "
                f"Give the delay as a {'number' if numbers else 'timedelta'}."
            )
        if numbers:
            return None
        return "ns" if any(getattr(kind, "unit", None) == "ns" for kind in types.values()) else "us"

    def known_too_early(self, rows: int) -> CatfoldError:
        return CatfoldError(
            f"column {self.known_at!r} is before column {self.time!r} in {rows:,} rows, which "
            "would "
            "see their own labels. Correct or drop those rows."
        )


def missing_times(name: str, rows: int) -> CatfoldError:
    return CatfoldError(
        f"time column {name!r} is missing in {rows:,} rows. Fill in or drop those rows."
    )


def _kind(name: str, kind: pa.DataType) -> str:
    if is_number(kind):
        return "numbers"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "times with a zone" if getattr(kind, "tz", None) else "times without a zone"
    raise CatfoldError(
        f"time column {name!r} holds {type_name(kind)}. Convert it to datetimes or numbers."
    )


def _ticks(name: str, column: Column, unit: str | None) -> Numbers:
    if unit:
        try:
            column = column.cast(pa.timestamp(unit, getattr(column.type, "tz", None))).cast(
                pa.int64()
            )
        except pa.ArrowInvalid:
            raise CatfoldError(
                f"time column {name!r} has a time beyond what nanoseconds hold. "
                "Convert the other to microseconds."
            ) from None
    ticks = to_numpy(column.cast(pa.int64() if pa.types.is_integer(column.type) else pa.float64()))
    if missing := column.null_count + (
        np.count_nonzero(~np.isfinite(ticks)) if ticks.dtype.kind == "f" else 0
    ):
        raise missing_times(name, int(missing))
    return ticks
