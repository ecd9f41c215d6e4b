"""DuckDB relations."""

import re
import secrets
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import duckdb
import pyarrow as pa

from catfold.backends.lazy.engine import FOLD, POSITION, Lazy, as_lazy
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.errors import CatfoldError
from catfold.kernels.arrays import Codes

_STEP = re.compile(r"│ +([A-Z_]+) +│|╭─ ([A-Za-z ]+)")  # as DuckDB 1 and DuckDB 2 draw a plan
_LOSES_ORDER = re.compile("(^|_)(JOIN|GROUP_BY|CROSS_PRODUCT|SAMPLE|CTE)(_|$)|^WINDOW")


class DuckDB(SqlEngine):
    label = "this DuckDB query"
    fold_index, fail = f"{FOLD} + 1", "error"
    md5_number, matches, row_hash = "CAST('0x' || {} AS BIGINT)", "regexp_full_match", "hash"

    def _prepare(self) -> Any:
        # Without a collation of the column's own, so that levels compare exactly.
        typed = zip(self.inner.values(), self.native.types, strict=True)
        columns = [
            f"#{place}{' COLLATE C' if kind == 'VARCHAR' else ''} AS {inner}"
            for place, (inner, kind) in enumerate(typed, 1)
        ]
        return self.native.project(", ".join([*columns, f"row_number() OVER () - 1 AS {POSITION}"]))

    def select(self, frame: Lazy, *expressions: str) -> Lazy:
        native, text = frame.to_native(), ", ".join(expressions)
        return as_lazy((native.aggregate if text.startswith("approx") else native.project)(text))

    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        columns = (duckdb.ColumnExpression(inner).alias(name) for inner, name in names.items())
        return frame.to_native().order(POSITION).select(*columns)

    def small_table(self, table: pa.Table) -> Lazy:
        # A relation does not show its connection, but can run a query there. DuckDB finds the table
        # among this function's variables. The view that `query` makes is not needed.
        catfold_lookup_rows, view = table, f"catfold_{secrets.token_hex(6)}"  # noqa: F841
        try:
            return as_lazy(self.native.query(view, "FROM catfold_lookup_rows"))
        except duckdb.CatalogException:
            raise CatfoldError(
                "this DuckDB connection may not read lookup tables from Python. Turn on "
                "enable_external_access and python_enable_replacements, or run the query of to_sql."
            ) from None
        finally:
            self.native.query(view, f"DROP VIEW {view}")

    def rows_at(self, positions: Codes, rows: int) -> Lazy:
        wanted = f"{POSITION} IN (SELECT unnest('{positions.tolist()}'::BIGINT[]))"
        return as_lazy(self.frame.to_native().filter(wanted))

    def order_repeats(self, columns: Sequence[str]) -> bool:
        setting = self.native.limit(1).project("current_setting('preserve_insertion_order')")
        if setting.fetchall() == [(False,)]:
            return False
        drawn = _STEP.findall(self.native.explain())
        steps = ["".join(names).upper().replace(" ", "_") for names in drawn]
        # A sort settles the order of whatever lies below it.
        above_sort = takewhile(lambda step: not step.startswith("ORDER_BY"), steps)
        if any(map(_LOSES_ORDER.search, above_sort)):
            return False
        hashed = ", ".join([POSITION, *(self.inner[name] for name in columns)])
        checksum = partial(self.frame.to_native().aggregate, f"bit_xor(hash({hashed}))")
        return bool(checksum().fetchall() == checksum().fetchall())

    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        unit = "ns" if getattr(self.types[name], "unit", None) == "ns" else "us"
        return self.select(frame, "*", f"epoch_{unit}({self.inner[name]}) AS {alias}")
