"""Every encoder's parameters in one checked record, which the command line builds too."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from catfold.errors import CatfoldError, quote
from catfold.features.smoothing.rules import PseudoCount, Sigmoid
from catfold.holdouts.folds import Folds
from catfold.holdouts.past import Past
from catfold.keys.values import Spelling

FEATURES = ("target", "frequency", "log_count", "joint", "woe", "ordinal", "onehot")
NEED_TARGET = frozenset({"target", "joint", "woe"})
ROW_BY_ROW = ("loo", "ordered")

# For each encoder: its one feature, and its word for the default value of an unseen level.
ENCODERS = {
    "TargetEncoder": ("target", "prior"),
    "FrequencyEncoder": ("frequency", "rarest"),
    "WoEEncoder": ("woe", "prior"),
    "OrdinalEncoder": ("ordinal", "auto"),
    "OneHotEncoder": ("onehot", "zeros"),
    "TableEncoder": (None, "auto"),
}


@dataclass(frozen=True)
class Settings:
    """Parameters as the user gave them. The properties are what they mean."""

    encoder: str = "TableEncoder"
    columns: Any = None
    features: Any = "auto"
    crosses: Any = None
    parents: Any = None
    smooth: Any = "auto"
    cv: Any = 10
    noise: float = 0.0
    statistic: Any = "mean"
    target_type: str = "auto"
    positive: Any = None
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
    weight_type: str = "relative"

    def __post_init__(self) -> None:
        for name, fine, wanted in self._checks():
            if not fine:
                raise CatfoldError(f"{name}={getattr(self, name)!r} is not valid. Give {wanted}.")
        if self.quantile is not None and self.row_by_row:
            raise CatfoldError(
                f"statistic={self.statistic!r} cannot be used with cv={self.cv!r}, since quantiles "
                "do not add up row by row. Use folds, or statistic='mean'."
            )

        if "joint" in self.feature_names and self.row_by_row:
            raise CatfoldError(
                f"the 'joint' feature cannot be kept leak-free with cv={self.cv!r}. "
                "Use folds, or remove it from `features`."
            )

    def _checks(self) -> Iterable[tuple[str, bool, str]]:
        yield "encoder", _among(self.encoder, *ENCODERS), f"one of {quote(ENCODERS, 9)}"
        names = [self.features] if isinstance(self.features, str) else self.features
        listed = isinstance(names, list | tuple) and all(_among(name, *FEATURES) for name in names)
        fine = _among(self.features, "auto") or (listed and 0 < len(names) == len(set(names)))
        yield "features", fine, f"'auto' or a list from {quote(FEATURES, 9)}"
        fine = _among(self.crosses, "auto") or isinstance(self.crosses, list | tuple | dict | None)
        yield "crosses", fine, "'auto', None or a list of tuples of column names"
        yield (
            "parents",
            isinstance(self.parents, Mapping | None),
            "a dict from column to parent column",
        )
        fine = self.smooth is None or _among(self.smooth, "auto") or _at_least(self.smooth, 0)
        yield (
            "smooth",
            fine or isinstance(self.smooth, Sigmoid),
            "'auto', a count of 0 or more, or a Sigmoid",
        )
        splits = isinstance(self.cv, list) or (
            hasattr(self.cv, "split") and not isinstance(self.cv, str)
        )
        fine = (
            splits or _among(self.cv, *ROW_BY_ROW) or isinstance(self.holdout, Folds | Past | None)
        )
        yield "cv", fine, "a number of folds, Folds, Past, a splitter, 'loo', 'ordered' or None"
        yield "noise", _at_least(self.noise, 0), "a number of 0 or more"
        fine = _among(self.statistic, "mean", "std", "median") or (
            _at_least(self.statistic, 0) and self.statistic <= 1
        )
        yield "statistic", fine, "'mean', 'std', 'median' or a quantile from 0 to 1"
        kinds = ("auto", "continuous", "binary", "multiclass")
        yield "target_type", _among(self.target_type, *kinds), f"one of {quote(kinds)}"
        yield (
            "weight_type",
            _among(self.weight_type, "relative", "counts"),
            "'relative' or 'counts'",
        )
        fine = self.positive is None or self.target_type in ("auto", "binary")
        yield "positive", fine, "it only for a binary target"
        fine = self.target_type in ("auto", "binary") or "woe" not in self.feature_names
        yield "target_type", fine, "'binary' for weight of evidence"
        fine = _among(self.order, "auto", "sorted", "frequency") or isinstance(
            self.order, Mapping | list | tuple
        )
        yield "order", fine, "'auto', 'sorted', 'frequency', a list of levels, or a dict of lists"
        yield (
            "max_levels",
            self.max_levels is None or _whole(self.max_levels, 2),
            "None, or 2 or more",
        )
        yield (
            "drop",
            self.drop is None or _among(self.drop, "first", "if_binary"),
            "None, 'first' or 'if_binary'",
        )
        yield "min_count", _whole(self.min_count, 1), "a whole number of 1 or more"
        words = [
            ENCODERS[self.encoder][1],
            "error",
            *([] if self.encoder == "OneHotEncoder" else ["nan"]),
        ]
        fine = _among(self.unseen, "auto", *words) or ("nan" in words and _is_number(self.unseen))
        yield "unseen", fine, quote(words) + (" or a number" if "nan" in words else "")
        fine = self.dtype in ("float64", "float32", np.float64, np.float32, float)
        yield "dtype", fine, "'float64' or 'float32'"
        fine = self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)
        yield "n_jobs", fine, "a number of threads, or None for all cores"
        fine = _whole(self.random_state, 0) or isinstance(
            self.random_state, np.random.RandomState | None
        )
        yield "random_state", fine, "a whole number of 0 or more, or None"
        for name in ("scorecard", "normalize", "sparse", "keep", "ignore_case", "trim"):
            yield name, isinstance(getattr(self, name), bool | np.bool_), "True or False"

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if own := ENCODERS[self.encoder][0]:
            return (own,)
        if self.features == "auto":
            unsafe = isinstance(self.cv, Past) or _among(self.cv, *ROW_BY_ROW)
            return ("target", "log_count") if unsafe else ("target", "log_count", "joint")
        return (self.features,) if isinstance(self.features, str) else tuple(self.features)

    @property
    def needs_target(self) -> bool:
        return not NEED_TARGET.isdisjoint(self.feature_names)

    @property
    def has_default_features(self) -> bool:
        return self.encoder == "TableEncoder" and _among(self.features, "auto")

    @property
    def searches(self) -> bool:
        """Whether the fit looks for crosses."""
        return _among(self.crosses, "auto") and not {"target", "woe"}.isdisjoint(self.feature_names)

    @property
    def needs_sample(self) -> bool:
        return self.searches or "joint" in self.feature_names

    @property
    def target_kind(self) -> str:
        if "woe" in self.feature_names:
            return "auto" if self.counted and self.positive is None else "binary"  # or rates
        return self.target_type

    @property
    def counted(self) -> bool:
        """Whether a row stands for as many rows as it weighs."""
        return self.weight_type == "counts"

    @cached_property
    def holdout(self) -> Any:
        """Folds, Past, a splitter, "loo", "ordered" or None."""
        if not self.needs_target:
            return None
        if _among(self.cv, "auto"):
            # Beside counts, a tree can tell levels apart and read a little of each row's label
            # from the differences between folds. Fewer folds blur that.
            return Folds(5 if self.has_default_features else 10)
        return Folds(int(self.cv)) if isinstance(self.cv, Integral) else self.cv

    def minds_copies(self, training: bool) -> bool:
        """Whether to look for copies of rows. Under `Past`, a copy is no earlier than its row."""
        own = isinstance(self.holdout, Folds)
        return own or (training and not isinstance(self.holdout, Past | None))

    @property
    def masking_noise(self) -> float:
        """The noise that hides small differences in a level's values. Odds get none."""
        return 0.0 if "woe" in self.feature_names else self.noise

    @property
    def row_by_row(self) -> bool:
        return isinstance(self.holdout, Past) or _among(self.holdout, *ROW_BY_ROW)

    @property
    def holdout_columns(self) -> list[str]:
        names = (getattr(self.holdout, part, None) for part in ("by", "time", "known_at"))
        return (
            [name for name in names if name is not None]
            if isinstance(self.holdout, Folds | Past)
            else []
        )

    @property
    def smoothing(self) -> PseudoCount | Sigmoid | None:
        """None if it is learned."""
        if isinstance(self.smooth, Sigmoid):
            return self.smooth
        return None if isinstance(self.smooth, str) else PseudoCount(float(self.smooth or 0))

    @property
    def quantile(self) -> float | None:
        if "target" not in self.feature_names or self.statistic in ("mean", "std"):
            return None
        return 0.5 if self.statistic == "median" else float(self.statistic)

    @property
    def spread(self) -> bool:
        return bool(self.statistic == "std")

    @property
    def unseen_value(self) -> float | None:
        """The number that replaces each feature's own default, if any."""
        return float(self.unseen) if self.unseen == "nan" or _is_number(self.unseen) else None

    @property
    def spelling(self) -> Spelling:
        return Spelling(bool(self.trim), bool(self.ignore_case))

    @cached_property
    def seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(1 << 31))
        return secrets.randbits(31) if self.random_state is None else int(self.random_state)


def _among(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _at_least(value: Any, least: float) -> bool:
    return _is_number(value) and bool(least <= value < np.inf)


def _whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and _at_least(value, least)
