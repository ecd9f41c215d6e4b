"""`fit`, `transform` and `ledger` for lazy tables."""

import weakref
from dataclasses import replace
from typing import Any

import narwhals as nw
import pyarrow as pa

from catfold.core import threads
from catfold.core.arrays import to_numpy
from catfold.core.holdout.dealer import Dealer
from catfold.core.holdout.folds import Folds, mix
from catfold.core.holdout.past import Past
from catfold.core.ledger import Ledger
from catfold.core.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.core.model import Model
from catfold.core.orders import with_orders
from catfold.core.overlap import warn_of_training_rows
from catfold.core.plan import Plan, make_plan
from catfold.core.rows import Split
from catfold.core.settings import Settings
from catfold.core.together.sample import sample_size
from catfold.core.together.study import Study
from catfold.core.updating import model_of, require_updatable
from catfold.engines import batches
from catfold.engines.batches import Trained
from catfold.engines.columns import is_a
from catfold.engines.fitted_types import with_types
from catfold.engines.frames import as_frame
from catfold.engines.lazy import tallies
from catfold.engines.lazy.backend import FOLD, POSITION, Backend, Lazy
from catfold.engines.lazy.contents import LazyContents
from catfold.engines.lazy.copies import with_copies_together
from catfold.engines.lazy.folds import for_groups, with_folds
from catfold.engines.lazy.joining import Joined
from catfold.engines.lazy.on_sql import SqlBackend
from catfold.engines.lazy.past import encode_in_time, with_moments
from catfold.engines.lazy.stream import Stream
from catfold.engines.memory import require_target
from catfold.errors import CatfoldError, require_columns

# Other rows of the fit could be recognised only by running their query.
_FITTED_ON = weakref.WeakKeyDictionary[Model, weakref.ref[Any]]()


def fit(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool
) -> tuple[Model, Any]:
    """The model and, if `training`, the lazy encoded table."""
    backend = backend_of(X)
    require_target(settings, y)
    _require_names(backend, y, weight, groups)
    asked = settings
    if groups is not None and settings.holdout is not None:
        if not isinstance(settings.holdout, Folds) or settings.holdout.by is not None:
            raise CatfoldError(
                f"`groups` cannot be used with cv={settings.cv!r}. Give cv a number of folds."
            )
        settings = replace(settings, cv=Folds(settings.holdout.n, groups))
    _require_supported(settings, training)
    plan = make_plan(
        settings, backend.names, LazyContents(backend), target=y, weight=weight, groups=groups
    )
    if not plan.subjects:
        return Model.passing_through(asked, plan), X if training else None
    plan = with_types(settings, plan, lambda names: as_frame(backend.without_rows(names)))
    holdout = settings.holdout
    if training:
        _require_stable_order(holdout, backend, [*plan.sources, *filter(None, [y])])
    if isinstance(holdout, Folds) and groups is None:
        settings, plan = with_copies_together(settings, plan, backend, y)
        holdout = settings.holdout
    timed = with_moments(backend, holdout) if isinstance(holdout, Past) and training else None
    with threads.limit(settings.n_jobs):
        if isinstance(backend, SqlBackend):
            trained, frame = _fit_in_engine(settings, plan, backend, training)
        else:
            trained = batches.fit(
                settings, plan, Stream(settings, plan, backend), training, _require_few_levels
            )
            frame = backend.frame
            if trained.dealer:
                frame = with_folds(backend, trained.dealer, holdout.by, settings.spelling)
    model, result = trained.model, None
    if timed is not None:
        result = encode_in_time(
            model,
            replace(tallies.survey(settings, backend, y, weight)[0], target=model.ledger.target),
            timed,
        )
    elif training:
        result = Joined(backend, model, frame, training=True).result()
    model = replace(model.for_new_rows(), settings=asked, plan=replace(model.plan, weight=weight))
    if holdout is not None:
        _FITTED_ON[model] = weakref.ref(X)
    return model, result


def transform(model: Model, X: Any) -> Any:
    backend = backend_of(X)
    _require_dense(model.settings)
    require_columns(model.plan.sources, backend.names)
    if model in _FITTED_ON and _FITTED_ON[model]() is X:
        warn_of_training_rows()
    joined = Joined(backend, model, backend.frame, training=False)
    joined.check_unseen()
    return joined.result()


def ledger(model: Model, X: Any, y: Any, weight: Any) -> Ledger:
    """The ledger of more rows for a fitted model."""
    backend, settings = backend_of(X), replace(model.settings, cv=None)
    require_target(settings, y)
    _require_names(backend, y, weight)
    require_columns(model.plan.sources, backend.names)
    if isinstance(backend, SqlBackend):
        lessons, rows = tallies.survey(
            settings, backend, y if settings.needs_target else None, weight
        )
        tallies.require_few_levels(backend, model.plan.keys, rows)
        return tallies.add_up(settings, lessons, backend.frame, model.plan.keys)
    stream = Stream(settings, replace(model.plan, target=y, weight=weight), backend)
    return batches.add_up(
        settings,
        model.plan,
        map(stream.rows, stream.tables("", model.plan.sources)),
        guard=_require_few_levels,
    )


