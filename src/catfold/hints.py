"""The types of the public parameters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Literal,
    Protocol,
    Self,
    TypedDict,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from _typeshed import SupportsItems  # a Mapping would refuse dict[str, str] for its narrow keys

    from catfold import Folds, Past, Sigmoid
    from catfold.keys.parts import Part

type Name = str | Whole | Part
type DateUnit = Literal[
    "year", "quarter", "month", "week", "dayofyear", "day", "weekday", "hour", "minute"
]
type Feature = Literal[
    "target", "frequency", "log_count", "joint", "woe", "ordinal", "onehot", "binary"
]

type Whole = int | np.integer
type Number = float | np.floating | Whole
type Span = str | timedelta | np.timedelta64 | Number
type Column = Name | Sequence[Name]
type Columns = Name | Iterable[object] | None  # a list of names and parts is list[object]
type Crosses = Literal["auto"] | Sequence[tuple[Name, ...] | list[Any]] | Mapping[Any, Any] | None
type Text = Literal["auto", False] | Iterable[object]
type Aggregate = Literal["mean", "std", "sum", "delta"]
type Aggregates = SupportsItems[str | Whole, Aggregate | Sequence[str]] | None
type Parents = SupportsItems[Name, Name] | None
type Levels = list[Any] | tuple[Any, ...]  # a Sequence would let any word in
type Order = Literal["auto", "sorted", "frequency"] | Levels | SupportsItems[Name, Iterable[Any]]
type Smooth = Literal["auto"] | Number | Sigmoid | None
type Holdout = (
    Literal["auto", "loo", "ordered"] | Whole | Folds | Past | Splitter | list[Any] | None
)
type Statistic = Literal["mean", "std", "median"] | Number
type TargetType = Literal["auto", "continuous", "binary", "multiclass"]
type WeightType = Literal["relative", "counts"]
type Drop = Literal["first", "if_binary"] | None
type Unseen = Literal["auto", "nan", "error"] | Number
type Dtype = Literal["float64", "float32"] | type[float | np.float32] | np.dtype[np.floating]
type Seed = Whole | np.random.RandomState | None
type Vector = ArrayLike | Sequence[Any] | None


class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[Any]: ...  # str's takes only two


class TargetParameters(TypedDict, total=False):
    smooth: Smooth
    noise: Number
    statistic: Statistic
    parents: Parents
    target_type: TargetType
    positive: object
    weight_type: WeightType
    min_count: int
    unseen: Literal["prior"] | Unseen
    keep: bool
    ignore_case: bool
    trim: bool
    dtype: Dtype
    n_jobs: Whole | None
    random_state: Seed


# Frames are known by their members, since the class of an absent library would match everything.
class Eager(Protocol):  # pandas and PyArrow
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def columns(self) -> object: ...


class Query(Protocol):  # Polars, DuckDB and Spark
    @property
    def dtypes(self) -> list[Any]: ...


type Frame = Eager | Query


class Series[Made](Protocol):
    def to_frame(self) -> Made: ...


type Array = NDArray[Any] | list[Any] | tuple[Any, ...]
type Table = Series[Any] | Frame | Array


class _Sparse(Protocol):
    @property
    def sparse(self) -> Literal[True]: ...


class KeepsKind[**Rest](Protocol):
    """A method that returns the kind of table that it is given, unless its encoder is sparse."""

    @overload
    def __call__[F: Frame](self, X: Series[F], *args: Rest.args, **named: Rest.kwargs) -> F: ...
    @overload
    def __call__[F: Frame](self, X: F, *args: Rest.args, **named: Rest.kwargs) -> F: ...
    @overload
    def __call__(self, X: Array, *args: Rest.args, **named: Rest.kwargs) -> NDArray[Any]: ...
    @overload
    def __get__(self, encoder: _Sparse | None, owner: Any, /) -> Callable[..., Any]: ...
    @overload
    def __get__(self, encoder: object, owner: Any, /) -> Self: ...


def keeps_kind[**Rest](method: Callable[Concatenate[Any, Any, Rest], Any]) -> KeepsKind[Rest]:
    return method  # type: ignore[return-value]
