"""One column of any in-memory container, as Arrow."""

import re
import sys
from collections.abc import Iterable
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column, Numbers, decoded, to_arrow, to_numpy, whole
from catfold.keys.dates import BLANK
from catfold.keys.roles import CATEGORY, OTHER
from catfold.keys.values import LISTS, is_text, not_a_level, plain, spell


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def type_of_objects(cells: Iterable[Any]) -> pa.DataType:
    """For cells that became text. Intervals do, and numbers that no one Arrow type holds."""
    kind = pa.large_string()
    filled_in = False  # as an imputer does it, with a word for the gaps among amounts
    for cell in cells:
        if is_a(cell, "pandas", "Interval"):
            return CATEGORY
        value = plain(cell)
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            kind = pa.int64() if isinstance(value, int) and kind != pa.float64() else pa.float64()
        elif isinstance(value, str) and re.match(BLANK, value):
            filled_in = True
        elif value is not None:
            return pa.large_string()
    return kind if not filled_in else OTHER if kind == pa.float64() else pa.large_string()


def has_fractions(numbers: Column) -> bool:
    parts = (to_numpy(x.cast(pa.float64(), safe=False)) for x in (numbers[:100], numbers))
    return any(np.any(np.abs(np.modf(part)[0]) > 0) for part in parts)


def from_numpy(values: Numbers, name: str) -> Column:
    kind = values.dtype.kind
    if kind in "iufb":  # Arrow has neither long doubles nor another byte order
        return to_arrow(values.astype(f"{kind}{min(values.itemsize, 8)}", copy=False))
    if kind == "c":
        raise CatfoldError(
            f"Complex data not supported, but column {name!r} holds it. Turn it into text."
        )
    if kind in "UO":
        return _from_objects(values, name)
    return pa.array(values) if kind in "SMm" else _from_objects(values.astype(object), name)


def _from_objects(values: Numbers, name: str) -> Column:
    try:
        column = pa.array(values, from_pandas=True)
        if is_text(column.type) or column.null_count == len(column):
            return column
    except pa.ArrowException, OverflowError, TypeError:
        column = None
    except UnicodeError as error:
        raise CatfoldError(
            f"column {name!r} holds text that is not Unicode ({error}). Decode it again."
        ) from None
    cells = [plain(value) for value in values]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {*LISTS}:
        return _from_lists(cells, name)
    for kind in kinds & {*LISTS, dict}:
        raise not_a_level(name, kind.__name__)
    # Arrow goes by the first cell, and would give the rest its zone or cut their hours off.
    times = [cell for cell in cells if isinstance(cell, datetime)]
    if kinds == {str} or len({moment.tzinfo is None for moment in times}) > 1:
        column = None
    elif times and all(issubclass(kind, datetime) for kind in kinds):
        has_hours = any(moment.time() != time() for moment in times)
        if column is None or (pa.types.is_date(column.type) and has_hours):
            column = pa.array(cells)
        return column
    # Arrow would read a number among dates as a date, so only like values keep their type.
    if column is not None and (
        len(kinds) == 1 or pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    ):
        return column
    try:
        if all(issubclass(kind, int | float) for kind in kinds):
            return pa.array([cell if cell is None else cell + 0 for cell in cells])
    except pa.ArrowException, OverflowError:
        pass  # integers too long for any Arrow type stay exact as text
    return pa.array([cell if cell is None else spell(cell) for cell in cells], pa.large_string())


def _from_lists(cells: list[Any], name: str) -> Column:
    values = _from_objects(
        np.fromiter((x for y in cells if y is not None for x in y), object), name
    )
    starts = np.cumsum([0, *(0 if cell is None else len(cell) for cell in cells)])
    missing = to_arrow(np.array([cell is None for cell in cells]))
    return pa.LargeListArray.from_arrays(to_arrow(starts), whole(values), mask=missing)


