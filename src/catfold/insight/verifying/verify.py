"""The one comparison, for the shell and for Python."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldError, quote
from catfold.insight.verifying import pairing
from catfold.insight.verifying.cells import as_text
from catfold.insight.verifying.comparison import Batch, Comparison, conclude
from catfold.insight.verifying.findings import Cause, Findings
from catfold.insight.verifying.outputs import Located, locate
from catfold.insight.verifying.pairing import ROW
from catfold.insight.verifying.row_keys import NO_KEY, Types, key_texts
from catfold.insight.verifying.sides import Batches, Side, in_pieces
from catfold.insight.verifying.verification import ROWS, Verdict
from catfold.kernels.arrays import Column, to_arrow, to_numpy
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model
from catfold.model.plan import column_name


def key_names(model: Model, key: Any) -> list[str]:
    listed = [] if key is None else key if isinstance(key, list | tuple) else [key]
    names = [column_name(item, model.plan.positional) for item in listed]
    if None in names:
        raise CatfoldError(
            f"`key` cannot be {type(key).__name__}. Give the name of a column, or a list of names."
        )
    return list(dict.fromkeys(map(str, names)))


def verify(
    model: Model, rows: Side, encoded: Side, key: Sequence[str], tolerance: float | None
) -> list[Verdict]:
    model.plan.require_fields("verify")
    if not (tolerance is None or (isinstance(tolerance, Real) and 0 <= tolerance < np.inf)):
        raise CatfoldError(f"tolerance={tolerance!r} is not valid. Give a number of 0 or more.")
    located, their_key = locate(model, rows, encoded, key)
    types = [(rows.type(x), encoded.type(y)) for x, y in zip(key, their_key, strict=True)]
    ours = _coded(model, rows, key, types)
    theirs = _read(located, encoded, their_key, types)
    if rows.exclusive and encoded.exclusive and not key:
        ours = pairing.spooled(ours)
    comparisons, faults = [Comparison(model, x, tolerance) for x in located], Findings()
    keys = with_parts(model.plan.keys_read)
    with np.errstate(all="ignore"):  # production may hold anything
        for own, other in (pairing.by_key if key else pairing.in_order)(ours, theirs, faults):
            codes = {name: to_numpy(own[f"code {at}"]) for at, name in enumerate(keys)}
            cells = {name: own[f"cell {name}"] for name in model.plan.columns_read}
            added = {name: to_numpy(own[f"added {name}"]) for name in model.amended}
            batch = Batch(own[ROW], codes, cells, added, np.zeros(len(own), np.bool_))
            for at in sorted(range(len(located)), key=lambda at: located[at].output.additive):
                comparisons[at].add(batch, to_numpy(other[f"got {at}"]), other[f"text {at}"])
        moved = Cause.WRONG_KEYS if key else Cause.ORDER
        conclude(comparisons, moved, out_of_step=bool(faults.total) and not key)
    verdicts = [Verdict(ROWS, comparisons[0].rows, faults.total, faults)] if faults.total else []
    return [*verdicts, *map(_verdict, comparisons)]


def _coded(model: Model, rows: Side, key: Sequence[str], types: Sequence[Types]) -> Batches:
    """Each row's label, its codes and its cells."""
    plan, count = model.plan, 0
    for batch in in_pieces(rows.batches(list(dict.fromkeys([*key, *plan.columns_read])))):
        cells = {name: batch[name] for name in plan.columns_read}
        read = partial(rows.read, batch) if rows.read else plan.reader(cells)
        codes = model.tallies.vocabulary.find(plan.keys_read, read, len(batch))
        labels = to_arrow(np.arange(count + 1, count + 1 + len(batch)))
        if key:
            labels = key_texts([batch[name] for name in key], types)
            if (at := pc.index(labels, ", ".join([NO_KEY] * len(key))).as_py()) >= 0:
                raise CatfoldError(
                    f"row {count + at + 1:,} of {rows.label} has nothing in the key {quote(key)}. "
                    "Choose a key that every row has."
                )
        count += len(batch)
        columns = {ROW: labels} | {f"cell {name}": as_text(own) for name, own in cells.items()}
        for at, name in enumerate(with_parts(plan.keys_read)):
            columns[f"code {at}"] = to_arrow(codes[name].astype(np.int32, copy=False))
        added = model.added(codes, read, len(batch))
        columns |= {f"added {name}": to_arrow(own) for name, own in added.items()}
        yield _table(columns)
    if not count:
        raise CatfoldError(
            f"{rows.label} has 0 rows, so there is nothing to compare. Give at least one."
        )


def _read(
    located: Sequence[Located], encoded: Side, key: Sequence[str], types: Sequence[Types]
) -> Batches:
    """Each row's key, and what it got in each output."""
    names = {x: None for own in located for x in (*own.columns, *own.surplus) if x is not None}
    for batch in in_pieces(encoded.batches([*key, *names])):
        columns = {ROW: key_texts([batch[name] for name in key], types)} if key else {}
        for at, own in enumerate(located):
            got, text = own.read(batch, encoded.collapsed)
            columns |= {f"got {at}": to_arrow(got), f"text {at}": text}
        yield _table(columns)


def _table(columns: dict[str, Column]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def _verdict(compared: Comparison) -> Verdict:
    output, findings, differing = compared.output, compared.findings, compared.findings.total
    if compared.absent:
        differing, names = compared.rows, quote(output.names[at] for at in compared.absent)
        findings.add(Cause.ABSENT, differing, [("", f"it lacks {names}")])
    largest = None if output.indicators or compared.is_absent else compared.largest
    return Verdict(output.name, compared.rows, differing, findings, largest, compared.unseen)
