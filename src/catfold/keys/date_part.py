"""A part of a date or time as a level: its weekday, hour, month and so on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, lru_cache, partial
from re import match
from typing import Any, Self, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold import hints
from catfold.errors import CatfoldError, quote
from catfold.kernels.arrays import Column, Numbers, gather, take, to_arrow, to_numpy
from catfold.keys.date_sql import date_part_sql
from catfold.keys.dates import BLANK, HEAD_ROWS
from catfold.keys.distinct import distinct
from catfold.keys.parts import Part
from catfold.keys.roles import Contents
from catfold.keys.values import SPACES, Spelling, is_text, matches, parse, plain, without_views
from catfold.publishing import public, without_defaults


def _iso_weekday(times: Any, xp: Any = None) -> Any:
    return (times.weekday() + 6) % 7 + 1  # Sunday is 0 on Spark


def _iso_week(times: Any, xp: Any) -> Any:
    """A week belongs to the year of its Thursday."""

    def days_before(year: Any) -> Any:
        return 365 * year + (year - 1) // 4 - (year - 1) // 100 + (year - 1) // 400

    year, day = times.year(), times.ordinal_day() + 4 - _iso_weekday(times)
    last, this = (days_before(x + 1) - days_before(x) for x in (year - 1, year))
    return (xp.where(day < 1, day + last, xp.where(day > this, 1, day)) + 6) // 7


# Each unit on each route, where it is not simply the function or attribute of its name.
_ARROW = {
    "week": pc.iso_week,
    "dayofyear": pc.day_of_year,
    "weekday": partial(pc.day_of_week, count_from_zero=False),
}
_PYTHON: dict[str, Callable[[datetime], int]] = {
    "quarter": lambda moment: (moment.month + 2) // 3,
    "week": lambda moment: moment.isocalendar().week,
    "dayofyear": lambda moment: moment.timetuple().tm_yday,
    "weekday": lambda moment: moment.isoweekday(),
}
_NARWHALS: dict[str, Callable[[Any, Any], Any]] = {
    "quarter": lambda times, xp: (times.month() + 2) // 3,
    "week": _iso_week,
    "dayofyear": lambda times, xp: times.ordinal_day(),
    "weekday": _iso_weekday,
}
_UNITS = get_args(hints.DateUnit.__value__)
# Python would take any mark after the date, even an offset's sign, for the start of a time.
_ISO = r"\d{4}-?(\d\d-?\d\d|W\d\d(-?\d)?)([Tt ]|$)"
_UTC = r"((Etc/)?(UTC|UCT|GMT|Zulu|Universal)|Z|[+-]00:?00)$"
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), 86_400


@public
@dataclass(frozen=True, repr=False)
class DatePart(Part):
    """A part of a date or time, to encode wherever a column's name may stand.

    It is called ``<column>_<unit>``, and its outputs follow the table's columns. The column itself
    stays. A missing date gives the missing level.

    Parameters
    ----------
    column : column name
        It holds dates, datetimes, or text that spells them as ISO 8601 does.
    unit : {"year", "quarter", "month", "week", "dayofyear", "day", "weekday", "hour", "minute"}
        "day" is that of the month. Weeks and weekdays are ISO's, so Monday is 1.
    zone : str, optional
        For times with a zone: the one in which to read them, such as "Europe/Paris". By default
        that of the column in the fit, or UTC for text with an offset. Later times are converted
        to it. Times with and without a zone never stand in for each other.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"booked": pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-13"])})
    >>> cf.FrequencyEncoder(cf.DatePart("booked", "weekday"), normalize=False).fit_transform(X)
          booked  booked_weekday
    0 2024-01-01             2.0
    1 2024-01-08             2.0
    2 2024-01-13             1.0
    """

    unit: hints.DateUnit
    zone: str | None = None

    kind, options, reads_times = "date", ("unit", "zone"), True
    __repr__ = without_defaults

    def __post_init__(self) -> None:
        if not (isinstance(self.unit, str) and self.unit in _UNITS):
            raise CatfoldError(
                f"column {self.column!r} has no part {self.unit!r}. Give one of {quote(_UNITS, 9)}."
            )
        try:
            _rules(self.zone)
        except KeyError, OSError, TypeError, ValueError:
            raise CatfoldError(
                f"zone={self.zone!r} is not known. Give a name such as 'Europe/Paris', or '+02:00'."
            ) from None

    @property
    def name(self) -> str:
        return f"{self.column}_{self.unit}"

    def learn(self, contents: Contents) -> Self:
        head = contents.head([self.source])[self.source]
        if pa.types.is_timestamp(head.type):
            return replace(self, zone=_usual_name(self.zone or head.type.tz))
        rows = np.flatnonzero(to_numpy(head.is_valid()))[:HEAD_ROWS]
        values = distinct(take(head, rows), self.source, Spelling(trim=True))[0]
        texts = filter(None, values.to_pylist()) if is_text(values.type) else ()
        has_offset = any(parse(text, "zoned datetime") for text in texts)
        own = "UTC" if has_offset else getattr(values.type, "tz", None)
        return replace(self, zone=_usual_name(self.zone or own))

    def array(self, cells: Column) -> Column:
        cells = self._parsed(cells)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return (_ARROW.get(self.unit) or getattr(pc, self.unit))(self._local(cells))
        values, codes = distinct(cells, self.source, Spelling(trim=True))
        if is_text(values.type):
            blank = matches(values, BLANK)
            values = self._parsed(values.take(to_arrow(np.arange(len(values)), blank)))
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return self.array(values).take(to_arrow(codes))
        return pa.array(map(self.one, values.to_pylist()), pa.int64()).take(to_arrow(codes))

    def one(self, cell: object) -> int | None:
        moment = plain(cell)
        if moment is None or (isinstance(moment, str) and match(BLANK, moment)):
            return None
        if isinstance(moment, str) and match(_ISO, text := moment.strip(SPACES)):
            moment = parse(text, "datetime") or parse(text, "zoned datetime")
        if not isinstance(moment, datetime):
            raise CatfoldError(
                f"column {self.column!r} holds {quote([cell])}, which has no {self.unit}. "
                "Convert it to datetimes, or write it as 2024-01-31 17:45."
            )
        self._require_zone(moment.tzinfo is not None)
        try:
            moment = moment.astimezone(_rules(self.zone)) if self.zone else moment
        except OverflowError:  # the zone takes it out of the years 1 to 9999
            return int(self.array(pa.array([moment], pa.timestamp("us", "UTC")))[0].as_py())
        return _PYTHON[self.unit](moment) if self.unit in _PYTHON else getattr(moment, self.unit)

    def expr(self, cell: Any, kind: pa.DataType, xp: Any) -> Any:
        # Engines read a time in the column's zone, and not all give a date an hour.
        same_zone = pa.types.is_timestamp(kind) and _usual_name(kind.tz) == self.zone
        of_date = pa.types.is_date(kind) and not self.zone and self.unit not in ("hour", "minute")
        if kind == pa.timestamp("ns"):  # DuckDB would round 23:59:59.9999999 up
            cell = xp.where(cell.dt.nanosecond() > 999_999_000, cell.dt.offset_by("-1ms"), cell)
        elif kind in (pa.timestamp("s"), pa.timestamp("ms")):  # and overflow on these after 2262
            cell = cell.dt.offset_by("0s")
        compute = _NARWHALS.get(self.unit, lambda times, xp: getattr(times, self.unit)())
        return compute(cell.dt, xp) if same_zone or of_date else None

    def sql(self, cell: str, dialect: str) -> str | None:
        return None if self.zone else date_part_sql(cell, self.unit, dialect)

    def _parsed(self, cells: Column) -> Column:
        """Text as times, if Arrow reads it all. Python reads more forms, and words the error."""
        with suppress(pa.ArrowInvalid):
            if is_text(cells.type):
                return without_views(cells).cast(pa.timestamp("us", self.zone and "UTC"))
        return cells

    def _require_zone(self, has_zone: bool) -> None:
        if has_zone != (self.zone is not None):
            wanted = f"in zone {self.zone!r}" if self.zone else "without a zone"
            raise CatfoldError(
                f"column {self.column!r} holds times with{'' if has_zone else 'out'} a zone, but "
                f"its {self.unit} is read {wanted}. "
                "Give all times a zone and name it in `zone`, or give none a zone."
            )

    def _local(self, times: Column) -> Column:
        """As the zone's clocks show them. Arrow's own rules for summer time end in 2037."""
        if times.null_count == len(times):
            return pa.nulls(len(times), pa.timestamp("s"))
        self._require_zone(getattr(times.type, "tz", None) is not None)
        if pa.types.is_date(times.type):
            return times.cast(pa.timestamp("ms"))
        if self.zone in (None, "UTC"):
            return times.cast(pa.timestamp(times.type.unit))
        seconds = to_numpy(times.cast(pa.int64())) // _TICKS_A_SECOND[times.type.unit]
        days, codes = distinct(to_arrow(seconds // _DAY * _DAY), self.source, Spelling())
        first, last = (self._offsets(to_numpy(days) + second) for second in (0, _DAY))
        offsets, changing = gather(first, codes), gather(first != last, codes)
        offsets[changing] = self._offsets(seconds[changing])
        return to_arrow(seconds + offsets, to_numpy(times.is_null())).cast(pa.timestamp("s"))

    def _offsets(self, seconds: Numbers) -> Numbers:
        inside = seconds.clip(-719_160 * _DAY, 2_932_895 * _DAY).tolist()  # the years 1 to 9999
        return np.array([_offset(self.zone, second) for second in inside], np.int64)


@lru_cache(1 << 14)
def _offset(zone: str | None, second: int) -> int:
    offset = (_EPOCH + timedelta(seconds=second)).astimezone(_rules(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _usual_name(zone: str | None) -> str | None:
    return "UTC" if zone and match(_UTC, zone) else zone


@cache
def _rules(zone: str | None) -> tzinfo | None:
    if _usual_name(zone) == "UTC" or zone is None:
        return UTC
    return datetime.strptime(zone, "%z").tzinfo if match("[+-]", zone) else ZoneInfo(zone)
