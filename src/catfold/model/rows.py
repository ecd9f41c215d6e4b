"""Training rows as a fit takes them, and the holdout that they get."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catfold.holdouts.copies import Copies
from catfold.holdouts.earlier import EarlierRows
from catfold.holdouts.folds import FoldRule, folds_of_splitter
from catfold.holdouts.hazards import warn_of_lopsided_folds
from catfold.holdouts.repeats import find_copies, sample_positions
from catfold.holdouts.times import Moments
from catfold.holdouts.visible import OtherRows, VisibleRows
from catfold.kernels import threads
from catfold.kernels.arrays import (
    Codes,
    Column,
    Floats,
    Key,
    Mask,
    Take,
    gather,
    ordinary,
    sum_by,
    to_arrow,
    to_numpy,
)
from catfold.kernels.limits import require_tally_room
from catfold.keys.distinct import distinct
from catfold.keys.levels import Levels
from catfold.keys.several import Words
from catfold.keys.values import is_list
from catfold.keys.vocabulary import Coder
from catfold.model.plan import Plan
from catfold.tallies.measure import Measure, Terms
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts
from catfold.tallies.target import Labels


@dataclass(frozen=True)
class Rows:
    coder: Coder
    take: Take  # of any column of the table
    measure: Measure
    y: Column | None = None  # None if the features use no labels
    weight: Floats | None = None
    groups: Column | None = None
    typed: Mapping[str, Column] = field(default_factory=dict)  # the times and the covariates
    moments: Moments | None = None

    @property
    def size(self) -> int:
        return self.coder.size

    @cached_property
    def labels(self) -> Labels | None:
        return None if self.y is None else self.measure.labels(self.y, self.weight)

    @cached_property
    def group_codes(self) -> tuple[pa.Array, Codes]:
        return distinct(self.groups, "groups", self.coder.spelling)

    def in_time(self, plan: Plan) -> Rows:
        """With their moments, under `Past`. Pending rows weigh nothing."""

        def unlabelled() -> Mask | bool:
            return self.y is None or to_numpy(ordinary(self.y).is_null(nan_is_null=True))

        if plan.past is None:
            return self
        try:
            moments = Moments.of(plan.past, self.typed, unlabelled)
        except plan.passed_over:
            return self
        weight = self.weight
        if moments.pending is not None:
            weight = np.where(moments.pending, 0.0, 1.0 if weight is None else weight)
        return replace(self, moments=moments, weight=weight)

    def tallies(
        self, keys: list[Key], known: Tallies, terms: Terms | None, split: Split
    ) -> Tallies:
        """`known`, which has the levels, with the sums of these keys."""
        counts, labelled = dict(known.counts), dict(known.labelled)
        groups = Split() if self.groups is None else split  # only their folds have own counts

        def add_up(key: Key) -> None:
            codes, size = self.coder.codes[key], known.vocabulary.size(key)
            if terms:
                require_tally_room(key, size, len(terms.sums), split.count)
                labelled[key] = tally = terms.tally(codes, size, split.folds, split.count)
            if terms and terms.weight is None:  # every row is labelled and counts once
                total = tally.total.weight[0]
                counts[key] = Counts(total, total, tally.weight if groups is split else None)
            else:
                each = self.measure.rows(self.weight)
                counts[key] = Counts.of(codes, self.weight, size, each, groups.folds, groups.count)

        threads.spread(add_up, keys, self.size)
        return replace(known, counts=counts, labelled=labelled)

    def copies(self, plan: Plan, population: int) -> Copies | None:
        """The rows that belong together, judged by these: a whole table, or the sample of one."""
        if not self.size or self.labels is None:
            return None
        chosen = sample_positions(population) if population == self.size else np.arange(self.size)
        ids, codes = None, {}
        if self.groups is not None:
            ids = self.group_codes[0].take(to_arrow(self.group_codes[1][chosen]))
        for name in plan.columns_read:
            if (name,) in self.coder.codes:
                codes[name] = gather(self.coder.codes[name,], chosen)
            else:
                cells = self.take(name, chosen)
                cells = Words(name).array(cells) if is_list(cells.type) else cells
                codes[name] = distinct(cells, name, plan.spelling)[1]
        others = [name for name in plan.others if name not in codes]
        labels = self.labels.take(chosen)
        return find_copies(codes, others, lambda x: self.take(x, chosen), labels, ids, population)


@dataclass(frozen=True)
class Split:
    """A holdout, laid over particular rows: folds, the rows that each may see, or neither."""

    folds: Codes | None = None
    count: int = 1
    visible: VisibleRows | None = None

    @classmethod
    def of(cls, plan: Plan, rows: Rows, labels: Labels | None) -> Split:
        """For a whole table."""
        holdout = plan.holdout
        if holdout is None:
            return cls()
        if rows.moments:
            return cls(visible=EarlierRows.in_time(rows.moments))
        if isinstance(holdout, str):
            if holdout == "loo":
                return cls(visible=OtherRows(rows.size))
            return cls(visible=EarlierRows.shuffled(rows.size, plan.seed))
        if (rule := plan.fold_rule) is None:
            assert labels
            groups = None if rows.groups is None else rows.group_codes[1]
            values = labels.values
            y = values.argmax(axis=0) if len(values) > 1 else values[0] + labels.target.center
            folds, count = folds_of_splitter(holdout, rows.size, y, groups)
            if groups is None:
                warn_of_lopsided_folds(labels, folds, count)
            return cls(folds, count)
        if rows.groups is not None:
            groups, codes = rows.group_codes
            rule = rule.for_groups(Levels("groups", groups), sum_by(codes, None, len(groups)))
        return cls.by_rule(rule, rows, range(rows.size))

    @classmethod
    def by_rule(cls, rule: FoldRule | None, rows: Rows, positions: range | Codes) -> Split:
        """For the rows at these positions of a table."""
        if rule is None:
            return cls()
        if rows.groups is None:
            return cls(rule.deal(positions), rule.count)
        groups, codes = rows.group_codes
        return cls(gather(rule.deal_groups(groups), codes), rule.count)
