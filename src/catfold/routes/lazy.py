"""Polars LazyFrames, DuckDB relations and Spark DataFrames."""

import weakref
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from catfold.backends.frames.columns import is_a
from catfold.backends.frames.fitted_types import with_types
from catfold.backends.frames.frames import as_frame
from catfold.backends.lazy.engine import Engine, QueryNeeded
from catfold.backends.lazy.joining import Joined
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.errors import CatfoldError, require_columns
from catfold.fit import fit
from catfold.model.model import Model
from catfold.model.overlap import warn_of_training_rows
from catfold.model.plan import Plan
from catfold.model.planning import make_plan
from catfold.model.settings import Settings
from catfold.sources.lazy.contents import LazyContents
from catfold.sources.lazy.database import Database
from catfold.sources.lazy.labels import require_readable
from catfold.sources.lazy.table import LazyTable, PolarsBatches
from catfold.sources.lazy.times import sees_future
from catfold.tallies.tallies import Tallies

# Other rows of the fit could be recognised only by running their query.
_FITTED_ON = weakref.WeakKeyDictionary[Model, weakref.ref[Any]]()


def fit_table(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool, complete: bool
) -> tuple[Model, Any]:
    engine = _with_columns(X, y, weight, groups)
    plan = make_plan(settings, engine.names, LazyContents(engine), y, weight, groups)
    _require_dense(plan)
    require_readable(engine, plan)
    if settings.has_inverse:
        plan = with_types(plan, lambda names: as_frame(engine.without_rows(names)))
    source = _source(plan, engine)
    model = fit(plan, source, training, complete)
    if plan.holds_out:
        _FITTED_ON[model] = weakref.ref(X)
    if not training:
        return model, None
    return model, source.result(model) if plan.fields or engine.is_held else X


def transform(model: Model, X: Any) -> Any:
    engine = _engine_of(X)
    _require_dense(model.plan)
    require_columns(model.plan.columns_read, engine.names)
    engine.require_cells(model.plan.columns_read)
    if model in _FITTED_ON and _FITTED_ON[model]() is X:
        warn_of_training_rows()
    elif model.hindsight and sees_future(engine, model.hindsight):
        model.hindsight.warn()
    engine.may_run = False  # most encoders need no query, and then no rows are held
    try:
        return _encoded(engine, model)
    except QueryNeeded:
        engine.hold_if_unknown()
        return _encoded(engine, model)


def _encoded(engine: Engine, model: Model) -> Any:
    joined = Joined(engine, model, engine.frame)
    joined.check_unseen()
    return joined.result()


def tallies_of(plan: Plan, X: Any, y: Any, weight: Any) -> Tallies:
    engine = _with_columns(X, y, weight)
    plan = replace(plan, target=y, weight=weight)
    require_columns(plan.columns_read, engine.names)
    require_readable(engine, plan)
    return _source(plan, engine).add_up(plan, training=False)


def _source(plan: Plan, engine: Engine) -> LazyTable:
    return (Database if isinstance(engine, SqlEngine) else PolarsBatches)(plan, engine)


def _with_columns(X: Any, y: Any, weight: Any, groups: Any = None) -> Engine:
    given = [argument for argument in (y, weight, groups) if argument is not None]
    if not all(isinstance(argument, str) for argument in given):
        raise CatfoldError(
            "with a lazy table, y, sample_weight and groups are names of its columns, as in "
            "fit(X, 'late')."
        )
    engine = _engine_of(X, amounts=[y, weight])
    require_columns(given, engine.names)
    engine.hold_if_unknown()
    return engine


def _require_dense(plan: Plan) -> None:
    if plan.sparse:
        raise CatfoldError(
            "a lazy table cannot give a sparse matrix. "
            "Set sparse=False, or collect the table first."
        )


def _engine_of(table: Any, amounts: Collection[str] = ()) -> Engine:
    """Only the engine in use is imported."""
    if is_a(table, "polars", "LazyFrame"):
        from catfold.backends.lazy.on_polars import Polars

        return Polars(table, table.collect_schema().names(), amounts)
    if is_a(table, "duckdb", "DuckDBPyRelation"):
        from catfold.backends.lazy.on_duckdb import DuckDB

        return DuckDB(table, table.columns, amounts)
    from catfold.backends.lazy.on_spark import Spark

    return Spark(table, table.columns)
