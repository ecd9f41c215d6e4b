"""Polars LazyFrames, DuckDB relations and Spark DataFrames."""

import weakref
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from catfold.backends.frames.columns import is_a
from catfold.backends.frames.fitted_types import with_types
from catfold.backends.frames.frames import ArrowFrame, as_frame
from catfold.backends.lazy.engine import Engine, QueryNeeded
from catfold.backends.lazy.joining import Joined
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.errors import CatfoldError, require_columns
from catfold.fit import fit
from catfold.keys.roles import OTHER
from catfold.model.model import Model
from catfold.model.overlap import warn_of_training_rows
from catfold.model.plan import Plan
from catfold.model.planning import make_plan
from catfold.model.settings import Settings
from catfold.routes.batch import check_given, columns_given, reader
from catfold.sources.frame_rows import rows_of
from catfold.sources.lazy.contents import LazyContents
from catfold.sources.lazy.database import Database
from catfold.sources.lazy.labels import require_readable
from catfold.sources.lazy.table import LazyTable, PolarsBatches
from catfold.sources.lazy.times import sees_future
from catfold.tallies.tallies import Tallies
from catfold.updating.batch import FIT_ROWS, Batch, Cells, Seen, fitted_on

MOST_HASHED = 250_000  # rows of an update, which come to this process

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
    if plan.fields:
        model = fitted_on(model, _reader(model, engine, y, weight, FIT_ROWS))
        if (source.size or 0) > FIT_ROWS:  # the first rows can keep their whole table alive
            model = replace(model, history=model.history.settled)
    if plan.holds_out:
        _FITTED_ON[model] = weakref.ref(X)
    if not training:
        return model, None
    return model, source.result(model) if plan.fields or engine.is_held else X


def transform(model: Model, X: Any) -> Any:
    engine = _engine_of(X)
    _require_dense(model.plan)
    require_columns(model.plan.columns_read, engine.names)
    engine.require_cells(model.plan.columns_read, model.plan.may_hold_lists)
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
    return _tallies(plan, _with_columns(X, y, weight), y, weight)


def batch_of(model: Model, X: Any, y: Any, weight: Any, forgets: bool) -> Batch:
    engine = _with_columns(X, y, weight)
    check_given(model, engine.names, y, weight, strict=forgets)
    tallies = _tallies(model.plan, engine, y, weight)
    return Batch(tallies, _reader(model, engine, y, weight, MOST_HASHED), weight is not None)


def _reader(model: Model, engine: Engine, y: Any, weight: Any, most: int) -> Callable[..., Seen]:
    """Fetches the first rows. An engine may be unable to hand over a column of another type."""
    plan, own = model.plan, {*model.plan.with_reserved(model.plan.columns_read), y, weight}
    names = [name for name in engine.names if name in own or engine.stored[name] != OTHER]
    frame = ArrowFrame(engine.fetch(engine.frame.head(most + 1), names))
    rows = rows_of(plan, frame, y, weight)
    given = columns_given(frame, rows, y, weight)
    read = reader(model, Cells(frame.rows, frame, rows.y, rows.weight), given, frame.rows <= most)
    if len(names) == len(engine.names):
        return read
    return lambda *wanted: replace(read(*wanted), chance=1.0)


def _tallies(plan: Plan, engine: Engine, y: Any, weight: Any) -> Tallies:
    plan = replace(plan, target=y, weight=weight)
    require_columns([*plan.columns_read, *plan.amounts], engine.names)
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
