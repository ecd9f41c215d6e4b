"""Array types, and moves between Arrow and NumPy.

The moves go through buffers because `pa.array` and `Array.to_numpy` import pandas, which would
double the start-up time of the command line and of a service.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Codes = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Numbers = NDArray[Any]
type Column = Any  # a pyarrow Array or ChunkedArray
type Key = tuple[str, ...]  # the columns whose values together make a level
type Take = Callable[[str, Codes], Column]  # some rows of a table's column

# The code of a level that training never saw. It indexes the last entry of a lookup table.
UNSEEN = -1
# Added to a divisor so that 0 / 0 is 0. It is lost in the rounding of any real count.
TINY = 1e-300


def empty(shape: int | tuple[int, ...], dtype: Any = np.float64) -> Numbers:
    """`np.empty`, but large arrays come from Arrow's pool, whose reused pages cause no faults."""
    count, dtype = math.prod(shape) if isinstance(shape, tuple) else shape, np.dtype(dtype)
    if count < 1 << 17:
        return np.empty(shape, dtype)
    return np.frombuffer(pa.allocate_buffer(count * dtype.itemsize), dtype).reshape(shape)


def chunks(column: Column) -> list[pa.Array]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def whole(column: Column) -> pa.Array:
    """The column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks < 2:
        return column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)
    return with_room(lambda column: pa.concat_arrays(column.chunks), column)


def take(column: Column, rows: Codes) -> Column:
    column = decoded(column)
    values = column.type.value_type if hasattr(column.type, "value_field") else column.type
    if values in (pa.string_view(), pa.binary_view()):  # for which Arrow has no kernel
        column = column.cast(_large(column.type))
    return with_room(lambda column: column.take(to_arrow(rows)), column)


def with_room(action: Callable[[Column], Column], column: Column) -> Column:
    """`action(column)`, in the column's large type if its own overflows, as text does at 2 GB."""
    try:
        return action(column)
    except pa.ArrowCapacityError, pa.ArrowInvalid:
        return action(column.cast(_large(column.type)))


def _large(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _large(kind.value_type), kind.ordered)
    if hasattr(kind, "value_field"):
        return pa.large_list(_large(kind.value_type))
    if kind in (pa.string(), pa.string_view()):
        return pa.large_string()
    return pa.large_binary() if kind in (pa.binary(), pa.binary_view()) else kind


def decoded(column: Column) -> Column:
    """A run-end encoded column as a plain one."""
    if not pa.types.is_run_end_encoded(column.type):
        return column
    parts = []
    for part in chunks(column):
        rows = np.arange(part.offset, part.offset + len(part))
        parts.append(take(part.values, np.searchsorted(to_numpy(part.run_ends), rows, "right")))
    kind = _large(column.type.value_type)
    return pa.chunked_array([part.cast(kind) for part in parts], kind)


def ordinary(column: Column) -> Column:
    """The same values in a type that Arrow's kernels take."""
    column = decoded(column)
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        stored = pa.chunked_array([part.storage for part in chunks(column)], kind.storage_type)
        return stored.cast(pa.bool_()) if kind == pa.bool8() else ordinary(stored)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column.cast(pa.float32()) if pa.types.is_float16(kind) else column


def take_rows(table: pa.Table, rows: Codes) -> pa.Table:
    return pa.Table.from_arrays([take(x, rows) for x in table.columns], names=table.column_names)


def to_numpy(column: Column, missing: float = 0) -> Numbers:
    """A column of numbers or booleans, uncopied if it is one chunk without nulls."""
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8()), missing).view(np.bool_)
    array = whole(column)
    letter = "u" if pa.types.is_unsigned_integer(array.type) else "i"
    letter = "f" if pa.types.is_floating(array.type) else letter
    dtype = np.dtype(f"{letter}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(to_numpy(array.is_null()), missing, values) if array.null_count else values


def to_arrow(values: Numbers, missing: Mask | None = None) -> pa.Array:
    """A vector of numbers or booleans, uncopied if it is contiguous."""
    if values.dtype == np.bool_:
        return to_arrow(values.view(np.uint8), missing).cast(pa.bool_())
    valid = None
    if missing is not None and missing.any():
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def texts_to_arrow(texts: list[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def text_bytes(texts: pa.Array) -> Any:
    """The cells of a string or large_string array, end to end and uncopied."""
    if not len(texts) or texts.buffers()[2] is None:
        return b""
    width = np.int32 if texts.type == pa.string() else np.int64
    offsets = np.frombuffer(texts.buffers()[1], width, texts.offset + len(texts) + 1)
    return memoryview(texts.buffers()[2])[offsets[texts.offset] : offsets[-1]]


def holds_any(texts: Column, marks: str) -> bool:
    """Whether any cell has one of these ASCII characters."""
    contents = (bytes(text_bytes(part)) for part in chunks(texts))
    return any(mark in content for content in contents for mark in marks.encode())


def holds_only_digits(column: Column) -> bool:
    """A quick look at the bytes, which says no for any type but string and large_string."""
    if column.type not in (pa.string(), pa.large_string()):
        return False
    contents = (np.frombuffer(text_bytes(part), np.uint8) for part in chunks(column))
    return all(x.min() >= ord("0") and x.max() <= ord("9") for x in contents if len(x))


def gather(table: Numbers, codes: Codes, out: Numbers | None = None) -> Numbers:
    """`table[codes]`, in which UNSEEN reads the last entry. Wrapping skips a bounds pass."""
    if out is None and len(codes) >= 1 << 17:
        out = empty(len(codes), table.dtype)
    result: Numbers = table.take(codes, mode="wrap", out=out)
    return result


def sum_by(codes: Codes, values: Numbers | None, size: int) -> Floats:
    """The sum of `values` for each code, or the count of rows without them."""
    return np.bincount(codes, values, minlength=size).astype(np.float64, copy=False)


def sort_by_code(codes: Codes) -> tuple[Codes, Codes]:
    """A stable order, and the codes in it. Sorting packed pairs is much quicker than argsort."""
    packed = np.left_shift(codes, 32, out=empty(len(codes), np.int64), dtype=np.int64)
    order = np.arange(len(codes))
    packed |= order
    packed.sort()
    np.bitwise_and(packed, 0xFFFFFFFF, out=order)
    packed >>= 32
    return order, packed
