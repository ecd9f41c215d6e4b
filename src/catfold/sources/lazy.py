"""`fit`, `transform` and `tallies` for lazy tables."""

import weakref
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.frames.columns import is_a
from catfold.backends.frames.fitted_types import with_types
from catfold.backends.frames.frames import as_frame
from catfold.backends.lazy.contents import LazyContents
from catfold.backends.lazy.copies import with_copies_together
from catfold.backends.lazy.engine import FOLD, POSITION, Engine, Lazy
from catfold.backends.lazy.folds import for_groups, with_folds
from catfold.backends.lazy.joining import Joined
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.backends.lazy.past import encode_in_time, with_moments
from catfold.errors import CatfoldError, require_columns
from catfold.fit import model_of, require_updatable
from catfold.holdouts.folds import Folds, mix
from catfold.holdouts.past import Past
from catfold.holdouts.rule import FoldRule
from catfold.kernels import threads
from catfold.kernels.arrays import to_numpy
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.model.model import Model
from catfold.model.orders import with_orders
from catfold.model.overlap import warn_of_training_rows
from catfold.model.plan import Plan, make_plan
from catfold.model.rows import Split
from catfold.model.sample import sample_size
from catfold.model.sample_fit import SampleFit
from catfold.model.settings import Settings
from catfold.sources import batches, database
from catfold.sources.batches import Trained
from catfold.sources.memory import require_target
from catfold.sources.stream import Stream
from catfold.tallies.tallies import Tallies

# Other rows of the fit could be recognised only by running their query.
_FITTED_ON = weakref.WeakKeyDictionary[Model, weakref.ref[Any]]()


def fit(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool
) -> tuple[Model, Any]:
    """The model and, if `training`, the lazy encoded table."""
    engine = engine_of(X)
    require_target(settings, y)
    _require_names(engine, y, weight, groups)
    asked = settings
    if groups is not None and settings.holdout is not None:
        if not isinstance(settings.holdout, Folds) or settings.holdout.by is not None:
            raise CatfoldError(
                f"`groups` cannot be used with cv={settings.cv!r}. Give cv a number of folds."
            )
        settings = replace(settings, cv=Folds(settings.holdout.n, groups))
    _require_supported(settings, training)
    plan = make_plan(
        settings, engine.names, LazyContents(engine), target=y, weight=weight, groups=groups
    )
    if not plan.fields:
        return Model.passing_through(asked, plan), X if training else None
    plan = with_types(settings, plan, lambda names: as_frame(engine.without_rows(names)))
    holdout = settings.holdout
    if training:
        _require_stable_order(holdout, engine, [*plan.columns_read, *filter(None, [y])])
    if isinstance(holdout, Folds) and groups is None:
        settings, plan = with_copies_together(settings, plan, engine, y)
        holdout = settings.holdout
    timed = with_moments(engine, holdout) if isinstance(holdout, Past) and training else None
    with threads.limit(settings.n_jobs):
        if isinstance(engine, SqlEngine):
            trained, frame = _fit_in_engine(settings, plan, engine, training)
        else:
            trained = batches.fit(
                settings, plan, Stream(settings, plan, engine), training, _require_few_levels
            )
            frame = engine.frame
            if trained.rule:
                frame = with_folds(engine, trained.rule, holdout.by, settings.spelling)
    model, result = trained.model, None
    if timed is not None:
        result = encode_in_time(
            model,
            replace(database.survey(settings, engine, y, weight)[0], target=model.tallies.target),
            timed,
        )
    elif training:
        result = Joined(engine, model, frame, training=True).result()
    model = replace(model.for_new_rows(), settings=asked, plan=replace(model.plan, weight=weight))
    if holdout is not None:
        _FITTED_ON[model] = weakref.ref(X)
    return model, result


def transform(model: Model, X: Any) -> Any:
    engine = engine_of(X)
    _require_dense(model.settings)
    require_columns(model.plan.columns_read, engine.names)
    if model in _FITTED_ON and _FITTED_ON[model]() is X:
        warn_of_training_rows()
    joined = Joined(engine, model, engine.frame, training=False)
    joined.check_unseen()
    return joined.result()


def tallies(model: Model, X: Any, y: Any, weight: Any) -> Tallies:
    """The tallies of more rows for a fitted model."""
    engine, settings = engine_of(X), replace(model.settings, cv=None)
    require_target(settings, y)
    _require_names(engine, y, weight)
    require_columns(model.plan.columns_read, engine.names)
    if isinstance(engine, SqlEngine):
        lessons, rows = database.survey(
            settings, engine, y if settings.needs_target else None, weight
        )
        database.require_few_levels(engine, model.plan.keys, rows)
        return database.add_up(settings, lessons, engine.frame, model.plan.keys)
    stream = Stream(settings, replace(model.plan, target=y, weight=weight), engine)
    return batches.add_up(
        settings,
        model.plan,
        map(stream.rows, stream.tables("", model.plan.columns_read)),
        guard=_require_few_levels,
    )


