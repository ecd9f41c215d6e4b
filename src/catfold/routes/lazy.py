"""Polars LazyFrames, DuckDB relations and Spark DataFrames."""

import weakref
from dataclasses import replace
from typing import Any

from catfold.backends.frames.fitted_types import with_types
from catfold.backends.frames.frames import as_frame
from catfold.backends.lazy.apply import FITTED_ON, engine_of, require_dense
from catfold.backends.lazy.apply import transform as transform
from catfold.backends.lazy.engine import Engine
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.errors import CatfoldError, require_columns
from catfold.fit import fit
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.planning import make_plan
from catfold.model.settings import Settings
from catfold.sources.lazy.contents import LazyContents
from catfold.sources.lazy.database import Database
from catfold.sources.lazy.table import LazyTable, PolarsBatches
from catfold.tallies.tallies import Tallies


def fit_table(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool, complete: bool
) -> tuple[Model, Any]:
    engine = _with_columns(X, y, weight, groups)
    plan = make_plan(settings, engine.names, LazyContents(engine), y, weight, groups)
    require_dense(plan)
    if settings.has_inverse:
        plan = with_types(plan, lambda names: as_frame(engine.without_rows(names)))
    source = _source(plan, engine)
    model = fit(plan, source, training, complete)
    if plan.holds_out:
        FITTED_ON[model] = weakref.ref(X)
    return model, None if not training else source.result(model) if plan.fields else X


def tallies_of(plan: Plan, X: Any, y: Any, weight: Any) -> Tallies:
    engine, plan = _with_columns(X, y, weight), replace(plan, target=y, weight=weight)
    require_columns(plan.columns_read, engine.names)
    return _source(plan, engine).add_up(plan, training=False)


def _source(plan: Plan, engine: Engine) -> LazyTable:
    return (Database if isinstance(engine, SqlEngine) else PolarsBatches)(plan, engine)


def _with_columns(X: Any, *arguments: Any) -> Engine:
    engine, given = engine_of(X), [argument for argument in arguments if argument is not None]
    if not all(isinstance(argument, str) for argument in given):
        raise CatfoldError(
            "with a lazy table, y, sample_weight and groups are names of its columns, as in "
            "fit(X, 'late')."
        )
    require_columns(given, engine.names)
    return engine
