"""What narwhals leaves to each engine: lookup tables, row order, hashes and awkward names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.kernels.arrays import Codes, Numbers, texts_to_arrow
from catfold.keys.roles import CATEGORY, OTHER

Lazy = nw.LazyFrame[Any]
as_lazy: Callable[[Any], Lazy] = nw.from_native
POSITION, FOLD, KEY = "position", "fold", "catfold_key"


class Engine(ABC):
    """Wraps the user's table. In `frame`, its columns are c0, c1 and so on."""

    label: str
    has_row_order = True

    def __init__(self, native: Any, names: Sequence[str]) -> None:
        self.native, self.names = native, tuple(names)
        self.inner = {name: f"c{place}" for place, name in enumerate(names)}
        self.frame = as_lazy(self._prepare())
        schema = self.frame.collect_schema()
        self.dtypes = {name: schema[inner] for name, inner in self.inner.items()}
        self.types = {name: _in_arrow(dtype) for name, dtype in self.dtypes.items()}

    @abstractmethod
    def _prepare(self) -> Any:
        """The table under its inner names, with POSITION if it has a row order."""

    @abstractmethod
    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        """The native result: these inner columns under these names, in the input's order."""

    @abstractmethod
    def look_up(
        self, frame: Lazy, key: nw.Expr, levels: pa.Array, tables: Mapping[str, Numbers]
    ) -> Lazy:
        """Add a column for each table of (folds, levels), read at the row's FOLD and level.

        A table of one row serves all folds. NaN and unseen levels give null, and null finds null.
        """

    @abstractmethod
    def require(self, frame: Lazy, column: str, message: str) -> Lazy:
        """The same rows, from a query that fails as it runs if `column` has a null."""

    @property
    def is_endless(self) -> bool:
        """Whether it is a stream, on which no query would finish."""
        return False

    def order_repeats(self, columns: Sequence[str]) -> bool:
        """Whether every run gives the same order of rows: by its plan, and in two trials."""
        return False

    @abstractmethod
    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        """Add a date or time column as microseconds."""

    def add_columns(self, frame: Lazy, names: Mapping[str, str]) -> None:
        """Take on `frame`, which has columns of our own: they are read, but never returned."""
        self.frame, schema = frame, frame.collect_schema()
        self.inner |= names
        self.dtypes |= {name: schema[inner] for name, inner in names.items()}
        self.types |= {name: _in_arrow(self.dtypes[name]) for name in names}

    @abstractmethod
    def rows_at(self, positions: Codes, rows: int) -> Lazy:
        """Those of its `rows`. Without a row order, about as many at random."""

    def declared(self, name: str) -> pa.Array | None:
        """The order of an enum's levels."""
        dtype = self.dtypes[name]
        return texts_to_arrow(list(dtype.categories)) if isinstance(dtype, nw.Enum) else None

    def join(self, frame: Lazy, other: Lazy, on: list[str]) -> Lazy:
        return frame.join(other, on=on, how="left")

    def without_rows(self, names: Sequence[str]) -> Any:
        """A table in memory with the types of these columns."""
        return self.fetch(self.frame.head(0), names)

    def fetch(self, frame: Lazy, names: Sequence[str]) -> pa.Table:
        """These columns of the user's, under their own names."""
        inner = (self.inner[name] for name in names)
        return self.collect(frame.select(*inner)).rename_columns(list(names))

    def collect(self, frame: Lazy) -> pa.Table:
        return frame.collect("pyarrow").to_native()


def _in_arrow(dtype: Any) -> pa.DataType:
    """The type that stores a column's kind, which is all that roles and parts ask."""
    if dtype.is_integer():
        return pa.uint64() if dtype == nw.UInt64 else pa.int64()
    if dtype.is_numeric():
        return pa.float64() if dtype.is_float() else pa.decimal128(38)
    if dtype == nw.Datetime:
        return pa.timestamp(dtype.time_unit, dtype.time_zone)
    plain = {nw.String: pa.large_string(), nw.Boolean: pa.bool_(), nw.Date: pa.date32()}
    return CATEGORY if dtype in (nw.Categorical, nw.Enum) else plain.get(type(dtype), OTHER)
