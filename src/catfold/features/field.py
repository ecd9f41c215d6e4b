"""A field: a column or a cross, and the features that it gets."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from catfold.kernels.arrays import Key
from catfold.keys.notation import Notations
from catfold.tallies.recency import Recency
from catfold.tallies.tallies import Tallies

if TYPE_CHECKING:
    from catfold.features.feature import Feature

# Our own folds, a splitter's, the earlier rows, or other rows one by one.
HoldoutKind = Literal["folds", "splits", "past", "rows"] | None

_REFUSED = str.maketrans(
    {"<": "lt", ">": "gt", **dict.fromkeys([*'[]{},:"', *map(chr, range(32))], "_")}
)


@dataclass(frozen=True, eq=False)
class Field:
    columns: Key  # the parts, as the user named them
    key: Key  # the same, each after its ancestors
    features: tuple[Feature, ...] = ()
    holdout: HoldoutKind = None
    suffixed: bool = False  # each output's name ends in that of its feature
    defaults: bool = False  # we chose the features, so they may allow for each other
    if_few_levels: tuple[Feature, ...] = ()  # used instead with fewer levels than classes
    gain: float | None = None  # of a cross that the search found
    notations: Notations = ()  # of columns whose text is not to be sorted as text
    recencies: tuple[Recency, ...] = ()  # features that follow time give outputs for each

    @property
    def name(self) -> str:
        return "_x_".join(self.columns)

    @property
    def is_cross(self) -> bool:
        return len(self.columns) > 1

    @property
    def chain(self) -> list[Key]:
        """The keys that smoothing passes through, from the top of a hierarchy down."""
        if len(self.key) == 1 or self.is_cross:
            return [self.key]
        return [self.key[: end + 1] for end in range(len(self.key))]

    @property
    def recency(self) -> Recency | None:
        """The one that a feature follows."""
        return self.recencies[0] if self.recencies else None

    def each_for(self, feature: Feature) -> list[Field]:
        """The field with each recency in turn, if the feature follows time."""
        if not self.recencies:
            return [self]
        own = [(recency,) for recency in self.recencies] if feature.follows_time else [()]
        return [replace(self, recencies=recencies) for recencies in own]

    def features_for(self, tallies: Tallies) -> tuple[Feature, ...]:
        if self.if_few_levels and tallies.target and len(self.key) == 1:
            levels = np.count_nonzero(tallies.counts[self.key].rows)
            if 1 < levels < len(tallies.target.reported):
                return self.if_few_levels
        return self.features

    def output_name(self, feature: Feature, label: object = None) -> str:
        """`label` is a class of a multiclass target."""
        name = self.named([feature.name, *([] if label is None else [safe_text(str(label))])])
        return name if self.suffixed or name != f"{self.name}_{feature.name}" else self.name

    def named(self, words: list[str]) -> str:
        span = [self.recency.label] if self.recency and self.recency.label else []
        return "_".join([self.name, *words, *span])


def safe_text(text: str) -> str:
    """A level or class in a name, without the characters that LightGBM or XGBoost refuse."""
    return text.translate(_REFUSED)
