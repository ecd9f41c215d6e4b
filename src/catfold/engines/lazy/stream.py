"""Rows of a lazy table, brought into this process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from catfold.core.plan import Plan
from catfold.core.rows import Rows
from catfold.core.settings import Settings
from catfold.engines.frames import ArrowFrame
from catfold.engines.lazy.backend import Backend
from catfold.engines.memory import training_rows

_BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class Stream:
    """A Polars query in batches. Its own streaming group_by grows with the rows."""

    settings: Settings
    plan: Plan
    backend: Backend

    def columns(self, wanted: Sequence[str]) -> list[str]:
        names = [*wanted, self.plan.target, self.plan.weight, *self.settings.holdout_columns]
        return [name for name in dict.fromkeys(names) if name is not None]

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        names = self.columns(columns)
        query = self.backend.frame.select(*(self.backend.inner[name] for name in names)).to_native()
        for batch in query.collect_batches(chunk_size=_BATCH_ROWS, maintain_order=True):
            yield pa.table(batch).rename_columns(names)

    def rows(self, table: pa.Table) -> Rows:
        return training_rows(
            self.settings, ArrowFrame(table), self.plan.target, self.plan.weight, None
        )
