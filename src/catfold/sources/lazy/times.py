"""The times of a lazy table, checked and on one scale, as `Moments` has them in memory."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from catfold.backends.frames.frames import as_frame
from catfold.backends.lazy.coding import distinct_values
from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.expressions import level, stored_type
from catfold.backends.lazy.reruns import Change
from catfold.errors import CatfoldError
from catfold.features.feature import Need
from catfold.holdouts import times
from catfold.holdouts.past import Past, columns_of
from catfold.holdouts.times import NUMBERS, Scale
from catfold.kernels.arrays import to_arrow, to_numpy
from catfold.keys.values import is_text
from catfold.model.hindsight import Hindsight
from catfold.model.periods import most_times, periods_of
from catfold.model.plan import Plan
from catfold.tallies.periods import first_kept
from catfold.tallies.recency import Recency
from catfold.tallies.timeline import Batch, Timeline

ASKED, KNOWN, PENDING = "asked", "known", "pending"
PERIOD, INTO_PERIOD = "period", "into_period"
_TYPED = "Convert it to datetimes."


@dataclass(frozen=True)
class LazyTimes:
    engine: Engine
    plan: Plan
    scale: Scale
    frame: Lazy  # with ASKED, KNOWN and PENDING
    first: Any  # the least and the greatest of ASKED
    last: Any

    @classmethod
    def of(cls, engine: Engine, plan: Plan, past: Past) -> LazyTimes:
        frame, scale = with_ticks(engine, past)
        asked, known = nw.col(ASKED), nw.col(KNOWN)
        if past.known_at is None:
            frame = frame.with_columns((asked + scale.delay(past)).alias(KNOWN))
        dtypes = frame.select(ASKED, KNOWN).collect_schema().dtypes()
        if dtypes[0].is_float() != dtypes[1].is_float():
            frame = frame.with_columns(nw.col(ASKED, KNOWN).cast(nw.Float64))
        y = _target(plan)
        labelled = nw.lit(False) if y is None else ~level(engine, y).is_null()
        faults = {"missing": asked.is_null(), "never": known.is_null() & labelled}
        facts = {
            x: own.cast(nw.Int64).sum() for x, own in (faults | {"early": known < asked}).items()
        }
        found = engine.collect(
            frame.select(**facts, first=asked.min(), last=asked.max())
        ).to_pylist()[0]
        if found["missing"]:
            raise times.missing_times(past.time, int(found["missing"]))
        if found["never"]:
            raise times.never_known(past, int(found["never"]))
        if found["early"]:
            raise times.known_too_early(past, int(found["early"]))
        frame = frame.with_columns(known.is_null().alias(PENDING), nw.coalesce(known, asked))
        return cls(engine, plan, scale, frame, found["first"], found["last"])

    def coarse(self, name: str = ASKED) -> nw.Expr:
        """As `Scale.coarse`."""
        ticks = self.scale.ticks
        return nw.col(name) if ticks == 1 else _floored(nw.col(name), ticks) // ticks

    def with_periods(self, counted: Lazy, recency: Recency) -> tuple[Lazy, int | None]:
        """With each PERIOD's start and the time INTO_PERIOD; and the first, if any is let go."""
        if isinstance(self.first, int) and isinstance(recency.period, int):
            start = _floored(self.coarse(), recency.period)
        else:  # exact, since the period of numbers is a power of two
            start = (self.coarse() / float(recency.period)).floor() * float(recency.period)
        frame = counted.with_columns(start.alias(PERIOD))
        into = (self.coarse() - nw.col(PERIOD)).cast(nw.Float64)
        frame, first = frame.with_columns(into.alias(INTO_PERIOD)), None
        if self.plan.lets_go(recency):
            starts = to_numpy(self.engine.collect(frame.select(PERIOD).unique()).column(0))
            first = first_kept(recency, periods_of(self.plan, recency, starts))
        kept = frame if first is None else frame.filter(nw.col(PERIOD) >= first * recency.period)
        return kept, first

    def timeline(self, counted: Lazy) -> Timeline | None:
        """Of those rows of `frame`."""
        most, collect = most_times(self.plan), self.engine.collect
        known, y = self.coarse(KNOWN), _target(self.plan)
        known = known if y is None else nw.when(~level(self.engine, y).is_null()).then(known)
        rows = counted.select(time=self.coarse(), known=known)
        found = collect(rows.select(nw.col("time", "known").max(), rows=nw.len())).to_pylist()[0]
        if not found["rows"]:
            return None
        by_time = rows.group_by("time").agg(rows=nw.len())
        newest = collect(by_time.sort("time", descending=True).head(most + 1)).sort_by("time")
        counts = to_numpy(newest["rows"]).astype(np.float64)
        batch = Batch(found["time"], found["known"], found["rows"])
        return Timeline.of(self.scale.kind, to_numpy(newest["time"]), counts, batch, most)


def sees_future(engine: Engine, hindsight: Hindsight) -> bool:
    """It takes a query, and so is not asked of a table that may be readable only once."""
    if (
        hindsight.column in engine.names
        and not engine.is_endless
        and engine.change() < Change.UNKNOWN
    ):
        with suppress(CatfoldError):
            frame, scale = with_ticks(engine, Past(hindsight.column))
            first = engine.collect(frame.select(nw.col(ASKED).min())).column(0)[0].as_py()
            return first is not None and hindsight.sees_from(first, scale)
    return False


def with_ticks(engine: Engine, past: Past) -> tuple[Lazy, Scale]:
    """Add ASKED and, if it is a column, KNOWN. Text is read here, as in memory, and joined back."""
    names, frame = columns_of(past), engine.frame
    engine.require_cells(names)
    empty, texts, cells = as_frame(engine.without_rows(names)), {}, {}
    for name in names:
        if is_text(stored_type(engine, name)) and engine.types[name] == engine.stored[name]:
            texts[name] = distinct_values(engine, level(engine, name), name, _TYPED)
        cells[name] = times.typed(name, texts[name]) if name in texts else empty[name]
    blank = [x for x in texts if x != past.time and cells[x].null_count == len(cells[x])]
    scale = Scale.of(past, {x: own.type for x, own in cells.items() if x not in blank})
    for alias, name in zip((ASKED, KNOWN), filter(None, (past.time, past.known_at)), strict=False):
        kind, column = cells[name].type, level(engine, name)
        if name in texts:
            ticks, missing = times.ticks_of(name, cells[name], scale)
            filled = np.ones(len(ticks), bool) if missing is None else ~missing
            spelt = texts[name].cast(pa.large_string()).filter(to_arrow(filled))
            frame = engine.look_up(frame, column, spelt, {alias: ticks[None, filled]})
        elif scale.kind != NUMBERS:
            finer = 1 if getattr(kind, "unit", None) == "ns" else scale.ticks
            frame = engine.with_ticks(frame, name, alias).with_columns(nw.col(alias) * finer)
        elif pa.types.is_integer(kind):
            frame = frame.with_columns(column.alias(alias))
        else:
            number = column.cast(nw.Float64)
            frame = frame.with_columns(nw.when(number.is_finite()).then(number).alias(alias))
    return frame, scale


def _target(plan: Plan) -> str | None:
    return plan.target if Need.LABELS in plan.needs else None


def _floored(ticks: nw.Expr, step: int) -> nw.Expr:
    """Whole numbers to a multiple of `step`. Engines differ in the sign of a remainder."""
    return ticks - (ticks % step + step) % step
