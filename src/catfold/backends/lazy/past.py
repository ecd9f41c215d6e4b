"""`Past` on a lazy table: the engine keeps running tallies, and the core's formulas read them."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.expressions import Functions, LabelColumns, level
from catfold.backends.lazy.joining import Joined
from catfold.features.build import build_outputs
from catfold.features.by_row import Formula, visible_values
from catfold.features.pooling import Pool
from catfold.holdouts.past import Past, missing_times
from catfold.kernels.arrays import Key
from catfold.model.model import Model
from catfold.tallies.tally import Tally


def with_moments(engine: Engine, past: Past) -> Lazy:
    """Add "asked" and "known", on one scale, once the times have been checked."""
    names = {"asked": past.time} | ({} if past.known_at is None else {"known": past.known_at})
    empty = engine.collect(
        engine.frame.select(*{engine.inner[name] for name in names.values()}).head(0)
    )
    types = {name: empty[engine.inner[name]].type for name in names.values()}
    unit, frame = past.unit(types), engine.frame
    for alias, name in names.items():
        if unit is None:
            column = level(engine, name)
            frame = frame.with_columns(
                (column if pa.types.is_integer(types[name]) else column.cast(nw.Float64)).alias(
                    alias
                )
            )
            continue
        scale = 1_000 if unit == "ns" and getattr(types[name], "unit", None) != "ns" else 1
        frame = engine.with_ticks(frame, name, alias).with_columns(nw.col(alias) * scale)
    if past.known_at is None:
        frame = frame.with_columns(known=nw.col("asked") + past.delay_in(unit))
    if (
        len(
            {dtype.is_float() for dtype in frame.select("asked", "known").collect_schema().dtypes()}
        )
        > 1
    ):
        frame = frame.with_columns(nw.col("asked", "known").cast(nw.Float64))
    faults = {alias: nw.col(alias).is_null() for alias in names} | {
        "early": nw.col("known") < nw.col("asked")
    }
    found = engine.collect(
        frame.select(**{alias: fault.cast(nw.Int64).sum() for alias, fault in faults.items()})
    ).to_pylist()[0]
    for alias, name in names.items():
        if found[alias]:
            raise missing_times(name, int(found[alias]))
    if found["early"]:
        raise past.known_too_early(int(found["early"]))
    return frame


def encode_in_time(model: Model, lessons: LabelColumns, frame: Lazy) -> Any:
    """The training result. `frame` has its moments."""
    settings, engine = model.settings, lessons.engine
    terms = lessons.terms(settings.spread) | lessons.counts()
    joined = Joined(engine, model, frame.with_columns(**terms, everything=nw.lit(0)), False)
    rows, scopes = joined.frame, dict[Key | None, str]({None: "everything"})
    scopes.update((key, joined.code[key]) for key in model.plan.keys)
    for scope in scopes.values():
        joined.frame = engine.join(
            joined.frame, _running(rows, scope, list(terms)), [scope, "asked"]
        )
    visible = _Visible(lessons, scopes, list(terms))
    for field in model.plan.fields:
        outputs, smoothed = build_outputs(settings, model.tallies, field, model.plan)
        for output, _, value in visible_values(settings, outputs, smoothed, visible, Functions):
            joined.values[output.name] = value
    return joined.result()


@dataclass(frozen=True)
class _Visible:
    """The running sums, as expressions."""

    lessons: LabelColumns
    scopes: dict[Key | None, str]
    terms: list[str]

    def tally(self, key: Key | None, pool: Pool | None) -> Tally:
        seen = {name: nw.col(f"{self.scopes[key]}_{name}") for name in self.terms}
        tally: Tally = self.lessons.assemble(Tally, seen, list)
        return tally

    def apply(self, formula: Formula, tallies: list[Tally], counts: list[Any]) -> Any:
        return formula(tallies, counts)

    def rows(self, key: Key) -> nw.Expr:
        return nw.col(f"{self.scopes[key]}_rows")

    def weight(self, key: Key | None) -> nw.Expr:
        return nw.col(f"{self.scopes[key]}_total")


def _running(rows: Lazy, scope: str, terms: list[str]) -> Lazy:
    """For each level and time: the terms of the labels known strictly before. Ties share
    one row.
    """
    labels = rows.select(scope, *terms, asked=nw.col("known"))
    questions = rows.select(
        scope, *(nw.lit(0.0, nw.Float64).alias(name) for name in terms), "asked"
    )
    steps = nw.concat([labels, questions]).group_by(scope, "asked").agg(nw.col(*terms).sum())
    earlier = steps.with_columns(
        nw.col(*terms).shift(1).over(scope, order_by="asked")
    ).with_columns(nw.col(*terms).fill_null(0.0))
    running = {
        f"{scope}_{name}": nw.col(name).cum_sum().over(scope, order_by="asked") for name in terms
    }
    return earlier.select(scope, "asked", **running)
