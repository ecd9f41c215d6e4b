"""The training rows of a frame, with labels, weights and groups that are named or given."""

from typing import Any

import pyarrow as pa

from catfold.backends.frames.columns import from_vector, is_a
from catfold.backends.frames.frames import Frame
from catfold.errors import CatfoldError, require_columns
from catfold.features.feature import Need
from catfold.kernels.arrays import Column
from catfold.keys.vocabulary import Coder
from catfold.model.plan import Plan, column_name
from catfold.model.rows import Rows
from catfold.tallies.target import read_weights


def rows_of(plan: Plan, frame: Frame, y: Any, weight: Any, groups: Any = None) -> Rows:
    labels = _vector(frame, y, "y") if Need.LABELS in plan.needs else None
    library = frame.library if isinstance(y, str | int) else type(y).__module__.partition(".")[0]
    if library == "pandas" and isinstance(labels, pa.DictionaryArray):
        # The categories of a pandas target are declared, whether or not it is ordered.
        labels = pa.DictionaryArray.from_arrays(labels.indices, labels.dictionary, ordered=True)
    groups = plan.by if groups is None else groups
    weight = None if weight is None else read_weights(_vector(frame, weight, "sample_weight"))
    groups = None if groups is None or plan.holdout is None else _vector(frame, groups, "groups")
    coder = Coder(plan.reader(frame), frame.rows, plan.spelling)
    rows = Rows(coder, frame.take, plan.measure, labels, weight, groups, frame)
    return rows.in_time(plan.for_table(frame.names))


def _vector(frame: Frame, argument: Any, what: str) -> Column:
    if (name := column_name(argument, frame.positional)) is not None:
        require_columns([name], frame.names)
        # As a key, Polars' Int128 is text.
        return from_vector(frame.series(name), name) if frame.library == "polars" else frame[name]
    column = from_vector(argument, what)
    if len(column) != frame.rows:
        raise CatfoldError(
            f"{what} has length {len(column):,}, but X has {frame.rows:,} rows. "
            "Give one value a row."
        )
    has_index = is_a(argument, "pandas", "Series") or is_a(argument, "pandas", "DataFrame")
    if frame.library == "pandas" and has_index:
        ours, theirs = frame.native.index, argument.index
        if not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
            raise CatfoldError(
                f"the index of {what} has the labels of X's index in another order. "
                f"Use {what}.loc[X.index] to match by label, or {what}.to_numpy() to match by "
                "position."
            )
    return column
