"""Every encoder's parameters as the user gave them, and what they mean."""

import secrets
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from catfold.errors import CatfoldError, CatfoldTypeError, quote
from catfold.features.aggregate import STATISTICS
from catfold.features.feature import Feature, Need
from catfold.features.field import HoldoutKind
from catfold.features.registry import DEFAULTS, DEFAULTS_IN_TIME, FEATURES, NUMERIC
from catfold.features.smoothing.rules import Sigmoid
from catfold.holdouts.folds import Folds
from catfold.holdouts.past import Past
from catfold.holdouts.spans import length
from catfold.keys.parts import Part
from catfold.keys.values import plain
from catfold.tallies.measure import Measure
from catfold.tallies.recency import RECENCIES
from catfold.tallies.target import class_label

# The public classes that give one feature, and that feature.
ENCODERS = {kind.encoder: kind for kind in FEATURES.values() if kind.encoder}
_ROW_BY_ROW = ("loo", "ordered")
# These shape the training values or the choice of fields, and no lookup table.
_FREE_TO_DIFFER = ("columns", "crosses", "text", "cv", "noise", "n_jobs", "random_state")


class Settings:
    """`arguments` are those of the `encoder` class. One that it lacks has the value here."""

    columns: Any = None
    features: Any = "auto"
    crosses: Any = None
    text: Any = "auto"
    numeric: bool = False
    aggregates: Any = None
    parents: Any = None
    smooth: Any = "auto"
    cv: Any = 10
    noise: float = 0.0
    statistic: Any = "mean"
    target_type: str = "auto"
    positive: Any = None
    weight_type: str = "relative"
    scorecard: bool = False
    normalize: bool = True
    order: Any = "auto"
    max_levels: int | None = None
    drop: str | None = None
    sparse: bool = False
    min_count: int = 1
    unseen: Any = "auto"
    keep: bool = False
    ignore_case: bool = False
    trim: bool = False
    dtype: Any = "float64"
    n_jobs: int | None = None
    random_state: Any = 0

    def __init__(self, encoder: str, /, **arguments: Any) -> None:
        self.encoder, self.arguments = encoder, arguments
        self.__dict__.update({name: arguments[name] for name in _NAMES if name in arguments})

    def checked(self) -> Self:
        if odd := [name for name in self.arguments if name not in _NAMES]:
            raise CatfoldTypeError(f"there is no parameter {quote(odd)}. Remove or correct it.")
        for name, fine, wanted in self._checks():
            if not fine:
                raise CatfoldError(f"{name}={getattr(self, name)!r} is not valid. Give {wanted}.")
        if Need.TWO_CLASSES in self.needs and self.target_type not in ("auto", "binary"):
            raise CatfoldError(
                f"target_type={self.target_type!r} is not valid. "
                f"Give 'binary' for {self.needs[Need.TWO_CLASSES]}."
            )
        if self._option("half_life") == "auto" and Need.LABELS not in self.needs:
            raise CatfoldError(
                "half_life='auto' is chosen by the labels, which these features do not read. "
                "Give a span, such as '28d'."
            )
        for need in (Need.ALL_ROWS, Need.JOINT_FIT):
            if need in self.needs and self._row_by_row:
                raise CatfoldError(
                    f"{self.needs[need]} cannot be used with cv={self.cv!r}: it does not add up "
                    "row by row, so it could not be kept leak-free. Use folds, or do without it."
                )
        if self.names_given and Need.JOINT_FIT not in self.needs:
            raise CatfoldError(
                f"text={self.text!r} needs the 'joint' feature, which is where names are read. "
                "Use folds and the default features, or leave `text` out."
            )
        return self

    def _checks(self) -> Iterable[tuple[str, bool, str]]:
        fine = _among(self.encoder, *ENCODERS, "TableEncoder")
        yield "encoder", fine, "one of catfold's encoders"
        names = [self.features] if isinstance(self.features, str) else self.features
        listed = isinstance(names, list | tuple) and all(_among(name, *FEATURES) for name in names)
        fine = _among(self.features, "auto") or (listed and len(names) == len(set(names)))
        fine = fine and (len(names) > 0 or bool(self.aggregates) or bool(self.numeric))
        yield "features", fine, f"'auto' or a list from {list(FEATURES)}"
        fine = _among(self.crosses, "auto") or isinstance(self.crosses, list | tuple | dict | None)
        yield "crosses", fine, "'auto', None or a list of tuples of column names"
        fine = self.text is not True and isinstance(self.text, bool | str | Iterable | Part)
        yield "text", fine, "'auto', False or a list of column names"
        fine = isinstance(self.aggregates, Mapping | None) and all(
            _among(x, *STATISTICS) for own in self.statistics.values() for x in own or [None]
        )
        yield "aggregates", fine, f"a dict from a numeric column to a list from {STATISTICS}"
        fine = isinstance(self.parents, Mapping | None)
        yield "parents", fine, "a dict from column to parent column"
        fine = _among(self.smooth, "auto") or isinstance(self.smooth, Sigmoid | None)
        fine = fine or _at_least(self.smooth, 0)
        yield "smooth", fine, "'auto', a count of 0 or more, or a Sigmoid"
        cv = Folds(int(self.cv)) if isinstance(self.cv, Integral) else self.cv
        fine = isinstance(cv, Folds | Past | list | None) or hasattr(cv, "split")
        fine = cv in ("auto", *_ROW_BY_ROW) if isinstance(cv, str) else fine
        yield "cv", fine, "a number of folds, Folds, Past, a splitter, 'loo', 'ordered' or None"
        yield "noise", _at_least(self.noise, 0), "a number of 0 or more"
        fine = _at_least(self.statistic, 0) and self.statistic <= 1
        fine = fine or _among(self.statistic, "mean", "std", "median")
        yield "statistic", fine, "'mean', 'std', 'median' or a quantile from 0 to 1"
        kinds = ("auto", "continuous", "binary", "multiclass")
        yield "target_type", _among(self.target_type, *kinds), f"one of {kinds}"
        fine = _among(self.weight_type, "relative", "counts")
        yield "weight_type", fine, "'relative' or 'counts'"
        fine = self.positive is None or self.target_type in ("auto", "binary")
        yield "positive", fine, "it only for a binary target"
        fine = _among(self.order, "auto", "sorted", "frequency")
        fine = fine or isinstance(self.order, Mapping | list | tuple)
        yield "order", fine, "'auto', 'sorted', 'frequency', a list of levels, or a dict of lists"
        fine = self.max_levels is None or _whole(self.max_levels, 2)
        yield "max_levels", fine, "None, or 2 or more"
        fine = self.drop is None or _among(self.drop, "first", "if_binary")
        yield "drop", fine, "None, 'first' or 'if_binary'"
        yield "min_count", _whole(self.min_count, 1), "a whole number of 1 or more"
        own = ENCODERS.get(self.encoder)
        words = own.unseen_words if own else ("auto", "error", "nan")
        fine = _among(self.unseen, "auto", *words) or ("nan" in words and _is_number(self.unseen))
        yield "unseen", fine, f"one of {words}" + (" or a number" if "nan" in words else "")
        fine = self.dtype in ("float64", "float32", np.float64, np.float32, float)
        yield "dtype", fine, "'float64' or 'float32'"
        fine = self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)
        yield "n_jobs", fine, "a number of threads, or None for all cores"
        fine = isinstance(self.random_state, np.random.RandomState | None)
        fine = fine or _whole(self.random_state, 0)
        yield "random_state", fine, "a whole number of 0 or more, or None"
        for name in ("scorecard", "normalize", "sparse", "keep", "ignore_case", "trim", "numeric"):
            yield name, isinstance(getattr(self, name), bool | np.bool_), "True or False"

    def require_same(self, other: Settings) -> None:
        """For an update or a merge."""
        for name in ("encoder", *(x for x in _NAMES if x not in _FREE_TO_DIFFER), *RECENCIES):
            first, second = self._option(name), other._option(name)
            if _comparable(first) != _comparable(second):
                raise CatfoldError(
                    f"the encoders differ in {name}: {first!r} and {second!r}. "
                    "Fit both with the same."
                )

    def _option(self, name: str) -> Any:
        if name in RECENCIES:
            given = getattr(self.holdout, name) if isinstance(self.holdout, Past) else None
            listed = tuple(map(length, given)) if isinstance(given, tuple) else None
            return listed or length(given) or given
        if name == "dtype":
            return "float32" if self.dtype in ("float32", np.float32) else "float64"
        return getattr(self, name)

    def made(self, kinds: Iterable[type[Feature]], **own: Any) -> tuple[Feature, ...]:
        """Features with their options from here, but for those that a column has of its `own`."""
        return tuple(
            kind(**{x: own[x] if x in own else self._option(x) for x in kind.options})
            for kind in kinds
        )

    @cached_property
    def feature_kinds(self) -> list[type[Feature]]:
        if own := ENCODERS.get(self.encoder):
            return [own]
        kinds: list[type[Feature]]
        if self.has_default_features:
            usual = DEFAULTS_IN_TIME if isinstance(self.cv, Past) else DEFAULTS
            kinds = [x for x in usual if not (self._row_by_row and Need.JOINT_FIT in x().needs)]
        else:
            names = [self.features] if isinstance(self.features, str) else self.features
            kinds = [FEATURES[name] for name in names]
        return [*kinds, *[NUMERIC] * bool(self.numeric)]

    @property
    def statistics(self) -> dict[Any, list[Any]]:
        """For each column of `aggregates`."""
        items = (self.aggregates or {}).items()
        return {name: list(x) if isinstance(x, list | tuple) else [x] for name, x in items}

    @property
    def tries_names(self) -> bool:
        return _among(self.text, "auto")

    @property
    def names_given(self) -> list[Any]:
        """The columns that `text` lists."""
        if self.text is False or self.tries_names:
            return []
        return [self.text] if isinstance(self.text, str | Part) else list(self.text)

    @cached_property
    def needs(self) -> dict[Need, Feature]:
        return {need: x for x in self.made(self.feature_kinds) for need in x.needs}

    @property
    def has_default_features(self) -> bool:
        return self.encoder not in ENCODERS and _among(self.features, "auto")

    @property
    def has_inverse(self) -> bool:
        return self.encoder in ENCODERS and Need.ORDER in self.needs

    @property
    def measure(self) -> Measure:
        counted, kind = self.weight_type == "counts", self.target_type
        if Need.TWO_CLASSES in self.needs:
            kind = "auto" if counted and self.positive is None else "binary"  # or rates
        return Measure(kind, class_label(self.positive), counted)

    @cached_property
    def holdout(self) -> Any:
        """Folds, Past, a splitter, "loo", "ordered" or None."""
        follows_time = self.aggregates or any(kind.follows_time for kind in self.feature_kinds)
        if isinstance(self.cv, Past) and follows_time:
            return self.cv
        if Need.LABELS not in self.needs:
            return None
        if _among(self.cv, "auto"):
            # Beside counts, a tree can tell levels apart and read a little of each row's label
            # from the differences between folds. Fewer folds blur that.
            return Folds(5 if self.has_default_features else 10)
        return Folds(int(self.cv)) if isinstance(self.cv, Integral) else self.cv

    @property
    def holdout_kind(self) -> HoldoutKind:
        if self.holdout is None:
            return None
        if self._row_by_row:
            return "past" if isinstance(self.holdout, Past) else "rows"
        return "folds" if isinstance(self.holdout, Folds) else "splits"

    @property
    def _row_by_row(self) -> bool:
        return isinstance(self.cv, Past) or _among(self.cv, *_ROW_BY_ROW)

    @cached_property
    def seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(1 << 31))
        return secrets.randbits(31) if self.random_state is None else int(self.random_state)


_NAMES = dict.fromkeys(Settings.__annotations__)


def _comparable(value: Any) -> Any:
    """NaN equals NaN, and an array a list."""
    if isinstance(value, Mapping):
        return {key: _comparable(item) for key, item in value.items()}
    listed = isinstance(value, Iterable) and not isinstance(value, str)
    return list(map(plain, value)) if listed else plain(value)


def _among(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _at_least(value: Any, least: float) -> bool:
    return _is_number(value) and bool(least <= value < np.inf)


def _whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and _at_least(value, least)
