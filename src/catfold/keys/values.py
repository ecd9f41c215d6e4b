"""What makes two values the same level: one storage type a kind, and lossless conversions."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldTypeError
from catfold.kernels.arrays import Mask, texts_to_arrow, to_arrow, to_numpy

SPACES = " \t\r\n\u00a0"
DIGIT_GAPS = " \u00a0\u202f'\u2019"  # between thousands
NA_WORDS = r"na|n/a|#n/a|<na>|nan|-nan|null|none|\\n"
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
LEADING_ZERO = re.compile(r"[+-]?0[0-9]")
LISTS = (list, tuple, set, frozenset, np.ndarray)
_NUMPY_TIMES = (np.datetime64, np.timedelta64)
_TRUTHS = {"true": True, "false": False}


@dataclass(frozen=True)
class Spelling:
    """Differences in text that do not make a new level."""

    trim: bool = False  # spaces around a value; what is then empty is missing
    ignore_case: bool = False
    compose: bool = False  # a letter and its accent are one character, as in Unicode's NFC

    def __bool__(self) -> bool:
        return self.trim or self.ignore_case

    def tidy(self, texts: pa.Array) -> pa.Array:
        if self.trim:
            texts = pc.utf8_trim(texts, SPACES)
            empty = to_numpy(pc.binary_length(texts)) == 0
            if empty.any():
                texts = texts.take(to_arrow(np.arange(len(texts)), empty))
        if self.ignore_case:  # which treats İ and its two parts differently
            texts = pc.utf8_lower(composed(texts) if self.compose else texts)
        return composed(texts) if self.compose else texts

    def tidy_one(self, text: str) -> str | None:
        """`tidy`, without the cost of an array."""
        if self.trim and not (text := text.strip(SPACES)):
            return None
        if text.isascii():
            return text.lower() if self.ignore_case else text
        if self.ignore_case:  # Python and Arrow lower a few letters differently
            return str(self.tidy(texts_to_arrow([text]))[0].as_py())
        return normalize("NFC", text) if self.compose else text


def composed(texts: pa.Array) -> pa.Array:
    """In Python, since Arrow's utf8_normalize has left letters apart in some releases."""
    foreign = to_arrow(~to_numpy(pc.string_is_ascii(texts), True))
    before = texts.filter(foreign).to_pylist()
    after = [normalize("NFC", text) for text in before]
    return texts if after == before else pc.replace_with_mask(texts, foreign, texts_to_arrow(after))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.large_string(), pa.string_view(), pa.string())


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and hasattr(kind, "value_field")


def matches(texts: pa.Array, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def type_name(kind: pa.DataType) -> str:
    return "text" if is_text(kind) else "float64" if kind == pa.float64() else str(kind)


def not_a_level(name: str, what: object) -> CatfoldTypeError:
    lists = " catfold.Split takes a column that holds only lists." * ("list" in str(what).lower())
    return CatfoldTypeError(
        f"column {name!r} holds {what} cells, but each argument must be a string, a number, a date "
        f"or a boolean to be a level.{lists} "
        "Turn the cells into text, or leave the column out of `columns`."
    )


def standard(values: pa.Array, spelling: Spelling) -> pa.Array:
    """`values` in the one type that stores their kind. Floats and tidied text may now repeat."""
    kind = values.type
    if values.null_count == len(values):
        return pa.nulls(len(values))
    if is_text(kind):
        return spelling.tidy(values.cast(pa.large_string()))
    if pa.types.is_integer(kind):
        fits = kind != pa.uint64() or pc.max(values).as_py() < 1 << 63
        return values.cast(pa.int64()) if fits else values
    if pa.types.is_floating(kind):
        numbers = to_numpy(values, np.nan).astype(np.float64) + 0.0  # -0.0 becomes 0.0
        return to_arrow(numbers, np.isnan(numbers))
    return without_views(values)


def without_views(values: pa.Array) -> pa.Array:
    """Text and bytes in their large types, which every kernel takes."""
    if is_text(values.type):
        return values.cast(pa.large_string())
    are_bytes = values.type in (pa.binary(), pa.binary_view())
    return values.cast(pa.large_binary()) if are_bytes else values


def plain(value: Any) -> Any:
    """A Python value that hashes and compares as its level does. Missing is None."""
    if type(value) in (str, int, float):
        return value if value == value else None
    if isinstance(value, _NUMPY_TIMES):
        item = value.item()  # which is a bare count for nanoseconds
        return plain(pa.array(np.array([value]))[0].as_py() if type(item) is int else item)
    if isinstance(value, np.generic) and not isinstance(value, np.longdouble):
        return plain(value.item())
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Decimal):
        # A fraction such as 0.1 is the float that is spelt the same.
        if value.is_finite() and value != int(value) and Decimal(repr(float(value))) == value:
            return float(value)
        return None if value.is_nan() else value
    if type(value) is date:
        return datetime.combine(value, time())
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str):
        return str.__str__(value)
    # Objects that Arrow would store as something unrecognisable are levels by their text.
    return str(value) if type(value).__name__ in ("Period", "Interval", "UUID") else value


def kind_of(value: Any) -> str:
    """Plain values of one kind compare with each other; other pairs need a conversion."""
    if isinstance(value, int | float | Decimal):
        return "number"
    if isinstance(value, datetime):
        return "datetime" if value.tzinfo is None else "zoned datetime"
    if isinstance(value, timedelta):
        return "duration"
    return "text" if isinstance(value, str) else type(value).__name__


def parse(text: str, kind: str) -> Any:
    """The plain value of that kind which the text spells, or None."""
    if kind == "number" and NUMBER.fullmatch(text) and len(text) < 400:
        if abs(number := float(text)) < 2**53:
            return int(number) if number.is_integer() else number
        exact = Decimal(text)
        whole = exact == exact.to_integral_value() and "e" not in text.lower()
        return int(exact) if whole else float(text)
    if kind == "number":
        return _TRUTHS.get(text.lower())
    if kind in ("datetime", "zoned datetime", "time"):
        try:
            moment = (time if kind == "time" else datetime).fromisoformat(text)
        except ValueError:
            return None
        return moment if kind_of(moment) == kind else None
    return None


def spell(value: Any) -> str:
    """A value as text, so that 105 and 105.0 read alike."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
