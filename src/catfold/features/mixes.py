"""Fields with several levels a row. Features read the pieces, and a mix gets their mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError, quote
from catfold.features.field import Field
from catfold.features.guess import Guess
from catfold.features.output import Lookup, Output
from catfold.holdouts.piece_sums import PieceSums
from catfold.kernels.arrays import Column, Floats, Key, Mask, take, to_arrow
from catfold.keys.distinct import distinct
from catfold.keys.pieces import Pieces
from catfold.keys.several import Several
from catfold.keys.vocabulary import Vocabulary
from catfold.tallies.mixes import in_pieces
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True)
class Mixes:
    """Those of one field."""

    part: Several
    field: Field
    tallies: Tallies  # of the pieces
    pieces: Mapping[Key, Pieces]

    @classmethod
    def of(cls, part: Several, field: Field, tallies: Tallies) -> Mixes:
        timed = ((*key, x.name) for x in field.recencies for key in field.chain)
        return cls(part, field, *in_pieces(tallies, part, [*field.chain, *timed]))

    def averaged(self, outputs: list[Output]) -> list[Output]:
        """From the outputs of the pieces. An unseen mix has 0, to which the guess is added."""
        key, chain = self.field.key, self.field.chain
        pieces, codes = self.pieces[key], {key: self.pieces[key].codes}
        for longer in reversed(chain[1:]):
            codes[longer[:-1]] = self.tallies.vocabulary.halves(longer)[0][codes[longer]]
        started: list[PieceSums] = []

        def mean(output: Output) -> Output:
            def by_row(seen: Any) -> Floats:
                assert output.by_row
                if not started:
                    own = {x: self.pieces[x] for x in chain if x in self.pieces}
                    started.append(PieceSums.start(seen, own))
                return started[0].pieces.mean(output.by_row(started[0]).ravel())

            values = np.append(pieces.mean(_exact(output).values(codes)), 0.0)
            if (training := output.lookups[0].training) is not None:
                training = np.array([pieces.mean(table[codes[key]]) for table in training])
            lookups = (Lookup(key, values, training),)
            return replace(output, lookups=lookups, by_row=by_row if output.by_row else None)

        return list(map(mean, outputs))

    def guess(self, outputs: list[Output], unknown: Mask | None) -> FromPieces:
        names, key = tuple(output.name for output in outputs), self.field.key
        vocabulary = self.tallies.vocabulary.only([key])
        return FromPieces(key, names, self.part, vocabulary, tuple(map(_exact, outputs)), unknown)


def _exact(output: Output) -> Output:
    return replace(output.for_new_rows(), dtype="float64", plus=None)


@dataclass(frozen=True, eq=False)
class FromPieces(Guess):
    part: Several
    vocabulary: Vocabulary
    of_pieces: tuple[Output, ...]
    unknown: Mask | None  # under `unseen="error"`: for each code, then UNSEEN

    def values(self, cells: Mapping[str, Column]) -> Floats:
        name = self.part.name
        mixes, rows = distinct(cells[name], name, self.vocabulary.spelling)
        pieces, values = Pieces.cut(self.part, mixes)
        if len(self.key) > 1:  # else rows of one mix are alike
            pieces, rows = pieces.take(rows), np.arange(len(rows))
        own = {x: take(cells[x], pieces.owners) for x in self.key if x != name}
        own[name] = pa.DictionaryArray.from_arrays(to_arrow(pieces.codes), values)
        codes = self.vocabulary.find([self.key], own.__getitem__, len(pieces.codes))
        if self.unknown is not None and len(at := np.flatnonzero(self.unknown[codes[self.key]])):
            raise self._unseen(take(own[name], at[:200]).to_pylist())
        return np.array([pieces.mean(x.values(codes))[rows] for x in self.of_pieces])

    def one(self, values: Sequence[Any]) -> Sequence[float]:
        cells, name = dict(zip(self.key, values, strict=True)), self.part.name
        pieces = self.part.pieces(cells[name] and self.vocabulary.spelling.tidy_one(cells[name]))
        found = [self.vocabulary.one(self.key, cells | {name: x or None}) for x in pieces]
        for piece, codes in zip(pieces, found, strict=True):
            if self.unknown is not None and self.unknown[codes[self.key]]:
                raise self._unseen([piece or None])
        return [sum(x.one(codes) for codes in found) / len(found) for x in self.of_pieces]

    def _unseen(self, pieces: list[Any]) -> CatfoldError:
        return CatfoldError(
            f"column {' x '.join(self.key)!r} has unseen values, such as "
            f"{quote(list(dict.fromkeys(pieces))[:5])}. "
            "Fit on data that has them, or set `unseen` to a value for them."
        )

    @property
    def remedy(self) -> str:
        return f"compute {self.part!r}. Give each value a row of its own, and fit on those."
