"""Sending a user's table, of whatever kind, to the source or the back end that takes it."""

from importlib import import_module
from typing import Any

from catfold import updating
from catfold.backends.frames.frames import is_lazy
from catfold.errors import CatfoldError
from catfold.features.feature import Need
from catfold.kernels import threads
from catfold.model.checks import require_possible
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.settings import Settings
from catfold.routes import in_memory
from catfold.tallies.tallies import Tallies


def fit_table(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool, complete: bool
) -> Any:
    """The model and, if `training`, the rows encoded under the holdout."""
    require_target(settings.checked(), y)
    with threads.limit(settings.n_jobs):
        return _route(X).fit_table(settings, X, y, weight, groups, training, complete)


def transform(model: Model, X: Any) -> Any:
    return _route(X).transform(model, X)


def tallies_of(plan: Plan, X: Any, y: Any = None, weight: Any = None) -> Tallies:
    """Of later rows."""
    require_target(plan, y)
    tallies: Tallies = _route(X).tallies_of(plan, X, y, weight)
    return tallies


def updated(model: Model, X: Any, y: Any, weight: Any) -> Model:
    require_possible(model.plan, in_one_piece=False)
    if not model.plan.fields:
        return model
    return updating.update(model, tallies_of(model.plan, X, y, weight))


def require_target(asked: Settings | Plan, y: Any) -> None:
    if Need.LABELS in asked.needs and y is None:
        raise CatfoldError(
            f"{asked.encoder} requires y to be passed, but the target y is None. "
            "Give the labels, or the name of their column."
        )


def _route(X: Any) -> Any:
    return import_module("catfold.routes.lazy") if is_lazy(X) else in_memory
