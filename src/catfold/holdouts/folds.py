"""Dealing rows into folds, without looking at the target.

`mix`, `fold_of_position` and `fold_of_id` use only +, *, // and % on integers below 2**63, so they
give the same folds on arrays and on every lazy engine's expressions.
"""

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from catfold import hints
from catfold.errors import CatfoldError, real_column, true_or_false
from catfold.kernels.arrays import Codes, Column, Floats, gather, to_numpy
from catfold.kernels.limits import MAX_FOLDS
from catfold.keys.levels import Levels
from catfold.keys.values import spell
from catfold.publishing import public, without_defaults

PRIME = 2**31 - 1
WHOLE_NUMBER = "^(0|-?[1-9][0-9]{0,18})$"
_is_whole = re.compile(WHOLE_NUMBER).fullmatch
HEX_DIGITS = 15


@public
@dataclass(frozen=True, init=False)
class Folds:
    """A holdout for `cv`: encode each training row from the other folds.

    Parameters
    ----------
    n : int, default 10
        The number of folds, 2 or more.
    by : column name, optional
        Rows with the same value in this column share a fold. By default the column is not encoded.
    keep : bool, default True
        Whether the column of groups stays in the result.

    Examples
    --------
    Each school's rows see only the other school's labels.

    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"course": list("abab"), "school": [1, 1, 2, 2]})
    >>> encoder = cf.TargetEncoder(smooth=0, cv=cf.Folds(2, by="school"))
    >>> encoder.fit_transform(X, [1.5, 2.5, 3.5, 4.5])["course"].tolist()
    [3.5, 4.5, 1.5, 2.5]
    """

    n: int
    by: str | None
    keep: bool = True

    def __init__(
        self, n: hints.Whole = 10, by: str | int | None = None, *, keep: bool = True
    ) -> None:
        if not isinstance(n, int | np.integer) or not 2 <= n <= MAX_FOLDS:
            raise CatfoldError(
                f"cv asks for {n!r} folds. Give 2 to {MAX_FOLDS:,}, or cv=None for no holdout."
            )
        by = None if by is None else real_column(by, "by")
        vars(self).update(n=int(n), by=by, keep=true_or_false(keep, "keep"))

    __repr__ = without_defaults


@dataclass(frozen=True)
class SavedSplitter:
    """The record of a splitter in a saved file, which holds no code."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)

    def split(self, *data: Any) -> Any:
        raise CatfoldError(f"the splitter {self.name} was not saved. Set cv before fitting again.")


@dataclass(frozen=True)
class FoldRule:
    """Gives each row its fold, in a way that holds across batches and engines."""

    count: int
    seed: int
    dealt: tuple[Levels, Codes] | None = None  # few groups, and the fold of each

    @property
    def few_groups(self) -> int:
        """With more than these, a hash balances the folds well enough."""
        return 50 * self.count

    def for_groups(self, groups: Levels, sizes: Floats) -> FoldRule:
        if len(groups) > self.few_groups:
            return self
        folds = deal_evenly(groups.values, sizes, self.count, self.seed)
        return replace(self, dealt=(groups, folds))

    def deal(self, positions: range | Codes) -> Codes:
        """The fold of the row at each position."""
        if isinstance(positions, range):
            return folds_of_rows(positions.start, len(positions), self.count, self.seed)
        return np.asarray(fold_of_position(positions, self.count, self.seed), np.int16)

    def deal_groups(self, values: Column) -> Codes:
        """The fold of each distinct group."""
        if self.dealt is None:
            return np.asarray(fold_of_id(group_ids(values), self.count, self.seed), np.int16)
        return gather(self.dealt[1], self.dealt[0].find(values))


def mix(number: Any, seed: int) -> Any:
    """Scramble whole numbers into 0 .. PRIME - 1. The squaring spreads ids with a common step."""
    value = (number % PRIME + (PRIME + seed * 7_368_787 % PRIME)) % PRIME
    value = (value * 1_597_334_677 + 12_345) % PRIME
    value = (value * value + 1_013_904_223) % PRIME
    return (value * 1_103_515_245 + 54_321) % PRIME


def fold_of_position(position: Any, folds: int, seed: int) -> Any:
    """Each block of `folds` rows holds every fold once, turned by an amount of its own."""
    return (position + mix(position // folds, seed)) % folds


def fold_of_id(number: Any, folds: int, seed: int) -> Any:
    return mix(number, seed) % folds


def folds_of_rows(start: int, rows: int, folds: int, seed: int) -> Codes:
    """`fold_of_position` for a range of rows, worked out once a block."""
    firsts = np.arange(start // folds, (start + rows) // folds + 1) * folds
    turns = ((np.arange(folds)[:, None] + np.arange(folds)) % folds).astype(np.int16)
    dealt: Codes = turns.take(fold_of_position(firsts, folds, seed), axis=0).ravel()
    return dealt[start % folds :][:rows]


def deal_evenly(groups: pa.Array, sizes: Floats, folds: int, seed: int) -> Codes:
    """The fold of each distinct group: largest first, each goes to the lightest fold."""
    ids = group_ids(groups)
    dealt, load = np.empty(len(groups), np.int16), np.zeros(folds)
    for group in np.lexsort((groups.is_null().to_pylist(), ids, mix(ids, seed), -sizes)):
        dealt[group] = load.argmin()
        load[dealt[group]] += sizes[group]
    return dealt


def group_ids(groups: pa.Array) -> Codes:
    """A whole number for each group: its own if it is one, else the start of its text's MD5.

    Text that spells a whole number counts as that number, so a CSV file gives a typed table's
    folds. The missing group is 0.
    """
    if groups.type == pa.int64():
        return to_numpy(groups)
    texts = groups.to_pylist()
    if groups.type != pa.large_string():
        texts = [None if value is None else spell(value) for value in texts]
    return np.array([0 if text is None else _text_id(text) for text in texts], np.int64)


def _text_id(text: str) -> int:
    if _is_whole(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:HEX_DIGITS], 16)


def folds_of_splitter(splitter: Any, rows: int, y: Any, groups: Any) -> tuple[Codes, int]:
    """The folds of a scikit-learn splitter or of a list of splits, and their number."""
    folds, count = np.full(rows, -1, np.int16), 0
    listed = isinstance(splitter, list)
    for train, test in splitter if listed else splitter.split(np.empty((rows, 0)), y, groups):
        if count == MAX_FOLDS:
            raise CatfoldError(f"cv has over {MAX_FOLDS:,} folds. For one a row, use cv='loo'.")
        if len(train) + len(test) != rows or (folds[test] >= 0).any():
            break
        folds[test], count = count, count + 1
    else:
        if (folds >= 0).all():
            return folds, count
    raise CatfoldError(
        "the splits of cv must test each row once and train on all the others. "
        "Use KFold or GroupKFold, or catfold.Past for rows in time."
    )


def within_groups(codes: Codes, groups: Codes) -> bool:
    """Whether every level lies in a single group. The first rows usually settle it."""
    group_of = np.empty(codes.max() + 1, groups.dtype)
    for rows in (slice(5_000), slice(None)):
        group_of[codes[rows]] = groups[rows]
        if not np.array_equal(gather(group_of, codes[rows]), groups[rows]):
            return False
    return True
