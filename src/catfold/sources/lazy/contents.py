"""What a plan asks of a lazy table. No question takes a query for each column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.expressions import level
from catfold.keys.dates import BLANK, DATE_OR_BLANK, HEAD_ROWS, ODD_SHARE, Batch


@dataclass(frozen=True)
class LazyContents:
    engine: Engine

    def type(self, name: str) -> pa.DataType:
        return self.engine.types[name]

    def decimal_mark(self, name: str) -> None:
        """An engine's numbers stay numbers."""

    def whole_among(self, names: Sequence[str]) -> list[str]:
        for frame in (self.engine.frame.head(HEAD_ROWS), self.engine.frame):
            if names:
                numbers = {
                    self.engine.inner[n]: level(self.engine, n).cast(nw.Float64) for n in names
                }
                largest = {
                    alias: nw.when(number.is_finite()).then((number % 1).abs()).max()
                    for alias, number in numbers.items()
                }
                found = self._collect(frame.select(**largest), names)
                names = [name for name, column in found.items() if not column[0].as_py()]
        return list(names)

    def head(self, names: Sequence[str]) -> Batch:
        rows = self.engine.frame.select(*(self.engine.inner[name] for name in names))
        found = self._collect(rows.head(HEAD_ROWS), names)
        # Spark hands its times over in UTC, whatever zone it reads them in.
        zoned = (name for name in names if getattr(self.type(name), "tz", None))
        return {**found, **{name: found[name].cast(self.type(name)) for name in zoned}}

    def scan(self, names: Sequence[str]) -> Iterator[Batch]:
        """Of each column, one cell: an odd one if there are too many, and else a date."""
        cells: dict[str, nw.Expr] = {}
        telling: dict[str, nw.Expr] = {}
        for inner in (self.engine.inner[name] for name in names):
            cell, odd = nw.col(inner), nw.col(f"{inner}_odd")
            fits, blank = cell.str.contains(DATE_OR_BLANK), cell.str.contains(BLANK)
            cells |= {
                f"{inner}_odd": nw.when(~fits).then(cell),
                inner: nw.when(fits & ~blank).then(cell),
            }
            too_many = odd.count() > ODD_SHARE * (odd.count() + cell.count())
            telling |= {inner: cell.max(), f"{inner}_odd": odd.max(), f"{inner}_many": too_many}
        found = self.engine.frame.select(**cells).select(**telling)
        chosen = (
            nw.when(nw.col(f"{inner}_many"))
            .then(nw.col(f"{inner}_odd"))
            .otherwise(nw.col(inner))
            .alias(inner)
            for inner in (self.engine.inner[name] for name in names)
        )
        yield self._collect(found.select(*chosen), names)

    def _collect(self, frame: Lazy, names: Sequence[str]) -> Batch:
        return dict(zip(names, self.engine.collect(frame).columns, strict=True))
