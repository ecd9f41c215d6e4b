"""Which columns of text hold dates or times: those in which every cell is one, or is blank.

The rule asks all cells, so the order of rows plays no part. Its patterns keep to the syntax that
Python, Arrow, Polars, DuckDB and Spark share.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from catfold.core.arrays import Column
from catfold.core.levels.values import NA_WORDS, SPACES

Batch: TypeAlias = Mapping[str, Column]
_FEW = 4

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
    f"{_YEAR}(-{_M}-{_D}|/{_M}/{_D}|[.]{_MM}[.]{_DD}|{_GAP}{_MONTH}{_GAP}{_D})",
    f"({_D}/{_M}|{_M}/{_D})/{_ANY_YEAR}",
    f"({_D}-{_M}-|{_M}-{_D}-|{_D}[.]{_M}[.]|{_MM}[.]{_DD}[.]){_YEAR}",
    # Without a full year, only zero-padding tells these from versions and part numbers.
    f"({_DD}-{_MM}-|{_MM}-{_DD}-|{_DD}[.]{_MM}[.])[0-9]{{2}}",
    f"({_NTH}{_GAP}(of )?{_MONTH}{_GAP}|{_MONTH}{_GAP}{_NTH}{_GAP}|{_DD}{_MONTH}){_ANY_YEAR}",
)
_HALF, _FRACTION = " ?[ap][.]?m[.]?", "([.,][0-9]+)?"
_ZONE = "( ?(z|utc|gmt|[a-z]{1,2}[sd]t|[cew]et))?( ?[-+][0-9]{2}(:?[0-9]{2})?)?"
_CLOCK = f"(([01]?[0-9]|2[0-4]):[0-5][0-9](:[0-6][0-9]{_FRACTION})?({_HALF})?|{_M}{_HALF}){_ZONE}"
_MOMENTS = (
    f"{_WEEKDAY}({'|'.join(_DAYS)})(([t:_]|,? +(at )?){_CLOCK})?",
    _CLOCK,
    f"{_YEAR}-{_MM}|{_MM}/{_YEAR}|{_MONTH}{_GAP}{_YEAR}",
    f"{_YEAR}{_MM}{_DD}t[0-2][0-9]([0-5][0-9]){{1,2}}{_FRACTION}{_ZONE}",
    f"{_WEEKDAY}{_MONTH} +{_D} {_CLOCK} {_YEAR}",
)
_BLANKS = f"{NA_WORDS}|nat|unknown|missing(_value)?|[-?.]|0000-00-00( 00:00:00)?"

BLANK = f"(?i)^[{SPACES}]*({_BLANKS})?[{SPACES}]*$"
DATE_OR_BLANK = f"(?i)^[{SPACES}]*({'|'.join(_MOMENTS)}|{_BLANKS})?[{SPACES}]*$"


def dates_among(
    names: Sequence[str],
    head: Callable[[Sequence[str]], Batch],
    scan: Callable[[Sequence[str]], Iterable[Batch]],
) -> set[str]:
    """`head` gives some rows of these columns, and `scan` all rows of those still in doubt."""
    first = head(names) if names else {}
    possible = [name for name in names if _start_fits(first[name])]
    filled: set[str] = set()
    for batch in scan(possible) if possible else []:
        possible = [name for name in possible if _all_fit(batch[name])]
        if not possible:
            break
        filled.update(
            name
            for name in possible
            if name not in filled and not all(_all_match(x, BLANK) for x in _pieces(batch[name]))
        )
    return filled.intersection(possible)


def _start_fits(texts: Column) -> bool:
    """In Python, since Arrow would compile the pattern on every call."""
    return all(
        cell is None or re.match(DATE_OR_BLANK, cell) for cell in texts.slice(0, _FEW).to_pylist()
    )


def _all_fit(column: Column) -> bool:
    return all(_start_fits(x) and _all_match(x, DATE_OR_BLANK) for x in _pieces(column))


def _pieces(column: Column) -> Iterable[pa.Array]:
    """The distinct cells of ever longer runs of rows, so that an early answer is cheap."""
    start, size = 0, 256
    while start < len(column):
        texts = pc.unique(column.slice(start, size).cast(pa.large_string())).drop_null()
        if len(texts):
            yield texts
        start, size = start + size, 8 * size


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())
