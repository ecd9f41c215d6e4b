"""The expressions that tallies and joins share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.lazy.engine import Engine
from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column
from catfold.keys.parts import Part

_TEXT = pa.large_string()
ENGINE_TIMES = "An engine reads dates itself if they are typed, and in the zone of their part."


class Functions:
    """The few NumPy functions that the shared formulas use, on expressions."""

    exp, log, sqrt, floor = map(
        staticmethod, (nw.Expr.exp, nw.Expr.log, nw.Expr.sqrt, nw.Expr.floor)
    )

    @staticmethod
    def where(condition: nw.Expr, then: Any, otherwise: Any) -> nw.Expr:
        return nw.when(condition).then(then).otherwise(otherwise)

    @staticmethod
    def minimum(values: nw.Expr, most: float) -> nw.Expr:
        return values.clip(upper_bound=most)

    @staticmethod
    def maximum(values: nw.Expr, least: float) -> nw.Expr:
        return values.clip(lower_bound=least)

    @staticmethod
    def as_float(values: nw.Expr) -> nw.Expr:
        return values.cast(nw.Float64)

    @staticmethod
    def sign(weights: nw.Expr) -> nw.Expr:
        return (weights > 0).cast(nw.Float64)


def level(engine: Engine, name: str) -> nw.Expr:
    """A column in the type that stores its kind, with NaN as null."""
    column, kind = nw.col(engine.inner[name]), stored_type(engine, name)
    if kind == pa.float64():
        return nw.when(~column.is_nan()).then(column.cast(nw.Float64))
    stored: Any = {pa.int64(): nw.Int64, _TEXT: nw.String}.get(kind)
    is_stored = stored is None or (engine.has_exact_text and engine.stored[name] == kind == _TEXT)
    return column if is_stored else column.cast(stored)


def numbers(engine: Engine, name: str) -> nw.Expr:
    dtype = engine.dtypes[name]
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        raise CatfoldError(f"column {name!r} holds {dtype} values. Cast it to numbers.")
    return level(engine, name).cast(nw.Float64)


def stored_type(engine: Engine, name: str) -> pa.DataType:
    kind = engine.stored[name]
    return kind.value_type if pa.types.is_dictionary(kind) else kind


@dataclass(frozen=True)
class Reading:
    """How an engine reads a part: it computes `expr`, and we `finish` the distinct results."""

    expr: nw.Expr
    kind: pa.DataType | None  # of the levels, if the engine computes them whole
    finish: Callable[[Column], Column] = lambda values: values
    remedy: str = ""  # for too many distinct results

    @classmethod
    def of(cls, engine: Engine, part: Part) -> Reading:
        cell, kind = level(engine, part.source), stored_type(engine, part.source)
        if (expr := part.expr(cell, kind, Functions)) is None:
            return cls(cell, None, part.array, ENGINE_TIMES * part.reads_times)
        kind = part.array(pa.nulls(0, kind)).type
        return cls(expr.cast(nw.Int64) if expr is not cell and kind == pa.int64() else expr, kind)
