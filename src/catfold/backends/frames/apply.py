"""Encoding a table in memory, and putting the result together."""

from collections.abc import Mapping
from typing import Any

from catfold.backends.frames.frames import Frame, as_frame
from catfold.backends.frames.indicators import dense_block, require_room_for_blocks, sparse_matrix
from catfold.errors import CatfoldError, require_columns
from catfold.kernels.arrays import Numbers
from catfold.model.model import Model
from catfold.model.overlap import warn_of_training_rows
from catfold.model.plan import Plan


def transform(model: Model, X: Any) -> Any:
    frame = aligned(model.plan, X)
    codes = model.codes(read := model.plan.reader(frame), frame.rows)
    if model.fingerprint and model.fingerprint.matches(codes, frame.names, frame.take):
        warn_of_training_rows()
    elif (
        (later := model.hindsight) and later.column in frame.names and later.sees(frame.__getitem__)
    ):
        later.warn()
    return assemble(model, frame, model.values(codes, read, frame.rows))


def aligned(plan: Plan, X: Any) -> Frame:
    """A later table, under the fit's names. Where either has no names, columns match by place."""
    frame = as_frame(X)
    if frame.names != plan.inputs and (frame.positional or plan.positional):
        unlabelled = [name for name in plan.inputs if name not in (plan.target, plan.weight)]
        options = [
            names
            for names in (plan.inputs, unlabelled, plan.later_inputs)
            if len(names) == len(frame.names)
        ]
        if not options:
            raise CatfoldError(
                f"X has {len(frame.names)} features, but {plan.encoder} is expecting "
                f"{len(plan.inputs)} features as input. Columns without names must match the fit's."
            )
        frame.name_columns(options[0])
    if frame.names != plan.inputs:
        require_columns(plan.columns_read, frame.names)
    return frame


def assemble(model: Model, frame: Frame, values: Mapping[str, Numbers]) -> Any:
    """The result: outputs and untouched columns, in a table of the input's kind."""
    if model.plan.sparse:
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
            block = dense_block(values[item.name], len(item.indicators))
            result += zip(item.indicators, block, strict=True)
    return frame.assemble(result)