def _fit_in_engine(
    settings: Settings, plan: Plan, engine: SqlEngine, training: bool
) -> tuple[Trained, Lazy]:
    lessons, rows = database.survey(
        settings, engine, plan.target if settings.needs_target else None, plan.weight
    )
    database.require_few_levels(engine, plan.keys, rows)
    holdout, frame, rule = settings.holdout, engine.frame, None
    by = holdout.by if isinstance(holdout, Folds) else None
    by_position = engine.has_row_order and (training or settings.needs_sample)
    if isinstance(holdout, Folds) and (by is not None or by_position):
        rule = FoldRule(holdout.n, settings.seed)
        rule = rule if by is None else for_groups(engine, rule, by, settings.spelling)
        frame = with_folds(engine, rule, by, settings.spelling)
    folds = rule.count if rule else 1
    tallies = database.add_up(settings, lessons, frame, plan.keys, folds)
    (tallies if training else tallies.only(plan.keys)).check(settings)
    if by is not None and not plan.grouped:
        plan = plan.without_grouped(
            settings, lambda s: database.inside_groups(engine, tallies, s.key, by)
        )
    study = _study(settings, plan, engine, frame, rule, rows) if settings.needs_sample else None
    if study:
        plan, found = study.plan, [key for key in study.plan.keys if key not in tallies.counts]
        tallies = tallies.merge(database.add_up(settings, lessons, frame, found, folds), settings)
    enums = {name: dtype for name, dtype in engine.types.items() if isinstance(dtype, nw.Enum)}
    declared = {
        name: pa.DictionaryArray.from_arrays([0], dtype.categories, ordered=True)
        for name, dtype in enums.items()
    }
    tallies = with_orders(settings, plan, tallies, declared)
    joint = study.outputs(settings, tallies, folds > 1) if study else []
    return Trained(model_of(settings, plan, tallies, joint), rule), frame


def _study(
    settings: Settings,
    plan: Plan,
    engine: SqlEngine,
    frame: Lazy,
    rule: FoldRule | None,
    rows: int,
) -> SampleFit | None:
    """From the rows with the lowest tickets. A ticket never depends on the row's label."""
    if engine.has_row_order:
        frame = frame.with_columns(ticket=mix(nw.col(POSITION), settings.seed + 1)).sort(
            "ticket", POSITION
        )
    else:
        hashed = [
            inner
            for name, inner in engine.inner.items()
            if name != plan.target and not engine.types[name].is_nested()
        ]
        frame = engine.select(
            frame, "*", f"{engine.row_hash}({settings.seed}, {', '.join(hashed)}) AS ticket"
        ).sort("ticket")
    stream = Stream(settings, plan, engine)
    names = stream.columns([*plan.columns_read, *plan.covariates])
    table = engine.collect(
        frame.head(sample_size(plan)).select(
            *(engine.inner[name] for name in names), *[FOLD] * bool(rule)
        )
    )
    split = Split(to_numpy(table[FOLD]), rule.count) if rule else Split()
    return SampleFit.of_rows(
        settings,
        plan,
        stream.rows(table.select(range(len(names))).rename_columns(names)),
        split,
        rows,
    )


def _require_few_levels(tallies: Tallies) -> None:
    for key, levels in tallies.vocabulary.levels.items():
        if len(levels) > MAX_DRIVER_LEVELS:
            raise too_many_for_driver(" x ".join(key))


def _require_names(engine: Engine, *arguments: Any) -> None:
    given = [argument for argument in arguments if argument is not None]
    if not all(isinstance(argument, str) for argument in given):
        raise CatfoldError(
            "with a lazy table, y, sample_weight and groups are names of its columns, as in fit(X, "
            "'late')."
        )
    require_columns(given, engine.names)


def _require_dense(settings: Settings) -> None:
    if settings.sparse:
        raise CatfoldError(
            "a lazy table cannot give a sparse matrix. "
            "Set sparse=False, or collect the table first."
        )


def _require_supported(settings: Settings, training: bool) -> None:
    require_updatable(settings)
    _require_dense(settings)
    holdout = settings.holdout
    if not training or not settings.needs_target:
        return
    if settings.noise or not isinstance(holdout, Folds | Past | None):
        what = "noise" if settings.noise else f"cv={holdout!r}"
        raise CatfoldError(
            f"{what} needs a table in memory. "
            "On a lazy one use Folds or Past without noise, or collect it first."
        )


def _require_stable_order(holdout: Any, engine: Engine, columns: list[str]) -> None:
    if isinstance(holdout, Folds) and holdout.by is None and not engine.order_repeats(columns):
        raise CatfoldError(
            f"{engine.label} has no stable row order, so folds by position could change between "
            "runs and leak labels. Deal them by a column that identifies a row or a group:\n"
            f'    cv=catfold.Folds({holdout.n}, by="id")'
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
