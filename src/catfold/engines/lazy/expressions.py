"""The expressions that tallies and joins share."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw

from catfold.core.roles import Role
from catfold.core.target import Target
from catfold.engines.lazy.backend import Backend


class Functions:
    """The few NumPy functions that the core's formulas use, on expressions."""

    exp, log, sqrt = (staticmethod(getattr(nw.Expr, name)) for name in ("exp", "log", "sqrt"))

    @staticmethod
    def where(condition: nw.Expr, then: Any, otherwise: Any) -> nw.Expr:
        return nw.when(condition).then(then).otherwise(otherwise)

    @staticmethod
    def minimum(values: nw.Expr, most: float) -> nw.Expr:
        return values.clip(upper_bound=most)

    @staticmethod
    def maximum(values: nw.Expr, least: float) -> nw.Expr:
        return values.clip(lower_bound=least)


def role_of(dtype: Any) -> Role:
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return "text"
    return "integer" if dtype.is_integer() else "float" if dtype.is_float() else "other"


def level(backend: Backend, name: str) -> nw.Expr:
    """A column in the type that stores its kind, with NaN as null."""
    column, dtype = nw.col(backend.inner[name]), backend.types[name]
    if role_of(dtype) == "float":
        return nw.when(~column.is_nan()).then(column.cast(nw.Float64))
    if role_of(dtype) == "integer" and dtype != nw.UInt64:
        return column.cast(nw.Int64)
    return column.cast(nw.String) if role_of(dtype) == "text" else column


@dataclass(frozen=True)
class Lessons:
    """The columns that a lazy fit learns from. `labels` is each class as the engine holds it."""

    backend: Backend
    y: str | None
    weight: str | None
    target: Target | None = None
    labels: tuple[Any, ...] = ()

    def counts(self) -> dict[str, nw.Expr]:
        """What each row adds to `Counts`."""
        weight = self._row_weight()
        return {"rows": (weight > 0).cast(nw.Float64), "total": weight}

    def terms(self, spread: bool) -> dict[str, nw.Expr]:
        """What each row adds to a `Tally`, as `Terms` has it."""
        if self.y is None or self.target is None:
            return {}
        y = level(self.backend, self.y)
        weight = Functions.where(y.is_null(), 0.0, self._row_weight())
        terms = {"weight": weight}
        if self.weight is not None:
            terms["weight_squares"] = weight * weight
        values = [nw.lit(False) if label is None else y == label for label in self.labels]
        for row, value in enumerate(values or [y.cast(nw.Float64) - self.target.center]):
            value = Functions.where(y.is_null(), 0.0, value.cast(nw.Float64))
            terms[f"sums{row}"] = weight * value
            if spread and self.target.kind == "continuous":
                terms[f"squares{row}"] = weight * value * value
        return terms

    def _row_weight(self) -> nw.Expr:
        return (
            nw.lit(1.0, nw.Float64)
            if self.weight is None
            else level(self.backend, self.weight).cast(nw.Float64)
        )
