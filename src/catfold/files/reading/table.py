"""A table on disk, of any format, that can be read in batches as often as needed."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldError
from catfold.files.reading.delimited import open_delimited
from catfold.files.reading.header import column_names
from catfold.files.reading.source import ReadOptions, Source
from catfold.kernels import threads
from catfold.kernels.arrays import to_arrow, to_numpy
from catfold.keys.values import SPACES

BATCH_BYTES = 32 << 20
KEPT_BYTES = 400 << 20  # a table up to this size is read only once

Item = TypeVar("Item")


class Table:
    """`wanted` names the columns that we were given or fitted on, which locate the header."""

    def __init__(self, path: str, options: ReadOptions, wanted: Sequence[str] = ()) -> None:
        self.label = "standard input" if path == "-" else repr(path)
        self.options = options
        self.source = _open(_spooled_input() if path == "-" else path, self.label, options, wanted)
        self.names = column_names(self.source.schema.names, wanted, self.label)
        self.schema = pa.schema(zip(self.names, self.source.schema.types, strict=True))
        self.untyped = {self.names[place] for place in self.source.untyped}
        self.kept: list[pa.Table] | None = None
        self.too_large = False
        self._rows: int | None = None

    def batches(self, purpose: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """At least one batch, with a progress bar for `purpose` on a terminal."""
        columns = self.names if columns is None else list(dict.fromkeys(columns))
        if self.kept is not None:
            yield from (batch.select(columns) for batch in self.kept)
            return
        # Until the table proves too large to keep, all its columns are read.
        reading = self.names if self.source.drops_empty_rows or not self.too_large else columns
        kept, size, rows = list[pa.Table](), 0, 0
        label, hidden = purpose.ljust(9), not sys.stderr.isatty()
        with click.progressbar(length=1000, label=label, file=sys.stderr, hidden=hidden) as bar:
            for batch, done in _one_ahead(self._read(reading)):
                size, rows = size + batch.get_total_buffer_size(), rows + len(batch)
                self.too_large |= size > KEPT_BYTES * done
                kept = [] if self.too_large else [*kept, batch]
                yield batch.select(columns)
                bar.update(int(1000 * done) - bar.pos)
        self.kept, self._rows = None if self.too_large else kept, rows

    def _read(self, columns: Sequence[str]) -> Iterator[tuple[pa.Table, float]]:
        place = {name: at for at, name in enumerate(self.names)}
        parts: list[pa.Table] = []
        size, given = 0, False
        for part, done in self.source.read([place[name] for name in columns]):
            part = part.rename_columns(columns)
            part = _without_empty_rows(part) if self.source.drops_empty_rows else part
            parts.append(part)
            if (size := size + part.get_total_buffer_size()) >= BATCH_BYTES:
                yield pa.concat_tables(parts), done
                parts, size, given = [], 0, True
        if parts:
            yield pa.concat_tables(parts), 1.0
        elif not given:
            yield self.schema.empty_table().select(columns), 1.0

    def rows_if_kept(self) -> int | None:
        """The number of rows, unless the table is too large to keep in memory."""
        for _ in self.batches("Reading", []) if self.kept is None else []:
            if self.too_large:
                return None
        return sum(map(len, self.kept or []))

    def count_rows(self, column: str) -> int:
        """By reading that column, unless the table has been read through already."""
        return self._rows or sum(map(len, self.batches("Counting", [column])))

    def release(self) -> None:
        """Read from disk from here on."""
        self.kept, self.too_large = None, True

    def whole(self, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.batches("Reading", columns))


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Read the next batch while this one is worked on."""
    if threads.available() < 2:
        yield from items
        return
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def _open(path: str, label: str, options: ReadOptions, wanted: Sequence[str]) -> Source:
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    many = os.path.isdir(path) or (not os.path.exists(path) and any(mark in path for mark in "*?["))
    if not many and not os.path.exists(path):
        raise CatfoldError(f"{label} does not exist. Check the path.")
    compressed = ".parquet." in os.path.basename(path).lower()[-18:]  # as in x.parquet.snappy
    if many or compressed or suffix in (".parquet", ".parq", ".pq"):
        from catfold.files.reading.columnar import open_parquet

        return open_parquet(path)
    if suffix in (".arrow", ".feather", ".ipc"):
        from catfold.files.reading.columnar import open_arrow

        return open_arrow(path)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        from catfold.files.reading.excel import open_excel

        return open_excel(path, options, wanted)
    if suffix in (".jsonl", ".ndjson", ".json"):
        from catfold.files.reading.json_lines import open_json_lines

        return open_json_lines(path, label, options)
    file = path if os.path.isfile(path) else _spooled_input(path)
    return open_delimited(file, label, options, wanted)


def _spooled_input(pipe: str | None = None) -> str:
    """A copy of standard input or of a pipe, since the header is looked for before the parse."""
    with tempfile.NamedTemporaryFile(prefix="catfold-", delete=False) as copy:
        atexit.register(os.unlink, copy.name)
        with click.open_file(pipe or "-", "rb") as content:
            shutil.copyfileobj(content, copy)
    return copy.name


def _without_empty_rows(part: pa.Table) -> pa.Table:
    """Spreadsheets pad an empty row with separators."""
    empty = np.ones(len(part), np.bool_)
    for column in part.columns:
        if not empty.all():
            column = column.filter(to_arrow(empty))
        empty[empty] = to_numpy(pc.binary_length(pc.utf8_ltrim(column, SPACES))) == 0
        if not empty.any():
            return part
    return part.filter(to_arrow(~empty))
