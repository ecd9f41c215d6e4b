"""DuckDB and Spark: the engine groups and adds up, and only the sums come back."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from catfold.backends.lazy.engine import FOLD, POSITION, Lazy
from catfold.backends.lazy.expressions import Functions, Reading, level
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.holdouts.copies import Copies
from catfold.holdouts.folds import mix
from catfold.kernels import threads
from catfold.kernels.arrays import Floats, Key, to_arrow, to_numpy
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.keys.roles import OTHER
from catfold.keys.vocabulary import Coder
from catfold.model.orders import follows_declared
from catfold.model.periods import periods_of
from catfold.model.plan import Plan
from catfold.model.rows import Split
from catfold.model.sample import Sample
from catfold.sources.lazy.folds import for_groups
from catfold.sources.lazy.labels import LabelColumns, named
from catfold.sources.lazy.table import LazyTable
from catfold.sources.lazy.times import INTO_PERIOD, PERIOD
from catfold.tallies.measure import Terms
from catfold.tallies.recency import Recency
from catfold.tallies.tallies import Amount, Tallies
from catfold.tallies.tally import Counts


@dataclass(frozen=True, eq=False)
class _Job:
    """One query: the `sums` of a frame for each level of a key, and each period of a `recency`."""

    key: Key
    frame: Lazy
    sums: list[str]
    terms: dict[str | None, Terms]  # their names, for each measure
    recency: Recency | None = None


class Database(LazyTable):
    engine: SqlEngine
    _early: Tallies | None = None  # by fold, and kept so that no query runs twice

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        super().keep_together(plan, copies)
        for name in ("labels", "frame", "_early"):
            self.__dict__.pop(name, None)

    @cached_property
    def labels(self) -> LabelColumns:
        labels = self.surveyed_labels()
        self.size = labels.size
        if labels.size > MAX_DRIVER_LEVELS:
            parts = [[reading.expr for reading in self._readings(key)] for key in self.plan.keys]
            for key, levels in zip(self.plan.keys, self.engine.estimate_levels(parts), strict=True):
                if levels > MAX_DRIVER_LEVELS:
                    remedy = max(reading.remedy for reading in self._readings(key))
                    raise too_many_for_driver(" x ".join(key), remedy)
        return labels

    @cached_property
    def frame(self) -> Lazy:
        """With each row's fold, if rows can be dealt."""
        rule = self.plan.fold_rule
        if rule and self.plan.by is not None:
            self.rule = for_groups(self.engine, rule, self.plan.by, self.plan.spelling)
        elif self.engine.has_row_order:
            self.rule = rule
        return self.dealt()

    def inside_groups(self, plan: Plan) -> Collection[Key]:
        self._early = tallies = self._add_up(plan, by_fold=True)
        return [x.key for x in plan.fields if self._is_inside(x.key, tallies.counts[x.key].by_fold)]

    def _is_inside(self, key: Key, by_fold: Floats | None) -> bool:
        if by_fold is not None and np.any(np.count_nonzero(by_fold, axis=0) > 1):
            return False  # a level in two folds settles it without a query
        parts, groups = self._parts(key), level(self.engine, str(self.plan.by))
        pairs = self.engine.frame.select(**parts, group=groups).unique()
        most = pairs.group_by(*parts).agg(n=nw.len()).select(nw.col("n").max())
        return bool(self.engine.collect(most)["n"][0].as_py() == 1)

    def sample(self, plan: Plan, size: int) -> Sample | None:
        """The rows with the lowest tickets. A ticket never depends on the row's label."""
        engine, frame, population = self.engine, self.frame, self.labels.size
        if not population:
            return None
        if engine.has_row_order:
            ticket = mix(nw.col(POSITION), plan.seed + 1)
            frame = engine.sort(frame.with_columns(ticket=ticket), "ticket", POSITION)
        else:
            flat = (name for name in engine.inner if engine.stored[name] != OTHER)
            hashed = ", ".join(engine.inner[name] for name in flat if name != plan.target)
            ticket = f"{engine.row_hash}({plan.seed}, {hashed})"
            frame = engine.select(frame, "*", f"{ticket} AS ticket").sort("ticket")
        names = self.plan.with_reserved([*plan.columns_read, *plan.covariates])
        table = engine.fetch(frame.head(size), names, *[FOLD] * bool(self.rule))
        split = Split(to_numpy(table.columns[-1]), self.rule.count) if self.rule else Split()
        rows = self.rows(table.select(range(len(names))))
        return Sample.drawn(plan, rows, split, population)

    def add_up(self, plan: Plan, training: bool) -> Tallies:
        tallies = self._add_up(plan, by_fold=training or bool(self._early))
        self.folds = self.rule.count if self.rule and training else 1
        for name in follows_declared(plan):
            if (order := self.engine.declared(name)) is not None:
                tallies = tallies.declare(name, order)
        return tallies if training else tallies.total

    def _add_up(self, plan: Plan, by_fold: bool) -> Tallies:
        labels, engine = self.labels, self.engine
        early = self._early or plan.no_tallies
        keys = [key for key in plan.keys if key not in early.counts]
        times = self.times and replace(self.times, plan=plan)
        frame = times.frame if times else self.frame if by_fold else engine.frame
        folds = self.rule.count if self.rule and by_fold else 1
        sums = labels.counts()
        terms = {name: named(own, sums) for name, own in labels.terms().items()}
        if self.plan.weight is None:
            del sums["total"]  # the same as "rows"
        frame = frame.with_columns(**sums)
        jobs = [_Job(key, frame, list(sums), terms) for key in keys]
        if times:
            frame = frame.filter(nw.col("rows") > 0)
            timeline, since = times.timeline(frame), dict[str, int]()
            for recency, own in plan.recent_keys.items() if timeline else ():
                recent, first = times.with_periods(frame, recency)
                since |= {} if first is None else {recency.name: first}
                job = _by_period(_Job((), recent, list(sums), terms, recency))
                jobs += [replace(job, key=key) for key in own]
            early = replace(early, timeline=timeline and replace(timeline, since=since))
        queries = {}
        for job in jobs:
            parts = self._parts(job.key)
            by = [*parts, *[FOLD] * (folds > 1), *[PERIOD] * bool(job.recency)]
            queries[job] = job.frame.with_columns(**parts).group_by(by).agg(nw.col(job.sums).sum())
        # Spark overlaps the jobs of several threads. A DuckDB connection runs one query at a time.
        overlap = 0 if engine.has_row_order else threads.WORTH_A_THREAD

        def run(job: _Job) -> Tallies:
            return self._tallies(job, engine.collect(queries[job]), folds)

        found = threads.spread(run, jobs, overlap)
        return reduce(lambda ours, theirs: ours.merge(theirs, plan.measure), found, early)

    def _tallies(self, job: _Job, table: pa.Table, folds: int) -> Tallies:
        """From the engine's row for each level and fold, which is added as one heavy row."""

        def floats(name: str) -> Floats:
            return to_numpy(table[name].cast(pa.float64()))

        key, terms, readings = job.key, job.terms, enumerate(self._readings(job.key))
        cells = [reading.finish(table[f"part{at}"]) for at, reading in readings]
        if job.recency:
            key = (*key, job.recency.name)
            cells.append(to_arrow(periods_of(self.plan, job.recency, to_numpy(table[PERIOD]))))
        coder = Coder(lambda name: cells[key.index(name)], len(table), self.plan.spelling)
        vocabulary = coder.learn([key])
        codes, size = coder.codes[key], vocabulary.size(key)
        fold = to_numpy(table[FOLD]) if folds > 1 else None
        rows = floats("rows")
        weight = rows if self.plan.weight is None else floats("total")
        # Only the folds of groups have counts of their own.
        of_groups = () if self.plan.by is None else (fold, folds)
        counts = Counts.of(codes, weight, size, rows, *of_groups)
        labelled, amounts = {}, {}
        if None in terms:
            labelled[key] = terms[None].each(floats).tally(codes, size, fold, folds)
        for name, target in self.labels.amounts.items():
            amounts[name] = Amount(target, {key: terms[name].each(floats).tally(codes, size)})
        return Tallies(vocabulary, {key: counts}, labelled, self.labels.found, amounts=amounts)

    def _readings(self, key: Key) -> list[Reading]:
        return [Reading.of(self.engine, self.plan.parts[name]) for name in key]

    def _parts(self, key: Key) -> dict[str, Any]:
        return {f"part{at}": reading.expr for at, reading in enumerate(self._readings(key))}


def _by_period(job: _Job) -> _Job:
    """With each row's weight grown by its place in its period."""
    assert job.recency
    if (growth := job.recency.growth(nw.col(INTO_PERIOD), Functions)) is None:
        return job
    sums = {name: nw.col(name) * growth for name in job.sums if name in ("rows", "total")}
    terms = {name: named(x.each(nw.col).grown(growth), sums) for name, x in job.terms.items()}
    return replace(job, frame=job.frame.with_columns(**sums), sums=list(sums), terms=terms)
