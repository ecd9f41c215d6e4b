"""In-memory tables: each kind gives Arrow columns, and is put back together without copies."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.backends.frames.columns import (
    from_numpy,
    from_pandas,
    from_polars,
    has_fractions,
    is_a,
    type_of_objects,
)
from catfold.errors import CatfoldError, CatfoldTypeError, require_distinct
from catfold.kernels.arrays import Codes, Column, Numbers, decoded, take, to_arrow
from catfold.keys.dates import Batch
from catfold.keys.roles import CATEGORY
from catfold.keys.values import is_number, is_text

# The columns of a result: new values, or None for a column of the input that passes through.
type Result = Sequence[tuple[str, Numbers | None]]

_TO_SCAN = "or write it to Parquet and scan that with Polars or DuckDB"
# The modules of tables whose rows are not in memory, and what their users can do.
_ELSEWHERE = {
    "dask": f"Call .compute() on it, or partial_fit on each partition, {_TO_SCAN}",
    "ibis": f"Call .to_pyarrow() on it, {_TO_SCAN}",
    "pyspark.pandas": "Call .to_spark() on it to stay lazy, or .to_pandas()",
    "pyarrow._dataset": "Call .to_table() on it, or scan its files with Polars or DuckDB",
    **dict.fromkeys(("bigframes", "daft", "ray", "snowflake", "vaex"), f"Collect it, {_TO_SCAN}"),
}
_ELSEWHERE["dask_expr"] = _ELSEWHERE["dask"]


class Frame(Mapping[str, Column], ABC):
    """Maps a column's name, as text, to its values. Each is converted once, when first read."""

    library: str
    positional = False  # its columns have no names of their own

    def __init__(self, native: Any, labels: Sequence[Any], rows: int) -> None:
        self.native, self.rows = native, rows
        self._converted: dict[str, Column] = {}
        self.name_columns(labels)

    def name_columns(self, labels: Sequence[Any]) -> None:
        self.labels, self.names = list(labels), tuple(map(str, labels))
        self.place = {name: place for place, name in enumerate(self.names)}
        require_distinct(self.names)

    def __getitem__(self, name: str) -> Column:
        if name not in self._converted:
            self._converted[name] = self._convert(self.series(name), name)
        return self._converted[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def type(self, name: str) -> pa.DataType:
        try:
            kind = self[name].type
        except CatfoldError:
            return CATEGORY  # cells that cannot be levels matter only if the column is encoded
        return type_of_objects(self._objects(name)) if is_text(kind) else kind

    def decimal_mark(self, name: str) -> str | None:
        kind = self[name].type
        as_text = is_text(kind.value_type if pa.types.is_dictionary(kind) else kind)
        return "." if as_text and is_number(type_of_objects(self._objects(name))) else None

    def whole_among(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not has_fractions(self[name])]

    def head(self, names: Sequence[str]) -> Batch:
        return self

    def scan(self, names: Sequence[str]) -> Iterable[Batch]:
        return [self]

    def amounts(self, name: str) -> Iterable[tuple[Column, None]]:
        return [(self[name], None)]

    def take(self, name: str, rows: Codes) -> Column:
        """Some rows of a column, without converting the others."""
        return take(self[name], rows)

    @staticmethod
    @abstractmethod
    def _convert(series: Any, name: str, /) -> Column: ...

    def _objects(self, name: str) -> Iterable[Any]:
        """The column's cells or categories, if they are Python objects."""
        return ()

    @abstractmethod
    def series(self, name: str) -> Any:
        """The column as its library holds it."""

    @abstractmethod
    def assemble(self, result: Result) -> Any: ...


class PandasFrame(Frame):
    library = "pandas"
    _convert = staticmethod(from_pandas)

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns.tolist(), len(native))
        self._own_labels = self.labels
        self._taken: dict[int, Any] = {}  # pandas is slow to hand out a column

    def series(self, name: str) -> Any:
        if (place := self.place[name]) not in self._taken:
            self._taken[place] = self.native[self._own_labels[place]]
        return self._taken[place]

    def take(self, name: str, rows: Codes) -> Column:
        if name in self._converted:
            return super().take(name, rows)
        return from_pandas(self.series(name).take(rows), name)

    def _objects(self, name: str) -> Iterable[Any]:
        dtype = self.series(name).dtype
        if is_a(dtype, "pandas", "StringDtype") or is_a(dtype, "pandas", "ArrowDtype"):
            return ()
        cells: Iterable[Any] = getattr(dtype, "categories", self.series(name).array)
        return cells

    def assemble(self, result: Result) -> Any:
        columns = {}
        for name, values in result:
            label = self.labels[self.place[name]] if name in self.place else name
            columns[label] = self.series(name) if values is None else values
        return sys.modules["pandas"].DataFrame(columns, index=self.native.index, copy=False)


class PolarsFrame(Frame):
    library = "polars"
    _convert = staticmethod(from_polars)

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns, native.height)

    def series(self, name: str) -> Any:
        return self.native.to_series(self.place[name])

    def type(self, name: str) -> pa.DataType:
        dtype = self.series(name).dtype  # which says more than the text that some become
        if is_a(dtype, "polars", "Categorical"):
            return CATEGORY
        return pa.int64() if dtype.is_integer() else super().type(name)

    def decimal_mark(self, name: str) -> str | None:
        is_long = str(self.series(name).dtype).endswith("Int128")
        return "." if is_long else super().decimal_mark(name)

    def _objects(self, name: str) -> Iterable[Any]:
        series = self.series(name)
        cells: Iterable[Any] = series if series.dtype.is_object() else ()
        return cells

    def take(self, name: str, rows: Codes) -> Column:
        return from_polars(self.series(name).gather(rows), name)

    def assemble(self, result: Result) -> Any:
        polars = sys.modules["polars"]
        columns = [
            self.series(name).alias(name) if values is None else polars.Series(name, values)
            for name, values in result
        ]
        return polars.DataFrame(columns)


