"""Rows that come a batch at a time, with the values that one table in memory gives.

Memory grows with the levels. There is a pass for the tallies and, before it, a survey if groups
must be counted or a sample drawn.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from catfold.fit import Source
from catfold.holdouts.copies import Copies
from catfold.holdouts.folds import FoldRule
from catfold.kernels.arrays import Codes, Column, Key, gather, sum_by, take_rows
from catfold.kernels.limits import require_width
from catfold.keys.levels import Levels
from catfold.keys.vocabulary import Coder, Vocabulary
from catfold.model.amounts import with_amounts
from catfold.model.orders import with_declared
from catfold.model.periods import with_periods
from catfold.model.plan import Plan
from catfold.model.rows import Rows, Split
from catfold.model.sample import Sample, draw, sample_size
from catfold.tallies.measure import Terms
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import warn_if_class_codes

_GROUP = "\0groups"


class Batches(Source):
    """A table that can be read more than once, in the same order."""

    grouped = False  # its rows have groups
    rule: FoldRule | None = None  # by which the training rows were dealt
    _survey: _Survey | None = None
    _guesses_target = False  # as only a first fit does

    @abstractmethod
    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, with those of the labels, the weights and the holdout."""

    @abstractmethod
    def rows(self, table: pa.Table) -> Rows: ...

    def guard(self, tallies: Tallies) -> None:
        """Sees the tallies as they grow, and may refuse them."""
        return

    def check(self, plan: Plan, training: bool) -> None:
        self.grouped = plan.has_groups
        self._guesses_target = plan.measure.target_type == "auto"
        self.most_sampled = sample_size(plan) if plan.needs_sample else 0

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        """A subclass gives the rows their new groups."""
        self.grouped, self._survey = True, None

    def inside_groups(self, plan: Plan) -> Collection[Key]:
        survey = self._surveyed(plan, [field.key for field in plan.fields])
        return survey.inside_groups if survey.size else ()

    def sample(self, plan: Plan, size: int) -> Sample | None:
        survey = self._surveyed(plan)
        if survey.sample is None:
            return None
        rows = self.rows(survey.sample)
        split = Split.by_rule(survey.rule, rows, survey.positions)
        return Sample.drawn(plan, rows, split, survey.size)

    def add_up(self, plan: Plan, training: bool) -> Tallies:
        """Tallies of like size merge, so that many levels stay linear in time."""
        if training and plan.fold_rule:
            self.rule = self._surveyed(plan).rule if self.grouped else plan.fold_rule
            self.folds = plan.fold_rule.count
        stack, start = list[Tallies](), 0
        for rows in map(self.rows, self.tables("Learning", plan.columns_read)):
            tallies = tallies_of(plan, rows, self.split(rows, start))
            if self._guesses_target and not start and rows.labels:
                warn_if_class_codes(rows.labels)
            start += rows.size
            del rows  # with its codes, before more memory is taken
            while stack and 4 * tallies.size >= stack[-1].size:
                tallies = stack.pop().merge(tallies, plan.measure)
            stack.append(tallies)
            self.guard(tallies)
        self.size = start
        tallies = stack.pop() if stack else plan.no_tallies
        while stack:
            tallies = stack.pop().merge(tallies, plan.measure)
        return tallies

    def split(self, rows: Rows, start: int) -> Split:
        """Of the batch that begins at row `start`."""
        return Split.by_rule(self.rule, rows, range(start, start + rows.size))

    def _surveyed(self, plan: Plan, nested: Sequence[Key] = ()) -> _Survey:
        if self._survey is None:
            self._survey = _Survey(plan, self.most_sampled, nested)
            for table in self.tables("Sampling", [*plan.columns_read, *plan.covariates]):
                self._survey.add(table, self.rows(table))
        return self._survey


def tallies_of(plan: Plan, rows: Rows, split: Split) -> Tallies:
    """Of one batch, which may be empty or have no labels."""
    labels = None if rows.y is None or rows.y.null_count == rows.size else rows.labels
    tallies = Tallies(rows.coder.learn(plan.keys), target=labels.target if labels else None)
    require_width(len(plan.keys) * (len(labels.values) if labels else 1))
    terms = Terms.of_labels(labels) if labels else None
    tallies = with_periods(plan, rows, rows.tallies(plan.keys, tallies, terms, split), terms)
    return with_declared(plan, with_amounts(plan, rows, tallies)[0], rows.coder.read)


class _Survey:
    """The sample, the sizes of groups while they are few, and the keys that lie within groups."""

    def __init__(self, plan: Plan, most: int, nested: Sequence[Key]) -> None:
        self.seed, self.most = plan.seed, most
        self.size = 0
        self.sample: pa.Table | None = None
        self.positions: Codes = np.empty(0, np.int64)
        self.groups, self.sizes = Levels("groups", pa.nulls(0), plan.spelling), np.empty(0)
        self.by_hash = plan.fold_rule
        self.inside_groups, self.pairs = nested, Vocabulary({}, plan.spelling)

    @property
    def rule(self) -> FoldRule | None:
        rule = self.by_hash
        return rule.for_groups(self.groups, self.sizes) if rule and len(self.sizes) else rule

    def add(self, table: pa.Table, rows: Rows) -> None:
        if self.most and rows.size:
            positions = np.append(self.positions, np.arange(self.size, self.size + rows.size))
            kept = draw(positions, self.most, self.seed)
            held = len(self.positions)  # only the new rows that are kept join them
            new = take_rows(table, kept[kept >= held] - held)
            places = np.where(kept < held, kept, held + np.cumsum(kept >= held) - 1)
            self.sample = take_rows(pa.concat_tables([self.sample, new]) if held else new, places)
            self.positions = positions[kept]
        if rows.groups is not None and self.by_hash and len(self.groups) <= self.by_hash.few_groups:
            values, codes = rows.group_codes
            self.groups, places = self.groups.extend(values)
            added = sum_by(gather(places, codes), None, len(self.groups))
            self.sizes = np.pad(self.sizes, (0, len(added) - len(self.sizes))) + added
        if self.inside_groups:
            self._check_nesting(rows)
        self.size += rows.size

    def _check_nesting(self, rows: Rows) -> None:
        """A key lies within groups for as long as crossing it with them adds no level."""

        def read(name: str) -> Column:
            return rows.groups if name == _GROUP else rows.coder.read(name)

        coder = Coder(read, rows.size, self.pairs.spelling)
        merged = self.pairs.merge(coder.learn([(*key, _GROUP) for key in self.inside_groups]))[0]
        size = merged.size
        self.inside_groups = [x for x in self.inside_groups if size((*x, _GROUP)) == size(x)]
        self.pairs = merged.only((*key, _GROUP) for key in self.inside_groups)
