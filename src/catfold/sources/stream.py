"""Rows of a lazy table, brought into this process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from catfold.backends.frames.frames import ArrowFrame
from catfold.backends.lazy.engine import Engine
from catfold.model.plan import Plan
from catfold.model.rows import Rows
from catfold.model.settings import Settings
from catfold.sources.memory import training_rows

_BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class Stream:
    """A Polars query in batches. Its own streaming group_by grows with the rows."""

    settings: Settings
    plan: Plan
    engine: Engine

    def columns(self, wanted: Sequence[str]) -> list[str]:
        names = [*wanted, self.plan.target, self.plan.weight, *self.settings.holdout_columns]
        return [name for name in dict.fromkeys(names) if name is not None]

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        names = self.columns(columns)
        query = self.engine.frame.select(*(self.engine.inner[name] for name in names)).to_native()
        for batch in query.collect_batches(chunk_size=_BATCH_ROWS, maintain_order=True):
            yield pa.table(batch).rename_columns(names)

    def rows(self, table: pa.Table) -> Rows:
        return training_rows(
            self.settings, ArrowFrame(table), self.plan.target, self.plan.weight, None
        )
