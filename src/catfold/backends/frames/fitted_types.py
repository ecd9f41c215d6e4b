"""Remembering a column's type as text that can be saved, and giving it to levels again.

Levels are stored in one standard type for each kind. A remembered type is an Arrow array without
rows, which holds a categorical's categories, and the library's own name for what Arrow cannot tell.
"""

import base64
import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.backends.frames.columns import is_a
from catfold.backends.frames.frames import Frame
from catfold.kernels.arrays import UNSEEN, Codes, Column, chunks, to_arrow, whole
from catfold.keys.roles import role_of
from catfold.keys.values import is_text, without_views
from catfold.model.model import Model
from catfold.model.orders import follows_declared
from catfold.model.plan import Plan, SavedTypes

_ARROW_BACKED, _NUMBER_OBJECTS = "arrow", "object numbers"
CATEGORY_BYTES = 1 << 27  # of all columns together, since they go into the saved file's header
CHUNK_BYTES = 1 << 30  # of text, whose narrow types end at 2 GB


def with_types(plan: Plan, table: Callable[[list[str]], Frame]) -> Plan:
    """For an encoder that has an inverse. `table` gives a frame with these columns."""
    if not (names := [part.name for part in plan.parts_read if part.name == part.source]):
        return plan
    frame = table(names)
    if plan.sparse:  # the matrix turns the columns that pass through into floats
        numeric = ("integer", "float", "boolean")
        numbers = (name for name in plan.inputs if role_of(frame.type(name)) in numeric)
        names = list(dict.fromkeys([*names, *numbers]))
    room = CATEGORY_BYTES // max(1, sum(pa.types.is_dictionary(frame[x].type) for x in names))
    types = ((x, frame.library, _dtype(frame, x), _packed(frame[x], room)) for x in names)
    return replace(plan, types=tuple(types))


def without_erased(before: Model, after: Model) -> Model:
    """A categorical's type lists its categories, also those whose rows were forgotten."""
    fitted = FittedType.recall(after.plan.types, "")

    def cleaned(name: str, packed: str) -> str:
        empty, is_level = fitted[name].empty, (name,) in after.tallies.vocabulary.levels
        if empty is None or not (is_level and pa.types.is_dictionary(empty.type)):
            return packed
        categories = without_views(empty.dictionary)
        old, new = (x.tallies.vocabulary.levels[name,].match(categories) for x in (before, after))
        if not (gone := (old != UNSEEN) & (new == UNSEEN)).any():
            return packed
        left = categories.filter(to_arrow(~gone)).cast(empty.type.value_type)
        kept = pa.DictionaryArray.from_arrays(empty.indices, left, ordered=empty.type.ordered)
        return _packed(kept, CATEGORY_BYTES)

    types = tuple((x, library, kind, cleaned(x, own)) for x, library, kind, own in after.plan.types)
    return (
        after
        if types == after.plan.types
        else replace(after, plan=replace(after.plan, types=types))
    )


def _dtype(frame: Frame, name: str) -> str:
    """Of the column or, in a pandas categorical, of its categories."""
    if frame.library == "pyarrow":
        return ""
    dtype = frame.series(name).dtype
    if frame.library == "polars":
        return type(dtype).__name__
    if is_a(dtype, "pandas", "CategoricalDtype"):
        dtype = dtype.categories.dtype
    if is_a(dtype, "pandas", "ArrowDtype"):
        return _ARROW_BACKED
    if str(dtype) == "object" and frame.decimal_mark(name):
        return _NUMBER_OBJECTS
    return f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)


