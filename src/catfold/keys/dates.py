"""Which columns of text hold dates or times: those in which nearly every filled cell is one.

The patterns keep to the syntax that Python, Arrow, Polars, DuckDB and Spark share.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldError, quote
from catfold.kernels.arrays import Column, Numbers, to_arrow, to_numpy
from catfold.keys.distinct import distinct
from catfold.keys.values import NA_WORDS, SPACES, Spelling, matches

type Batch = Mapping[str, Column]
ODD_SHARE = 0.05  # of the filled cells, which may be mistyped or say "soon"
HEAD_ROWS, _FEW, _CLEARLY_TEXT = 1_000, 8, 200

_YEAR = "((1[6-9]|2[0-2])[0-9]{2}|9999|0001)"
_ANY_YEAR = f"({_YEAR}|[0-9]{{2}})"
_MM, _DD = "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_M, _D = f"([1-9]|{_MM})", f"([1-9]|{_DD})"
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)[.]?"
)
_WEEKDAY = "((mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?[.]?,? +)?"
_NTH, _GAP = f"{_D}(st|nd|rd|th|[.])?", "(,? +|[-/])"
_DAYS = (
    f"{_YEAR}(-{_M}-{_D}|/{_M}/{_D}|[.]{_MM}[.]{_DD}|{_GAP}{_MONTH}{_GAP}{_D}|年{_M}月{_D}日)",
    f"({_D}/{_M}|{_M}/{_D})/{_ANY_YEAR}",
    f"({_D}-{_M}-|{_M}-{_D}-|{_D}[.] ?{_M}[.] ?|{_MM}[.]{_DD}[.]){_YEAR}",
    # Without a full year, only zero-padding tells these from versions and part numbers.
    f"({_DD}-{_MM}-|{_MM}-{_DD}-|{_DD}[.]{_MM}[.])[0-9]{{2}}",
    f"({_NTH}{_GAP}(of )?{_MONTH}{_GAP}|{_MONTH}{_GAP}{_NTH}{_GAP}|{_DD}{_MONTH}){_ANY_YEAR}",
)
_HALF, _FRACTION = "[ \u202f]?[ap][.]?m[.]?", "([.,][0-9]+)?"
_ZONE = "( ?(z|utc|gmt|[a-z]{1,2}[sd]t|[cew]et))?( ?[-+][0-9]{2}(:?[0-9]{2})?)?"
# After a date, what follows a time of day may name its zone in any way.
_TIME = "([-t:_]|,? +(at )?)([01]?[0-9]|2[0-4])([:.][0-5][0-9].{0,70}|[ \u202f]?[ap][.]?m[.]?)?"
_CLOCK = f"(([01]?[0-9]|2[0-4]):[0-5][0-9](:[0-6][0-9]{_FRACTION})?({_HALF})?|{_M}{_HALF}){_ZONE}"
_MOMENTS = (
    f"{_WEEKDAY}({'|'.join(_DAYS)})({_TIME})?",
    _CLOCK,
    f"{_YEAR}([-/]{_MM}|-w[0-5][0-9])|{_MM}/{_YEAR}|{_MONTH}({_GAP}{_YEAR}|-[0-9]{{2}})|{_D}-{_MONTH}",
    f"{_YEAR}{_MM}{_DD}[t_ ][0-2][0-9](:?[0-5][0-9]){{1,2}}{_FRACTION}{_ZONE}",
    f"{_WEEKDAY}{_MONTH} +{_D} {_CLOCK} {_YEAR}",
)
_BLANKS = f"{NA_WORDS}|nat|unknown|missing(_value)?|-+|[?.]|0000-00-00( 00:00:00)?"

BLANK = f"(?i)^[{SPACES}]*({_BLANKS})?[{SPACES}]*$"
DATE_OR_BLANK = f"(?i)^[{SPACES}]*({'|'.join(_MOMENTS)}|{_BLANKS})?[{SPACES}]*$"


def dates_among(
    names: Sequence[str],
    head: Callable[[Sequence[str]], Batch],
    scan: Callable[[Sequence[str]], Iterable[Batch]],
) -> set[str]:
    """`head` gives the first rows of these columns, and `scan` all rows of those still in doubt."""
    first = head(names) if names else {}
    cells = {name: np.zeros(2) for name in names if _may_be_dates(first[name])}  # filled, and odd
    for batch in scan(list(cells)) if cells else []:
        for name in list(cells):
            for texts, rows in _pieces(batch[name]):
                cells[name] += [rows[~matches(texts, x)].sum() for x in (BLANK, DATE_OR_BLANK)]
                if cells[name][1] > max(_CLEARLY_TEXT, cells[name][0] / 2):
                    del cells[name]
                    break
        if not cells:
            break
    return {name for name, (filled, odd) in cells.items() if filled and odd <= ODD_SHARE * filled}


def as_iso_times(texts: pa.Array) -> pa.Array | None:
    """None unless all are ISO 8601, and all or none have a zone."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.timestamp(unit, zone))
    return None


def iso_times(name: str, column: Column) -> pa.Array:
    """Blanks are missing."""
    texts, codes = distinct(column, name, Spelling(trim=True))
    texts = texts.cast(pa.large_string())
    texts = texts.take(to_arrow(np.arange(len(texts)), matches(texts, BLANK)))
    if (times := as_iso_times(texts)) is not None:
        return times.take(to_arrow(codes))
    first, end = texts.drop_null()[:1], len(texts)
    start, is_time = 0, as_iso_times(first) is not None
    while is_time and end - start > 1:  # halving, to the first that does not go with the first
        middle = (start + end) // 2
        fits = as_iso_times(pa.concat_arrays([first, texts[start:middle]])) is not None
        start, end = (middle, end) if fits else (start, middle)
    odd = quote((texts[start:end] if is_time else first).to_pylist())
    raise CatfoldError(
        f"time column {name!r} holds text such as {odd}. Write all times as 2024-01-31 17:45, "
        "all or none with a zone, or convert the column to datetimes or numbers."
    )


def _may_be_dates(texts: Column) -> bool:
    """By its first filled cells. In Python, since Arrow would compile the pattern on every call."""
    texts = texts.slice(0, HEAD_ROWS)
    if texts.null_count:
        texts = texts.cast(pa.large_string()).drop_null()
    cells = texts.slice(0, _FEW).to_pylist()
    fitting = list(filter(re.compile(DATE_OR_BLANK).match, cells))
    return len(fitting) == len(cells) or not all(re.match(BLANK, cell) for cell in fitting)


def _pieces(column: Column) -> Iterable[tuple[pa.Array, Numbers]]:
    """The distinct cells of ever longer runs of rows, so that an early answer is cheap."""
    start, size = 0, 256
    while start < len(column):
        found = pc.value_counts(column.slice(start, size).cast(pa.large_string()).drop_null())
        if len(found):
            yield found.field("values"), to_numpy(found.field("counts"))
        start, size = start + size, 8 * size
