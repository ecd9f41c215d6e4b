"""What narwhals leaves to each engine: lookup tables, row order, hashes and awkward names."""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import pyarrow as pa

from catfold.core.holdout.folds import HEX_DIGITS, WHOLE_NUMBER
from catfold.engines.columns import is_a
from catfold.errors import CatfoldError

Lazy = nw.LazyFrame[Any]
POSITION, KEY = "position", "catfold_key"
_KEEP_ORDER = re.compile(
    "PROJECTION|FILTER|ORDER_BY|TOP_N|.*LIMIT|.*SCAN|READ_.*|RANGE|UNION|STREAMING_WINDOW|EMPTY.*"
)


class Backend(ABC):
    """Wraps the user's table. In `frame`, its columns are c0, c1 and so on."""

    label: str
    has_row_order = True

    def __init__(self, native: Any, names: Sequence[str]) -> None:
        self.native, self.names = native, tuple(names)
        self.inner = {name: f"c{place}" for place, name in enumerate(names)}
        self.frame: Lazy = nw.from_native(self._prepare())
        schema = self.frame.collect_schema()
        self.types = {name: schema[inner] for name, inner in self.inner.items()}

    @abstractmethod
    def _prepare(self) -> Any:
        """The table under its inner names, with POSITION if it has a row order."""

    @abstractmethod
    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        """The native result: these inner columns under these names, in the input's order."""

    @abstractmethod
    def lookup(self, table: pa.Table) -> Lazy:
        """A small table, ready to join."""

    def order_repeats(self, columns: Sequence[str]) -> bool:
        """Whether every run gives the same rows in the same order: by its plan, and in two
        trials.
        """
        return self.plan_keeps_order() and self.checksum(columns) == self.checksum(columns)

    def plan_keeps_order(self) -> bool:
        return False

    def checksum(self, columns: Sequence[str]) -> int:
        """Of these columns and their positions, where there are positions."""
        return 0

    @abstractmethod
    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        """Add a date or time column as microseconds."""

    def join(self, frame: Lazy, other: Lazy, on: list[str]) -> Lazy:
        return frame.join(other, on=on, how="left")

    def collect(self, frame: Lazy) -> pa.Table:
        return frame.collect("pyarrow").to_native()


class Polars(Backend):
    label = "this Polars query"

    def _prepare(self) -> Any:
        return self.native.rename(self.inner).with_row_index(POSITION)

    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        return frame.select(*names).to_native().rename(names)

    def lookup(self, table: pa.Table) -> Lazy:
        return nw.from_arrow(table, backend="polars").lazy()

    def plan_keeps_order(self) -> bool:
        plan = self.native.explain(optimized=False)
        if plan.count(" JOIN:") > plan.count(
            f'LEFT PLAN ON: [col("{KEY}")]'
        ):  # ours keep the order
            return False
        unordered = r"\b(AGGREGATE|UNIQUE)(?!\[maintain_order: true)|\.(shuffle|sample)\("
        return not re.search(unordered, re.sub(r'"[^"]*"', "", plan))

    def checksum(self, columns: Sequence[str]) -> int:
        import polars

        hashes = polars.struct(POSITION, *(self.inner[name] for name in columns)).hash()
        return int(self.frame.to_native().select(hashes.bitwise_xor()).collect().item() or 0)

    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        unit: Any = "ns" if getattr(self.types[name], "time_unit", None) == "ns" else "us"
        return frame.with_columns(nw.col(self.inner[name]).dt.timestamp(unit).alias(alias))

    def join(self, frame: Lazy, other: Lazy, on: list[str]) -> Lazy:
        joined: Lazy = nw.from_native(
            frame.to_native().join(other.to_native(), on=on, how="left", maintain_order="left")
        )
        return joined


class SqlBackend(Backend):
    """An engine that adds up the tallies itself. Its SQL here names only inner columns."""

    md5_number: str
    matches: str
    row_hash: str

    @abstractmethod
    def _select(self, native: Any, expressions: list[str]) -> Any: ...

    def select(self, frame: Lazy, *expressions: str) -> Lazy:
        selected: Lazy = nw.from_native(self._select(frame.to_native(), list(expressions)))
        return selected

    def with_group_id(self, frame: Lazy, column: str, alias: str) -> Lazy:
        """`group_ids` for a text column."""
        is_whole = f"{self.matches}({column}, '{WHOLE_NUMBER}')"
        whole = f"CASE WHEN {is_whole} THEN TRY_CAST({column} AS BIGINT) END"
        digest = self.md5_number.format(f"substr(md5({column}), 1, {HEX_DIGITS})")
        return self.select(frame, "*", f"coalesce({whole}, {digest}, 0) AS {alias}")

    def estimate_levels(self, keys: Sequence[Sequence[str]]) -> list[int]:
        hashes = (f"{self.row_hash}({', '.join(self.inner[name] for name in key)})" for key in keys)
        counts = self.select(
            self.frame, *(f"approx_count_distinct({h}) AS n{at}" for at, h in enumerate(hashes))
        )
        return [column[0].as_py() for column in self.collect(counts).columns]


