"""A fitted encoder without scikit-learn, which the estimators wrap and services load."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from catfold import fit as updating
from catfold import routes
from catfold.backends.frames.frames import library_of, table_for
from catfold.backends.record import RecordEncoder
from catfold.backends.sql.tables import write_tables
from catfold.errors import CatfoldError, needs_extra
from catfold.model.model import Model
from catfold.model.table import level_table
from catfold.saving import file as saved


@dataclass(frozen=True, eq=False)
class Encoding:
    """The fitted tables of any encoder. `Encoding.load(path)` opens a saved one."""

    model: Model
    library: str | None = None  # of the fit's frame, which the tables that we return follow

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Encoding":
        """Open a saved encoder. This runs no code from the file and does not import
        scikit-learn.
        """
        return cls(saved.load(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which replaces any other of that name only once it is whole."""
        saved.save(self.model, path)

    def transform(self, X: Any) -> Any:
        """Encode new rows. The result is the same kind of table as `X`."""
        return routes.transform(self.model, X)

    def transform_one(self, record: Mapping[Any, Any]) -> dict[Any, Any]:
        """Encode one record, as `transform` would. Safe to call from many threads."""
        return self._record_encoder.encode(record)

    @cached_property
    def _record_encoder(self) -> RecordEncoder:
        return RecordEncoder(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoding, (self.model, self.library)  # without what is cached

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        passthrough: str | Sequence[str] | None = None,
        lookups: str | None = None,
    ) -> str:
        """One SELECT that encodes `table`, a name such as "sales.trips" or a tuple of its parts.

        `passthrough` names the columns to keep; by default the fit's others, less target and
        weight. With `lookups`, levels come from the tables that `to_tables` wrote with that prefix.
        """
        with needs_extra("sql"):
            from catfold.backends.sql.query import to_sql
        return to_sql(self.model, table, dialect, passthrough, lookups)

    def to_tables(
        self, folder: str | os.PathLike[str], format: str = "parquet", prefix: str = "catfold"
    ) -> list[Path]:
        """Write the lookup tables that `to_sql(lookups=prefix)` reads, as "parquet" or "csv"."""
        return write_tables(self.model, folder, format, prefix)

    def to_onnx(self, missing: str | None = None) -> Any:
        """An ONNX model with a (rows, 1) input for each column that is read, and float64 outputs.

        `missing` is the text that stands for a missing value; by default "None", "nan" and "<NA>".
        """
        with needs_extra("onnx"):
            from catfold.backends.onnx.graph import MISSING
            from catfold.backends.onnx.standalone import to_onnx
        return to_onnx(self.model, MISSING if missing is None else [missing])

    def table(self, column: Any) -> Any:
        """Level, count, frequency, raw mean and encoded value, commonest level first."""
        return table_for(level_table(self.model, self.model.plan.field(column)), self.library)

    def drift(self, X: Any) -> Any:
        """For each column, how far these rows differ from training's, and whether it has
        `drifted`.
        """
        from catfold.insight.drift import counting, drift_table

        model = counting(self.model)
        return table_for(drift_table(model, routes.tallies_of(model, X, None, None)), library_of(X))

    def plot(self, column: Any, ax: Any = None, label: Any = None) -> Any:
        """Draw raw means, smoothed values, the prior and counts on Matplotlib axes, and return
        them.

        `label` chooses the class of a multiclass target; by default the commonest.
        """
        from catfold.insight.plotting import plot

        return plot(self.model, self.model.plan.field(column), ax, label)

    def updated(self, X: Any, y: Any = None, sample_weight: Any = None) -> "Encoding":
        """A new encoding that has also learned from these rows."""
        return replace(self, model=routes.updated(self.model, X, y, sample_weight))

    def merge(self, other: "Encoding") -> "Encoding":
        """A new encoding, of the rows of both."""
        if not isinstance(other, Encoding):
            raise CatfoldError(
                f"an Encoding cannot merge with {type(other).__name__}. "
                "Give an encoder's `encoding_`."
            )
        return replace(self, model=updating.merge(self.model, other.model))
