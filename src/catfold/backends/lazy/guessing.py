"""Values for the unseen levels of a lazy table, which only Python can work out."""

from collections.abc import Callable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from catfold.backends.frames.columns import from_polars
from catfold.backends.lazy.engine import Engine, Lazy, as_lazy
from catfold.backends.lazy.expressions import Reading
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.features.guess import Guess
from catfold.kernels.arrays import Column, Floats, Mask, take, to_arrow, to_numpy, whole
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.keys.values import without_views
from catfold.model.model import Model

type Compute = Callable[[Sequence[Column], Mask], Floats]  # from cells and which are unseen
_GUESSED, _UNSEEN, _ROW = "catfold_guessed", "is_unseen", "guess_row"
_NEW_LEVELS = (
    "catfold: the table has new levels that it lacked when it was encoded, and that the engine "
    "cannot give values itself. Encode it again."
)


def with_guess(
    engine: Engine, frame: Lazy, model: Model, guess: Guess, code: str, aliases: list[str]
) -> Lazy:
    """Add a column for each output, which is 0 where the column `code` has a level."""
    readings = {name: Reading.of(engine, model.plan.parts[name]) for name in guess.parts}
    cells = {f"cell{at}": reading.expr for at, reading in enumerate(readings.values())}

    def compute(columns: Sequence[Column], unseen: Mask) -> Floats:
        values, at = np.zeros((len(aliases), len(unseen))), np.flatnonzero(unseen)
        if len(at):
            pairs = zip(readings.items(), columns, strict=True)
            values[:, at] = guess.values({name: x.finish(take(y, at)) for (name, x), y in pairs})
        return values

    kept = frame.columns
    frame = frame.with_columns(**cells, **{_UNSEEN: nw.col(code).is_null()})
    if not isinstance(engine, SqlEngine):
        frame = _in_polars(frame, list(cells), compute, aliases)
    elif engine.is_endless:
        frame = _in_workers(frame, list(cells), compute, aliases)
    else:
        frame = _on_driver(engine, frame, list(cells), compute, aliases, " x ".join(guess.parts))
    return frame.select(*kept, *aliases)


def _in_polars(frame: Lazy, cells: list[str], compute: Compute, aliases: list[str]) -> Lazy:
    import polars as pl

    def guessed(rows: Any) -> Any:
        *columns, unseen = (from_polars(x, x.name) for x in rows.struct.unnest())
        values = compute(columns, to_numpy(unseen))
        return pl.DataFrame(dict(zip(aliases, values, strict=True))).to_struct()

    kind = pl.Struct(dict.fromkeys(aliases, pl.Float64))
    found = pl.struct(*cells, _UNSEEN).map_batches(guessed, kind, is_elementwise=True)
    return as_lazy(frame.to_native().with_columns(found.alias(_GUESSED)).unnest(_GUESSED))


def _in_workers(frame: Lazy, cells: list[str], compute: Compute, aliases: list[str]) -> Lazy:
    """A stream has no last row, so Spark's Python workers compute the values as rows come."""
    from pyspark.sql.functions import arrow_udf

    def guessed(*columns: pa.Array) -> pa.Array:
        values = compute(columns[:-1], to_numpy(columns[-1]))
        return pa.StructArray.from_arrays(list(map(to_arrow, values)), aliases)

    function: Any = arrow_udf(guessed, ", ".join(f"{alias} double" for alias in aliases))
    native = frame.to_native().withColumn(_GUESSED, function(*cells, _UNSEEN))
    return as_lazy(native.select("*", f"{_GUESSED}.*"))


def _on_driver(
    engine: SqlEngine,
    frame: Lazy,
    cells: list[str],
    compute: Compute,
    aliases: list[str],
    name: str,
) -> Lazy:
    """The distinct unseen cells come here, and their values are joined on."""
    key = nw.struct(*cells) if len(cells) > 1 else nw.col(cells[0])
    unseen = frame.filter(nw.col(_UNSEEN)).select(key.alias("cells")).unique()
    found = without_views(whole(engine.collect(unseen.head(MAX_DRIVER_LEVELS + 1)).column(0)))
    if len(found) > MAX_DRIVER_LEVELS:
        raise too_many_for_driver(name)
    values = compute(found.flatten() if len(cells) > 1 else [found], np.ones(len(found), np.bool_))
    tables = {f"{alias}_new": own[None] for alias, own in zip(aliases, values, strict=True)}
    frame = engine.look_up(frame, key, found, tables | {_ROW: np.ones((1, len(found)))})
    sound = nw.when(nw.col(_UNSEEN)).then(nw.col(_ROW)).otherwise(1.0).alias(_ROW)
    frame = engine.require(frame.with_columns(sound), _ROW, _NEW_LEVELS)
    new = {x: nw.when(nw.col(_UNSEEN)).then(nw.col(f"{x}_new").fill_null(np.nan)) for x in aliases}
    return frame.with_columns(**{alias: own.otherwise(0.0) for alias, own in new.items()})
