"""The rows of a table in memory, as updates and `forget` take them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import pyarrow as pa

from catfold.backends.frames.frames import Frame, as_frame
from catfold.errors import CatfoldError, warn
from catfold.features.feature import Need
from catfold.kernels.arrays import Codes, take, take_rows
from catfold.model.model import Model
from catfold.model.plan import column_name
from catfold.model.rows import Rows
from catfold.updating.batch import Cells, Seen, fitted_on, positions_to_hash

_LARGE = 100_000  # rows, beside whose fit the hashing of a few takes no time


def columns_given(frame: Frame, rows: Rows, y: Any, weight: Any) -> list[str | None]:
    """Those that the labels and the weights of these rows name, or are."""
    vectors = (weight,) if rows.y is None else (y, weight)
    names = (getattr(x, "name", x) for x in vectors)
    return [column_name(name, frame.positional) for name in names]


def check_given(model: Model, names: Collection[str], y: Any, weight: Any, strict: bool) -> None:
    """Of later rows that do not use the fit's column of labels, or come without their weights."""
    plan = model.plan
    target = column_name(y, plan.positional)
    if Need.LABELS in plan.needs and plan.target in names and target not in (None, plan.target):
        warn(
            f"the labels were taken from column {target!r}, but the encoder was fitted on "
            f"{plan.target!r}, which the table has too. Name that one, or drop it."
        )
    if weight is None and (plan.weight or any(x.weighted for x in model.history.settled.marks)):
        named = f"={plan.weight!r}" if plan.weight in names else ", or --weight in the shell"
        message = (
            "the encoder has learned weighted rows, but each of these would weigh 1. "
            f"Pass sample_weight{named}. If 1 is right, give weights of 1."
        )
        if strict:
            raise CatfoldError(message)
        warn(message)


def with_mark(model: Model, frame: Frame, rows: Rows, y: Any, weight: Any) -> Model:
    """The model of a fit, with a copy of a few of its rows to know them by."""
    chosen = positions_to_hash(frame.rows)
    labels = None if rows.y is None else take(rows.y, chosen)
    weights = None if rows.weight is None else rows.weight[chosen]
    cells = Cells(len(chosen), _some_rows(frame, chosen), labels, weights)
    read = reader(model, cells, columns_given(frame, rows, y, weight), len(chosen) == frame.rows)
    model = fitted_on(model, read, weighted=weight is not None)
    # A few rows can keep all the text of their table alive.
    return replace(model, history=model.history.settled) if frame.rows > _LARGE else model


def reader(
    model: Model, cells: Cells, given: Collection[str | None], is_whole: bool = True
) -> Callable[..., Seen]:
    plan = model.plan

    def read(wanted: Collection[int] = ()) -> Seen:
        seen = Seen.of(plan, [cells], given, wanted)
        return seen if is_whole else seen.in_part()

    return read


def _some_rows(frame: Frame, rows: Codes) -> Frame:
    """In one call, since converting each column would cost a small fit as much again."""
    native = frame.native
    if frame.library == "pyarrow":
        return as_frame(take_rows(pa.table(native), rows))
    return as_frame(native.iloc[rows].copy() if frame.library == "pandas" else native[rows])
