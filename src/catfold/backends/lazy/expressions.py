"""The expressions that tallies and joins share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw

from catfold.backends.lazy.engine import Engine
from catfold.keys.roles import Role
from catfold.tallies.target import Target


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


def level(engine: Engine, name: str) -> nw.Expr:
    """A column in the type that stores its kind, with NaN as null."""
    column, dtype = nw.col(engine.inner[name]), engine.types[name]
    if role_of(dtype) == "float":
        return nw.when(~column.is_nan()).then(column.cast(nw.Float64))
    if role_of(dtype) == "integer" and dtype != nw.UInt64:
        return column.cast(nw.Int64)
    return column.cast(nw.String) if role_of(dtype) == "text" else column


@dataclass(frozen=True)
class LabelColumns:
    """The columns that a lazy fit learns from. `labels` is each class as the engine holds it."""

    engine: Engine
    y: str | None
    weight: str | None
    target: Target | None = None
    labels: tuple[Any, ...] = ()
    counted: bool = False  # a row stands for as many rows as it weighs
    unit: float = 1.0  # of the weights

    def counts(self) -> dict[str, nw.Expr]:
        """What each row adds to `Counts`."""
        weight = self._row_weight()
        return {"rows": weight if self.counted else (weight > 0).cast(nw.Float64), "total": weight}

    def terms(self, squares: bool) -> dict[str, nw.Expr]:
        """What each row adds to a `Tally`, as `Terms` has it."""
        if self.y is None or self.target is None:
            return {}
        y = level(self.engine, self.y)
        values = [nw.lit(False) if label is None else y == label for label in self.labels]
        values = values or [y.cast(nw.Float64) - self.target.center]
        weights = {"": Functions.where(y.is_null(), 0.0, self._row_weight())}
        if self.weight is not None and not self.counted:
            weights["uneven_"] = weights[""] * (weights[""] / self.unit)
        terms = {}
        for prefix, weight in weights.items():
            terms[f"{prefix}weight"] = weight
            for row, value in enumerate(values):
                value = Functions.where(y.is_null(), 0.0, value.cast(nw.Float64))
                terms[f"{prefix}sums{row}"] = weight * value
                if squares and self.target.kind == "continuous":
                    terms[f"{prefix}squares{row}"] = weight * value * value
        return terms

    def assemble(self, kind: Any, terms: Mapping[str, Any], stack: Any, prefix: str = "") -> Any:
        """A `Tally` or `Terms`, from something for each name of `terms`."""
        if f"{prefix}weight" not in terms:
            return None
        sums, squares = (
            [term for name, term in terms.items() if name.startswith(prefix + part)]
            for part in ("sums", "squares")
        )
        sums = stack(sums)
        uneven = None if prefix else self.assemble(kind, terms, stack, "uneven_")
        squares = stack(squares) if squares else sums
        return kind(terms[f"{prefix}weight"], sums, squares, uneven, self.unit if uneven else 1.0)

    def _row_weight(self) -> nw.Expr:
        return (
            nw.lit(1.0, nw.Float64)
            if self.weight is None
            else level(self.engine, self.weight).cast(nw.Float64)
        )
