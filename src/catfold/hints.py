"""The types of the public parameters.

Quotes keep catfold's own classes out at run time, and long unions out of `help`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from _typeshed import SupportsItems  # a Mapping would refuse dict[str, str] for its narrow keys

    from catfold import Folds, Past, Sigmoid
    from catfold.keys.parts import Part

Name: TypeAlias = "str | Whole | Part"
DateUnit: TypeAlias = Literal[
    "year", "quarter", "month", "week", "dayofyear", "day", "weekday", "hour", "minute"
]
Feature: TypeAlias = Literal[
    "target", "frequency", "log_count", "joint", "woe", "ordinal", "onehot", "binary"
]

Whole: TypeAlias = int | np.integer
Number: TypeAlias = float | np.floating | Whole
Column: TypeAlias = "Name | Sequence[Name]"
Columns: TypeAlias = "Name | Iterable[object] | None"  # a list of names and parts is list[object]
Crosses: TypeAlias = (
    "Literal['auto'] | Sequence[tuple[Name, ...] | list[Any]] | Mapping[Any, Any] | None"
)
Parents: TypeAlias = "SupportsItems[Name, Name] | None"
Levels: TypeAlias = list[Any] | tuple[Any, ...]  # a Sequence would let any word in
Order: TypeAlias = (
    "Literal['auto', 'sorted', 'frequency'] | Levels | SupportsItems[Name, Iterable[Any]]"
)
Smooth: TypeAlias = "Literal['auto'] | Number | Sigmoid | None"
Holdout: TypeAlias = (
    "Literal['auto', 'loo', 'ordered'] | Whole | Folds | Past | Splitter | list[Any] | None"
)
Statistic: TypeAlias = Literal["mean", "std", "median"] | Number
TargetType: TypeAlias = Literal["auto", "continuous", "binary", "multiclass"]
WeightType: TypeAlias = Literal["relative", "counts"]
Drop: TypeAlias = Literal["first", "if_binary"] | None
Unseen: TypeAlias = Literal["auto", "nan", "error"] | Number
Dtype: TypeAlias = Literal["float64", "float32"] | type[float | np.float32] | np.dtype[np.floating]
Seed: TypeAlias = "Whole | np.random.RandomState | None"
Vector: TypeAlias = "ArrayLike | Sequence[Any] | None"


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


Frame = TypeVar("Frame", bound=Eager | Query)
Made = TypeVar("Made", covariant=True)
Rest = ParamSpec("Rest")


class Series(Protocol[Made]):
    def to_frame(self) -> Made: ...


Array: TypeAlias = NDArray[Any] | list[Any] | tuple[Any, ...]
Table: TypeAlias = "Series[Any] | Eager | Query | Array"


class _Sparse(Protocol):
    @property
    def sparse(self) -> Literal[True]: ...


class KeepsKind(Protocol[Rest]):
    """A method that returns the kind of table that it is given, unless its encoder is sparse."""

    @overload
    def __call__(self, X: Series[Frame], *args: Rest.args, **named: Rest.kwargs) -> Frame: ...
    @overload
    def __call__(self, X: Frame, *args: Rest.args, **named: Rest.kwargs) -> Frame: ...
    @overload
    def __call__(self, X: Array, *args: Rest.args, **named: Rest.kwargs) -> NDArray[Any]: ...
    @overload
    def __get__(self, encoder: _Sparse | None, owner: Any, /) -> Callable[..., Any]: ...
    @overload
    def __get__(self, encoder: object, owner: Any, /) -> Self: ...


def keeps_kind(method: Callable[Concatenate[Any, Any, Rest], Any]) -> KeepsKind[Rest]:
    return method  # type: ignore[return-value]
