"""The methods that an estimator hands on to its `Encoding`."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError

from catfold.encoding import Encoding


class Fitted:
    encoding_: Encoding

    @property
    def _fitted(self) -> Encoding:
        try:
            return self.encoding_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or fit_transform first."
            ) from None

    def transform_one(self, record: Mapping[Any, Any]) -> dict[Any, Any]:
        """Encode one record, as `transform` would. Safe to call from many threads."""
        return self._fitted.transform_one(record)

    def table(self, column: Any) -> Any:
        """Level, count, frequency, raw mean and encoded value, commonest level first."""
        return self._fitted.table(column)

    def drift(self, X: Any) -> Any:
        """For each column, how far these rows differ from training's, and whether it has
        `drifted`.
        """
        return self._fitted.drift(X)

    def plot(self, column: Any, ax: Any = None, label: Any = None) -> Any:
        """Draw a column's levels on Matplotlib axes. See `Encoding.plot`."""
        return self._fitted.plot(column, ax, label)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `catfold.load` and `catfold.Encoding.load` open."""
        self._fitted.save(path)

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        passthrough: str | Sequence[str] | None = None,
        lookups: str | None = None,
    ) -> str:
        """One SELECT that encodes `table`. See `Encoding.to_sql`."""
        return self._fitted.to_sql(table, dialect, passthrough, lookups)

    def to_tables(
        self, folder: str | os.PathLike[str], format: str = "parquet", prefix: str = "catfold"
    ) -> list[Path]:
        """Write the lookup tables that `to_sql(lookups=prefix)` reads."""
        return self._fitted.to_tables(folder, format, prefix)

    def to_onnx(self, missing: str | None = None) -> Any:
        """An ONNX model. See `Encoding.to_onnx`."""
        return self._fitted.to_onnx(missing)

    # skl2onnx looks for the next three on an estimator that it does not know.

    def onnx_parser(self) -> Callable[..., Any]:
        from catfold.backends.onnx.pipeline import matrix_type

        return lambda scope, inputs: [
            scope.declare_local_variable("encoded", matrix_type(self._fitted.model, inputs))
        ]

    def onnx_shape_calculator(self) -> Callable[..., None]:
        return lambda operator: None  # the parser has set the shape

    def onnx_converter(self) -> Callable[..., None]:
        from catfold.backends.onnx.pipeline import convert

        return lambda scope, operator, container: convert(
            self._fitted.model, scope, operator, container
        )
