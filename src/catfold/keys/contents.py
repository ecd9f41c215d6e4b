"""Hashes of what cells say, whichever type or file format holds them."""

import zlib
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column, Numbers, gather, texts_to_arrow, to_arrow, to_numpy
from catfold.keys.distinct import distinct
from catfold.keys.kept import key_hashes
from catfold.keys.values import NA_WORDS, NUMBER, Spelling, is_number, is_text, matches, standard

_DATE, _CLOCK = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_SPELT = {
    f"^({NUMBER.pattern})$": pa.float64(),
    f"(?i)^({NA_WORDS})$": pa.null(),
    "(?i)^(true|false)$": pa.bool_(),
    f"^{_DATE}({_CLOCK})?$": pa.timestamp("us"),
    rf"^{_DATE}{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)$": pa.timestamp("us", "UTC"),
}
_NOT_A_WORD = "|".join(f"(?:{pattern})" for pattern in _SPELT)


def in_column(name: str, column: Column) -> Numbers:
    """What a column's cells add to the hashes of their rows. A missing cell is as no column."""

    def salted(cells: Numbers) -> Numbers:
        hashes = mixed(cells + np.uint64(zlib.crc32(name.encode(errors="replace"))))
        return np.where(cells == 0, cells, hashes)

    if pa.types.is_floating(column.type):
        return salted(_of_numbers(to_numpy(column.cast(pa.float64()), np.nan)))
    try:
        values, codes = distinct(column, "", Spelling())
    except CatfoldError, pa.ArrowException:  # lists and the like
        return salted(key_hashes(texts_to_arrow(list(map(str, column.to_pylist())))))
    return gather(salted(level_contents(values)), codes)


def level_contents(values: pa.Array) -> Numbers:
    """0 for a missing one."""
    values = standard(values, Spelling(trim=True))
    hashes: Numbers = _of_values(values) * to_numpy(values.is_valid())
    return hashes


def _of_values(values: pa.Array) -> Numbers:
    kind = values.type
    if is_text(kind):
        return _of_texts(values)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = values.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return mixed(to_numpy(moments.view(pa.int64())).view(np.uint64) + np.uint64(1))
    if pa.types.is_duration(kind):
        return _of_values(values.cast(pa.duration("us"), safe=False).view(pa.int64()))
    if not (is_number(kind) or kind == pa.bool_()):
        return _of_texts(texts_to_arrow(list(map(str, values.to_pylist()))))
    numbers = to_numpy(values.cast(pa.float64(), safe=False), np.nan)
    if pa.types.is_floating(kind) or not (np.abs(numbers) >= 1e15).any():
        return _of_numbers(numbers)
    return _of_texts(values.cast(pa.large_string()))


def _of_texts(texts: pa.Array) -> Numbers:
    hashes = key_hashes(texts)
    # One pass settles plain words, and each later one reads only what is left.
    left = np.flatnonzero(matches(texts, _NOT_A_WORD))
    # A float would round long ids into each other.
    left = left[~matches(texts.take(to_arrow(left)), r"^-?\d{16,}$")]
    for pattern, kind in _SPELT.items():
        if not len(left):
            break
        fits = matches(texts.take(to_arrow(left)), pattern)
        own, left = left[fits], left[~fits]
        cells = texts.take(to_arrow(own))
        if pa.types.is_timestamp(kind):
            cells = pc.replace_substring_regex(cells, r"(\.\d{6})\d+", r"\1")
        with suppress(pa.ArrowInvalid):  # such as 31 February, which stays text
            hashes[own] = 0 if kind == pa.null() else _of_values(cells.cast(kind))
    return hashes


def _of_numbers(numbers: Numbers) -> Numbers:
    """Readers of text differ in a fraction's last bits."""
    bits = (numbers + 0.0).view(np.uint64)
    bits = np.where(numbers == np.trunc(numbers), bits, (bits + 0x8000) >> 16 << 16)
    hashes: Numbers = mixed(~bits) * ~np.isnan(numbers)
    return hashes


def mixed(words: Numbers) -> Numbers:
    hashes = key_hashes(to_arrow((words ^ (words >> 32)).view(np.int64)))
    hashes ^= hashes >> 29
    return hashes
