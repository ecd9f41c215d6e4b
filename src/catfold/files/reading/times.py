"""Reading a column of dates or times from text."""

import re
from datetime import date, datetime
from functools import cache
from itertools import pairwise
from typing import Any

import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.files.reading.numbers import NA_MARKERS, trimmed_cells, without
from catfold.files.reading.source import AS_NUMBERS, ReadOptions
from catfold.kernels.arrays import Column, to_arrow
from catfold.keys.dates import as_iso_times
from catfold.keys.values import matches

_MOMENT = re.compile(
    r"(?P<day>.+?)(?:(?:T|,?\s+(?:at\s+)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?P<rest>:\d\d(?:[.,]\d+)?)?"
    r"\s*(?P<half>[AP]\.?M\.?)?\s*(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_ORNAMENTS = re.compile(  # a weekday, the "nd" of 2nd, the "t" of Sept
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b"
)
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d", "%d%b%Y")
_NO_DAY = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_PLAIN_ORDER = ("%Y %m %d", *_NAMED_MONTH, *_NO_DAY)
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
# Dates in digits that do not sort as numbers, by their format.
_DAY, _MONTH = "(?P<d>0?[1-9]|[12][0-9]|3[01])", "(?P<m>0?[1-9]|1[0-2])"
_DD, _MM = _DAY.replace("?[", "["), _MONTH.replace("?[", "[")
_YY, _YYYY, _HOUR = (
    "(?P<y>[0-9]{2})",
    "(?P<y>(19|20)[0-9]{2})",
    "(?P<t>[0-2][0-9]([0-5][0-9]){1,2})",
)
_IN_DIGITS = {
    "%Y%m": _YYYY + _MONTH,
    "%m%Y": _MONTH + _YYYY,
    "%d%m%y": _DAY + _MM + _YY,
    "%m%d%y": _MONTH + _DD + _YY,
    "%d%m%Y%H%M": _DAY + _MM + _YYYY + _HOUR,
    "%m%d%Y%H%M": _MONTH + _DD + _YYYY + _HOUR,
    "%Y.%m": f"{_YYYY}[.,]{_MONTH}",
    "%Y.%W": f"{_YYYY}[.,](?P<m>0?[1-9]|[1-4][0-9]|5[0-3])",
    "%y.%m": f"{_YY}[.,]{_MONTH}",
    "%m.%y": f"{_MM}[.,](?P<y>[1-3][0-9])",
    "%m%y": f"{_MM}(?P<y>[1-3][0-9])",
    "%d.%m": f"{_DD}[.,]{_MM}",
}


def spells_dates(name: str, column: Column, expected: bool, spaced: bool) -> bool:
    """Whether numbers such as 12.2023 or 31122023 are dates, which would not sort as numbers.

    Those that only may be, such as 311223, are refused if that would change their order. 20240131
    does sort, so it is a date only if one is `expected`, or if it matters how times are `spaced`.
    """
    texts = trimmed_cells(column)[0]
    texts = texts.filter(to_arrow(~matches(texts, NA_MARKERS))).drop_null()
    pattern = r"^([01]?[0-9]\.|[0-3]?[0-9]{3})(19|20)[0-9]{2}$" + "|^[0-9]{8}$" * expected
    if matches(texts, pattern + f"|^(19|20)[0-9]{{2}}{_MM}{_DD}$" * spaced).all():
        return True
    if matches(texts, "^[0-9]{5}$").all():  # the days that spreadsheets count
        return False
    for form, digits in _IN_DIGITS.items():
        if not all(matches(part, f"^{digits}$").all() for part in (texts[:100], texts)):
            continue
        found = (re.fullmatch(digits, cell) for cell in texts.to_pylist())
        dates = sorted(([int(x.groupdict().get(u, 0)) for u in "ymdt"], x[0]) for x in found if x)
        for (early, first), (late, second) in pairwise(dates):
            if early != late and float(first.replace(",", ".")) >= float(second.replace(",", ".")):
                raise CatfoldError(
                    f"in time column {name!r}, {first!r} comes before {second!r} as a date, but "
                    f"not as a number. Pass its format, as in --time-format {form}, "
                    f"or --time-format {AS_NUMBERS}."
                )
        if form == "%Y%m":  # 201101 is no 20 November
            break
    return False


