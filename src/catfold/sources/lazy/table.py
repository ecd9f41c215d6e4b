"""What the sources of all lazy tables share, and Polars' source."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.joining import Joined
from catfold.errors import CatfoldError
from catfold.fit import Source
from catfold.holdouts.copies import GROUP, WEIGHT, Copies
from catfold.holdouts.folds import FoldRule, Folds
from catfold.holdouts.past import Past
from catfold.holdouts.repeats import sample_positions
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.keys.roles import OTHER
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.sources.batches import Batches
from catfold.sources.frame_rows import rows_of
from catfold.sources.lazy.folds import add_together, with_folds
from catfold.sources.lazy.labels import LabelColumns
from catfold.sources.lazy.past import encode_in_time
from catfold.sources.lazy.reruns import keeps_places, require_same_holdout
from catfold.sources.lazy.times import PENDING, LazyTimes
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import Target

_BATCH_ROWS = 1_000_000


class LazyTable(Source):
    """Its training values are a lazy query too, which joins the emitted tables."""

    rule: FoldRule | None = None

    def __init__(self, plan: Plan, engine: Engine) -> None:
        super().__init__()
        self.plan, self.engine = plan.for_table(engine.names), engine

    def check(self, plan: Plan, training: bool) -> None:
        holdout = plan.holdout
        if plan.given_groups and not isinstance(holdout, Folds | None):
            raise CatfoldError(
                f"`groups` cannot be used with cv={holdout!r}. Give cv a number of folds."
            )
        if training and (plan.noise or not isinstance(holdout, Folds | Past | None)):
            raise CatfoldError(
                f"{'noise' if plan.noise else f'cv={holdout!r}'} needs a table in memory. "
                "On a lazy one use Folds or Past without noise, or collect it first."
            )
        for part in (plan.several(key) for key in plan.keys if training and plan.past):
            if part:
                raise CatfoldError(
                    f"under Past, the training rows of {part!r} need a table in memory. "
                    "Collect it first."
                )
        if training and not self.engine.is_endless:  # whose first query says what is wrong
            require_same_holdout(self.engine, plan)
        super().check(plan, training)

    @cached_property
    def times(self) -> LazyTimes | None:
        """Under `Past`, unless they are not needed and cannot be read."""
        with suppress(*self.plan.passed_over):
            if self.plan.past:
                return LazyTimes.of(self.engine, self.plan, self.plan.past)
        return None

    def surveyed_labels(self, target: Target | None = None) -> LabelColumns:
        labels = LabelColumns.survey(self.engine, self.plan, target)
        return replace(labels, pending=nw.col(PENDING)) if self.times else labels

    def copies(self, plan: Plan) -> Copies | None:
        engine = self.engine
        # Other columns are not fetched: an engine may be unable to hand them over.
        others = [name for name in plan.others if engine.stored[name] != OTHER]
        size = engine.collect(engine.frame.select(nw.len())).column(0)[0].as_py()
        positions = sample_positions(size)
        frame = engine.rows_at(positions, size) if len(positions) < size else engine.frame
        table = engine.fetch(frame, plan.with_reserved([*plan.columns_read, *others]))
        return self.rows(table).copies(plan, size)

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        # A set of copies is named by its first position, which every pass must agree on.
        has_folds = plan.by is not None or keeps_places(self.engine)
        add_together(self.engine, plan, copies)
        self.plan = replace(self.plan, weight=WEIGHT, by=GROUP if has_folds else None)
        super().keep_together(plan, copies)  # type: ignore[safe-super]

    def result(self, model: Model) -> Any:
        if self.outputs and self.times:
            centres = {name: own.target or Target() for name, own in model.tallies.amounts.items()}
            labels = replace(self.surveyed_labels(model.tallies.target), amounts=centres)
            return encode_in_time(model, self.outputs, labels, replace(self.times, plan=model.plan))
        return Joined(self.engine, model, self.dealt(), self.outputs).result()

    def dealt(self) -> Lazy:
        """The table, with each row's fold if there are folds."""
        if self.rule is None:
            return self.engine.frame
        return with_folds(self.engine, self.rule, self.plan.by, self.plan.spelling)

    def rows(self, table: pa.Table) -> Rows:
        return rows_of(self.plan, ArrowFrame(table), self.plan.target, self.plan.weight)


class PolarsBatches(LazyTable, Batches):
    """Polars' own streaming group_by grows with the rows, so the batches are added up here."""

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        names = self.plan.with_reserved(columns)
        query = self.engine.frame.select(*(self.engine.inner[name] for name in names)).to_native()
        for batch in query.collect_batches(chunk_size=_BATCH_ROWS, maintain_order=True):
            yield pa.table(batch).rename_columns(names)

    def guard(self, tallies: Tallies) -> None:
        for key, levels in tallies.vocabulary.levels.items():
            if len(levels) > MAX_DRIVER_LEVELS:
                raise too_many_for_driver(" x ".join(key))
