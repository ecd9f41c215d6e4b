"""Recognising the training rows when they come to `transform`: shuffled, in part, or among others.

Rows that were trained on never occur more often than they did in training. Fresh rows of the same
kind would, and the check asks how surely.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from catfold.errors import LeakageWarning, warn
from catfold.kernels.arrays import UNSEEN, Codes, Floats, Key, Numbers, Take, sum_by
from catfold.keys.hashes import cell_hashes_of, row_hashes
from catfold.tallies.tally import Counts

FALSE_ALARMS = 1e-4
KEPT_ROWS, MOST_KEPT_ROWS, KEPT_COLUMNS = 2_000, 50_000, 4
# A model is asked about its training rows on purpose, as for `return_train_score`.
_PREDICTING = ("predict", "score", "decision_function")


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The count of each level of the finest key, and hashes of all rows of a few of its levels."""

    keys: tuple[Key, ...]  # the finest first
    counts: Floats
    levels: range
    content: Numbers
    others: Mapping[str, Numbers]  # columns that pass through, which tell a later period apart

    @classmethod
    def of(
        cls,
        keys: Sequence[Key],
        counts: Floats,
        codes: Mapping[Key, Codes],
        others: Sequence[str],
        take: Take,
    ) -> Fingerprint:
        start = len(counts) // 2 if counts.sum() > KEPT_ROWS else 0
        sizes = np.cumsum(counts[start : start + KEPT_ROWS])
        width = max(int(np.searchsorted(sizes, KEPT_ROWS, "right")), int(sizes[0] < MOST_KEPT_ROWS))
        levels = range(start, start + width)
        rows = _rows_in(levels, codes[keys[0]])
        content = row_hashes(codes[key][rows] for key in keys)
        return cls(tuple(keys), counts, levels, content, _hashes(others[:KEPT_COLUMNS], take, rows))

    def matches(self, codes: Mapping[Key, Codes], present: Sequence[str], take: Take) -> bool:
        finest, trained = codes[self.keys[0]], self.counts.sum()
        if not _comparable(trained, len(finest)):
            return False
        if len(finest) <= trained and any(codes[key][:500].min() == UNSEEN for key in self.keys):
            return False  # which is how it usually ends
        size = len(self.counts) + 1  # with a first place for unseen levels
        by_level = chance_of_overlap(np.append(0, self.counts), sum_by(finest + 1, None, size))
        if by_level is None or not len(self.content):
            return by_level is not None and by_level < FALSE_ALARMS
        rows = _rows_in(self.levels, finest)
        others = _hashes([name for name in self.others if name in present], take, rows)
        before = row_hashes([self.content, *(self.others[name] for name in others)])
        now = row_hashes([row_hashes(codes[key][rows] for key in self.keys), *others.values()])
        if len(finest) == trained and np.array_equal(before, now):
            return True
        kinds, kind = np.unique(np.append(before, now), return_inverse=True)
        old, new = (sum_by(part, None, len(kinds)) for part in np.split(kind, [len(before)]))
        by_row = chance_of_overlap(old, new, len(finest) / (len(finest) + trained))
        return by_row is not None and min(by_level, by_row) < FALSE_ALARMS


def warn_of_training_rows() -> None:
    if not _is_predicting():
        warn(
            "transform was given the training rows, so each value includes its row's own label. "
            "Use fit_transform for the rows that a model will be trained on.",
            LeakageWarning,
        )


class LevelCounts:
    """The check for a saved encoder, which has only its counts, and for rows in batches."""

    def __init__(self, counts: Mapping[Key, Counts]) -> None:
        self.key = max(counts, key=lambda key: (len(key) == 1, len(counts[key].rows)))
        self.trained = np.append(0, counts[self.key].rows)
        self.now = np.zeros_like(self.trained)

    def add(self, codes: Mapping[Key, Codes]) -> None:
        self.now += sum_by(codes[self.key] + 1, None, len(self.now))

    def are_training_rows(self) -> bool:
        # Where every level has the same count by design, so may a later table.
        if not (_comparable(self.trained.sum(), self.now.sum()) and np.ptp(self.trained[1:])):
            return False
        chance = chance_of_overlap(self.trained, self.now)
        return chance is not None and chance < FALSE_ALARMS


def _comparable(trained: float, rows: float) -> bool:
    return trained / 2 <= rows <= 3 * trained


def chance_of_overlap(before: Floats, now: Floats, share: float | None = None) -> float | None:
    """That fresh rows would lie within the training rows, or hold them all, as these do.

    None if these do not. `share` is that of the new rows among both.
    """
    share = now.sum() / (now.sum() + before.sum()) if share is None else share
    if (now > before).any() if share <= 0.5 else (now < before).any():
        return None
    both = (before + now)[before + now > 0]
    if np.array_equal(before, now):
        return float(np.prod(np.sqrt(2 / (np.pi * (both[1:] + 0.5)))))
    if np.array_equal(before * now.sum(), now * before.sum()):
        return 1.0  # another period of a panel
    # Each kind's rows split binomially. The logistic curve stands in for the normal one.
    margin = (both * abs(0.5 - share) + (both % 2 == 0) / 2) / np.sqrt(both * share * (1 - share))
    return float(np.prod(1 / (1 + np.exp(-2 * margin))))


def _rows_in(levels: range, codes: Codes) -> Codes:
    return np.flatnonzero((codes >= levels.start) & (codes < levels.stop))


def _hashes(names: Sequence[str], take: Take, rows: Codes) -> dict[str, Numbers]:
    found = {name: cell_hashes_of(lambda name: take(name, rows), name) for name in names}
    return {name: hashes for name, hashes in found.items() if hashes is not None}


def _is_predicting() -> bool:
    frame = sys._getframe().f_back
    while frame:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name.startswith(_PREDICTING) and module.endswith(".pipeline"):
            return True
        frame = frame.f_back
    return False
