"""A fitted encoder without scikit-learn, which the estimators wrap and services load.

Methods import what only they need, so that a service that encodes records starts sooner.
"""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from catfold import hints
from catfold.backends.frames.frames import library_of, table_for
from catfold.backends.record import RecordEncoder
from catfold.errors import CatfoldError, needs_extra, quote, true_or_false
from catfold.kernels import threads
from catfold.model.model import Model
from catfold.model.name_parts import word_table
from catfold.model.settings import Settings
from catfold.model.table import level_table
from catfold.publishing import documented, public
from catfold.saving import file as saved
from catfold.saving.pickles import packed, unpacked

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from onnx import ModelProto

    from catfold.insight.verifying.verification import Verification

    class Chart(Axes):
        figure: Figure  # Matplotlib says it may be a subfigure, and so refuses `figure.savefig`


class Encodes:
    """The methods that an `Encoding` and a fitted estimator share."""

    @property
    def _fitted(self) -> Encoding:
        raise NotImplementedError

    def _as_configured(self, result: Any) -> Any:
        return result

    @hints.keeps_kind
    @documented
    def transform(self, X: hints.Table) -> Any:
        """Encode new rows. The result is the same kind of table as `X`.

        Training rows need `fit_transform`: here each would see its own label. Only the columns
        that are read must be present.

        Parameters
        ----------
        {X}

        Returns
        -------
        {encoded}
        """
        from catfold import routes

        with threads.limit(self._fitted.settings.n_jobs):
            return self._as_configured(routes.transform(self._fitted.model, X))

    def transform_one(self, record: Mapping[Any, Any]) -> dict[Any, Any]:
        """Encode one record, as `transform` would. Safe to call from many threads.

        The first call builds an index of the levels, so make one before taking traffic.

        Parameters
        ----------
        record : mapping
            From column name to value.

        Returns
        -------
        dict
            The outputs by name, and the entries that pass through.
        """
        return self._fitted._record_encoder.encode(record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `catfold.load` and `catfold.Encoding.load` open.

        It holds every level's name and target sums, so it is as sensitive as the data.

        Parameters
        ----------
        path : str or path-like
            Any file of this name is replaced only once the new one is whole.
        """
        saved.save(self._fitted.model, self._fitted.settings, path)

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        passthrough: str | Sequence[str] | None = None,
        lookups: str | None = None,
    ) -> str:
        """Write one SELECT that encodes a table.

        Parameters
        ----------
        table : str or tuple of str
            A name such as "sales.trips", or its parts.
        dialect : str, default "duckdb"
            "duckdb", "postgres", "sqlite", "spark", "clickhouse" and "mysql" (on MariaDB) are run
            in tests. "bigquery", "snowflake", "databricks" and "trino" follow their manuals.
        passthrough : str or list of str, optional
            The columns to keep. By default the fit's others, less the target, the weight and
            `known_at`.
        lookups : str, optional
            Read levels from the tables that `to_tables` wrote with this prefix. By default they
            are written into the query, up to 250,000 of them or the engine's longest query.

        Returns
        -------
        str
            The query, which does not keep the order of rows.
        """
        from catfold.backends.sql.query import to_sql

        return to_sql(self._fitted.model, table, dialect, passthrough, lookups)

    def to_tables(
        self,
        folder: str | os.PathLike[str],
        format: Literal["parquet", "csv"] = "parquet",
        prefix: str = "catfold",
    ) -> list[Path]:
        """Write the lookup tables that ``to_sql(lookups=prefix)`` reads.

        Parameters
        ----------
        folder : str or path-like
            Where to write them.
        format : {"parquet", "csv"}, default "parquet"
            The kind of file.
        prefix : str, default "catfold"
            The tables are named ``<prefix>_0``, ``<prefix>_1`` and so on.

        Returns
        -------
        list of Path
            The files, each to be loaded into a table of its name.
        """
        from catfold.backends.sql.tables import write_tables

        return write_tables(self._fitted.model, folder, format, prefix)

    def to_onnx(self, missing: str | None = None) -> "ModelProto":
        """Build an ONNX model that encodes as `transform` does. Needs the `onnx` extra.

        Parameters
        ----------
        missing : str, optional
            The text that stands for a missing value. By default "None", "nan" and "<NA>".

        Returns
        -------
        onnx.ModelProto
            It has a (rows, 1) input for each column that is read, and float64 outputs.
        """
        with needs_extra("onnx"):
            from catfold.backends.onnx.graph import MISSING
            from catfold.backends.onnx.standalone import to_onnx
        return to_onnx(self._fitted.model, MISSING if missing is None else [missing])

    @documented
    def table(self, column: hints.Column, *, words: bool = False) -> Any:
        """Show what was learned about each level of a column, commonest first.

        Parameters
        ----------
        {column}
        words : bool, default False
            For a column whose names are read, show the words of those names instead, from the one
            that raises the value most to the one that lowers it most.

        Returns
        -------
        table
            Level, count, frequency, raw mean if there is a target, encoded value and, if names are
            read, what the name adds to "joint". It is pandas or Polars if the fit's table was, and
            otherwise, or after loading a file, PyArrow.
        """
        model, made = self._fitted.model, word_table if words else level_table
        return table_for(made(model, model.plan.field(column)), self._fitted.library)

    @documented
    def drift(
        self,
        X: hints.Table,
        y: hints.Vector = None,
        sample_weight: hints.Vector = None,
        *,
        columns: hints.Columns = None,
        fail_above: hints.Number | None = None,
    ) -> Any:
        """Measure, for each column, how far these rows differ from those of the fit.

        Parameters
        ----------
        {X}
        y : array-like of shape (rows,) or column name, optional
            Labels, to compare the levels' means as well. A lazy table takes only a name.
        {sample_weight}
        columns : column name or list, optional
            The encoded columns and crosses to compare; `X` needs no others. By default all but
            the crosses that a search found.
        fail_above : float, optional
            The size, from 0 to 1, above which a real shift fails. With 0 any real shift does. The
            default lets ordinary days pass.

        Returns
        -------
        table
            A row for each column; pandas or Polars if `X` is, and else PyArrow. `drifted` says
            whether a shift is both real and large. `p_value` says how real, and `shift` how large:
            the share of rows that would have to change level, beyond chance. `psi` is the
            population stability index. The shares of unseen and missing levels stand beside those
            expected. With labels, `means_shift` and `means_p_value` judge the levels' means.
        """
        from catfold.insight.drift import drift

        with threads.limit(self._fitted.settings.n_jobs):
            found = drift(self._fitted.model, X, y, sample_weight, columns, fail_above)
        return table_for(found, library_of(X))

    def verify(
        self,
        X: hints.Table | str | os.PathLike[str],
        encoded: Any,
        key: str | int | Sequence[str | int] | None = None,
        tolerance: float | None = None,
    ) -> "Verification":
        """Compare what production computed with what this encoder gives, a batch at a time.

        Parameters
        ----------
        X : table or path
            The rows that production was given: a table in memory, a Polars LazyFrame, a DuckDB
            relation, an Arrow RecordBatchReader, or a file that the command line reads.
        encoded : table, matrix or path
            What it made of them. A dense or sparse matrix has the columns of `transform`, or only
            the outputs.
        key : column name or list, optional
            The columns that identify a row in both tables. By default rows match in order.
        tolerance : float, optional
            The difference to allow: absolute for values up to 1, and relative above. By default
            that of float32 storage. Codes and indicators must always be equal.

        Returns
        -------
        Verification
            True if they agree. It prints the rows that differ, examples and likely causes.
        """
        from catfold.insight.verifying import outputs, sides, verification, verify

        model = self._fitted.model
        names = verify.key_names(model, key)
        with threads.limit(self._fitted.settings.n_jobs):
            rows = sides.rows_side(model, X, names)
            theirs = outputs.encoded_side(model, encoded, rows, names)
            verdicts = verify.verify(model, rows, theirs, names, tolerance)
        return verification.Verification(verdicts, library_of(X))

    @documented
    def plot(
        self, column: hints.Column, ax: "Axes | None" = None, label: Hashable = None
    ) -> "Chart":
        """Draw a column's raw means, smoothed values, prior and counts. Needs the `plot` extra.

        Without a target, only the counts are drawn.

        Parameters
        ----------
        {column}
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        label : label, optional
            The class of a multiclass target to show. By default the commonest.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from catfold.insight.plotting import plot

        axes: Chart = plot(self._fitted.model, self._fitted.model.plan.field(column), ax, label)
        return axes


@public
@dataclass(frozen=True, eq=False, repr=False)
class Encoding(Encodes):
    """The fitted tables of any encoder, which encode new rows without scikit-learn.

    Get one from `Encoding.load`, or as a fitted encoder's `encoding_`. It never changes: `updated`,
    `without` and `merge` return a new one.

    Parameters
    ----------
    model, settings : object
        What was learned and what was asked, in a form that is not public.
    library : str, optional
        That of the fit's table, which the result of `table` follows.

    Examples
    --------
    >>> import catfold as cf
    >>> cf.FrequencyEncoder().fit([["a"], ["a"], ["a"], ["b"]]).save("model.catfold")
    >>> encoding = cf.Encoding.load("model.catfold")
    >>> encoding
    <Encoding of FrequencyEncoder: 'x0'>
    >>> encoding.transform_one({"x0": "a"})
    {'x0': 0.75}
    """

    model: Model
    settings: Settings
    library: str | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a saved encoder, without importing scikit-learn or running code from the file.

        Parameters
        ----------
        path : str or path-like
            A file that `save` or the command line wrote.

        Returns
        -------
        Encoding
            Its fitted tables.
        """
        return cls(*saved.load(path))

    @documented
    def updated(
        self,
        X: hints.Table,
        y: hints.Vector = None,
        sample_weight: hints.Vector = None,
        *,
        allow_repeat: bool = False,
    ) -> Self:
        """Make a new encoding that has also learned from these rows.

        Parameters
        ----------
        {X, y, sample_weight}
        allow_repeat : bool, default False
            Count rows again that were learned before. By default they are refused.

        Returns
        -------
        Encoding
            Of the old rows and the new. Crosses, codes and joint effects stay as they were.
        """
        from catfold import routes

        with threads.limit(self.settings.n_jobs):
            allowed = true_or_false(allow_repeat, "allow_repeat")
            return replace(self, model=routes.updated(self.model, X, y, sample_weight, allowed))

    @documented
    def without(
        self, X: hints.Table, y: hints.Vector = None, sample_weight: hints.Vector = None
    ) -> Self:
        """Make a new encoding that has forgotten these rows, given as they were learned.

        Parameters
        ----------
        {X, y, sample_weight}

        Returns
        -------
        Encoding
            Of the other rows. It holds no level that has none left.
        """
        from catfold import routes

        with threads.limit(self.settings.n_jobs):
            return replace(self, model=routes.forgotten(self.model, X, y, sample_weight))

    def merge(self, other: Encoding, *, allow_repeat: bool = False) -> Self:
        """Make a new encoding, of the rows of both.

        Parameters
        ----------
        other : Encoding
            One of the same columns, crosses and parameters; the holdout may differ.
        allow_repeat : bool, default False
            Count rows again that were learned before. By default they are refused.

        Returns
        -------
        Encoding
            As if fitted on all the rows, but with this one's codes and joint effects.
        """
        from catfold.updating import adding

        if not isinstance(other, Encoding):
            raise CatfoldError(
                f"an Encoding cannot merge with {type(other).__name__}. "
                "Give an encoder's `encoding_`."
            )
        self.settings.require_same(other.settings)
        allowed = true_or_false(allow_repeat, "allow_repeat")
        return replace(self, model=adding.merge(self.model, other.model, allowed))

    @property
    def _fitted(self) -> Self:
        return self

    @cached_property
    def _record_encoder(self) -> RecordEncoder:
        return RecordEncoder(self.model)

    def __repr__(self) -> str:
        names = quote(field.name for field in self.model.plan.fields)
        return f"<Encoding of {self.settings.encoder}: {names or 'no columns'}>"

    def __getstate__(self) -> dict[str, Any]:
        content, arguments = saved.to_bytes(self.model), packed(self.settings.arguments)
        return {"saved": content, "arguments": arguments, "library": self.library}

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = saved.from_bytes(state["saved"])
        settings = Settings(model.plan.encoder, **unpacked(state["arguments"]))
        vars(self).update(model=model, settings=settings, library=state["library"])

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # it never changes, and a copy would go through the saved bytes

    __copy__ = __deepcopy__
