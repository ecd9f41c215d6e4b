"""Sending a user's table, of whatever kind, to the source or the back end that takes it."""

from importlib import import_module
from typing import Any

from catfold import fit as updating
from catfold.backends.frames.columns import name_of
from catfold.backends.frames.frames import is_lazy
from catfold.model.checks import require_sound
from catfold.model.model import Model
from catfold.model.settings import Settings
from catfold.sources import memory
from catfold.tallies.tallies import Tallies


def fit_table(
    settings: Settings,
    X: Any,
    y: Any,
    weight: Any,
    groups: Any,
    training: bool,
    complete: bool = True,
) -> tuple[Model, Any]:
    """The model and, if `training`, the rows encoded under the holdout.

    Unless the fit is `complete`, updates will follow.
    """
    if not complete:
        updating.require_updatable(settings)
    model, result = _engine(X).fit(settings, X, y, weight, groups, training)
    require_sound(model, name_of(y), complete)
    return model, result


def transform(model: Model, X: Any) -> Any:
    return _engine(X).transform(model, X)


def tallies_of(model: Model, X: Any, y: Any, weight: Any) -> Tallies:
    return _engine(X).tallies(model, X, y, weight)  # type: ignore[no-any-return]


def updated(model: Model, X: Any, y: Any, weight: Any) -> Model:
    updating.require_updatable(model.settings)
    return updating.update(model, tallies_of(model, X, y, weight)) if model.plan.fields else model


def _engine(X: Any) -> Any:
    return import_module("catfold.sources.lazy") if is_lazy(X) else memory
