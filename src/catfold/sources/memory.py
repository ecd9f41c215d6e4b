"""Fitting and encoding tables that are in memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from catfold.backends.frames.columns import from_vector, is_a
from catfold.backends.frames.fitted_types import with_types
from catfold.backends.frames.frames import Frame, as_frame
from catfold.backends.frames.indicators import dense_block, require_room_for_blocks, sparse_matrix
from catfold.errors import CatfoldError, require_columns
from catfold.fit import tallies_of
from catfold.holdouts.folds import Folds
from catfold.kernels import threads
from catfold.kernels.arrays import Column, Numbers
from catfold.model.model import Model
from catfold.model.plan import Plan, make_plan
from catfold.model.rows import Rows, Split
from catfold.model.settings import Settings
from catfold.sources import fitting
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import read_weights


def fit(
    settings: Settings, X: Any, y: Any, weight: Any, groups: Any, training: bool
) -> tuple[Model, Any]:
    """The model and, if `training`, the encoded table."""
    frame = as_frame(X)
    with threads.limit(settings.n_jobs):
        plan = _plan(settings, frame, y, weight, groups)
        plan = with_types(settings, plan, lambda names: frame)
        rows = training_rows(settings, frame, y, weight, groups)
        if plan.fields or not rows.size:
            model, values = fitting.fit(settings, plan, rows, training)
        else:
            model, values = Model.passing_through(settings, plan), {}
        return model, assemble(model, frame, values) if training else None


def transform(model: Model, X: Any) -> Any:
    frame = aligned(model, X)
    with threads.limit(model.settings.n_jobs):
        codes = model.codes(frame, frame.rows)
        if model.fingerprint:
            model.fingerprint.check(codes, frame.names, frame.take)
        return assemble(model, frame, model.values(codes, frame.rows))


def tallies(model: Model, X: Any, y: Any, weight: Any) -> Tallies:
    """The tallies of more rows for a fitted model."""
    settings = replace(model.settings, cv=None)
    with threads.limit(settings.n_jobs):
        rows = training_rows(settings, aligned(model, X), y, weight, None)
        return tallies_of(settings, model.plan, rows, Split())


def aligned(model: Model, X: Any) -> Frame:
    """A later table, under the fit's names. Where either has no names, columns match by place."""
    frame, plan = as_frame(X), model.plan
    if frame.names != plan.inputs and (frame.positional or plan.positional):
        later = [name for name in plan.inputs if name not in (plan.target, plan.weight)]
        options = [names for names in (plan.inputs, later) if len(names) == len(frame.names)]
        if not options:
            raise CatfoldError(
                f"X has {len(frame.names)} features, but {model.settings.encoder} is expecting "
                f"{len(plan.inputs)} features as input. Columns without names must match the fit's."
            )
        frame.name_columns(options[0])
    if frame.names != plan.inputs:
        require_columns(plan.columns_read, frame.names)
    return frame


def plan_and_rows(
    settings: Settings, frame: Frame, y: Any, weight: Any, groups: Any
) -> tuple[Plan, Rows]:
    """For a ranking or a report, which needs a column."""
    plan = _plan(settings, frame, y, weight, groups)
    plan.require_fields("rank")
    return plan, training_rows(settings, frame, y, weight, groups)


def _plan(settings: Settings, frame: Frame, y: Any, weight: Any, groups: Any) -> Plan:
    return make_plan(
        settings,
        frame.names,
        frame,
        target=_column_name(frame, y),
        weight=_column_name(frame, weight),
        groups=_column_name(frame, groups),
        positional=frame.positional,
    )


def training_rows(settings: Settings, frame: Frame, y: Any, weight: Any, groups: Any) -> Rows:
    require_target(settings, y)
    if isinstance(settings.holdout, Folds) and settings.holdout.by is not None:
        if groups is not None:
            raise CatfoldError(
                f"groups are given twice: by column {settings.holdout.by!r} and by `groups`. "
                "Use one; with metadata routing, set_fit_request(groups=False) declines them."
            )
        groups = settings.holdout.by
    labels = _vector(frame, y, "y") if settings.needs_target else None
    library = frame.library if isinstance(y, str | int) else type(y).__module__.partition(".")[0]
    if library == "pandas" and isinstance(labels, pa.DictionaryArray):
        # The categories of a pandas target are declared, whether or not it is ordered.
        labels = pa.DictionaryArray.from_arrays(labels.indices, labels.dictionary, ordered=True)
    return Rows(
        frame,
        frame.rows,
        frame.take,
        labels,
        None if weight is None else read_weights(_vector(frame, weight, "sample_weight")),
        None if groups is None or settings.holdout is None else _vector(frame, groups, "groups"),
        settings.spelling,
        times=frame,
        numbers=frame,
    )


def _column_name(frame: Frame, argument: Any) -> str | None:
    if not isinstance(argument, str | int):
        return None
    return f"x{argument}" if frame.positional and isinstance(argument, int) else str(argument)


def _vector(frame: Frame, argument: Any, what: str) -> Column:
    if (name := _column_name(frame, argument)) is not None:
        require_columns([name], frame.names)
        return frame[name]
    column = from_vector(argument, what)
    if len(column) != frame.rows:
        raise CatfoldError(
            f"{what} has length {len(column):,}, but X has {frame.rows:,} rows. "
            "Give one value a row."
        )
    if frame.library == "pandas" and (
        is_a(argument, "pandas", "Series") or is_a(argument, "pandas", "DataFrame")
    ):
        ours, theirs = frame.native.index, argument.index
        if not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
            raise CatfoldError(
                f"the index of {what} has the labels of X's index in another order. "
                f"Use {what}.loc[X.index] to match by label, or {what}.to_numpy() to match by "
                "position."
            )
    return column


def assemble(model: Model, frame: Frame, values: Mapping[str, Numbers]) -> Any:
    """The result: outputs and untouched columns, in a table of the input's kind."""
    if model.settings.sparse:
        return sparse_matrix(model.layout(frame.names), frame, values)
    return assemble_table(model, frame, values)


def assemble_table(model: Model, frame: Frame, values: Mapping[str, Numbers]) -> Any:
    require_room_for_blocks(model.outputs, frame.rows)
    result: list[tuple[str, Numbers | None]] = []
    for item in model.layout(frame.names):
        if isinstance(item, str):
            result.append((item, None))
        elif item.indicators is None:
            result.append((item.name, values[item.name]))
        else:
            result += zip(
                item.indicators, dense_block(values[item.name], len(item.indicators)), strict=True
            )
    return frame.assemble(result)


def require_target(settings: Settings, y: Any) -> None:
    if settings.needs_target and y is None:
        raise CatfoldError(
            f"{settings.encoder} requires y to be passed, but the target y is None. "
            "Give the labels, or the name of their column."
        )
