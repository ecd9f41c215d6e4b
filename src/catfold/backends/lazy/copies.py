"""Keeping the copies of a lazy table's rows in one fold, as in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.lazy.engine import POSITION, Engine
from catfold.backends.lazy.expressions import LabelColumns, level
from catfold.holdouts.copies import GROUP, WEIGHT, Copies
from catfold.holdouts.folds import Folds
from catfold.holdouts.repeats import sample_positions
from catfold.kernels.arrays import to_numpy
from catfold.model.plan import Plan
from catfold.model.rows import copies_in_sample
from catfold.model.settings import Settings
from catfold.sources.stream import Stream


def with_copies_together(
    settings: Settings, plan: Plan, engine: Engine, y: str
) -> tuple[Settings, Plan]:
    """If the table has copies, the folds and the weights that make one row of them."""
    stream, holdout = Stream(settings, plan, engine), settings.holdout
    others = [name for name in plan.others if _is_comparable(engine.types[name])]
    table, rows = _sample(engine, stream.columns([*plan.columns_read, *others]))
    if not (found := copies_in_sample(settings, plan, stream.rows(table), rows)):
        return settings, plan
    found.warn(shared=True)
    _add_together(engine, found, y, plan.weight, holdout.by)
    if holdout.by is not None or engine.has_row_order:
        settings = replace(settings, cv=Folds(holdout.n, GROUP))
    return settings, replace(plan.with_together(found.by_class), weight=WEIGHT)


def _is_comparable(dtype: Any) -> bool:
    """Other columns are not fetched: an engine may be unable to hand them over."""
    plain = (nw.String, nw.Categorical, nw.Enum, nw.Boolean, nw.Date, nw.Datetime)
    return bool(dtype in plain or (dtype.is_numeric() and dtype not in (nw.Int128, nw.UInt128)))


def _sample(engine: Engine, names: Sequence[str]) -> tuple[pa.Table, int]:
    """These columns of the rows that copies are looked for in, and the number of all rows."""
    rows = int(to_numpy(engine.collect(engine.frame.select(nw.len())).column(0))[0])
    positions, frame = sample_positions(rows), engine.frame
    if len(positions) < rows:
        frame = engine.rows_at(positions, rows)
    table = engine.collect(frame.select(*(engine.inner[name] for name in names)))
    return table.rename_columns(list(names)), rows


def _add_together(
    engine: Engine, copies: Copies, y: str, weight: str | None, by: str | None
) -> None:
    """Give the table the columns GROUP and WEIGHT, with what `Copies.together` gives."""
    parts = {f"part{at}": level(engine, name) for at, name in enumerate(copies.columns)}
    # Without an id or a position there are no folds, and any copy may be the first.
    own = nw.col(POSITION).cast(nw.Int64) if engine.has_row_order else nw.lit(0)
    frame = engine.frame.with_columns(
        **parts,
        own=own if by is None else level(engine, by),
        label=level(engine, y),
        one=nw.lit(1),
        own_weight=LabelColumns(engine, y, weight).counts()["total"],
    ).with_columns(turn=nw.col("one").cum_sum().over(*parts, "label", order_by="own"))
    group = nw.col("own").min().over(*parts, *["turn"] * copies.by_class)
    total = nw.col("own_weight")
    if not copies.by_class:
        total = total.sum().over(*parts, "label") * (nw.col("turn") == 1).cast(nw.Float64)
    frame = frame.select(*engine.frame.columns, copy_group=group, copy_weight=total)
    engine.add_columns(frame, {GROUP: "copy_group", WEIGHT: "copy_weight"})
