"""Keeping the copies of a lazy table's rows in one fold, as in memory."""

from collections.abc import Sequence

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.lazy.engine import POSITION, Engine
from catfold.backends.lazy.expressions import level
from catfold.holdouts.copies import GROUP, WEIGHT, Copies
from catfold.holdouts.repeats import sample_positions
from catfold.kernels.arrays import to_numpy
from catfold.keys.roles import OTHER
from catfold.sources.lazy.labels import LabelColumns


def is_comparable(engine: Engine, name: str) -> bool:
    """Other columns are not fetched: an engine may be unable to hand them over."""
    return engine.types[name] != OTHER and engine.dtypes[name] not in (nw.Int128, nw.UInt128)


def sample(engine: Engine, names: Sequence[str]) -> tuple[pa.Table, int]:
    """These columns of the rows that copies are looked for in, and the number of all rows."""
    rows = int(to_numpy(engine.collect(engine.frame.select(nw.len())).column(0))[0])
    positions, frame = sample_positions(rows), engine.frame
    if len(positions) < rows:
        frame = engine.rows_at(positions, rows)
    table = engine.collect(frame.select(*(engine.inner[name] for name in names)))
    return table.rename_columns(list(names)), rows


def add_together(labels: LabelColumns, copies: Copies, by: str | None) -> None:
    """Give the table the columns GROUP and WEIGHT, with what `Copies.together` gives."""
    engine = labels.engine
    parts = {f"part{at}": level(engine, name) for at, name in enumerate(copies.columns)}
    # Without an id or a position there are no folds, and any copy may be the first.
    own = nw.col(POSITION).cast(nw.Int64) if engine.has_row_order else nw.lit(0)
    frame = engine.frame.with_columns(
        **parts,
        own=own if by is None else level(engine, by),
        label=level(engine, str(labels.plan.target)),
        one=nw.lit(1),
        own_weight=labels.row_weight,
    ).with_columns(turn=nw.col("one").cum_sum().over(*parts, "label", order_by="own"))
    group = nw.col("own").min().over(*parts, *["turn"] * copies.by_class)
    total = nw.col("own_weight")
    if not copies.by_class:
        total = total.sum().over(*parts, "label") * (nw.col("turn") == 1).cast(nw.Float64)
    frame = frame.select(*engine.frame.columns, copy_group=group, copy_weight=total)
    engine.add_columns(frame, {GROUP: "copy_group", WEIGHT: "copy_weight"})
