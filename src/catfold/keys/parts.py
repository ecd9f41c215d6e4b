"""Parts: how a key reads one column, on every route."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.kernels.arrays import Column


@dataclass(frozen=True)
class Part(ABC):
    """Turns a column's cells into the values that are levels. It knows no labels or folds."""

    column: str | int

    kind: ClassVar[str]  # its name in a saved file, and in the shell as `column:kind=option`
    options: ClassVar[tuple[str, ...]] = ()  # the attributes that are saved beside `column`
    reads_times: ClassVar[bool] = False  # so that a file's dates are read from their text first

    @property
    @abstractmethod
    def name(self) -> str:
        """What keys and outputs call it."""

    @property
    def source(self) -> str:
        """The column's name in the plan."""
        return str(self.column)

    def learn(self, head: Column) -> Self:
        """With whatever the first rows of the fit settle."""
        return self

    @abstractmethod
    def array(self, cells: Column) -> Column: ...

    @abstractmethod
    def one(self, cell: object) -> object: ...

    def expr(self, cell: Any, kind: pa.DataType) -> Any:
        """From a narwhals expression of that type. With None, its distinct cells go to `array`."""
        return None

    def sql(self, cell: str, dialect: str) -> str | None:
        """With None, the export refuses."""
        return None

    def onnx(self, cell: str, graph: Any) -> str | None:
        """From a tensor's name. With None, the export refuses."""
        return None

    def refusal(self, export: str) -> CatfoldError:
        return CatfoldError(
            f"{export} cannot compute {self!r}. Add it to the table as a column, and fit on that."
        )


class Plain(Part):
    """A column whose cells are its levels."""

    kind = "plain"

    @property
    def name(self) -> str:
        return self.source

    def array(self, cells: Column) -> Column:
        return cells

    def one(self, cell: object) -> object:
        return cell

    def expr(self, cell: Any, kind: pa.DataType) -> Any:
        return cell

    def sql(self, cell: str, dialect: str) -> str:
        return cell

    def onnx(self, cell: str, graph: Any) -> str:
        return cell
