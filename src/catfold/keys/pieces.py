"""The pieces of some mixes, laid end to end."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catfold.kernels.arrays import Codes, Floats, texts_to_arrow, to_arrow
from catfold.keys.several import Several


@dataclass(frozen=True)
class Pieces:
    """Each owner, which is a mix or a row, has one entry or more."""

    starts: Codes  # (owners + 1,)
    codes: Codes  # (entries,)

    @classmethod
    def cut(cls, part: Several, mixes: pa.Array) -> tuple[Pieces, pa.Array]:
        """Also gives the value that each code stands for."""
        known, sizes, codes = {"": 0}, [0], list[int]()
        for pieces in map(part.pieces, mixes.to_pylist()):
            sizes.append(len(pieces))
            codes += [known.setdefault(piece, len(known)) for piece in pieces]
        places = np.arange(len(known))
        values = texts_to_arrow(list(known)).take(to_arrow(places, places == 0))
        return cls(np.cumsum(sizes), np.array(codes, np.int32)), values

    @property
    def owners(self) -> Codes:
        """Of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def take(self, owners: Codes) -> Pieces:
        sizes = np.diff(self.starts)[owners]
        starts = np.append(0, np.cumsum(sizes))
        entries = np.repeat(self.starts[owners] - starts[:-1], sizes) + np.arange(starts[-1])
        return Pieces(starts, self.codes[entries])

    def mean(self, values: Floats) -> Floats:
        """From a value for each entry to one for each owner."""
        mean: Floats = np.add.reduceat(values, self.starts[:-1]) / np.diff(self.starts)
        return mean
