"""What a plan asks of a lazy table. No question takes a query for each column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.expressions import level
from catfold.kernels.arrays import Column, Numbers, to_numpy
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.keys.dates import BLANK, DATE_OR_BLANK, HEAD_ROWS, ODD_SHARE, Batch
from catfold.keys.values import is_number, is_text


@dataclass(frozen=True)
class LazyContents:
    engine: Engine

    def type(self, name: str) -> pa.DataType:
        return self.engine.types[name]

    def decimal_mark(self, name: str) -> str | None:
        is_long = is_number(self.type(name)) and is_text(self.engine.stored[name])
        return "." if is_long else None

    def whole_among(self, names: Sequence[str]) -> list[str]:
        for frame in (self.engine.frame.head(HEAD_ROWS), self.engine.frame):
            if names:
                largest = {self.engine.inner[name]: self._largest_fraction(name) for name in names}
                found = self._collect(frame.select(**largest), names)
                names = [name for name, column in found.items() if not column[0].as_py()]
        return list(names)

    def head(self, names: Sequence[str]) -> Batch:
        self.engine.require_cells(names)
        rows = self.engine.frame.select(*(self.engine.inner[name] for name in names))
        found = self._collect(rows.head(HEAD_ROWS), names)
        # Spark hands its times over in UTC, whatever zone it reads them in.
        zoned = (name for name in names if getattr(self.type(name), "tz", None))
        return {**found, **{name: found[name].cast(self.type(name)) for name in zoned}}

    def scan(self, names: Sequence[str]) -> Iterator[Batch]:
        """Of each column, one cell: an odd one if there are too many, and else a date."""
        cells, telling, chosen = {}, {}, {}
        for inner in (self.engine.inner[name] for name in names):
            cell, odd, many = nw.col(inner), nw.col(f"{inner}_odd"), nw.col(f"{inner}_many")
            fits, blank = cell.str.contains(DATE_OR_BLANK), cell.str.contains(BLANK)
            cells[f"{inner}_odd"] = nw.when(~fits).then(cell)
            cells[inner] = nw.when(fits & ~blank).then(cell)
            telling[inner], telling[f"{inner}_odd"] = cell.max(), odd.max()
            telling[f"{inner}_many"] = odd.count() > ODD_SHARE * (odd.count() + cell.count())
            chosen[inner] = nw.when(many).then(odd).otherwise(cell)
        found = self.engine.frame.select(**cells).select(**telling).select(**chosen)
        yield self._collect(found, names)

    def amounts(self, name: str) -> Iterator[tuple[Column, Numbers]]:
        self.engine.require_cells([name])
        counted = self.engine.frame.select(cell=level(self.engine, name)).group_by("cell")
        found = self.engine.collect(counted.agg(rows=nw.len()).head(MAX_DRIVER_LEVELS + 1))
        if len(found) > MAX_DRIVER_LEVELS:
            raise too_many_for_driver(name, "To bin it, give the edges.")
        yield found["cell"], to_numpy(found["rows"])

    def _largest_fraction(self, name: str) -> nw.Expr:
        number = level(self.engine, name).cast(nw.Float64)
        return nw.when(number.is_finite()).then((number % 1).abs()).max()

    def _collect(self, frame: Lazy, names: Sequence[str]) -> Batch:
        return dict(zip(names, self.engine.collect(frame).columns, strict=True))
