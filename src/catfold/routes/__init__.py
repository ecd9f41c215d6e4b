"""Sending a user's table, of whatever kind, to the source or the back end that takes it.

The lazy route is imported only when a lazy table comes, so that no other call loads narwhals.
"""

from typing import Any

import numpy as np

from catfold.backends.frames import apply
from catfold.backends.frames.columns import name_of
from catfold.backends.frames.fitted_types import with_types, without_erased
from catfold.backends.frames.frames import Frame, as_frame, is_lazy, require_in_memory
from catfold.errors import CatfoldError, require_columns
from catfold.features.feature import Need
from catfold.fit import fit
from catfold.kernels import threads
from catfold.model.checks import require_possible
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.planning import make_plan
from catfold.model.rows import Rows, Split
from catfold.model.settings import Settings
from catfold.routes.batch import check_given, columns_given, reader, with_mark
from catfold.sources import batches
from catfold.sources.frame_rows import rows_of
from catfold.sources.memory import Memory
from catfold.tallies.tallies import Tallies
from catfold.updating import adding, forgetting
from catfold.updating.batch import Batch, Cells


def fit_table(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool, complete: bool
) -> tuple[Model, Any]:
    """The model and, if `training`, the rows encoded under the holdout."""
    require_target(settings.checked(), y)
    with threads.limit(settings.n_jobs):
        if is_lazy(X):
            from catfold.routes import lazy

            return lazy.fit_table(settings, X, y, weight, groups, training, complete)
        frame = as_frame(X)
        plan, rows = plan_and_rows(settings, frame, y, weight, groups)
        plan = with_types(plan, lambda names: frame) if settings.has_inverse else plan
        source = Memory(rows, name_of(y))
        model, values = fit(plan, source, training, complete), source.values
        if plan.fields:
            model = with_mark(model, frame, rows, y, weight)
        del source, rows  # so that the codes are freed before the result is put together
        return model, apply.assemble(model, frame, values) if training else None


def plan_and_rows(
    settings: Settings, frame: Frame, y: Any, weight: Any, groups: Any
) -> tuple[Plan, Rows]:
    _require_vectors(y=y, sample_weight=weight, groups=groups)
    plan = make_plan(settings, frame.names, frame, y, weight, groups, frame.positional)
    return plan, rows_of(plan, frame, y, weight, groups)


def transform(model: Model, X: Any) -> Any:
    if is_lazy(X):
        from catfold.routes import lazy

        return lazy.transform(model, X)
    return apply.transform(model, X)


def tallies_of(plan: Plan, X: Any, y: Any = None, weight: Any = None) -> Tallies:
    """Of later rows."""
    require_target(plan, y)
    if is_lazy(X):
        from catfold.routes import lazy

        return lazy.tallies_of(plan, X, y, weight)
    _require_vectors(y=y, sample_weight=weight)
    return batches.tallies_of(plan, rows_of(plan, apply.aligned(plan, X), y, weight), Split())


def updated(model: Model, X: Any, y: Any, weight: Any, allow_repeat: bool) -> Model:
    if not model.plan.fields:
        return model
    # scikit-learn's checks give partial_fit the very array that they gave fit.
    lenient = isinstance(X, np.ndarray)
    return adding.update(model, _batch(model, X, y, weight), allow_repeat, lenient)


def forgotten(model: Model, X: Any, y: Any, weight: Any) -> Model:
    if not model.plan.fields:
        return model
    return without(model, _batch(model, X, y, weight, forgets=True))


def without(model: Model, batch: Batch) -> Model:
    return without_erased(model, forgetting.forget(model, batch))


def _batch(model: Model, X: Any, y: Any, weight: Any, forgets: bool = False) -> Batch:
    require_possible(plan := model.plan, in_one_piece=False)
    require_target(plan, y)
    if is_lazy(X):
        from catfold.routes import lazy

        return lazy.batch_of(model, X, y, weight, forgets)
    _require_vectors(y=y, sample_weight=weight)
    rows = rows_of(plan, frame := apply.aligned(plan, X), y, weight)
    require_columns(plan.amounts, frame.names)
    check_given(model, frame.names, y, weight, strict=forgets)
    cells = Cells(frame.rows, frame, rows.y, rows.weight)
    read = reader(model, cells, columns_given(frame, rows, y, weight))
    return Batch(batches.tallies_of(plan, rows, Split()), read, weight is not None)


def _require_vectors(**vectors: Any) -> None:
    for name, values in vectors.items():
        require_in_memory(values, name)


def require_target(asked: Settings | Plan, y: Any) -> None:
    if Need.LABELS in asked.needs and y is None:
        alone = " For aggregates alone, set features=[]." * bool(getattr(asked, "aggregates", None))
        raise CatfoldError(
            f"{asked.encoder} requires y to be passed, but the target y is None. "
            f"Give the labels, or the name of their column.{alone}"
        )
