"""What a plan asks of a lazy table. Each question is one query for all columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import narwhals as nw

from catfold.core.levels.dates import BLANK, DATE_OR_BLANK, Batch
from catfold.core.roles import Role
from catfold.engines.lazy.backend import Backend, Lazy
from catfold.engines.lazy.expressions import level, role_of

_HEAD_ROWS = 1_000


@dataclass(frozen=True)
class LazyContents:
    backend: Backend

    def role(self, name: str) -> Role:
        dtype = self.backend.types[name]
        if dtype in (nw.Categorical, nw.Enum):
            return "category"
        if dtype == nw.Boolean:
            return "boolean"
        return "float" if dtype.is_decimal() else role_of(dtype)

    def decimal_mark(self, name: str) -> None:
        """An engine's numbers stay numbers."""

    def has_fractions(self, names: Sequence[str]) -> bool:
        numbers = {self.backend.inner[n]: level(self.backend, n).cast(nw.Float64) for n in names}
        largest = {
            alias: nw.when(number.is_finite()).then((number % 1).abs()).max()
            for alias, number in numbers.items()
        }
        found = self._collect(self.backend.frame.select(**largest), names)
        return any(column[0].as_py() for column in found.values())

    def head(self, names: Sequence[str]) -> Batch:
        rows = self.backend.frame.select(*(self.backend.inner[name] for name in names))
        found = self._collect(rows.head(_HEAD_ROWS), names)
        return {name: column.cast("large_string").drop_null() for name, column in found.items()}

    def scan(self, names: Sequence[str]) -> Iterator[Batch]:
        """Of each column, one cell: not a date if there is such a one, and else not a blank."""
        odd, filled = {}, {}
        for inner in (self.backend.inner[name] for name in names):
            cell = nw.col(inner)
            odd[f"{inner}_odd"] = nw.when(~cell.str.contains(DATE_OR_BLANK)).then(cell)
            filled[inner] = nw.when(~cell.str.contains(BLANK)).then(cell)
        cells = self.backend.frame.select(**odd, **filled).select(nw.all().max())
        telling = {inner: nw.coalesce(f"{inner}_odd", inner) for inner in filled}
        yield self._collect(cells.select(**telling), names)

    def _collect(self, frame: Lazy, names: Sequence[str]) -> Batch:
        return dict(zip(names, self.backend.collect(frame).columns, strict=True))
