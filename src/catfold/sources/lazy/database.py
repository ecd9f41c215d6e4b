"""DuckDB and Spark: the engine groups and adds up, and only the sums come back."""

from collections.abc import Collection
from functools import cached_property, reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from catfold.backends.lazy.engine import FOLD, POSITION, Lazy
from catfold.backends.lazy.expressions import Reading, level
from catfold.backends.lazy.on_sql import SqlEngine
from catfold.holdouts.copies import Copies
from catfold.holdouts.folds import Folds, mix
from catfold.holdouts.rule import FoldRule
from catfold.kernels import threads
from catfold.kernels.arrays import Floats, Key, to_numpy
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.keys.vocabulary import Coder, Vocabulary
from catfold.model.orders import follows_declared
from catfold.model.plan import Plan
from catfold.model.rows import Split
from catfold.model.sample import Sample
from catfold.sources.lazy.folds import for_groups
from catfold.sources.lazy.labels import LabelColumns, named
from catfold.sources.lazy.table import LazyTable
from catfold.tallies.measure import Terms
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts


class Database(LazyTable):
    engine: SqlEngine
    _early: Tallies | None = None  # by fold, and kept so that no query runs twice

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        super().keep_together(plan, copies)
        for name in ("labels", "frame", "_early"):
            self.__dict__.pop(name, None)

    @cached_property
    def labels(self) -> LabelColumns:
        labels = LabelColumns.survey(self.engine, self.plan, self.weight)
        keys, self.size = self.plan.keys, labels.size
        if labels.size > MAX_DRIVER_LEVELS:
            found = self.engine.estimate_levels(
                [[x.expr for x in self._readings(key)] for key in keys]
            )
            for key in (key for key, n in zip(keys, found, strict=True) if n > MAX_DRIVER_LEVELS):
                raise too_many_for_driver(" x ".join(key))
        return labels

    @cached_property
    def frame(self) -> Lazy:
        """With each row's fold, if rows can be dealt."""
        holdout, by = self.plan.holdout, self.by
        if isinstance(holdout, Folds) and (by is not None or self.engine.has_row_order):
            rule = FoldRule(holdout.n, self.plan.seed)
            self.rule = (
                rule if by is None else for_groups(self.engine, rule, by, self.plan.spelling)
            )
        return self.dealt()

    def inside_groups(self, plan: Plan) -> Collection[Key]:
        """A level in two folds settles it without a query."""
        self._early = tallies = self._add_up(plan.keys, by_fold=True)
        keys = [field.key for field in plan.fields]
        folds = (np.count_nonzero(tallies.counts[key].by_fold, axis=0) for key in keys)  # type: ignore[arg-type]
        return [
            key
            for key, n in zip(keys, folds, strict=True)
            if np.all(n <= 1) and self._is_inside(key)
        ]

    def _is_inside(self, key: Key) -> bool:
        parts, groups = self._parts(key), level(self.engine, str(self.by))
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
            frame = frame.with_columns(ticket=ticket).sort("ticket", POSITION)
        else:
            flat = (
                x for x in engine.inner if x != plan.target and not engine.dtypes[x].is_nested()
            )
            ticket = f"{engine.row_hash}({plan.seed}, {', '.join(engine.inner[x] for x in flat)})"
            frame = engine.select(frame, "*", f"{ticket} AS ticket").sort("ticket")
        names = self.columns([*plan.columns_read, *plan.covariates])
        wanted = [*(engine.inner[name] for name in names), *[FOLD] * bool(self.rule)]
        table = engine.collect(frame.head(size).select(*wanted))
        split = Split(to_numpy(table[FOLD]), self.rule.count) if self.rule else Split()
        rows = self.rows(table.select(range(len(names))).rename_columns(names))
        return Sample.drawn(plan, rows, split, population)

    def add_up(self, plan: Plan, training: bool) -> Tallies:
        early = self._early or Tallies(Vocabulary({}, plan.spelling))
        rest = [key for key in plan.keys if key not in early.counts]
        tallies = early.merge(self._add_up(rest, training or bool(self._early)), plan.measure)
        self.folds = self.rule.count if self.rule and training else 1
        for name in follows_declared(plan):
            if (order := self.engine.declared(name)) is not None:
                tallies = tallies.declare(name, order)
        return tallies if training else tallies.only(plan.keys)

    def _add_up(self, keys: list[Key], by_fold: bool) -> Tallies:
        labels, engine = self.labels, self.engine
        frame, sums = self.frame if by_fold else engine.frame, labels.counts()
        folds, terms = self.rule.count if self.rule and by_fold else 1, named(labels.terms(), sums)
        if self.weight is None:
            del sums["total"]  # the same as "rows"
        frame, queries = frame.with_columns(**sums), {}
        for key in keys:
            grouped = frame.with_columns(**(parts := self._parts(key)))
            queries[key] = grouped.group_by(*parts, *[FOLD] * (folds > 1)).agg(nw.col(*sums).sum())
        # Spark overlaps the jobs of several threads. A DuckDB connection runs one query at a time.
        overlap = 0 if engine.has_row_order else threads.WORTH_A_THREAD
        found = threads.spread(
            lambda key: self._tallies(key, engine.collect(queries[key]), terms, folds),
            keys,
            overlap,
        )
        empty = Tallies(Vocabulary({}, self.plan.spelling))
        return reduce(lambda ours, theirs: ours.merge(theirs, self.plan.measure), found, empty)

    def _tallies(self, key: Key, table: pa.Table, terms: Terms | None, folds: int) -> Tallies:
        """From the engine's row for each level and fold, which is added as one heavy row."""

        def floats(name: str) -> Floats:
            return to_numpy(table[name].cast(pa.float64()))

        readings = enumerate(self._readings(key))
        cells = [reading.finish(table[f"part{at}"]) for at, reading in readings]
        coder = Coder(lambda name: cells[key.index(name)], len(table), self.plan.spelling)
        vocabulary = coder.learn([key])
        codes, size = coder.codes[key], vocabulary.size(key)
        fold = to_numpy(table[FOLD]) if folds > 1 else None
        rows = floats("rows")
        weight, by_fold = floats("total") if self.weight else rows, (fold, folds) if self.by else ()
        counts = Counts.of(codes, weight, size, rows, *by_fold)
        labelled = {key: terms.each(floats).tally(codes, size, fold, folds)} if terms else {}
        return Tallies(vocabulary, {key: counts}, labelled, self.labels.found)

    def _readings(self, key: Key) -> list[Reading]:
        return [Reading.of(self.engine, self.plan.parts[name]) for name in key]

    def _parts(self, key: Key) -> dict[str, Any]:
        return {f"part{at}": reading.expr for at, reading in enumerate(self._readings(key))}
