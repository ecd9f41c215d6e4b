"""A level's name as the 3-grams of its letters, in any script."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.kernels.arrays import UNSEEN, Codes, Floats, Mask, sum_by, to_arrow, to_numpy
from catfold.keys.distinct import distinct
from catfold.keys.values import SPACES, Spelling, is_text, plain, spell

MOST_LETTERS = 120  # of a name; the rest are not read
NAMES_A_BLOCK = 8_192  # so that about a million grams are held at once, at most
_BITS = 21  # of a code point
# Chinese and Japanese are written without spaces, and one sign says as much as a syllable or word.
SIGNS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_SIGN = re.compile(f"([{SIGNS}\uac00-\ud7a3])")
_SERIAL = re.compile(r"(?<![^\W_])[^\W\d_]*+\d[^\W_]*")


def folded(text: str) -> str:
    """Without the differences of case and of Unicode form."""
    return text.lower() if text.isascii() else normalize("NFKC", normalize("NFKC", text).casefold())


def name_of(level: object, numbered: bool = True) -> str:
    """As it is cut into grams: folded, with single spaces, and one at each end.

    Unless it is `numbered`, words that hold a digit are left out.
    """
    value = level.decode(errors="replace") if isinstance(level, bytes) else plain(level)
    text = folded(("" if value is None else spell(value)).lstrip(SPACES)[:MOST_LETTERS])
    text = text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text
    text = text if text.isascii() else _SIGN.sub(r" \1 ", text)
    name = " ".join((text if numbered else _SERIAL.sub(" ", text)).split())
    return name and f" {name[:MOST_LETTERS]} "


def names_of(levels: pa.Array, numbered: bool) -> list[str]:
    if is_text(levels.type):  # so that no long cell is copied whole
        levels = pc.utf8_slice_codeunits(pc.utf8_ltrim(levels, SPACES), 0, MOST_LETTERS)
    return [name_of(level, numbered) for level in levels.to_pylist()]


@dataclass(frozen=True)
class Shares:
    """A sparse table of names by grams. Each name's shares make a vector of length 1."""

    rows: Codes  # ascending
    grams: Codes
    values: Floats


@dataclass(frozen=True, eq=False)
class Grams:
    """The grams that have weights. Tables of those have a last entry, of 0, for any other."""

    packed: Codes  # ascending: three code points in one integer
    numbered: bool

    @classmethod
    def learn(cls, names: Sequence[str], numbered: bool, most: int) -> tuple[Grams, Shares]:
        """Up to the `most` commonest."""
        found, shares = _cut(names)
        if len(found) <= most:
            return cls(found, numbered), shares
        commonest = np.argsort(-np.bincount(shares.grams), kind="stable")[:most]
        grams = cls(found[np.sort(commonest)], numbered)
        return grams, grams._known(found, shares)

    def __len__(self) -> int:
        return len(self.packed)

    def weighed(self, levels: pa.Array, weights: Floats) -> Floats:
        """What the name of each level says: from weights of (..., grams + 1) to (..., levels)."""
        tables = weights.reshape(-1, weights.shape[-1])
        result = np.empty((len(tables), len(levels)))
        for block, shares in self._blocks(levels):
            for own, table in zip(result[:, block], tables, strict=True):
                own[:] = sum_by(shares.rows, shares.values * table[shares.grams], len(own))
        return result.reshape(*weights.shape[:-1], len(levels))

    def held_by(self, levels: pa.Array) -> Mask:
        held = np.zeros(len(self), np.bool_)
        for _, shares in self._blocks(levels):
            held[shares.grams] = True
        return held

    def one(self, name: str) -> tuple[list[int], float]:
        """The places of a name's known grams, and the share of each."""
        grams, index = {name[at : at + 3] for at in range(len(name) - 2)}, self._index
        return sorted(index[x] for x in grams if x in index), 1 / sqrt(len(grams) or 1)

    def _blocks(self, levels: pa.Array) -> Iterator[tuple[slice, Shares]]:
        for start in range(0, len(levels), NAMES_A_BLOCK):
            block = slice(start, start + NAMES_A_BLOCK)
            yield block, self._known(*_cut(names_of(levels[block], self.numbered)))

    def _known(self, found: Codes, shares: Shares) -> Shares:
        places = np.searchsorted(self.packed, found)
        places[np.append(self.packed, UNSEEN)[places] != found] = UNSEEN
        kept = np.flatnonzero((grams := places[shares.grams]) != UNSEEN)
        return Shares(shares.rows[kept], grams[kept], shares.values[kept])

    @cached_property
    def _index(self) -> dict[str, int]:
        points = self.packed[:, None] >> np.array([2 * _BITS, _BITS, 0]) & (1 << _BITS) - 1
        return {"".join(map(chr, gram)): at for at, gram in enumerate(points.tolist())}


def _cut(names: Sequence[str]) -> tuple[Codes, Shares]:
    """The distinct grams, packed, and the shares of those. A gram counts once in a name."""
    points = np.frombuffer("".join(names).encode("utf-32-le"), "<u4").astype(np.int64)
    rows = np.repeat(np.arange(len(names)), list(map(len, names)))
    inside = rows[:-2] == rows[2:]
    packed = points[:-2] << 2 * _BITS | points[1:-1] << _BITS | points[2:]
    values, grams = distinct(to_arrow(packed[inside]), "", Spelling())
    found = to_numpy(values.cast(pa.int64()))
    order = np.argsort(found)
    pairs = np.sort(rows[:-2][inside] << 32 | np.argsort(order)[grams])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    rows = pairs >> 32
    return found[order], Shares(rows, pairs & 0xFFFFFFFF, 1 / np.sqrt(np.bincount(rows)[rows]))
