"""The pieces of some mixes, laid end to end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.kernels.arrays import Codes, Floats, texts_to_arrow, to_arrow, to_numpy
from catfold.keys.distinct import distinct
from catfold.keys.several import Several
from catfold.keys.values import Spelling


@dataclass(frozen=True)
class Pieces:
    """Each owner, which is a mix or a row, has one entry or more."""

    starts: Codes  # (owners + 1,)
    codes: Codes  # (entries,)

    @classmethod
    def cut(cls, part: Several, mixes: pa.Array) -> tuple[Pieces, pa.Array]:
        """Also gives the value that each code stands for."""
        lists = part.stretches(mixes.cast(pa.large_string()))
        stretches, found = distinct(lists.flatten(), part.name, Spelling())
        known, sizes, codes = {"": 0}, [0], list[int]()
        for pieces in map(part.pieces, stretches.to_pylist()):
            sizes.append(len(pieces))
            codes += [known.setdefault(piece, len(known)) for piece in pieces]
        cut = cls(np.cumsum(sizes), np.array(codes, np.int32)).take(found)
        owners = to_numpy(pc.list_parent_indices(lists))[cut.owners]
        # Each mix starts with the missing level, which it keeps only if it has no other.
        pairs = np.sort(np.append(np.arange(len(mixes)) << 32, owners << 32 | cut.codes))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        owners, own = pairs >> 32, pairs.astype(np.int32)
        kept = (own > 0) | (np.diff(owners, append=-1) != 0)
        starts = np.append(0, np.cumsum(np.bincount(owners[kept])))
        places = np.arange(len(known))
        return cls(starts, own[kept]), texts_to_arrow(list(known)).take(
            to_arrow(places, places == 0)
        )

    @cached_property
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
