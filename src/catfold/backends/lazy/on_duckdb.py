"""DuckDB relations."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import duckdb
import pyarrow as pa

from catfold.backends.lazy.duckdb_plan import change_of
from catfold.backends.lazy.engine import FOLD, POSITION, Lazy, as_lazy
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.backends.lazy.reruns import Change, gathered, read_only_once
from catfold.errors import CatfoldError
from catfold.kernels.arrays import Codes

_LONG_INTEGERS = "hugeint", "uhugeint", "bignum"
_LOOSE_TIMES = "interval", "time with time zone"  # DuckDB takes '1 month' for '30 days'
# Arrow lacks these, or they may compare loosely. Their text is exact, and casts back.
_AS_TEXT = *_LONG_INTEGERS, *_LOOSE_TIMES, "varchar", "enum", "uuid", "bit"
_NUMBERED = f"row_number() OVER () - 1 AS {POSITION}"


class DuckDB(SqlEngine):
    label, dialect = "this DuckDB query", "duckdb"
    has_exact_text = True
    fold_index, fail = f"{FOLD} + 1", "error"
    md5_number, matches, row_hash = "CAST('0x' || {} AS BIGINT)", "regexp_full_match", "hash"

    def _prepare(self) -> Any:
        return self.native.project(", ".join([*self._columns("#{place}"), _NUMBERED]))

    def _columns(self, cell: str) -> list[str]:
        """The inner columns, from a pattern for the user's."""
        columns = []
        for place, kind in enumerate(self.native.types):
            inner, original = f"c{place}", cell.format(place=place + 1, kind=kind)
            if kind.id in _LONG_INTEGERS and inner in self.amounts:
                stand_in = f"CAST({original} AS DOUBLE)"
            elif kind.id in _AS_TEXT and not (kind.id in _LOOSE_TIMES and inner in self.amounts):
                stand_in = f"CAST({original} AS VARCHAR) COLLATE C"
            else:
                columns.append(f"{original} AS {inner}")
                continue
            self.originals[inner] = f"{inner}_original"
            columns += [f"{stand_in} AS {inner}", f"{original} AS {self.originals[inner]}"]
        return columns

    def _unreadable(self, name: str) -> object:
        kind = self.native.types[self.names.index(name)]
        is_mixed = kind.id in ("variant", "union", "map", "geometry")
        return kind if is_mixed or super()._unreadable(name) else None

    def _change(self, inner: Sequence[str]) -> Change:
        columns = ", ".join(f"#{int(name[1:]) + 1} AS {name}" for name in inner)
        return change_of(self.native.project(columns) if inner else self.native, bool(inner))

    def _held(self) -> Any:
        kinds = self.native.types
        cells = [
            f"#{at}{'::VARCHAR' * (x.id in _AS_TEXT)} AS c{at}" for at, x in enumerate(kinds, 1)
        ]
        sent = self.native.project(", ".join([*cells, _NUMBERED]))
        try:
            empty = sent.limit(0).to_arrow_table()
            if self._from_arrow(empty).types != sent.types:
                return None  # something would be lost on the way
        except CatfoldError, duckdb.NotImplementedException:
            return None
        with sent.to_arrow_reader(100_000) as reader:
            if (batches := gathered(reader, pa.RecordBatch.get_total_buffer_size)) is None:
                return None
        rows = self._from_arrow(pa.Table.from_batches(batches, empty.schema))
        return rows.project(", ".join([*self._columns("CAST(#{place} AS {kind})"), POSITION]))

    def select(self, frame: Lazy, *expressions: str) -> Lazy:
        native, text = frame.to_native(), ", ".join(expressions)
        return as_lazy((native.aggregate if text.startswith("approx") else native.project)(text))

    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        names = {self.originals.get(inner, inner): name for inner, name in names.items()}
        columns = (duckdb.ColumnExpression(inner).alias(name) for inner, name in names.items())
        return self.sort(frame, POSITION).to_native().select(*columns)

    def sort(self, frame: Lazy, *columns: str) -> Lazy:
        # narwhals leaves the direction to the setting default_order.
        return as_lazy(frame.to_native().order(", ".join(f"{name} ASC" for name in columns)))

    def small_table(self, table: pa.Table) -> Lazy:
        rows = self._from_arrow(table)
        typed = zip(rows.columns, rows.types, strict=True)
        exact = (f"{name}{' COLLATE C' * (kind == 'VARCHAR')} AS {name}" for name, kind in typed)
        return as_lazy(rows.project(", ".join(exact)))

    def _from_arrow(self, table: pa.Table) -> Any:
        # A relation does not show its connection, but can run a query there. DuckDB finds the table
        # among this function's variables. The view that `query` makes is not needed.
        catfold_lookup_rows, view = table, f"catfold_{secrets.token_hex(6)}"  # noqa: F841
        try:
            return self.native.query(view, "FROM catfold_lookup_rows")
        except (duckdb.CatalogException, duckdb.InvalidInputException) as error:
            raise CatfoldError(
                "this DuckDB connection may not read lookup tables from Python. Turn on "
                "enable_external_access and python_enable_replacements, or run the query of to_sql."
            ) from error
        finally:
            with suppress(duckdb.InvalidInputException):
                self.native.query(view, f"DROP VIEW {view}")

    def collect(self, frame: Lazy) -> pa.Table:
        try:
            return super().collect(frame)
        except duckdb.InvalidInputException as error:
            if "consumed" not in str(error):
                raise
            raise read_only_once() from error

    def rows_at(self, positions: Codes, rows: int) -> Lazy:
        wanted = f"{POSITION} IN (SELECT unnest('{positions.tolist()}'::BIGINT[]))"
        return as_lazy(self.frame.to_native().filter(wanted))

    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        # By DuckDB's own type, since narwhals does not know nanoseconds with a zone.
        unit = "ns" if str(self.native.types[self.names.index(name)]).endswith("_NS") else "us"
        return self.select(frame, "*", f"epoch_{unit}({self.inner[name]}) AS {alias}")
