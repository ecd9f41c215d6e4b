"""A lazy table's labels and weights, as the expressions that `Terms` takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from catfold.backends.lazy.engine import Engine, in_order
from catfold.backends.lazy.expressions import Functions, level, numbers
from catfold.errors import CatfoldError
from catfold.features.feature import Need
from catfold.kernels.arrays import to_arrow, to_numpy
from catfold.kernels.limits import MAX_CLASSES
from catfold.keys.values import is_number, without_views
from catfold.model.plan import Plan
from catfold.tallies.measure import Terms
from catfold.tallies.tally import unit_for
from catfold.tallies.target import Target, read_weights, warn_if_class_codes


@dataclass(frozen=True)
class LabelColumns:
    engine: Engine
    plan: Plan
    size: int = 0  # of the table
    heaviest: float = 1.0
    found: Target | None = None  # None if there are no labels
    classes: tuple[Any, ...] = ()  # as the engine holds them
    amounts: Mapping[str, Target] = field(default_factory=dict)
    pending: nw.Expr | None = None  # rows that weigh nothing, in the frame that terms are added to

    @classmethod
    def survey(cls, engine: Engine, plan: Plan, target: Target | None = None) -> LabelColumns:
        """Check the weights and learn the kind of target, from a few values that stand for all.

        A `target` that is known already keeps its centre.
        """
        y = plan.target if Need.LABELS in plan.needs else None
        measure = plan.measure
        guessed = measure.target_type == "auto" and measure.positive is None
        is_number = y is not None and guessed and engine.dtypes[y].is_numeric()
        numeric = is_number or measure.target_type == "continuous"
        facts = {"rows": nw.len()}
        if plan.weight is not None:
            value = numbers(engine, plan.weight)
            facts |= {"lightest": value.fill_null(-1.0).min(), "heaviest": value.max()}
        if y is not None and numeric:
            value = numbers(engine, y)
            facts |= {"low": value.min(), "high": value.max(), "fraction": (value % 1).abs().max()}
        for at, value in enumerate(numbers(engine, name) for name in plan.amounts):
            facts |= {f"low{at}": value.min(), f"high{at}": value.max()}
        found = engine.collect(engine.frame.select(**facts)).to_pylist()[0]
        amounts = {}
        for at, name in enumerate(plan.amounts):
            ends = to_arrow(np.array([found[f"low{at}"] or 0, found[f"high{at}"] or 0], float))
            amounts[name] = measure.amounts(name, ends, None).target
        labels = cls(engine, plan, found["rows"], found.get("heaviest") or 1.0, amounts=amounts)
        if plan.weight is not None and found["rows"]:
            read_weights(to_arrow(np.array([found["lightest"], found["heaviest"]], float)))
        if y is None or (numeric and found["low"] is None):
            return labels
        whole = numeric and not found["fraction"]
        if not numeric or (whole and found["low"] in (0, 1) and 2 <= found["high"] <= 20):
            labels = labels._with_counted(y)
        else:
            between = (found["low"] + found["high"]) / 2 if found["fraction"] else found["low"]
            values = to_arrow(np.array([found["low"], between, found["high"]]))
            labels = replace(labels, found=measure.labels(values, None).target)
        return replace(labels, found=target or labels.found)

    def _with_counted(self, y: str) -> LabelColumns:
        """For labels that are few."""
        engine, measure = self.engine, self.plan.measure
        counted = engine.frame.select(y=level(engine, y)).drop_nulls().group_by("y")
        table = engine.collect(counted.agg(rows=nw.len()).head(MAX_CLASSES + 1))
        if not len(table):
            return self
        values = without_views(table["y"])
        if (order := engine.declared(y)) is not None:
            values = in_order(values, order)
        repeats = np.repeat(np.arange(len(table)), np.minimum(to_numpy(table["rows"]), 80))
        labels = replace(measure, counted=False).labels(values.take(to_arrow(repeats)), None)
        if measure.target_type == "auto":
            warn_if_class_codes(labels)
        classes = tuple(
            values[int(repeats[member.argmax()])].as_py() if member.any() else None
            for member in (labels.values if labels.target.classes else [])
        )
        return replace(self, found=labels.target, classes=classes)

    @property
    def row_weight(self) -> nw.Expr:
        """With or without a label."""
        name = self.plan.weight
        weight = (nw.lit(1.0) if name is None else level(self.engine, name)).cast(nw.Float64)
        return weight if self.pending is None else Functions.where(self.pending, 0.0, weight)

    def counts(self) -> dict[str, nw.Expr]:
        """What each row adds to `Counts`."""
        weight = self.row_weight
        return {"rows": self.plan.measure.rows(weight, Functions), "total": weight}

    def terms(self) -> dict[str | None, Terms]:
        """Of each amount, and for None of any labels."""
        terms: dict[str | None, Terms] = {}
        if self.plan.target is not None and self.found is not None:
            terms[None] = self._terms(self.plan.target, self.found, self.classes)
        return terms | {name: self._terms(name, own) for name, own in self.amounts.items()}

    def _terms(self, column: str, target: Target, classes: tuple[Any, ...] = ()) -> Terms:
        y = level(self.engine, column)
        values = [nw.lit(False) if label is None else y == label for label in classes]
        values = values or [y.cast(nw.Float64) - target.center]
        floats = (value.cast(nw.Float64) for value in (*values, self.row_weight))
        *values, weight = (Functions.where(y.is_null(), 0.0, value) for value in floats)
        uneven = self.plan.weight is not None and not self.plan.measure.counted
        return Terms.of(target, values, weight, unit_for(self.heaviest) if uneven else None)


def require_readable(engine: Engine, plan: Plan) -> None:
    """Refuse cells that the fit could not read, or classes that it would round into each other."""
    engine.require_cells(plan.with_reserved(plan.columns_read), plan.may_hold_lists)
    y, measure = plan.target, plan.measure
    as_classes = measure.target_type in ("binary", "multiclass") or measure.positive is not None
    if y and as_classes and engine.stored[y] != engine.types[y] and is_number(engine.stored[y]):
        largest = engine.collect(engine.frame.select(level(engine, y).abs().max())).column(0)
        if (largest[0].as_py() or 0) >= 2**53:
            raise CatfoldError(f"the classes in column {y!r} are too long. Cast them to text.")


def named(terms: Terms, columns: dict[str, nw.Expr]) -> Terms:
    """Add each term to `columns`, and give its name there."""

    def add(term: nw.Expr) -> str:
        columns[name := f"term{len(columns)}"] = term
        return name

    return terms.each(add)
