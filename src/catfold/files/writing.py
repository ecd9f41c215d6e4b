"""Writing a table, a batch at a time, to a name that never holds half of it."""

import gzip
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catfold.atomic import replacing
from catfold.errors import CatfoldError
from catfold.kernels import threads
from catfold.kernels.arrays import Column, chunks, holds_any, text_bytes, texts_to_arrow, to_arrow
from catfold.keys.distinct import distinct
from catfold.keys.values import Spelling, is_text

_KINDS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".parquet": "parquet", ".pq": "parquet"}


def output_kind(path: str) -> str:
    """The separator of a text file, or else "parquet"."""
    name = path.lower()
    kind = _KINDS.get(os.path.splitext(name.removesuffix(".gz"))[1])
    if kind is None or (kind == "parquet" and name.endswith(".gz")):
        raise CatfoldError(
            f"cannot tell the format of {path!r}. End its name in .csv, .tsv, .csv.gz or .parquet."
        )
    return kind


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse, before any work, an output that would replace an input or cannot be written.

    The first is a table's, and may be "-".
    """
    from catfold.files.reading.columnar import parquet_files

    taken = [name for path in inputs for name in parquet_files(path)]
    for at, path in enumerate(outputs):
        if path == "-" and at:
            raise CatfoldError("only a table can go to standard output. Give the name of a file.")
        if path is None or path == "-":
            continue
        real = os.path.realpath(path)
        for other in taken:
            if real == os.path.realpath(other) or (
                os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other)
            ):
                raise CatfoldError(
                    f"writing {path!r} would overwrite {other!r}, which this command uses. "
                    "Choose another name."
                )
        if "-" in inputs and _is_standard_input(path):
            raise CatfoldError(
                f"writing {path!r} would overwrite standard input. Choose another name."
            )
        if os.path.isdir(real):
            raise CatfoldError(f"{path!r} is a folder. Give the name of a file.")
        if not os.path.isdir(os.path.dirname(real)):
            raise CatfoldError(f"the folder of {path!r} does not exist. Create it first.")
        taken.append(path)


def _is_standard_input(path: str) -> bool:
    return os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(0))


@contextmanager
def table_writer(path: str) -> Iterator[Callable[[pa.Table], None]]:
    """A function that appends a batch. "-" is standard output."""
    kind = output_kind(path)
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == "-" else stack.enter_context(replacing(path))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, 0))
        writer: Any = None

        def write(batch: pa.Table) -> None:
            nonlocal writer
            if writer is None and kind == "parquet":
                writer = _parquet_writer(file, batch.schema, stack)
            elif writer is None:
                writer = _text_writer(file, batch.schema, kind)
            writer(batch)

        yield write
        file.flush()


def _parquet_writer(file: Any, schema: pa.Schema, stack: ExitStack) -> Any:
    import pyarrow.parquet

    return stack.enter_context(pyarrow.parquet.ParquetWriter(file, schema)).write_table


def _text_writer(file: Any, schema: pa.Schema, separator: str) -> Callable[[pa.Table], None]:
    """Arrow's own CSV writer would quote all text, even numbers that pass through as text."""
    mark, newline, nothing, empty_cell = texts_to_arrow([separator, "\n", "", '""'])
    join = partial(pc.binary_join_element_wise, null_handling="replace")

    def lines(columns: Sequence[Column]) -> list[pa.Array]:
        named = zip(columns, schema.names, strict=True)
        cells = [_cells(column, name, separator) for column, name in named]
        if len(cells) == 1:  # an empty line would not count as a row
            cells = [pc.fill_null(cells[0], empty_cell)]
        cells[-1] = join(cells[-1], newline, nothing)
        return chunks(join(*cells, mark))

    def put(parts: list[pa.Array]) -> None:
        for part in parts:
            file.write(text_bytes(part))

    def write(batch: pa.Table) -> None:
        step = max(3_000_000 // len(schema), 10_000)
        for start in range(0, len(batch), step):
            piece = batch.slice(start, step)
            halves = [piece.slice(0, len(piece) // 2), piece.slice(len(piece) // 2)]
            for parts in threads.spread(lambda half: lines(half.columns), halves, len(piece)):
                put(parts)

    put(lines([texts_to_arrow([name]) for name in schema.names]))
    return write


def _cells(column: Column, name: str, separator: str) -> Column:
    """A column as cells of text, quoted only where they must be."""
    if pa.types.is_floating(column.type):
        # Encoded values repeat, and printing a float is slow.
        values, codes = distinct(column, name, Spelling())
        return values.cast(pa.large_string()).take(to_arrow(codes))
    if pa.types.is_duration(column.type):  # which Arrow would print as a bare count of ticks
        values, codes = distinct(column, name, Spelling())
        spans = [span if span is None else str(span) for span in values.to_pylist()]
        return pa.array(spans, pa.large_string()).take(to_arrow(codes))
    try:
        texts = column.cast(pa.large_string())
    except pa.ArrowException:
        raise CatfoldError(
            f"column {name!r} holds {column.type}, which CSV cannot. Write a .parquet file."
        ) from None
    special = f'"\r\n{separator}'
    textual = is_text(column.type) or pa.types.is_dictionary(column.type)
    if not (textual and holds_any(texts, special)):
        return texts
    quote, nothing = texts_to_arrow(['"', ""])
    quoted = pc.binary_join_element_wise(
        quote, pc.replace_substring(texts, '"', '""'), quote, nothing
    )
    return pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), quoted, texts)
