"""Spans of time, as users give them: timedeltas, numbers, or text such as "8h"."""

import math
import re
from datetime import timedelta
from typing import Any

import numpy as np

from catfold.errors import CatfoldError
from catfold.keys.values import parse

type Span = timedelta | int | float
MICROSECOND = timedelta(microseconds=1)

_UNITS = {
    "w|wks?|weeks?": timedelta(weeks=1),
    "d|days?": timedelta(days=1),
    "h|hrs?|hours?": timedelta(hours=1),
    "(?-i:m)|mins?|minutes?": timedelta(minutes=1),  # a capital M may mean months
    "s|secs?|seconds?": timedelta(seconds=1),
    "(?-i:ms)": timedelta(milliseconds=1),
    "us": MICROSECOND,
}
_TEXT = "(?i)" + "".join(rf"(?:([0-9]+\.?[0-9]*|\.[0-9]+) *(?:{unit}) *)?" for unit in _UNITS)
_LONGEST = timedelta(days=100_000)  # which nanoseconds still hold


def checked(given: Any, parameter: str, column: str, zero: bool = False) -> Span | str:
    """The span in a type of Python's own. Text stays as it is, since it may name an output."""
    value = given
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] not in "YM":
        value = value.astype("timedelta64[us]").item()
    elif isinstance(value, np.integer | np.floating) and not isinstance(value, np.timedelta64):
        value = value.item()
    value = value.to_pytimedelta() if hasattr(value, "to_pytimedelta") else value
    span = length(value)
    if isinstance(span, timedelta):
        fine = timedelta(0) < span <= _LONGEST or (zero and span >= timedelta(0))
    else:
        is_number = type(span) in (int, float)
        fine = is_number and (1e-300 < span < 1e300 or (zero and 0 <= span < math.inf))
    if not fine and isinstance(span, timedelta) and span > _LONGEST:
        raise CatfoldError(
            f"the {parameter} for column {column!r} is {given!r}. "
            f"Give at most {_LONGEST.days:,} days."
        )
    if not fine:
        raise CatfoldError(
            f"the {parameter} for column {column!r} is {given!r}, which is not a span of time "
            f"{'of 0 or more' if zero else 'above 0'}. Write it like '90s', '30m', '8h', '28d' or "
            "'2w', or give a timedelta or, for times that are numbers, a number. "
            "Months and years have no one length."
        )
    result: Span | str = value
    return result


def length(span: Any) -> Any:
    """The timedelta or the number that text spells, or None. Anything else as it is."""
    if not isinstance(span, str):
        return span
    found = re.fullmatch(_TEXT, span.strip())
    if not (found and found[0]):
        return parse(span.strip(), "number")
    parts = zip(found.groups("0"), _UNITS.values(), strict=True)
    try:
        return sum((float(count) * unit for count, unit in parts), timedelta(0))
    except OverflowError:
        return None


def in_ticks(span: Span | str, nanoseconds: bool = False) -> int | float:
    """Microseconds or `nanoseconds`, or the number that it is."""
    own: Span = length(span)
    return own // MICROSECOND * (1_000 if nanoseconds else 1) if isinstance(own, timedelta) else own


def label(span: Span | str) -> str:
    """For the end of an output's name."""
    if isinstance(span, str):
        return span.replace(" ", "")
    if not isinstance(span, timedelta):
        return f"{span:.15g}"
    units = zip(("d", "h", "m", "s", "ms", "us"), list(_UNITS.values())[1:], strict=True)
    return next(f"{span // unit}{name}" for name, unit in units if not span % unit)
