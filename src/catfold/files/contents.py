"""What a plan asks of a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from catfold.backends.frames.columns import has_fractions
from catfold.backends.frames.frames import ArrowFrame
from catfold.errors import CatfoldError, quote
from catfold.files.reading.numbers import NumberReader
from catfold.files.reading.table import Table
from catfold.kernels.arrays import Column
from catfold.keys.dates import Batch
from catfold.keys.roles import OTHER


@dataclass(frozen=True)
class FileContents:
    table: Table
    numbers: NumberReader
    choosing: bool  # no columns were named, so a doubtful one must be refused

    def type(self, name: str) -> pa.DataType:
        if name.startswith("__index_level_"):  # the index of a pandas frame
            return OTHER
        if name not in self.table.untyped:
            return self.table.schema.field(name).type
        profile = self.numbers.profiles[name]
        if profile.is_nearly_numeric and self.choosing:
            raise CatfoldError(
                f"column {name!r} of {self.table.label} is nearly numeric, but has "
                f"{quote(profile.faults)}. "
                "Correct those cells, or name the columns to encode with --columns."
            )
        if not profile.is_numeric:
            return pa.large_string()
        if not profile.cells or self.numbers.decimal_mark(name) is None:
            return OTHER
        return pa.int64() if profile.whole else pa.float64()

    def decimal_mark(self, name: str) -> str | None:
        numeric = name in self.table.untyped and self.numbers.profiles[name].is_numeric
        return self.numbers.decimal_mark(name) if numeric else None

    def whole_among(self, names: Sequence[str]) -> list[str]:
        for batch in self.scan(names) if names else []:
            if not (names := [x for x in names if not has_fractions(self._numbers(x, batch))]):
                break
        return list(names)

    def amounts(self, name: str) -> Iterator[tuple[Column, None]]:
        if name in self.table.untyped:
            self.numbers.require_numbers(name, "column")
        return ((self._numbers(name, batch), None) for batch in self.scan([name]))

    def _numbers(self, name: str, batch: Batch) -> Column:
        return self.numbers.read(name, batch[name]) if name in self.table.untyped else batch[name]

    def head(self, names: Sequence[str]) -> Batch:
        if not self.table.too_large:
            self.table.rows_if_kept()  # read to its end, a small table is kept for the fit
        return next(self.scan(names))

    def scan(self, names: Sequence[str]) -> Iterator[Batch]:
        yield from map(ArrowFrame, self.table.batches("Checking", names))