class ArrowFrame(Frame):
    library = "pyarrow"

    def __init__(self, native: pa.Table | pa.RecordBatch) -> None:
        super().__init__(native, native.column_names, native.num_rows)

    @staticmethod
    def _convert(series: Column, name: str, /) -> Column:
        return decoded(series)

    def series(self, name: str) -> Column:
        return self.native.column(self.place[name])

    def assemble(self, result: Result) -> Any:
        columns = [self.series(name) if x is None else to_arrow(x) for name, x in result]
        return self.native.__class__.from_arrays(columns, names=[name for name, _ in result])


class NumpyFrame(Frame):
    library = "numpy"
    positional = True
    _convert = staticmethod(from_numpy)

    def __init__(self, native: Numbers) -> None:
        if native.ndim != 2:
            raise CatfoldError(
                f"X has shape {native.shape}, but a table has two axes. "
                "Reshape your data: X.reshape(-1, 1) makes one column."
            )
        if not native.shape[1]:
            raise CatfoldError(
                f"X has 0 feature(s) (shape={native.shape}) while a minimum of 1 is required."
            )
        super().__init__(native, [f"x{place}" for place in range(native.shape[1])], len(native))

    def series(self, name: str) -> Any:
        return self.native[:, self.place[name]]

    def _objects(self, name: str) -> Iterable[Any]:
        cells: Iterable[Any] = self.series(name)
        return cells

    def take(self, name: str, rows: Codes) -> Column:
        return from_numpy(self.series(name)[rows], name)

    def assemble(self, result: Result) -> Any:
        columns = [self.series(name) if values is None else values for name, values in result]
        kinds = {column.dtype for column in columns} or {np.dtype(np.int8)}
        dtype = np.result_type(*kinds) if all(kind.kind in "iufb" for kind in kinds) else object
        matrix = np.empty((self.rows, len(columns)), dtype, order="F")
        for place, column in enumerate(columns):
            matrix[:, place] = column
        return matrix


def is_lazy(table: Any) -> bool:
    kinds = ("polars", "LazyFrame"), ("duckdb", "DuckDBPyRelation"), ("pyspark.sql", "DataFrame")
    return any(is_a(table, *kind) for kind in kinds)


def require_in_memory(values: Any, name: str) -> None:
    """Refuse what NumPy would collect whole, or not understand."""
    homes = (kind.__module__ + "." for kind in type(values).__mro__)
    found = (x for home in homes for x in _ELSEWHERE if home.startswith(x + "."))
    if library := next(found, None):
        remedy = _ELSEWHERE[library]
    elif is_lazy(values) or is_a(values, "pyarrow", "RecordBatchReader"):
        remedy = "Collect it first"
    elif is_a(values, "xarray", "DataArray") and values.chunks:
        remedy = "Call .compute() on it"
    else:
        return
    hint = "" if name == "X" else f" Beside a lazy table, give {name} as the name of a column."
    raise CatfoldTypeError(
        f"{name} is a lazy {type(values).__name__} of {type(values).__module__.split('.')[0]}, "
        f"which would have to be collected whole. {remedy}.{hint}"
    )


def library_of(table: Any) -> str | None:
    """The library that our own tables should follow, for a user of this one."""
    for library in ("pandas", "polars"):
        if any(is_a(table, library, kind) for kind in ("DataFrame", "Series", "LazyFrame")):
            return library
    return "numpy" if isinstance(table, np.ndarray | list | tuple) else None


def as_frame(table: Any) -> Frame:
    if is_a(table, "pandas", "DataFrame"):
        return PandasFrame(table)
    if is_a(table, "polars", "DataFrame"):
        return PolarsFrame(table)
    if isinstance(table, pa.Table | pa.RecordBatch):
        return ArrowFrame(table)
    if is_a(table, "pandas", "Series") or is_a(table, "polars", "Series"):
        unnamed = table.name is None or table.name == ""
        frame = as_frame(table.to_frame("x0" if unnamed else table.name))
        frame.positional = unnamed
        return frame
    if isinstance(table, pa.Array | pa.ChunkedArray):
        frame = ArrowFrame(pa.Table.from_arrays([table], names=["x0"]))
        frame.positional = True
        return frame
    if isinstance(table, list | tuple):
        return NumpyFrame(np.array(table, object))
    require_in_memory(table, "X")
    if hasattr(table, "__array__"):
        return NumpyFrame(np.asarray(table))
    what = "sparse input" if hasattr(table, "toarray") else type(table).__name__
    raise CatfoldTypeError(
        f"X cannot be {what}. Give a pandas, Polars or PyArrow table, or a dense array."
    )


def table_for(table: pa.Table, library: str | None) -> Any:
    """One of our own tables, as a frame of the user's kind."""
    if library == "pandas":
        integers = (field.name for field in table.schema if pa.types.is_signed_integer(field.type))
        gapped = {name: "Int64" for name in integers if table[name].null_count}
        frame = table.to_pandas(integer_object_nulls=True)
        return frame.astype(gapped) if gapped else frame
    return sys.modules["polars"].from_arrow(table) if library == "polars" else table
