"""Parquet and Arrow files, whose columns have types."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from catfold.errors import CatfoldError, quote
from catfold.files.reading.source import Source
from catfold.keys.values import without_views

_CELLS_A_BATCH = 2_000_000
_MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PARQUET_NAME = re.compile(r"\.(parq|pq)|^[^.]*$")


def parquet_files(path: str) -> list[str]:
    """The files of a folder or a glob, in order of name. Markers such as _SUCCESS are left out."""
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        return sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    found = []
    for name in glob.glob(os.path.join(glob.escape(path), "**", "*"), recursive=True):
        parts = os.path.relpath(name, path).split(os.sep)
        marker = any(part.startswith("_") for part in parts)
        if os.path.isfile(name) and not marker and _PARQUET_NAME.search(parts[-1].lower()):
            found.append(name)
    return sorted(found)


def open_parquet(path: str) -> Source:
    files = parquet_files(path)
    if not files:
        raise CatfoldError(f"no Parquet file is in {path!r}. Check the path.")
    partitions = [_partition(name, path) for name in files]
    schemas, total = [], 0
    for name, partition in zip(files, partitions, strict=True):
        with _open(name) as file:
            stored, total = file.schema_arrow, total + file.metadata.num_rows
        fields = list(stored)
        fields += [pa.field(key, pa.string()) for key in partition if key not in stored.names]
        schemas.append(pa.schema(fields))
        if odd := set(schemas[0].names) ^ set(schemas[-1].names):
            raise CatfoldError(
                f"{files[0]!r} and {name!r} differ in column {quote(sorted(odd))}. "
                "Give files of one table."
            )
    schema = schemas[0]
    try:
        if len(files) > 1:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise CatfoldError(
            f"the files of {path!r} disagree on a type. {error}. Save them alike."
        ) from None

    def read(columns: Sequence[int]) -> Iterator[tuple[pa.Table, float]]:
        wanted, done = pa.schema([schema.field(place) for place in columns]), 0
        for name, partition in zip(files, partitions, strict=True):
            with _open(name) as file:
                stored = [column for column in wanted.names if column in file.schema_arrow.names]
                rows = min(max(_CELLS_A_BATCH // max(len(stored), 1), 1_000), 250_000)
                # A row group at a time: Arrow would otherwise read far ahead.
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(rows, [group], stored):
                        arrays = [
                            batch[f.name].cast(f.type)
                            if f.name in stored
                            else pa.repeat(pa.scalar(partition[f.name], f.type), len(batch))
                            for f in wanted
                        ]
                        done += len(batch)
                        yield pa.Table.from_arrays(arrays, names=wanted.names), done / total

    return Source(schema, read, [schema.get_field_index(key) for key in partitions[0]])


def _open(name: str) -> pyarrow.parquet.ParquetFile:
    try:
        return pyarrow.parquet.ParquetFile(name, buffer_size=1 << 18, pre_buffer=False)
    except pa.ArrowInvalid:
        raise CatfoldError(
            f"{name!r} is not a Parquet file, or is empty or cut off. Save it again."
        ) from None


def _partition(name: str, root: str) -> dict[str, str | None]:
    """The columns that folders such as `year=2024` stand for."""
    base = root if os.path.isdir(root) else os.path.dirname(re.split(r"[*?\[]", root)[0])
    folders = os.path.relpath(name, base or ".").split(os.sep)[:-1] if name != root else []
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {key: None if value == _MISSING_PARTITION else unquote(value) for key, value in pairs}


def open_arrow(path: str) -> Source:
    try:
        reader = pa.ipc.open_file(pa.OSFile(path))
    except pa.ArrowInvalid:
        raise CatfoldError(
            f"{path!r} is not an Arrow or Feather file, or is empty or cut off. Save it again."
        ) from None

    def batch_at(at: int, columns: Sequence[int]) -> pa.Table:
        batch = reader.get_batch(at).select(columns)
        return pa.Table.from_arrays(list(map(_plain_layout, batch.columns)), batch.schema.names)

    def read(columns: Sequence[int]) -> Iterator[tuple[pa.Table, float]]:
        for at in range(reader.num_record_batches):
            yield batch_at(at, columns), (at + 1) / reader.num_record_batches

    return Source(reader.schema.remove_metadata(), read)


def _plain_layout(column: pa.Array) -> pa.Array:
    """Polars writes text as views, which Arrow cannot take rows from or write in a dictionary."""
    if pa.types.is_dictionary(column.type):
        entries = without_views(column.dictionary)
        return pa.DictionaryArray.from_arrays(column.indices, entries, ordered=column.type.ordered)
    return without_views(column) if column.type in (pa.string_view(), pa.binary_view()) else column
