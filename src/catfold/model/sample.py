"""A bounded, seeded sample of the training rows. It is the same in memory and in batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catfold.holdouts.earlier import EarlierRows
from catfold.holdouts.folds import folds_of_rows, mix
from catfold.holdouts.times import Moments
from catfold.holdouts.visible import OtherFolds, VisibleRows
from catfold.kernels.arrays import Codes, Column, Floats, Key, to_arrow, to_numpy
from catfold.keys.parts import Part
from catfold.keys.vocabulary import Coder, Vocabulary
from catfold.model.plan import Plan
from catfold.model.rows import Rows, Split
from catfold.tallies.target import Labels

MOST_ROWS, FEWEST_ROWS = 250_000, 10_000
MOST_CELLS = 10_000_000  # rows x columns x classes
BINS = 24


def sample_size(plan: Plan, outputs: int = 1) -> int:
    columns = len(plan.fields) + len(plan.covariates)
    return min(max(MOST_CELLS // (columns * outputs), FEWEST_ROWS), MOST_ROWS)


def draw(positions: Codes, size: int, seed: int) -> Codes:
    """Which of these row positions to keep, in an order of which every start is a sample too."""
    tickets = mix(positions, seed + 1) << 32 | positions & 0xFFFFFFFF
    kept = np.argpartition(tickets, size)[:size] if size < len(tickets) else np.arange(len(tickets))
    return kept.take(np.argsort(tickets[kept]))


@dataclass(frozen=True)
class Sample:
    """Labelled rows only. Levels are renumbered, so the work does not grow with the table."""

    codes: Mapping[Key, Codes]
    used: Mapping[Key, Codes]  # the original code of each level
    coder: Coder  # with the original codes of these rows
    numbers: Mapping[str, Floats]  # the numeric columns that pass through
    labels: Labels
    folds: Codes
    fold_count: int
    groups: Codes | None
    moments: Moments | None
    population: int

    @classmethod
    def of(
        cls, plan: Plan, rows: Rows, labels: Labels, split: Split, chosen: Codes, population: int
    ) -> Sample:
        """The `chosen` ones of `rows`, which stand for `population` rows."""
        chosen = chosen[: sample_size(plan, len(labels.values))]
        if labels.weight is not None:
            chosen = chosen[labels.weight[chosen] > 0]
        labels = labels.take(chosen)
        labels = labels if labels.counted else replace(labels, weight=labels.relative_weight())
        coder = Coder(rows.coder.read, len(chosen), plan.spelling)
        coder.levels |= rows.coder.learn(plan.keys).levels
        coder.codes |= {key: rows.coder.codes[key][chosen] for key in coder.levels}
        numbers = {name: _numbers(rows.typed[name])[chosen] for name in plan.covariates}
        groups = None if rows.groups is None else renumber(rows.group_codes[1][chosen])[0]
        moments = rows.moments and rows.moments.take(chosen)
        if split.folds is None:  # a holdout without folds still needs some, to judge crosses by
            folds, count = folds_of_rows(0, len(chosen), 10, plan.seed), 10
        else:
            folds, count = split.folds[chosen], split.count
        sample = cls({}, {}, coder, numbers, labels, folds, count, groups, moments, population)
        return sample.with_keys({}, [field.key for field in plan.fields])

    @classmethod
    def drawn(cls, plan: Plan, rows: Rows, split: Split, population: int) -> Sample:
        """From rows that have been drawn already."""
        assert rows.labels
        return cls.of(plan, rows, rows.labels, split, np.arange(rows.size), population)

    def with_keys(self, parts: Mapping[str, Part], keys: Sequence[Key]) -> Sample:
        """Any new one of their `parts` reads `numbers`."""

        def read(name: str) -> Column:
            return parts[name].array(to_arrow(self.numbers[parts[name].source]))

        coder, codes, used = Coder(read, len(self), self.coder.spelling), {}, {}
        coder.levels |= self.coder.levels
        coder.codes |= self.coder.codes
        coder.learn(keys)
        for key in keys:
            codes[key], used[key] = renumber(coder.codes[key])
        return replace(self, codes={**self.codes, **codes}, used={**self.used, **used}, coder=coder)

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.coder.levels, self.coder.spelling)

    @property
    def bins(self) -> list[Codes]:
        return list(map(_binned, self.numbers.values()))

    def codes_in(self, vocabulary: Vocabulary) -> dict[Key, Codes]:
        """The code that each level has in the whole table."""
        keys = [key for key in self.used if key in vocabulary.levels]
        own = self.vocabulary.only(keys)
        if all(levels is vocabulary.levels[key] for key, levels in own.levels.items()):
            return dict(self.used)
        codes = vocabulary.merge(own)[1]
        return {key: codes[key][self.used[key]] for key in keys}

    def __len__(self) -> int:
        return len(self.folds)

    def visible(self, rows: int) -> VisibleRows:
        """What each of the first `rows` may see of them."""
        if self.moments is None:
            return OtherFolds(self.folds[:rows].astype(np.intp), self.fold_count)
        return EarlierRows.in_time(self.moments.take(slice(rows)))


def renumber(codes: Codes) -> tuple[Codes, Codes]:
    """Codes without gaps, and the old code of each new one."""
    if codes.max(initial=0) > 16 * len(codes):
        used, new = np.unique(codes, return_inverse=True)
        return new, used
    seen = np.bincount(codes) > 0
    return (np.cumsum(seen) - 1)[codes], np.flatnonzero(seen)


def _numbers(column: Column) -> Floats:
    return to_numpy(column.cast(pa.float64(), safe=False), np.nan)


def _binned(column: Floats) -> Codes:
    known = np.sort(column[~np.isnan(column)])
    edges = known[len(known) * np.arange(1, BINS) // BINS] if len(known) else known
    bins = np.searchsorted(edges, column, side="right")
    return renumber(np.where(np.isnan(column), BINS, bins))[0]