def read_times(name: str, column: Column, options: ReadOptions) -> Column:
    """One order of day and month holds for all cells. If both would do, the user must say."""
    texts, codes = trimmed_cells(column)
    texts = without(texts, matches(texts, NA_MARKERS))
    form, day_first = options.time_format, options.day_first
    unfit = None
    if form and form != AS_NUMBERS:
        cells = texts.to_pylist()
        moments = [cell and _formatted(cell, form) for cell in cells]
        unfit = next(
            (x for x, moment in zip(cells, moments, strict=True) if x and not moment), None
        )
        if unfit is None:
            return _as_column(name, moments, codes)
    if (times := as_iso_times(texts)) is not None:
        return times.take(to_arrow(codes))
    if unfit:
        raise CatfoldError(
            f"time column {name!r} has {_located(unfit, cells, codes)}, which does not fit "
            f"--time-format {form}. Correct the cell or the format."
        )
    cells = texts.to_pylist()
    orders = [True, False] if day_first is None else [day_first]
    readings = [[cell and _moment(cell, order) for cell in cells] for order in orders]
    unread = [
        [cell for cell, moment in zip(cells, reading, strict=True) if cell and not moment]
        for reading in readings
    ]
    complete = [reading for reading, failed in zip(readings, unread, strict=True) if not failed]
    if day_first is None and (short := _may_begin_with_year(cells, complete)):
        raise CatfoldError(
            f"in time column {name!r}, {_located(short, cells, codes)} is ambiguous: the year "
            "could come first. Write it in full, or pass --day-first, --month-first "
            "or --time-format."
        )
    if not complete:
        cell = min(unread, key=len)[0]
        raise CatfoldError(
            f"time column {name!r} has {_located(cell, cells, codes)}, which is not a time "
            "like the others. Write it as 2024-01-31 17:45, check --day-first and --month-first, "
            "or pass --time-format."
        )
    if complete[0] != complete[-1]:
        cell = next(cell for cell, a, b in zip(cells, *complete, strict=True) if a != b)
        raise CatfoldError(
            f"in time column {name!r}, {_located(cell, cells, codes)} is ambiguous: "
            "the day or the month could come first. Pass --day-first or --month-first."
        )
    return _as_column(name, complete[0], codes)


def _may_begin_with_year(cells: list[str | None], readings: list[list[Any]]) -> str | None:
    """A cell like 24-01-31. With other marks, only if that reading brings the dates closer."""
    short = [cell for cell in cells if cell and re.match(r"\d\d([-/.])\d\d\1\d\d\b", cell)]
    if dashed := next((cell for cell in short if cell[2] == "-"), None):
        return dashed

    def span(moments: list[Any]) -> int:
        days: list[int] = [moment.toordinal() for moment in moments if moment]
        return max(days) - min(days)

    moments = [_moment(f"20{cell}", True) for cell in short]
    closer = short and all(moments) and all(span(moments) < span(other) for other in readings)
    return short[0] if closer else None


def _as_column(name: str, moments: list[Any], codes: Column) -> Column:
    zoned = {moment.tzinfo is not None for moment in moments if moment}
    if len(zoned) > 1:
        raise CatfoldError(
            f"time column {name!r} mixes times with and without a zone. Give all or none a zone."
        )
    kind = pa.timestamp("us", "UTC" if True in zoned else None)
    return pa.array(moments, kind).take(to_arrow(codes))


def _formatted(cell: str, form: str) -> datetime | None:
    try:
        if cell.isdecimal() and not form.startswith("%Y"):  # a number loses its leading zero
            cell = cell.zfill(len(datetime(2000, 1, 1).strftime(form)))
        if re.search("%[UVW]", form) and not re.search("%[aAuw]", form):
            cell, form = f"{cell} 1", f"{form} %u"  # a week without a day would be ignored
        return datetime.strptime(cell, form)
    except ValueError, re.error:
        return None


def _located(cell: str, cells: list[str | None], codes: Column) -> str:
    return f"{cell!r} in row {(codes == cells.index(cell)).argmax() + 1:,}"


def _moment(cell: str, day_first: bool) -> datetime | None:
    parts = _MOMENT.fullmatch(re.sub(r"T(\d\d)(\d\d)(\d\d)", r"T\1:\2:\3", cell))
    if not parts or not (day := _day(parts["day"], day_first)):
        return None
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * parts["half"].upper().startswith("P")
    zone = "Z" if (parts["zone"] or "").isalpha() else parts["zone"] or ""
    clock = f"{hour:02}:{parts['minute'] or '00'}{parts['rest'] or ''}"
    try:
        return datetime.fromisoformat(f"{day}T{clock}{zone}")
    except ValueError:
        return None


@cache
def _day(text: str, day_first: bool) -> date | None:
    text = _ORNAMENTS.sub("", text)
    if re.fullmatch(r"[0-9]{7,8}", text):
        year_first = re.fullmatch(r"((?:19|20)..)([01].)(..)", text)
        if year_first and year_first[2] < "13":
            text = " ".join(year_first.groups())
        else:
            text = f"{text[:-6]} {text[-6:-4]} {text[-4:]}"
    words = " ".join(re.split(r"[-/., ]+", text)).strip()
    for pattern in (*_PLAIN_ORDER, *(_DAY_FIRST if day_first else _MONTH_FIRST)):
        try:
            return datetime.strptime(words, pattern).date()
        except ValueError:
            continue
    return None
