"""What the sources of all lazy tables share, and Polars' source."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.backends.lazy.engine import Engine, Lazy
from catfold.backends.lazy.joining import Joined
from catfold.errors import CatfoldError
from catfold.fit import Source
from catfold.holdouts.copies import GROUP, WEIGHT, Copies
from catfold.holdouts.folds import FoldRule, Folds
from catfold.holdouts.past import Past
from catfold.kernels.limits import MAX_DRIVER_LEVELS, too_many_for_driver
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.sources.batches import Batches
from catfold.sources.frame_rows import rows_of
from catfold.sources.lazy import copies as lazy_copies
from catfold.sources.lazy.folds import with_folds
from catfold.sources.lazy.labels import LabelColumns
from catfold.sources.lazy.past import encode_in_time, with_moments
from catfold.tallies.tallies import Tallies

_BATCH_ROWS = 1_000_000


class LazyTable(Source):
    """Its training values are a lazy query too, which joins the emitted tables."""

    rule: FoldRule | None = None

    def __init__(self, plan: Plan, engine: Engine) -> None:
        super().__init__()
        self.plan, self.engine = plan, engine
        self.weight, self.by = plan.weight, plan.by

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
        by_position = training and isinstance(holdout, Folds) and plan.by is None
        if by_position and not self.engine.order_repeats(self.columns(plan.columns_read)):
            raise CatfoldError(
                f"{self.engine.label} has no stable row order, so folds by position could change "
                "between runs and leak labels. Deal them by a column that identifies a row or a "
                f'group:\n    cv=catfold.Folds({holdout.n}, by="id")'
            )
        if training and isinstance(holdout, Past):
            self.timed = with_moments(self.engine, holdout)
        super().check(plan, training)

    def copies(self, plan: Plan) -> Copies | None:
        others = [name for name in plan.others if lazy_copies.is_comparable(self.engine, name)]
        table, size = lazy_copies.sample(self.engine, self.columns([*plan.columns_read, *others]))
        return self.rows(table).copies(plan, size)

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        lazy_copies.add_together(LabelColumns(self.engine, plan, self.weight), copies, self.by)
        self.weight = WEIGHT
        if self.by is not None or self.engine.has_row_order:
            self.by = GROUP
        super().keep_together(plan, copies)  # type: ignore[safe-super]

    def result(self, model: Model) -> Any:
        if isinstance(self.plan.holdout, Past) and self.outputs:
            labels = LabelColumns.survey(self.engine, self.plan, self.weight, model.tallies.target)
            return encode_in_time(model, self.outputs, labels, self.timed)
        return Joined(self.engine, model, self.dealt(), self.outputs).result()

    def dealt(self) -> Lazy:
        """The table, with each row's fold if there are folds."""
        if self.rule is None:
            return self.engine.frame
        return with_folds(self.engine, self.rule, self.by, self.plan.spelling)

    def columns(self, wanted: Sequence[str]) -> list[str]:
        names = [*wanted, self.plan.target, self.weight, self.by, *self.plan.holdout_columns]
        return [name for name in dict.fromkeys(names) if name is not None]

    def rows(self, table: pa.Table) -> Rows:
        return rows_of(self.plan, ArrowFrame(table), self.plan.target, self.weight, self.by)


class PolarsBatches(LazyTable, Batches):
    """Polars' own streaming group_by grows with the rows, so the batches are added up here."""

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        names = self.columns(columns)
        query = self.engine.frame.select(*(self.engine.inner[name] for name in names)).to_native()
        for batch in query.collect_batches(chunk_size=_BATCH_ROWS, maintain_order=True):
            yield pa.table(batch).rename_columns(names)

    def guard(self, tallies: Tallies) -> None:
        for key, levels in tallies.vocabulary.levels.items():
            if len(levels) > MAX_DRIVER_LEVELS:
                raise too_many_for_driver(" x ".join(key))
