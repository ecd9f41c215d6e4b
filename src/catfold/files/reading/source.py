"""What every file format provides."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 4 << 20


@dataclass(frozen=True)
class ReadOptions:
    """The options that settle what a file leaves in doubt."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Source:
    schema: pa.Schema
    # From the places of the wanted columns to their batches, each with the share of the file done.
    read: Callable[[Sequence[int]], Iterator[tuple[pa.Table, float]]]
    untyped: Collection[int] = ()  # columns of text that may spell numbers
    title_rows: int = 0
    drops_empty_rows: bool = False
    separator: str | None = None  # without one, the format writes numbers with a decimal point
