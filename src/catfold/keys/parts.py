"""Parts: how a key reads one column, on every route."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column
from catfold.keys.roles import Contents


@dataclass(frozen=True)
class Part(ABC):
    """Turns a column's cells into the values that are levels. It knows no labels or folds."""

    column: str | int

    kind: ClassVar[str]  # its name in a saved file, and in the shell as `column:kind=option`
    options: ClassVar[tuple[str, ...]] = ()  # the attributes that are saved beside `column`
    reads_times: ClassVar[bool] = False  # so that a file's dates are read from their text first
    reads_numbers: ClassVar[bool] = False  # likewise, and exports hand it doubles
    has_names: ClassVar[bool] = False  # its levels are the user's own words

    @classmethod
    def from_text(cls, column: str, options: str) -> Self:
        """Make one from its spelling in the shell, ``column:kind=options``.

        Parameters
        ----------
        column : str
            What stands before the kind.
        options : str
            What follows it. As a rule, the arguments with "@" between them.

        Returns
        -------
        Part
            The one that is meant.
        """
        words = options.split("@") if options else []
        return cls(column, *(int(word) if word.isdecimal() else word for word in words))

    @property
    @abstractmethod
    def name(self) -> str:
        """What keys and outputs call it."""

    @property
    def source(self) -> str:
        """The name of its column, as text."""
        return str(self.column)

    @property
    def is_learned(self) -> bool:
        """Whether its levels will depend on all the rows of the fit."""
        return False

    def learn(self, contents: Contents) -> Self:
        """Settle what the fit's column decides. An encoder calls this and the other methods.

        Parameters
        ----------
        contents : object
            Answers questions about the table's columns.

        Returns
        -------
        Part
            The one that is saved.
        """
        return self

    @abstractmethod
    def array(self, cells: Column) -> Column:
        """Compute the levels of a column in memory.

        Parameters
        ----------
        cells : Arrow array
            Of the column, untidied: `trim` and `ignore_case` apply to the result.

        Returns
        -------
        Arrow array
            A level for each.
        """

    @abstractmethod
    def one(self, cell: object) -> object:
        """Compute the level of one record.

        Parameters
        ----------
        cell : object
            A Python value that is not missing.

        Returns
        -------
        object
            What `array` would give.
        """

    def labels(self, levels: pa.Array) -> pa.Array:
        """Say what levels stand for, in tables and charts.

        Parameters
        ----------
        levels : Arrow array
            As `array` gives them.

        Returns
        -------
        Arrow array
            A label for each.
        """
        return levels

    def expr(self, cell: Any, kind: pa.DataType, xp: Any) -> Any:
        """Compute the levels inside a lazy engine.

        Parameters
        ----------
        cell : narwhals expression
            The column.
        kind : Arrow type
            What it holds.
        xp : object
            Has `where` and a few other NumPy functions, for expressions.

        Returns
        -------
        narwhals expression or None
            With None, the engine's distinct cells go to `array`.
        """
        return None

    def sql(self, cell: str, dialect: str) -> str | None:
        """Compute the levels in an exported query.

        Parameters
        ----------
        cell : str
            The column, quoted.
        dialect : str
            As `to_sql` takes it.

        Returns
        -------
        str or None
            With None, the export is refused.
        """
        return None

    def onnx(self, cell: str, graph: Any) -> str | None:
        """Compute the levels in an exported graph.

        Parameters
        ----------
        cell : str
            The name of the column's tensor.
        graph : Graph
            To add nodes to.

        Returns
        -------
        str or None
            The name of their tensor. With None, the export is refused.
        """
        return None


class Plain(Part):
    """A column whose cells are its levels."""

    kind, has_names = "plain", True

    @property
    def name(self) -> str:
        return self.source

    def array(self, cells: Column) -> Column:
        return cells

    def one(self, cell: object) -> object:
        return cell

    def expr(self, cell: Any, kind: pa.DataType, xp: Any) -> Any:
        return cell

    def sql(self, cell: str, dialect: str) -> str:
        return cell

    def onnx(self, cell: str, graph: Any) -> str:
        return cell


def not_exportable(part: Part, export: str) -> CatfoldError:
    return CatfoldError(
        f"{export} cannot compute {part!r}. Add it to the table as a column, and fit on that."
    )