class DuckDB(SqlBackend):
    label = "this DuckDB query"
    md5_number, matches, row_hash = "CAST('0x' || {} AS BIGINT)", "regexp_full_match", "hash"

    def _prepare(self) -> Any:
        # Without a collation of the column's own, so that levels compare exactly.
        columns = [
            f"#{place}{' COLLATE C' if kind == 'VARCHAR' else ''} AS {inner}"
            for place, (inner, kind) in enumerate(
                zip(self.inner.values(), self.native.types, strict=True), 1
            )
        ]
        return self._select(self.native, [*columns, f"row_number() OVER () - 1 AS {POSITION}"])

    def _select(self, native: Any, expressions: list[str]) -> Any:
        text = ", ".join(expressions)
        return native.aggregate(text) if text.startswith("approx") else native.project(text)

    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        import duckdb

        return (
            frame.to_native()
            .order(POSITION)
            .select(*(duckdb.ColumnExpression(inner).alias(name) for inner, name in names.items()))
        )

    def lookup(self, table: pa.Table) -> Lazy:
        import duckdb

        # A relation does not show its connection, but can run a query there. DuckDB finds the table
        # among this function's variables. The view that `query` makes is not needed.
        catfold_lookup_rows, view = table, f"catfold_{secrets.token_hex(6)}"  # noqa: F841
        try:
            found: Lazy = nw.from_native(self.native.query(view, "FROM catfold_lookup_rows"))
        except duckdb.CatalogException:
            raise CatfoldError(
                "this DuckDB connection may not read lookup tables from Python. "
                "Turn on enable_external_access "
                "and python_enable_replacements, or run the query of to_sql."
            ) from None
        finally:
            self.native.query(view, f"DROP VIEW {view}")
        return found

    def plan_keeps_order(self) -> bool:
        view = f"catfold_{secrets.token_hex(6)}"
        plan = self.native.query(view, f"EXPLAIN (FORMAT json) FROM {view}").fetchall()[0][1]
        kept = self.native.query(
            view, "SELECT current_setting('preserve_insertion_order')"
        ).fetchall()[0][0]
        self.native.query(view, f"DROP VIEW {view}")
        steps, names = json.loads(plan), []
        while steps:
            step = steps.pop()
            names.append(step["name"].strip())
            if names[-1] != "ORDER_BY":  # which settles the order of whatever lies below
                steps += step["children"]
        return bool(kept) and all(map(_KEEP_ORDER.fullmatch, names))

    def checksum(self, columns: Sequence[str]) -> int:
        hashed = ", ".join([POSITION, *(self.inner[name] for name in columns)])
        return int(
            self.frame.to_native().aggregate(f"bit_xor(hash({hashed}))").fetchall()[0][0] or 0
        )

    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        unit = "ns" if getattr(self.types[name], "time_unit", None) == "ns" else "us"
        return self.select(frame, "*", f"epoch_{unit}({self.inner[name]}) AS {alias}")


class Spark(SqlBackend):
    label = "Spark"
    has_row_order = False
    md5_number, matches, row_hash = "CAST(conv({}, 16, 10) AS BIGINT)", "regexp_like", "xxhash64"

    def _prepare(self) -> Any:
        return self.native.toDF(*self.inner.values())

    def _select(self, native: Any, expressions: list[str]) -> Any:
        return native.selectExpr(*expressions)

    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        return frame.to_native().select(*names).toDF(*names.values())

    def lookup(self, table: pa.Table) -> Lazy:
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        # Spark silently drops the rows that follow an empty chunk.
        native = self.native.sparkSession.createDataFrame(table.combine_chunks(), schema)
        found: Lazy = nw.from_native(native.hint("broadcast"))
        return found

    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        column = self.inner[name]
        ticks = f"unix_micros({column})"
        if not getattr(self.types[name], "time_zone", None):
            # Casts and timestampdiff would pass through the session's zone and its summer time.
            time = f"CAST({column} AS TIMESTAMP_NTZ)"
            hours = f"unix_date(CAST({time} AS DATE)) * 24L + hour({time})"
            seconds = f"CAST(extract(SECOND FROM {time}) * 1000000 AS BIGINT)"
            ticks = f"(({hours}) * 60 + minute({time})) * 60000000 + {seconds}"
        return self.select(frame, "*", f"{ticks} AS {alias}")

    def collect(self, frame: Lazy) -> pa.Table:
        return frame.to_native().toArrow()


def backend_of(table: Any) -> Backend:
    if is_a(table, "polars", "LazyFrame"):
        return Polars(table, table.collect_schema().names())
    return (DuckDB if is_a(table, "duckdb", "DuckDBPyRelation") else Spark)(table, table.columns)
