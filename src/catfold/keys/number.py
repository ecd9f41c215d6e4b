"""A column read as numbers, on every route."""

from re import match
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError, quote
from catfold.kernels.arrays import Column, Floats, gather, ordinary, to_arrow, to_numpy
from catfold.keys.dates import BLANK
from catfold.keys.distinct import distinct
from catfold.keys.parts import Part
from catfold.keys.values import SPACES, Spelling, is_number, kind_of, parse, plain


def numbers_in(cells: Column, name: str) -> Floats:
    """NaN where missing."""
    cells = ordinary(cells)
    if pa.types.is_decimal(cells.type):  # Arrow's own cast misses the nearest float
        cells = cells.cast(pa.large_string()).cast(pa.float64())
    if is_number(cells.type) or cells.type in (pa.bool_(), pa.null()):
        return to_numpy(cells.cast(pa.float64(), safe=False), np.nan)
    values, codes = distinct(cells, name, Spelling())
    return gather(np.array([number_in(x, name) for x in values.to_pylist()], float), codes)


def number_in(cell: object, name: str) -> float | None:
    value = plain(cell)
    if value is None or (isinstance(value, str) and match(BLANK, value)):
        return None
    value = parse(value.strip(SPACES), "number") if isinstance(value, str) else value
    if kind_of(value) != "number":
        raise CatfoldError(
            f"column {name!r} must hold numbers, but has {quote([cell])}. "
            "Convert it to numbers, and leave any other cell empty."
        )
    return float(value)


class Number(Part):
    """Gives amounts, and no levels. `sql` and `onnx` are given doubles, with NaN as missing."""

    kind, reads_numbers = "number", True

    @property
    def name(self) -> str:
        return f"\0{self.column}"

    def array(self, cells: Column) -> Column:
        numbers = numbers_in(cells, self.source)
        return to_arrow(numbers, np.isnan(numbers))

    def one(self, cell: object) -> Any:
        return number_in(cell, self.source)

    def expr(self, cell: Any, kind: pa.DataType, xp: Any) -> Any:
        return xp.as_float(cell) if is_number(kind) or kind == pa.bool_() else None

    def sql(self, cell: str, dialect: str) -> str:
        return cell

    def onnx(self, cell: str, graph: Any) -> str:
        return cell
