"""The levels of every key.

A key of several columns is built a column at a time: its level is the pair (code under the key
without its last column, code of the last column), packed in one integer. So no text is glued, codes
stay put as levels are added, and a hierarchy's parent is just the shorter key.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catfold.kernels import threads
from catfold.kernels.arrays import UNSEEN, Codes, Column, Key, Mask, gather, to_arrow, to_numpy
from catfold.kernels.compiled import switch
from catfold.keys.levels import Levels
from catfold.keys.values import Spelling

Read = Callable[[str], Column]  # from a part's name to its values in some rows
_HASHING_COST = 5  # a row takes about this many times as long to code as to add up


def pack(left: Codes, right: Codes) -> pa.Array:
    """One integer a pair. With an unseen half it is negative, which no level is."""
    packed = left.astype(np.int64)
    packed <<= 32
    packed |= right
    return to_arrow(packed)


def with_parts(keys: Iterable[Key]) -> list[Key]:
    """`keys` and all the keys that they are built from, shortest first."""
    needed: dict[Key, None] = {}
    for key in keys:
        for size, name in enumerate(key, 1):
            needed[name,] = needed[key[:size]] = None
    return sorted(needed, key=len)


def _cells(key: Key, read: Read, codes: Mapping[Key, Codes]) -> Column:
    return read(key[0]) if len(key) == 1 else pack(codes[key[:-1]], codes[key[-1:]])


def _in_order(
    keys: Iterable[Key], codes: dict[Key, Codes], rows: int, task: Callable[[Key], Codes]
) -> None:
    """Fill `codes`, in one round for each length of key."""
    pending = [key for key in with_parts(keys) if key not in codes]
    for size in sorted({len(key) for key in pending}):
        ready = [key for key in pending if len(key) == size]
        switch.count(rows, len(ready))
        codes.update(zip(ready, threads.spread(task, ready, _HASHING_COST * rows), strict=True))


@dataclass(frozen=True)
class Vocabulary:
    levels: Mapping[Key, Levels]
    spelling: Spelling

    def find(self, keys: Iterable[Key], read: Read, rows: int) -> dict[Key, Codes]:
        """Each row's code under each key, or UNSEEN."""
        codes: dict[Key, Codes] = {}
        _in_order(keys, codes, rows, lambda key: self.levels[key].match(_cells(key, read, codes)))
        return codes

    def one(self, key: Key, values: Mapping[str, object]) -> dict[Key, int]:
        """The codes of one row, under a key and its beginnings."""
        codes: dict[Key, int] = {}
        for end, name in enumerate(key, 1):
            code = self.levels[name,].code_of(values[name])
            if end > 1:
                code = self.levels[key[:end]].index.get(codes[key[: end - 1]] << 32 | code, UNSEEN)
            codes[key[:end]] = code
        return codes

    def merge(self, other: Vocabulary, later: bool = False) -> tuple[Vocabulary, dict[Key, Codes]]:
        """The union, in which our codes hold, and the new code of each of `other`'s levels.

        `later` rows are of another table, which may spell our levels in its own way.
        """
        levels, codes = dict(self.levels), dict[Key, Codes]()

        def merge_key(key: Key) -> Codes:
            values = other.levels[key].values
            if len(key) > 1:
                left, right = other.halves(key)
                values = pack(gather(codes[key[:-1]], left), gather(codes[key[-1:]], right))
            mine = levels.get(key) or Levels(other.levels[key].name, pa.nulls(0), self.spelling)
            levels[key], found = mine.extend(values, later)
            return found

        _in_order(other.levels, codes, max(map(len, other.levels.values()), default=0), merge_key)
        return Vocabulary(levels, self.spelling), codes

    def only(self, keys: Iterable[Key]) -> Vocabulary:
        return Vocabulary({key: self.levels[key] for key in with_parts(keys)}, self.spelling)

    def keeping(self, masks: Mapping[Key, Mask]) -> tuple[Vocabulary, dict[Key, Mask]]:
        """Without some levels, or longer ones made of them. Gives the masks that drop any."""
        levels, kept = dict(self.levels), dict[Key, Mask]()
        for key in with_parts(self.levels):
            mask, values = masks.get(key, np.ones(self.size(key), np.bool_)), levels[key].values
            if len(key) > 1 and (key[:-1] in kept or key[-1:] in kept):
                halves = list(self.halves(key))
                for side, part in enumerate((key[:-1], key[-1:])):
                    if part in kept:
                        mask = mask & kept[part][halves[side]]
                        halves[side] = (np.cumsum(kept[part]) - 1)[halves[side]]
                values = pack(*halves)
            if not mask.all():
                kept[key], values = mask, values.filter(to_arrow(mask))
            if values is not levels[key].values:
                levels[key] = replace(levels[key], values=values)
        return Vocabulary(levels, self.spelling), kept

    def size(self, key: Key) -> int:
        return len(self.levels[key])

    def halves(self, key: Key) -> tuple[Codes, Codes]:
        """For each level of a longer key: its code under `key[:-1]`, and its last column's code."""
        packed = to_numpy(self.levels[key].values.cast(pa.int64()))
        return packed >> 32, packed & 0xFFFFFFFF

    def members(self, key: Key) -> dict[str, Codes]:
        """For each level of a key, the code of each of its columns."""
        if len(key) == 1:
            return {key[0]: np.arange(self.size(key))}
        left, right = self.halves(key)
        earlier = {name: codes[left] for name, codes in self.members(key[:-1]).items()}
        return earlier | {key[-1]: right}

    def decode(self, key: Key) -> dict[str, pa.Array]:
        """For each level of a key, the value of each of its columns."""
        return {
            name: self.levels[name,].values.take(to_arrow(codes, codes == UNSEEN))
            for name, codes in self.members(key).items()
        }


class Coder:
    """Learns the levels of some rows, and their codes, for each key as it is first asked for."""

    def __init__(self, read: Read, size: int, spelling: Spelling) -> None:
        self.read, self.size, self.spelling = read, size, spelling
        self.codes: dict[Key, Codes] = {}
        self.levels: dict[Key, Levels] = {}

    def learn(self, keys: Sequence[Key]) -> Vocabulary:
        def learn_key(key: Key) -> Codes:
            cells = _cells(key, self.read, self.codes)
            self.levels[key], codes = Levels.learn(" x ".join(key), cells, self.spelling)
            return codes

        _in_order(keys, self.codes, self.size, learn_key)
        return Vocabulary(self.levels, self.spelling).only(keys)
