"""Encoding a lazy table's new rows."""

import weakref
from typing import Any

from catfold.backends.frames.columns import is_a
from catfold.backends.lazy.engine import Engine
from catfold.backends.lazy.joining import Joined
from catfold.errors import CatfoldError, require_columns
from catfold.model.model import Model
from catfold.model.overlap import warn_of_training_rows
from catfold.model.plan import Plan

# Other rows of the fit could be recognised only by running their query.
FITTED_ON = weakref.WeakKeyDictionary[Model, weakref.ref[Any]]()


def transform(model: Model, X: Any) -> Any:
    engine = engine_of(X)
    require_dense(model.plan)
    require_columns(model.plan.columns_read, engine.names)
    if model in FITTED_ON and FITTED_ON[model]() is X:
        warn_of_training_rows()
    joined = Joined(engine, model, engine.frame)
    joined.check_unseen()
    return joined.result()


def require_dense(plan: Plan) -> None:
    if plan.sparse:
        raise CatfoldError(
            "a lazy table cannot give a sparse matrix. "
            "Set sparse=False, or collect the table first."
        )


def engine_of(table: Any) -> Engine:
    """Only the engine in use is imported."""
    if is_a(table, "polars", "LazyFrame"):
        from catfold.backends.lazy.on_polars import Polars

        return Polars(table, table.collect_schema().names())
    if is_a(table, "duckdb", "DuckDBPyRelation"):
        from catfold.backends.lazy.on_duckdb import DuckDB

        return DuckDB(table, table.columns)
    from catfold.backends.lazy.on_spark import Spark

    return Spark(table, table.columns)
