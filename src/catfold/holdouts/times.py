"""The columns that `Past` names, as numbers on one scale."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.holdouts import spans
from catfold.holdouts.past import Past, columns_of, given_spans
from catfold.kernels.arrays import Codes, Column, Mask, Numbers, ordinary, to_numpy
from catfold.keys.dates import iso_times
from catfold.keys.values import is_number, is_text, type_name

NUMBERS, ZONED = "numbers", "times with a zone"


@dataclass(frozen=True)
class Scale:
    """What ticks are: a column's own numbers, or else microseconds or nanoseconds."""

    kind: str
    nanoseconds: bool = False

    @classmethod
    def of(cls, past: Past, types: Mapping[str, pa.DataType]) -> Scale:
        """That of these time columns, if they and the spans agree."""
        kinds = {name: _kind(name, kind) for name, kind in types.items()}
        if len(set(kinds.values())) > 1:
            found = " but ".join(f"column {name!r} holds {kind}" for name, kind in kinds.items())
            raise CatfoldError(f"{found}. Convert one of them.")
        kind, delay = kinds[past.time], spans.length(past.delay)
        for parameter, span in [("delay", past.delay)] * bool(delay) + given_spans(past):
            if (kind == NUMBERS) == isinstance(spans.length(span), timedelta):
                wanted = "a number" if kind == NUMBERS else "a span with a unit, such as '8h'"
                raise CatfoldError(
                    f"column {past.time!r} holds {kind}, but {parameter} is {span!r}. "
                    f"Give the {parameter} as {wanted}."
                )
            if parameter == "window" and delay and delay >= spans.length(span):
                raise CatfoldError(
                    f"with a delay of {past.delay!r}, no label is known while its row is in the "
                    f"window of {span!r}, which runs from the row's time. Give a longer window."
                )
        return cls(kind, any(getattr(own, "unit", None) == "ns" for own in types.values()))

    @property
    def ticks(self) -> int:
        """In the unit of spans and of what is learned, which for times is a microsecond."""
        return 1_000 if self.nanoseconds else 1

    def coarse(self, ticks: Any) -> Any:
        return ticks // self.ticks if self.nanoseconds else ticks

    def delay(self, past: Past) -> int | float:
        return spans.in_ticks(past.delay or 0, self.nanoseconds)


@dataclass(frozen=True)
class Moments:
    """When each row is encoded, and when its label is known."""

    scale: Scale
    asked: Numbers
    known: Numbers
    in_step: bool  # labels come in the order of their rows
    pending: Mask | None = None  # rows whose label is yet to come

    @classmethod
    def of(
        cls, past: Past, table: Mapping[str, Column], unlabelled: Callable[[], Mask | bool]
    ) -> Moments:
        columns = {name: typed(name, table[name]) for name in columns_of(past)}
        types = {x: own.type for x, own in columns.items() if own.null_count < len(own)}
        if past.time not in types and len(columns[past.time]):
            raise missing_times(past.time, len(columns[past.time]))
        scale = Scale.of(past, types) if types else Scale(NUMBERS)
        asked, missing = ticks_of(past.time, columns[past.time], scale)
        if missing is not None:
            raise missing_times(past.time, int(missing.sum()))
        if past.known_at is None:
            return cls(scale, asked, after(asked, scale.delay(past)), True)
        known, pending = ticks_of(past.known_at, columns[past.known_at], scale)
        if pending is not None:
            if labelled := np.count_nonzero(pending & np.logical_not(unlabelled())):
                raise never_known(past, int(labelled))
            known = np.where(pending, asked, known)
        if early := np.count_nonzero(known < asked):
            raise known_too_early(past, int(early))
        return cls(scale, asked, known, False, pending)

    def take(self, rows: Codes | slice) -> Moments:
        asked = self.asked[rows]
        known = asked if self.known is self.asked else self.known[rows]
        return Moments(self.scale, asked, known, self.in_step)


def after(ticks: Numbers, span: int | float) -> Numbers:
    if ticks.dtype.kind != "i" or (isinstance(span, float) and not span.is_integer()):
        return ticks + span
    span = min(int(span), 2**63 - 1)  # the end of time must not wrap around
    return np.minimum(ticks, 2**63 - 1 - span) + span if span else ticks


def typed(name: str, column: Column) -> Column:
    """Text as the times that it spells."""
    column = ordinary(column)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if is_text(kind):
        return iso_times(name, column)
    return column if kind == column.type else column.cast(kind)


def ticks_of(name: str, column: Column, scale: Scale) -> tuple[Numbers, Mask | None]:
    """And where they are missing, if anywhere."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64), np.ones(len(column), bool) if len(column) else None
    if scale.kind != NUMBERS:
        kind = pa.timestamp("ns" if scale.nanoseconds else "us", getattr(column.type, "tz", None))
        try:
            column = column.cast(kind).cast(pa.int64())
        except pa.ArrowInvalid:
            raise CatfoldError(
                f"time column {name!r} has a time beyond what nanoseconds hold. "
                "Convert the other to microseconds."
            ) from None
    if column.type == pa.uint64() and to_numpy(column).max(initial=0) >= 1 << 63:
        raise CatfoldError(f"time column {name!r} passes 2**63. Subtract its least value.")
    if pa.types.is_integer(column.type):
        missing = to_numpy(column.is_null()) if column.null_count else None
        return to_numpy(column.cast(pa.int64())), missing
    ticks = to_numpy(column.cast(pa.float64()), np.nan)
    return ticks, None if (finite := np.isfinite(ticks)).all() else ~finite


def missing_times(name: str, rows: int) -> CatfoldError:
    return CatfoldError(
        f"time column {name!r} is missing in {rows:,} rows. Fill in or drop those rows."
    )


def never_known(past: Past, rows: int) -> CatfoldError:
    return CatfoldError(
        f"time column {past.known_at!r} is missing in {rows:,} rows that have a label. "
        "Fill it in or, if the label is yet to come, leave that missing too."
    )


def known_too_early(past: Past, rows: int) -> CatfoldError:
    return CatfoldError(
        f"column {past.known_at!r} is before column {past.time!r} in {rows:,} rows, which "
        "would see their own labels. Correct or drop those rows."
    )


def _kind(name: str, kind: pa.DataType) -> str:
    if is_number(kind):
        return NUMBERS
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return ZONED if getattr(kind, "tz", None) else "times without a zone"
    raise CatfoldError(
        f"time column {name!r} holds {type_name(kind)}. Convert it to datetimes or numbers."
    )