def from_pandas(series: Any, name: str) -> Column:
    if isinstance(series.dtype, np.dtype):
        return from_numpy(series.to_numpy(), name)
    array = series.array
    if type(array).__name__ in ("PeriodArray", "IntervalArray"):
        codes, values = array.factorize()
        return pa.array(map(str, values), pa.large_string()).take(to_arrow(codes, codes < 0))
    if hasattr(array, "__arrow_array__"):
        return decoded(array.__arrow_array__())
    if is_a(array, "pandas", "Categorical"):
        entries = whole(from_pandas(array.categories, name))
        indices = to_arrow(array.codes, array.codes < 0)
        ordered = bool(array.ordered)
        return pa.DictionaryArray.from_arrays(indices, entries, ordered=ordered, safe=False)
    return from_numpy(np.asarray(array), name) if series.dtype.kind != "M" else pa.array(series)


def from_polars(series: Any, name: str) -> Column:
    if series.dtype.is_object():
        return from_numpy(series.to_numpy(), name)
    if hasattr(series.dtype, "ext_storage"):
        return from_polars(series.ext.storage(), name)
    if "Int128" in str(series.dtype.base_type()) or series.dtype.is_nested():
        series = series.cast(_long_integers_as_text(series.dtype))
    if is_a(series.dtype, "polars", "Enum"):
        entries = whole(pa.chunked_array(series.dtype.categories))
        codes = whole(pa.chunked_array(series.to_physical()))
        return pa.DictionaryArray.from_arrays(codes, entries, ordered=True, safe=False)
    if is_a(series.dtype, "polars", "Categorical"):
        # Polars' own export renumbers the rows by hashing. Its codes are shared between columns.
        if len(series) < 50_000:
            return pa.chunked_array(series.cast(str))
        used, codes = series.unique().drop_nulls(), whole(pa.chunked_array(series.to_physical()))
        shared = used.to_physical().to_numpy()
        own = np.zeros(shared.max(initial=0) + 1, np.int32)
        own[shared] = np.arange(len(used))
        entries = whole(pa.chunked_array(used.cast(str)))
        return pa.DictionaryArray.from_arrays(to_arrow(own).take(codes), entries, safe=False)
    return pa.chunked_array(series)


def _long_integers_as_text(dtype: Any) -> Any:
    """Arrow has no Int128 or UInt128."""
    polars = sys.modules["polars"]
    if isinstance(dtype, polars.Struct):
        return polars.Struct({x.name: _long_integers_as_text(x.dtype) for x in dtype.fields})
    if isinstance(dtype, polars.Array):
        return polars.Array(_long_integers_as_text(dtype.inner), dtype.size)
    if isinstance(dtype, polars.List):
        return polars.List(_long_integers_as_text(dtype.inner))
    return polars.String if str(dtype).endswith("Int128") else dtype


def _exact_numbers(digits: Column) -> Column:
    digits = digits.cast(pa.large_string())
    try:
        return digits.cast(pa.int64())
    except pa.ArrowInvalid:
        return digits.cast(pa.decimal256(39, 0))


def from_vector(values: Any, name: str) -> Column:
    """A target, weights or groups: a sequence, an array, a Series or a one-column frame."""
    shape = getattr(values, "shape", None)
    if shape is not None and len(shape) == 2 and shape[1] == 1:
        if is_a(values, "pandas", "DataFrame"):
            values = values.iloc[:, 0]
        else:
            values = values.column(0) if isinstance(values, pa.Table) else values[:, 0]
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if is_a(values, "pandas", "Series") or is_a(values, "pandas", "Index"):
        return from_pandas(values, name)
    if is_a(values, "pandas", "Categorical"):
        return from_pandas(sys.modules["pandas"].Series(values), name)
    if is_a(values, "polars", "Series"):
        column = from_polars(values, name)
        is_long = values.dtype.is_integer() and is_text(column.type)
        return _exact_numbers(column) if is_long else column
    if is_a(values, "numpy.ma", "MaskedArray"):
        values = values.tolist()
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise CatfoldError(f"{name} has shape {array.shape}. Give one value for each row.")
    return from_numpy(array, name)


def name_of(values: Any) -> str | None:
    """What a Series or a one-column frame calls itself."""
    names = getattr(values, "column_names", getattr(values, "columns", None))
    name = getattr(values, "name", None) if names is None else next(iter(names), None)
    return None if name is None else str(name)
