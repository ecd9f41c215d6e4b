"""Values for unseen levels, from what their cells say."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from catfold.kernels.arrays import Column, Floats, Key
from catfold.keys.distinct import distinct
from catfold.keys.names import Grams, name_of
from catfold.keys.values import Spelling
from catfold.keys.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Guess(ABC):
    """Adds to some outputs, in the rows whose level of `key` is unseen."""

    key: Key
    outputs: tuple[str, ...]

    @property
    def parts(self) -> Key:
        """Those whose values it reads."""
        return self.key

    @abstractmethod
    def values(self, cells: Mapping[str, Column]) -> Floats:
        """(outputs, rows), from the values of each part."""

    @abstractmethod
    def one(self, values: Sequence[object]) -> Sequence[float]:
        """For each output, from one value for each part."""

    @property
    @abstractmethod
    def remedy(self) -> str:
        """For a route that cannot guess: what it would have to do, and how to do without."""


@dataclass(frozen=True, eq=False)
class FromName(Guess):
    grams: Grams
    weights: Floats  # (outputs, grams + 1)

    @property
    def parts(self) -> Key:
        return self.key[-1:]

    def values(self, cells: Mapping[str, Column]) -> Floats:
        levels, codes = distinct(cells[self.key[-1]], self.key[-1], Spelling())
        return self.grams.weighed(levels, self.weights).take(codes, axis=1)

    def one(self, values: Sequence[object]) -> Sequence[float]:
        places, share = self.grams.one(name_of(values[0], self.grams.numbered))
        weights = self.weights.take(np.array(places, np.intp), axis=1)
        return [total * share for total in map(sum, weights.tolist())]

    def of_levels(self, vocabulary: Vocabulary) -> FromName:
        """Without the grams that no level has, since they would spell an erased name."""
        held = self.grams.held_by(vocabulary.levels[self.key[-1:]].values)
        grams = Grams(self.grams.packed[held], self.grams.numbered)
        return replace(self, grams=grams, weights=self.weights[:, np.append(held, True)])

    @property
    def remedy(self) -> str:
        return (
            f"read the names of new levels of column {self.key[-1]!r}. "
            "Fit with text=False (--text none in the shell)."
        )
