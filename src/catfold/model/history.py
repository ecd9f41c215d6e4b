"""What a model remembers of its batches: enough to know one again, and none of its cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

MOST_MARKS = 10_000


@dataclass(frozen=True)
class Mark:
    """One batch. What was not worked out for it is empty."""

    origin: Literal["fit", "update", "merge"] = "fit"
    rows: int = 0
    total: int | None = None  # the sum of the hashes of all its rows
    probes: tuple[int, ...] = ()  # the short hashes of a few of them
    columns: int = 0  # a checksum of the names of those that were hashed
    coarse: bool = False  # most of its rows have twins, so other batches will have them too
    weighted: bool = False  # it came with weights
    # A fit leaves these two to its first update, which still has its tallies.
    sketch: tuple[float, ...] = ()  # sums over its tallies, in which each level has its own factor
    bits: int | None = None  # a checksum of its tallies, which only the very same rounding gives


class Request(NamedTuple):
    """Rows that were forgotten together. Nothing is kept of any one of them."""

    rows: int
    total: int


@dataclass(frozen=True)
class History:
    """Without `changed`, the tallies are those of the fit."""

    marks: tuple[Mark, ...] = ()
    changed: bool = False
    undone: tuple[Request, ...] = ()  # those not seen to be learned again
    unlearned: float = 0.0  # rows that the joint effects have not learned
    unforgotten: float = 0.0  # rows that were forgotten, but that the joint effects may hold
    estimated: bool = False  # some sums of the fit were not saved, and so were estimated
    first: Callable[[], Mark] | None = None  # put off, since most fits are never updated

    @cached_property
    def settled(self) -> History:
        return replace(self, marks=(self.first(),), first=None) if self.first else self

    def with_marks(self, *marks: Mark) -> History:
        both = (*self.marks, *marks)
        return replace(self, marks=(*both[:1], *both[1:][1 - MOST_MARKS :]))

    def with_undone(self, *requests: Request) -> History:
        return replace(self, undone=tuple(dict.fromkeys((*self.undone, *requests)))[-MOST_MARKS:])