def _packed(column: Column, room: int) -> str:
    """Categories that take over `room` bytes are left out, and then the levels stand for them."""
    # A slice of no rows would still be written with all the text of its column.
    empty = pa.nulls(0, column.type)
    if pa.types.is_dictionary(column.type):
        first = (chunks(column) or [whole(column)])[0]
        if isinstance(column.type.value_type, pa.BaseExtensionType):  # which Arrow cannot read back
            empty = pa.nulls(0)
        elif first.dictionary.get_total_buffer_size() <= room:
            empty = first.slice(0, 0)
    batch, sink = pa.RecordBatch.from_arrays([empty], names=["values"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return base64.b64encode(sink.getvalue()).decode()


@dataclass(frozen=True)
class FittedType:
    """Without `empty`, as from a file that did not record it, levels keep their standard type."""

    empty: pa.Array | None = None
    dtype: str = ""  # in the library of the result, if that is the library of the fit

    @classmethod
    def recall(cls, types: SavedTypes, library: str) -> dict[str, FittedType]:
        found: dict[str, FittedType] = defaultdict(cls)
        for name, fitted_in, dtype, packed in types:
            empty = pa.ipc.open_stream(base64.b64decode(packed)).read_next_batch().column(0)
            empty.validate(full=True)
            found[name] = cls(empty, dtype if fitted_in == library else "")
        return found

    def cast(self, values: pa.Array) -> pa.Array:
        return values if self.empty is None else _narrowed(values, self.empty.type)

    def decode(self, model: Model, name: str, codes: Codes) -> pa.Array:
        """The level of each code of that column."""
        levels = model.tallies.vocabulary.levels[name,]
        if self.empty is None or not pa.types.is_dictionary(self.empty.type):
            return self._taken(levels.values, to_arrow(codes, codes == UNSEEN))
        categories, coded = _categories(self.empty.dictionary, model, name, codes)
        place = np.full(len(levels) + 1, -1)
        place[coded[::-1]] = np.arange(len(coded))[::-1]  # the first of several spellings
        place[[UNSEEN, levels.missing]] = -1
        kind = self.empty.type
        index_type = _narrowed(to_arrow(np.array([len(coded) - 1])), kind.index_type).type
        indices = to_arrow(place[codes], place[codes] < 0).cast(index_type)
        return pa.DictionaryArray.from_arrays(indices, categories, ordered=kind.ordered)

    def _taken(self, levels: pa.Array, rows: pa.Array) -> Column:
        if self.empty is None or not (is_text(levels.type) and is_text(self.empty.type)):
            return levels.take(rows).cast(self.cast(levels).type)
        step = max(1, CHUNK_BYTES // (pc.max(pc.binary_length(levels)).as_py() or 1))
        parts = (levels.take(rows[start : start + step]) for start in range(0, len(rows), step))
        return pa.chunked_array([part.cast(self.empty.type) for part in parts], self.empty.type)

    def in_library(self, values: pa.Array, library: str) -> Any:
        ways = {"pandas": self._in_pandas, "polars": self._in_polars, "numpy": self._in_numpy}
        return ways[library](values) if library in ways else values

    def _in_pandas(self, values: pa.Array) -> Any:
        pandas = import_module("pandas")
        if self.dtype == _ARROW_BACKED:
            return pandas.Series(pandas.arrays.ArrowExtensionArray(values))
        if pa.types.is_dictionary(values.type):
            categories = self._in_pandas(values.dictionary)
            codes = values.indices.cast(pa.int64()).fill_null(-1).to_numpy()
            index = pandas.Index(categories, dtype=categories.dtype)
            return pandas.Series(pandas.Categorical.from_codes(codes, index, values.type.ordered))
        if self.dtype in ("object", _NUMBER_OBJECTS):
            return pandas.Series(self._objects(values), dtype=object)
        if is_text(values.type) and self.dtype.startswith("interval"):
            return _intervals(pandas, values, pandas.api.types.pandas_dtype(self.dtype))
        if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
            if not values.null_count and self.dtype != "boolean" and "Int" not in self.dtype:
                return values.to_pandas()
            name = str(values.type).replace("uint", "UInt").replace("int", "Int")
            nullable = pandas.api.types.pandas_dtype(name.replace("bool", "boolean"))
            return values.to_pandas(types_mapper=lambda _: nullable)
        series = values.to_pandas()
        if self.dtype and self.empty is not None and values.type == _value_type(self.empty.type):
            return series.astype(self.dtype)
        return series

    def _in_polars(self, values: pa.Array) -> Any:
        polars = import_module("polars")
        if pa.types.is_dictionary(values.type):
            if not is_text(values.type.value_type):
                return polars.Series(without_views(values.dictionary).take(values.indices))
            categories = polars.Series(without_views(values.dictionary))
            series = categories.gather(polars.Series(values.indices))
            kind = polars.Enum(categories) if values.type.ordered else polars.Categorical
            return series.cast(kind)
        if self.dtype == "Object":
            return polars.Series(values.to_pylist(), dtype=polars.Object)
        if self.dtype in ("Categorical", "Int128", "UInt128"):
            with contextlib.suppress(polars.exceptions.InvalidOperationError):
                return polars.Series(values).cast(getattr(polars, self.dtype))
        return polars.Series(values)

    def _in_numpy(self, values: pa.Array) -> Any:
        """Objects, unless the fit was an array whose type can hold these values."""
        objects = np.array(self._objects(values), object)
        kind = np.dtype(object if self.dtype in ("", _NUMBER_OBJECTS) else self.dtype).kind
        if kind == "O" or (values.null_count and kind not in "fMm"):
            return objects
        return objects.astype(kind) if kind in "US" else values.to_numpy(zero_copy_only=False)

    def _objects(self, values: pa.Array) -> list[Any]:
        cells: list[Any] = values.to_pylist()
        return list(map(_number, cells)) if self.dtype == _NUMBER_OBJECTS else cells


def _narrowed(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """In that type, unless an update has brought a value that it cannot hold."""
    with contextlib.suppress(pa.ArrowException):
        narrow, same_kind = values.cast(kind), is_text(values.type) == is_text(kind)
        if values.null_count == len(values) or (same_kind and narrow.cast(values.type) == values):
            return narrow
    return values


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _categories(fitted: pa.Array, model: Model, name: str, codes: Codes) -> tuple[pa.Array, Codes]:
    """Those of the fit and any levels that have joined since, and the code of each."""
    levels, declared = model.tallies.vocabulary.levels[name,], model.tallies.orders.get(name)
    categories = without_views(fitted).drop_null()
    coded = levels.find(categories)
    added = np.setdiff1d(np.arange(len(levels)), np.append(coded, levels.missing))
    if declared is not None and name not in follows_declared(model.plan):
        # `order` says nothing of the type, and may list levels that no row had.
        added = added[(model.tallies.counts[name,].rows[added] > 0) | np.isin(added, codes)]
        declared = None
    if len(added):
        new = _narrowed(levels.values.take(to_arrow(added)), categories.type)
        categories = pa.concat_arrays([categories.cast(new.type), new])
        coded = np.concatenate([coded, added])
        if declared is not None:  # an update has widened the order
            ranks = pc.index_in(to_arrow(coded), to_arrow(declared.astype(coded.dtype)))
            order = pc.sort_indices(ranks)
            categories, coded = categories.take(order), coded[order.to_numpy()]
    return _narrowed(categories, fitted.type), coded


def _number(text: Any) -> Any:
    """A number that was stored as text, since no one Arrow type held its column."""
    with contextlib.suppress(ArithmeticError, TypeError):
        return int(text) if str(text).lstrip("-").isdecimal() else Decimal(text)
    return text


def _intervals(pandas: Any, texts: pa.Array, dtype: Any) -> Any:
    """Edges get the fit's type, or become floats if an update has brought a fraction."""
    encoded = whole(texts).dictionary_encode()
    pairs = [text[1:-1].split(", ") for text in encoded.dictionary.to_pylist()]
    edges = pandas.Index([edge for pair in pairs for edge in pair], dtype=object)
    try:
        edges = edges.astype(dtype.subtype)
    except ValueError:
        edges = edges.astype(float)
    intervals = pandas.arrays.IntervalArray.from_arrays(edges[::2], edges[1::2], dtype.closed)
    return pandas.Series(intervals.take(encoded.indices.fill_null(-1).to_numpy(), allow_fill=True))
