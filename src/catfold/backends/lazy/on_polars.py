"""Polars LazyFrames."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import polars as pl
import pyarrow as pa

from catfold.backends.lazy.engine import FOLD, KEY, POSITION, Engine, Lazy, as_lazy
from catfold.errors import CatfoldError
from catfold.kernels.arrays import Codes, Numbers


class Polars(Engine):
    label = "this Polars query"

    def _prepare(self) -> Any:
        return self.native.rename(self.inner).with_row_index(POSITION)

    def finish(self, frame: Lazy, names: dict[str, str]) -> Any:
        return frame.select(*names).to_native().rename(names)

    def look_up(
        self, frame: Lazy, key: nw.Expr, levels: pa.Array, tables: Mapping[str, Numbers]
    ) -> Lazy:
        """The join brings only a place, at which the tables are then gathered."""
        places = pl.LazyFrame({KEY: pl.Series(levels)}).with_row_index("place")
        keyed = frame.with_columns(key.alias(KEY)).to_native()
        rows = keyed.join(places, on=KEY, how="left", nulls_equal=True, maintain_order="left")
        place = pl.col("place").cast(pl.Int64)
        cell = place + pl.col(FOLD).cast(pl.Int64) * len(levels)
        values = {}
        for alias, table in tables.items():
            flat = pl.lit(pl.Series(table.ravel(), nan_to_null=True))
            values[alias] = flat.gather(place if len(table) == 1 else cell)
        return as_lazy(rows.with_columns(**values).drop(KEY, "place"))

    def require(self, frame: Lazy, column: str, message: str) -> Lazy:
        def check(cells: pl.Series) -> pl.Series:
            if cells.has_nulls():
                raise CatfoldError(message)
            return cells.is_not_null()

        sound = pl.col(column).map_batches(check, pl.Boolean, is_elementwise=True)
        return as_lazy(frame.to_native().filter(sound))

    def without_rows(self, names: Sequence[str]) -> Any:
        return pl.DataFrame(schema=self.native.collect_schema())  # Arrow would lose an Enum

    def rows_at(self, positions: Codes, rows: int) -> Lazy:
        wanted = pl.Series(positions).cast(pl.get_index_type()).implode()
        return as_lazy(self.frame.to_native().filter(pl.col(POSITION).is_in(wanted)))

    def order_repeats(self, columns: Sequence[str]) -> bool:
        plan = self.native.explain(optimized=False)
        our_joins = plan.count(f'LEFT PLAN ON: [col("{KEY}")]')  # which keep the order
        unordered = r"\b(AGGREGATE|UNIQUE)(?!\[maintain_order: true)|\.(shuffle|sample)\("
        if plan.count(" JOIN:") > our_joins or re.search(unordered, re.sub(r'"[^"]*"', "", plan)):
            return False
        if not re.search("SORT|SLICE|FILTER|UNION|(?i:python|opaque|rank)", plan):
            return True  # a plain scan needs no trial
        hashes = pl.struct(POSITION, *(self.inner[name] for name in columns)).hash()
        checksum = self.frame.to_native().select(hashes.bitwise_xor())
        return bool(checksum.collect().item() == checksum.collect().item())

    def with_ticks(self, frame: Lazy, name: str, alias: str) -> Lazy:
        unit: Any = "ns" if getattr(self.types[name], "unit", None) == "ns" else "us"
        return frame.with_columns(nw.col(self.inner[name]).dt.timestamp(unit).alias(alias))

    def join(self, frame: Lazy, other: Lazy, on: list[str]) -> Lazy:
        native = frame.to_native().join(other.to_native(), on=on, how="left", maintain_order="left")
        return as_lazy(native)
