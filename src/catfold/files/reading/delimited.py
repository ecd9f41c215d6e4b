"""Separated text. The separator is sniffed once, then every cell is parsed strictly, as text."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from catfold.errors import CatfoldError
from catfold.files.reading.header import SEARCHED_ROWS, find_header, names_held
from catfold.files.reading.source import MAX_ROW_BYTES, ReadOptions, Source
from catfold.kernels.arrays import holds_any

SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'(?<![^,;\t|])"(?:[^"]|"")*"')
_UNCLOSED = re.compile(r'(?<![^,;\t|])"')

csv.field_size_limit(2 * MAX_ROW_BYTES)


@contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    """The file's content, unzipped if its name ends in .gz."""
    with pa.OSFile(path) as file:
        yield pa.input_stream(file, compression="gzip" if path.lower().endswith(".gz") else None)


@contextmanager
def open_text(path: str, encoding: str, label: str) -> Iterator[TextIO]:
    with open_bytes(path) as content:
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        try:
            yield io.TextIOWrapper(content, codec, newline="")
        except UnicodeError:
            raise _undecodable(path, encoding, label) from None


def _undecodable(path: str, encoding: str, label: str) -> CatfoldError:
    with open_bytes(path) as content:
        lines = [""] if "16" in encoding else io.TextIOWrapper(content, encoding, errors="replace")
        line = next((at for at, text in enumerate(lines, 1) if "\ufffd" in text or "\0" in text), 1)
    return CatfoldError(
        f"line {line:,} of {label} is not {encoding.upper()} text. "
        "Name its encoding, as in --encoding cp1252 or --encoding utf-16. "
        "If it is not plain text, end its name in .gz, .parquet or .xlsx."
    )


def open_delimited(path: str, label: str, options: ReadOptions, wanted: Sequence[str]) -> Source:
    with open_text(path, options.encoding, label) as text:
        head = list(islice(_records(text, label), SEARCHED_ROWS + 20))
    if not head:
        raise CatfoldError(f"{label} is empty. Give a table with a header row.")
    if "\0" in head[0][1]:
        raise _undecodable(path, options.encoding, label)
    candidates = options.separator or SEPARATORS
    at = find_header([[_cells(record, mark) for mark in candidates] for _, record in head], wanted)
    sample = [record for _, record in head[at : at + 20]]
    separator = options.separator or _sniff(sample, wanted, label)
    escaped = re.escape(separator)
    for line, record in head[at:]:
        if re.search(f'{escaped} +"[^"]*" *($|{escaped})', _QUOTED.sub("x", record)):
            raise CatfoldError(
                f"line {line:,} of {label} has a space between a separator and a quote, so the "
                "quote could be text or markup. Remove the space, or put it inside the quotes."
            )
    skipped, names = head[at][0], _cells(head[at][1], separator)
    places = [str(place) for place in range(len(names))]

    @cache
    def find_fault() -> None:
        with open_text(path, options.encoding, label) as text:
            _check_rows(text, separator, skipped, len(names), label)

    def read(columns: Sequence[int]) -> Iterator[tuple[pa.Table, float]]:
        # Arrow reads far ahead, so progress is by blocks parsed. A zipped file's size is a guess.
        size, parsed = os.path.getsize(path) * (5 if path.lower().endswith(".gz") else 1), 0
        parsing = _parsing(options.encoding, separator, skipped, places)
        with open_bytes(path) as content:
            try:
                for batch in pyarrow.csv.open_csv(content, *parsing):
                    parsed += MAX_ROW_BYTES
                    # Arrow lets a stray quote swallow rows, which show as line breaks in a cell.
                    if any(holds_any(column, "\n\r") for column in batch.columns):
                        find_fault()
                    yield pa.Table.from_batches([batch]), min(parsed / size, 1.0)
            except (pa.ArrowInvalid, UnicodeError) as error:
                find_fault()
                if at + 1 < len(head):  # a header alone is a table of no rows
                    raise CatfoldError(
                        f"{label} cannot be read as separated text: {error}"
                    ) from None

    schema = pa.schema([(name, pa.string()) for name in names])
    return Source(
        schema, read, range(len(names)), title_rows=at, drops_empty_rows=True, separator=separator
    )


def _parsing(encoding: str, separator: str, skipped: int, names: list[str]) -> tuple[Any, Any, Any]:
    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.strip(separator + " \t") else "skip"

    return (
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows=skipped,
            block_size=MAX_ROW_BYTES,
            encoding=encoding,
            use_threads=False,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _lines(text: TextIO, label: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_BYTES + 1), ""), 1):
        if len(line) > MAX_ROW_BYTES:
            raise CatfoldError(
                f"line {number:,} of {label} is over the limit of {MAX_ROW_BYTES >> 20} MB a row. "
                "Shorten its cells, or give a Parquet file."
            )
        yield line


def _records(text: TextIO, label: str) -> Iterator[tuple[int, str]]:
    """The first rows that are not empty, each with the number of its last line."""
    record = ""
    for number, line in enumerate(_lines(text, label), 1):
        record += line
        if '"' in record and _UNCLOSED.search(_QUOTED.sub("x", record)):
            if len(record) < 100_000:
                continue
            yield number, record
            return
        if record.strip(SEPARATORS + ' "\r\n'):
            yield number, record.rstrip("\r\n")
        record = ""
    if record:
        yield number, record


def _cells(record: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([record], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a line break that is outside quotes under this separator
        return [record]


def _sniff(records: list[str], wanted: Sequence[str], label: str) -> str:
    """The separator, from the header and the rows below it, with quoted cells blanked out."""
    lines = [re.sub(r"[\"']", "", _QUOTED.sub("x", record)) for record in records]
    present = [mark for mark in SEPARATORS if mark in lines[0]]
    held = {mark: names_held(_cells(records[0], mark), wanted) for mark in present}
    marks = [mark for mark, count in held.items() if count == max(held.values())]
    if len(marks) < 2:
        return marks[0] if marks else ","
    doubt = CatfoldError(
        f"the separator of {label} could be any of {marks}. Name it with --separator."
    )
    if sum(len({line.count(mark) for line in lines}) == 1 for mark in marks) > 1:
        raise doubt
    try:
        return csv.Sniffer().sniff("\n".join(lines), "".join(marks)).delimiter
    except csv.Error:
        raise doubt from None


def _check_rows(text: TextIO, separator: str, skipped: int, width: int, label: str) -> None:
    """Raise for the first faulty row. Arrow knows that there is one, but not its line."""
    lines = islice(_lines(text, label), skipped, None)
    reader = csv.reader(lines, delimiter=separator, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            if len(cells) != width and any(cell.strip() for cell in cells):
                raise CatfoldError(
                    f"line {line:,} of {label} has too {'many' if len(cells) > width else 'few'} "
                    f"cells: {len(cells)}, where the header has {width}. Mend the row and quote "
                    f"cells that hold {separator!r}, or name another separator with --separator."
                )
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise CatfoldError(
            f"line {line:,} of {label} has a quote that is not closed at the end of its cell. "
            'Close it, and write a quote inside a cell as "".'
        ) from None
