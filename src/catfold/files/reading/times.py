"""Reading a column of dates or times from text."""

import re
from datetime import date, datetime
from functools import cache
from itertools import product

import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.files.reading.numbers import NA_MARKERS, trimmed_cells, without
from catfold.kernels.arrays import Column, to_arrow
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


def spells_dates(column: Column, expected: bool) -> bool:
    """Whether numbers such as 12.2023 or 31122023 are dates, which would not sort as numbers."""
    pattern = r"^([01]?[0-9]\.|[0-3]?[0-9]{3})(19|20)[0-9]{2}$" + "|^[0-9]{8}$" * expected
    return bool(matches(trimmed_cells(column)[0].drop_null(), pattern).all())


def read_times(name: str, column: Column, day_first: bool | None) -> Column:
    """One order of day and month holds for all cells. If both would do, the user must say."""
    texts, codes = trimmed_cells(column)
    texts = without(texts, matches(texts, NA_MARKERS))
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        try:
            return texts.cast(pa.timestamp(unit, zone)).take(to_arrow(codes))
        except pa.ArrowInvalid:
            continue
    cells = texts.to_pylist()
    short_years = (cell for cell in cells if cell and re.match(r"\d\d-\d\d-\d\d\b", cell))
    if day_first is None and (short := next(short_years, None)):
        raise CatfoldError(
            f"in time column {name!r}, {_located(short, cells, codes)} is ambiguous: "
            "the year could come first. Write it in full, or pass --day-first or --month-first."
        )
    orders = [True, False] if day_first is None else [day_first]
    readings = [[cell and _moment(cell, order) for cell in cells] for order in orders]
    unread = [
        [cell for cell, moment in zip(cells, reading, strict=True) if cell and not moment]
        for reading in readings
    ]
    complete = [reading for reading, failed in zip(readings, unread, strict=True) if not failed]
    if not complete:
        cell = min(unread, key=len)[0]
        raise CatfoldError(
            f"time column {name!r} has {_located(cell, cells, codes)}, which is not a time "
            "like the others. Write it as 2024-01-31 17:45, or check --day-first and --month-first."
        )
    if complete[0] != complete[-1]:
        cell = next(cell for cell, a, b in zip(cells, *complete, strict=True) if a != b)
        raise CatfoldError(
            f"in time column {name!r}, {_located(cell, cells, codes)} is ambiguous: "
            "the day or the month could come first. Pass --day-first or --month-first."
        )
    zoned = {moment.tzinfo is not None for moment in complete[0] if moment}
    if len(zoned) > 1:
        raise CatfoldError(
            f"time column {name!r} mixes times with and without a zone. Give all or none a zone."
        )
    kind = pa.timestamp("us", "UTC" if True in zoned else None)
    return pa.array(complete[0], kind).take(to_arrow(codes))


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
