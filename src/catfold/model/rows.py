"""Training rows as the core takes them, and the holdout that they get."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.holdouts.copies import Copies
from catfold.holdouts.folds import Folds, folds_of_splitter
from catfold.holdouts.hazards import warn_of_lopsided_folds
from catfold.holdouts.past import Past
from catfold.holdouts.repeats import find_copies, sample_positions
from catfold.holdouts.rule import FoldRule
from catfold.holdouts.visible import EarlierRows, OtherRows, VisibleRows
from catfold.kernels.arrays import Codes, Column, Floats, Key, Take, gather, sum_by, to_arrow
from catfold.keys.distinct import distinct
from catfold.keys.levels import Levels
from catfold.keys.values import Spelling
from catfold.model.plan import Plan
from catfold.model.settings import Settings
from catfold.tallies.target import Labels, Target, read_labels


@dataclass(frozen=True)
class Rows:
    columns: Mapping[str, Column]
    size: int
    take: Take  # of any column of the table
    y: Column | None = None
    weight: Floats | None = None
    groups: Column | None = None
    spelling: Spelling = field(default_factory=Spelling)
    times: Mapping[str, Column] = field(default_factory=dict)  # the columns that `Past` names
    numbers: Mapping[str, Column] = field(default_factory=dict)  # the plan's covariates

    def labels(self, settings: Settings) -> Labels | None:
        """None if the features use no labels."""
        if not settings.needs_target:
            return None
        return read_labels(
            self.y, self.weight, settings.target_kind, settings.positive, settings.counted
        )

    @cached_property
    def group_codes(self) -> tuple[pa.Array, Codes]:
        return distinct(self.groups, "groups", self.spelling)

    def copies(
        self, plan: Plan, codes: Mapping[Key, Codes], labels: Labels, population: int
    ) -> Copies | None:
        """The rows that belong together, judged by these: a whole table, or the sample of one."""
        chosen = sample_positions(population) if population == self.size else np.arange(self.size)
        ids = None
        if self.groups is not None:
            ids = self.group_codes[0].take(to_arrow(self.group_codes[1][chosen]))
        return find_copies(
            {name: gather(codes[name,], chosen) for name in plan.columns_read},
            plan.others,
            lambda name: self.take(name, chosen),
            labels.take(chosen),
            ids,
            population,
        )

    def with_together(self, copies: Copies) -> "Rows":
        everything = np.arange(self.size)
        groups, weight = copies.together(
            lambda name: self.take(name, everything), self.y, self.weight, self.groups
        )
        return replace(self, groups=groups, weight=weight)


def copies_in_sample(
    settings: Settings, plan: Plan, sample: Rows, population: int
) -> Copies | None:
    """From the rows at `sample_positions` of a table that is not in memory."""
    if not sample.size or (labels := sample.labels(settings)) is None:
        return None
    codes: dict[Key, Codes] = {
        (name,): distinct(sample.columns[name], name, settings.spelling)[1]
        for name in plan.columns_read
    }
    return sample.copies(plan, codes, labels, population)


@dataclass(frozen=True)
class Split:
    """A holdout, laid over particular rows: folds, a visible for each row, or neither."""

    folds: Codes | None = None
    count: int = 1
    visible: VisibleRows | None = None

    @classmethod
    def of(cls, settings: Settings, rows: Rows, labels: Labels) -> "Split":
        holdout = settings.holdout
        if holdout is None:
            return cls()
        if isinstance(holdout, Past):
            return cls(visible=EarlierRows.in_time(*holdout.moments(rows.times)))
        if isinstance(holdout, str):
            return cls(
                visible=OtherRows(rows.size)
                if holdout == "loo"
                else EarlierRows.shuffled(rows.size, settings.seed)
            )
        if not isinstance(holdout, Folds):
            groups = None if rows.groups is None else rows.group_codes[1]
            y = (
                labels.values.argmax(axis=0)
                if len(labels.values) > 1
                else labels.values[0] + labels.target.center
            )
            folds, count = folds_of_splitter(holdout, rows.size, y, groups)
            if groups is None:
                warn_of_lopsided_folds(labels, folds, count)
            return cls(folds, count)
        rule = FoldRule(holdout.n, settings.seed)
        if rows.groups is None:
            return cls(rule.deal(range(rows.size), None, rows.spelling), holdout.n)
        values, codes = rows.group_codes
        rule = rule.for_groups(Levels("groups", values), sum_by(codes, None, len(values)))
        return cls(gather(rule.deal_groups(values), codes), holdout.n)


def require_lessons(
    settings: Settings, rows: int, weighted_rows: int, target: Target | None
) -> None:
    """Refuse rows that teach nothing. `target` is None if no row of positive weight has a label."""
    if not rows:
        raise CatfoldError("the table has 0 rows, so there is nothing to fit. Give at least one.")
    if not weighted_rows:
        raise CatfoldError("sample_weight is zero in every row. Give some rows a positive weight.")
    if settings.needs_target and target is None:
        raise CatfoldError(
            "the target is all missing, or labelled only where the weight is zero. Give labels."
        )
    if "woe" in settings.feature_names and target and target.kind != "binary" and not target.rates:
        raise CatfoldError(
            "weight of evidence needs a binary target, or rates from 0 to 1 with their counts as "
            "weights. Name the event in `positive`, or make the target 0 and 1."
        )
    if settings.statistic != "mean" and target and target.kind == "multiclass":
        raise CatfoldError(
            f"statistic={settings.statistic!r} needs numbers, but the target has classes. "
            "Use 'mean'."
        )


def require_two_folds(labelled: Floats, rows: int) -> None:
    """`labelled` is the weight of labelled rows in each fold."""
    if len(labelled) > 1 and np.count_nonzero(labelled) < 2:
        raise CatfoldError(
            f"the labels of these {rows:,} sample(s) all lie in one fold or group, which would "
            "have "
            "nothing to learn from. Give more labelled rows or groups, or use cv=None."
        )
