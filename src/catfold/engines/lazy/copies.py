"""Keeping the copies of a lazy table's rows in one fold, as in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import pyarrow as pa

from catfold.core.arrays import to_numpy
from catfold.core.holdout.copies import GROUP, WEIGHT, Copies
from catfold.core.holdout.folds import Folds
from catfold.core.holdout.repeats import sample_positions
from catfold.core.plan import Plan
from catfold.core.rows import copies_in_sample
from catfold.core.settings import Settings
from catfold.engines.lazy.backend import POSITION, Backend
from catfold.engines.lazy.expressions import Lessons, level
from catfold.engines.lazy.stream import Stream


def with_copies_together(
    settings: Settings, plan: Plan, backend: Backend, y: str
) -> tuple[Settings, Plan]:
    """If the table has copies, the folds and the weights that make one row of them."""
    stream, holdout = Stream(settings, plan, backend), settings.holdout
    others = [name for name in plan.others if _is_comparable(backend.types[name])]
    table, rows = _sample(backend, stream.columns([*plan.sources, *others]))
    if not (found := copies_in_sample(settings, plan, stream.rows(table), rows)):
        return settings, plan
    found.warn(shared=True)
    _add_together(backend, found, y, plan.weight, holdout.by)
    if holdout.by is not None or backend.has_row_order:
        settings = replace(settings, cv=Folds(holdout.n, GROUP))
    return settings, replace(plan.with_together(found.by_class), weight=WEIGHT)


def _is_comparable(dtype: Any) -> bool:
    """Other columns are not fetched: an engine may be unable to hand them over."""
    plain = (nw.String, nw.Categorical, nw.Enum, nw.Boolean, nw.Date, nw.Datetime)
    return bool(dtype in plain or (dtype.is_numeric() and dtype not in (nw.Int128, nw.UInt128)))


def _sample(backend: Backend, names: Sequence[str]) -> tuple[pa.Table, int]:
    """These columns of the rows that copies are looked for in, and the number of all rows."""
    rows = int(to_numpy(backend.collect(backend.frame.select(nw.len())).column(0))[0])
    positions, frame = sample_positions(rows), backend.frame
    if len(positions) < rows:
        frame = backend.rows_at(positions, rows)
    table = backend.collect(frame.select(*(backend.inner[name] for name in names)))
    return table.rename_columns(list(names)), rows


def _add_together(
    backend: Backend, copies: Copies, y: str, weight: str | None, by: str | None
) -> None:
    """Give the table the columns GROUP and WEIGHT, with what `Copies.together` gives."""
    parts = {f"part{at}": level(backend, name) for at, name in enumerate(copies.columns)}
    # Without an id or a position there are no folds, and any copy may be the first.
    own = nw.col(POSITION).cast(nw.Int64) if backend.has_row_order else nw.lit(0)
    frame = backend.frame.with_columns(
        **parts,
        own=own if by is None else level(backend, by),
        label=level(backend, y),
        one=nw.lit(1),
        own_weight=Lessons(backend, y, weight).counts()["total"],
    ).with_columns(turn=nw.col("one").cum_sum().over(*parts, "label", order_by="own"))
    group = nw.col("own").min().over(*parts, *["turn"] * copies.by_class)
    total = nw.col("own_weight")
    if not copies.by_class:
        total = total.sum().over(*parts, "label") * (nw.col("turn") == 1).cast(nw.Float64)
    frame = frame.select(*backend.frame.columns, copy_group=group, copy_weight=total)
    backend.add_columns(frame, {GROUP: "copy_group", WEIGHT: "copy_weight"})