def _fit_in_engine(
    settings: Settings, plan: Plan, backend: SqlBackend, training: bool
) -> tuple[Trained, Lazy]:
    lessons, rows = tallies.survey(
        settings, backend, plan.target if settings.needs_target else None, plan.weight
    )
    tallies.require_few_levels(backend, plan.keys, rows)
    holdout, frame, dealer = settings.holdout, backend.frame, None
    by = holdout.by if isinstance(holdout, Folds) else None
    by_position = backend.has_row_order and (training or settings.needs_sample)
    if isinstance(holdout, Folds) and (by is not None or by_position):
        dealer = Dealer(holdout.n, settings.seed)
        dealer = dealer if by is None else for_groups(backend, dealer, by, settings.spelling)
        frame = with_folds(backend, dealer, by, settings.spelling)
    folds = dealer.count if dealer else 1
    ledger = tallies.add_up(settings, lessons, frame, plan.keys, folds)
    (ledger if training else ledger.only(plan.keys)).check(settings)
    if by is not None and not plan.grouped:
        plan = plan.without_grouped(
            settings, lambda s: tallies.inside_groups(backend, ledger, s.key, by)
        )
    study = _study(settings, plan, backend, frame, dealer, rows) if settings.needs_sample else None
    if study:
        plan, found = study.plan, [key for key in study.plan.keys if key not in ledger.counts]
        ledger = ledger.merge(tallies.add_up(settings, lessons, frame, found, folds), settings)
    enums = {name: dtype for name, dtype in backend.types.items() if isinstance(dtype, nw.Enum)}
    declared = {
        name: pa.DictionaryArray.from_arrays([0], dtype.categories, ordered=True)
        for name, dtype in enums.items()
    }
    ledger = with_orders(settings, plan, ledger, declared)
    joint = study.outputs(settings, ledger, folds > 1) if study else []
    return Trained(model_of(settings, plan, ledger, joint), dealer), frame


def _study(
    settings: Settings,
    plan: Plan,
    backend: SqlBackend,
    frame: Lazy,
    dealer: Dealer | None,
    rows: int,
) -> Study | None:
    """From the rows with the lowest tickets. A ticket never depends on the row's label."""
    if backend.has_row_order:
        frame = frame.with_columns(ticket=mix(nw.col(POSITION), settings.seed + 1)).sort(
            "ticket", POSITION
        )
    else:
        hashed = [
            inner
            for name, inner in backend.inner.items()
            if name != plan.target and not backend.types[name].is_nested()
        ]
        frame = backend.select(
            frame, "*", f"{backend.row_hash}({settings.seed}, {', '.join(hashed)}) AS ticket"
        ).sort("ticket")
    stream = Stream(settings, plan, backend)
    names = stream.columns([*plan.sources, *plan.covariates])
    table = backend.collect(
        frame.head(sample_size(plan)).select(
            *(backend.inner[name] for name in names), *[FOLD] * bool(dealer)
        )
    )
    split = Split(to_numpy(table[FOLD]), dealer.count) if dealer else Split()
    return Study.of_rows(
        settings,
        plan,
        stream.rows(table.select(range(len(names))).rename_columns(names)),
        split,
        rows,
    )


def _require_few_levels(ledger: Ledger) -> None:
    for key, levels in ledger.vocabulary.levels.items():
        if len(levels) > MAX_DRIVER_LEVELS:
            raise too_many_for_driver(" x ".join(key))


def _require_names(backend: Backend, *arguments: Any) -> None:
    given = [argument for argument in arguments if argument is not None]
    if not all(isinstance(argument, str) for argument in given):
        raise CatfoldError(
            "with a lazy table, y, sample_weight and groups are names of its columns, as in fit(X, "
            "'late')."
        )
    require_columns(given, backend.names)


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


def _require_stable_order(holdout: Any, backend: Backend, columns: list[str]) -> None:
    if isinstance(holdout, Folds) and holdout.by is None and not backend.order_repeats(columns):
        raise CatfoldError(
            f"{backend.label} has no stable row order, so folds by position could change between "
            "runs and leak labels. Deal them by a column that identifies a row or a group:\n"
            f'    cv=catfold.Folds({holdout.n}, by="id")'
        )


def backend_of(table: Any) -> Backend:
    """Only the engine in use is imported."""
    if is_a(table, "polars", "LazyFrame"):
        from catfold.engines.lazy.on_polars import Polars

        return Polars(table, table.collect_schema().names())
    if is_a(table, "duckdb", "DuckDBPyRelation"):
        from catfold.engines.lazy.on_duckdb import DuckDB

        return DuckDB(table, table.columns)
    from catfold.engines.lazy.on_spark import Spark

    return Spark(table, table.columns)
