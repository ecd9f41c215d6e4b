"""What narwhals leaves to each engine: lookup tables, row order, hashes and awkward names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.compute as pc

from catfold.backends.lazy.reruns import Change, read_only_once
from catfold.errors import require_distinct
from catfold.kernels.arrays import Codes, Column, Numbers, texts_to_arrow, whole
from catfold.keys.roles import CATEGORY, OTHER
from catfold.keys.values import not_a_level

Lazy = nw.LazyFrame[Any]
as_lazy: Callable[[Any], Lazy] = nw.from_native
POSITION, FOLD, KEY = "catfold_position", "fold", "catfold_key"


class QueryNeeded(Exception):
    """Of an engine that may not run one yet."""


class Engine(ABC):
    """Wraps the user's table. In `frame`, its columns are c0, c1 and so on.

    A column that Arrow lacks a type for, or that the engine would compare loosely, is there as
    exact text, or as floats if it is one of the `amounts`. The original passes through beside it.
    """

    label: str
    frame: Lazy
    has_row_order = True
    has_exact_text = False  # by a collation, which even a cast from text to text would lose
    is_held: bool | None = None  # until it has been tried
    may_run = True

    def __init__(self, native: Any, names: Sequence[str], amounts: Collection[str] = ()) -> None:
        require_distinct(names)
        self.native, self.names = native, tuple(names)
        self.inner = {name: f"c{place}" for place, name in enumerate(names)}
        self.amounts = {self.inner[name] for name in amounts if name in self.inner}
        self.originals: dict[str, str] = {}  # the inner name of each, by that of its stand-in
        self.dtypes: dict[str, Any] = {}  # as the user has them
        self.types: dict[str, pa.DataType] = {}  # those in Arrow, which give the roles
        self.stored: dict[str, pa.DataType] = {}  # as they are read
        self._changes: dict[tuple[str, ...], Change] = {}
        self.add_columns(as_lazy(self._prepare()), self.inner)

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

    def change(self, columns: Sequence[str] = ()) -> Change:
        """What its plan lets differ between runs: in these columns, or else in the whole table."""
        if self.is_held:
            return Change.NOTHING
        if (key := tuple(self.inner[name] for name in columns)) not in self._changes:
            self._changes[key] = self._change(key)
        return self._changes[key]

    def _change(self, inner: Sequence[str]) -> Change:
        return Change.ORDER

    def differs_in_trial(self, columns: Sequence[str], others: Sequence[str]) -> bool:
        """Whether two runs give these columns other rows, for causes that its plans do not show."""
        return False

    def hold(self) -> bool:
        """Run the query once and go on with its rows, if they are few enough. Says if they are."""
        if self.is_held is None:
            held = self._held()
            self.is_held = held is not None
            self.frame = self.frame if held is None else as_lazy(held)
        return self.is_held

    def _held(self) -> Any:
        """What `_prepare` gave, from rows in memory, or None."""
        return None

    def hold_if_unknown(self) -> None:
        """Before a first query. Later ones might meet other rows, or a stream that has run dry."""
        self.may_run = True
        if self.change() >= Change.UNKNOWN and not self.hold():
            self.collect(self.frame.select(nw.len()))  # or the rest of a stream could pass for all
            if not len(self.collect(self.frame.select(POSITION).head(1))):
                raise read_only_once()

    @abstractmethod
    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        """Add a date or time column as microseconds."""

    def add_columns(self, frame: Lazy, names: Mapping[str, str]) -> None:
        """Take on `frame`. Any columns of our own are read, but never returned."""
        self.frame, schema = frame, frame.collect_schema()
        self.inner |= names
        for name, inner in names.items():
            self.dtypes[name] = dtype = schema[self.originals.get(inner, inner)]
            self.types[name], self.stored[name] = _in_arrow(dtype), _in_arrow(schema[inner])

    def require_cells(self, names: Iterable[str], lists: Collection[str] = ()) -> None:
        """Refuse columns whose cells cannot be compared or handed over. Some may hold `lists`."""
        for name in names:
            is_list = name in lists and self.dtypes[name] in (nw.List, nw.Array)
            if not is_list and (kind := self._unreadable(name)):
                raise not_a_level(name, kind)

    def _unreadable(self, name: str) -> object:
        dtype = self.dtypes[name]
        return dtype if dtype.is_nested() or dtype == nw.Object else None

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

    def fetch(self, frame: Lazy, names: Sequence[str], *own: str) -> pa.Table:
        """These columns of the user's, under their own names, and then some of our `own`."""
        inner = (self.inner[name] for name in names)
        table = self.collect(frame.select(*inner, *own)).rename_columns([*names, *own])
        for place, name in enumerate(names):
            if (order := self.declared(name)) is not None:
                table = table.set_column(place, name, in_order(table.column(place), order))
        return table

    def collect(self, frame: Lazy) -> pa.Table:
        if not self.may_run:
            raise QueryNeeded
        return frame.collect("pyarrow").to_native()


def in_order(texts: Column, order: pa.Array) -> pa.Array:
    """As an ordered categorical."""
    places = whole(pc.index_in(texts.cast(pa.large_string()), order))
    return pa.DictionaryArray.from_arrays(places, order, ordered=True)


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
