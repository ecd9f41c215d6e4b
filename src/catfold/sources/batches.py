"""Fitting rows that come a batch at a time, with the values that one table in memory gives.

Memory grows with the levels. There is a pass for the tallies and, before it, a survey if groups
must be counted or a sample drawn.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from catfold.fit import model_of, tallies_of
from catfold.holdouts.folds import Folds
from catfold.holdouts.noise import Noise
from catfold.holdouts.rule import FoldRule
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Key, Numbers, gather, sum_by, to_arrow
from catfold.keys.levels import Levels
from catfold.keys.vocabulary import Vocabulary
from catfold.model.model import Model
from catfold.model.plan import Field, Plan
from catfold.model.rows import Rows, Split
from catfold.model.sample import draw, sample_size
from catfold.model.sample_fit import SampleFit
from catfold.model.settings import Settings
from catfold.sources.job import training_values
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import warn_if_class_codes


class Batches(Protocol):
    """A table that can be read more than once, in the same order."""

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, with those of the labels, the weights and the holdout."""

    def rows(self, table: pa.Table) -> Rows: ...


@dataclass(frozen=True)
class Trained:
    """A model that still has the tables of its folds, and the way that rows are dealt into them."""

    model: Model
    rule: FoldRule | None

    def encoder(self) -> Callable[[Rows], dict[str, Numbers]]:
        """A function that gives the training values of each batch in turn."""
        noise, start = Noise(self.model.settings.seed), 0

        def encode(rows: Rows) -> dict[str, Numbers]:
            nonlocal start
            codes, folds = (
                self.model.tallies.vocabulary.find(self.model.plan.keys, rows.columns, rows.size),
                _split(self.rule, rows, start).folds,
            )
            start += rows.size
            outputs = self.model.outputs
            values = threads.spread(
                lambda output: training_values(output, codes, folds, noise), outputs, rows.size
            )
            return {output.name: column for output, column in zip(outputs, values, strict=True)}

        return encode


def fit(
    settings: Settings,
    plan: Plan,
    source: Batches,
    training: bool,
    guard: Callable[[Tallies], None] | None = None,
) -> Trained:
    """`guard` sees the tallies as it grows, and may refuse it."""
    holdout = settings.holdout
    rule = FoldRule(holdout.n, settings.seed) if isinstance(holdout, Folds) else None
    study = None
    if settings.needs_sample or (rule and holdout.by is not None):
        survey = _Survey(settings, plan, rule)
        for table in source.tables("Sampling", [*plan.columns_read, *plan.covariates]):
            survey.add(table, source.rows(table))
        if survey.groups is not None:
            if not plan.grouped:
                plan = plan.without_grouped(settings, survey.inside_groups.__contains__)
            rule = rule and rule.for_groups(*survey.groups)
        if settings.needs_sample and survey.sample is not None:
            rows = source.rows(survey.sample)
            split = (
                Split()
                if rule is None
                else Split(rule.deal(survey.positions, rows.groups, rows.spelling), rule.count)
            )
            study = SampleFit.of_rows(settings, plan, rows, split, survey.size)
            plan = study.plan if study else plan
    rule = rule if training else None
    batches = map(source.rows, source.tables("Learning", plan.columns_read))
    tallies = add_up(settings, plan, batches, rule, guard, first_fit=True)
    tallies.check(settings)
    joint = study.outputs(settings, tallies, rule is not None) if study else []
    return Trained(model_of(settings, plan, tallies, joint), rule)


def add_up(
    settings: Settings,
    plan: Plan,
    batches: Iterable[Rows],
    rule: FoldRule | None = None,
    guard: Callable[[Tallies], None] | None = None,
    first_fit: bool = False,
) -> Tallies:
    """One tallies for all batches. Ledgers of like size merge, so many levels stay linear in
    time.
    """
    stack: list[Tallies] = []
    start = 0
    for rows in batches:
        tallies = tallies_of(settings, plan, rows, _split(rule, rows, start))
        if (
            first_fit
            and not start
            and settings.target_kind == "auto"
            and (labels := rows.labels(settings))
        ):
            warn_if_class_codes(labels)
        start += rows.size
        while stack and 4 * tallies.size >= stack[-1].size:
            tallies = stack.pop().merge(tallies, settings)
        stack.append(tallies)
        if guard:
            guard(tallies)
    tallies = stack.pop() if stack else Tallies(Vocabulary({}, settings.spelling), {}, {})
    while stack:
        tallies = stack.pop().merge(tallies, settings)
    return tallies


def _split(rule: FoldRule | None, rows: Rows, start: int) -> Split:
    if rule is None:
        return Split()
    return Split(rule.deal(range(start, start + rows.size), rows.groups, rows.spelling), rule.count)


class _Survey:
    """The sample, the sizes of groups while they are few, and the fields that lie within
    groups.
    """

    def __init__(self, settings: Settings, plan: Plan, rule: FoldRule | None) -> None:
        self.settings, self.rule = settings, rule
        self.most, self.size = sample_size(plan) if settings.needs_sample else 0, 0
        self.sample: pa.Table | None = None
        self.positions: Codes = np.empty(0, np.int64)
        self.groups: tuple[Levels, Numbers] | None = None
        self.inside_groups: list[Field] = [] if plan.grouped else list(plan.fields)
        self.pairs = Vocabulary({}, settings.spelling)

    def add(self, table: pa.Table, rows: Rows) -> None:
        if self.most and rows.size:
            self._add_to_sample(table)
        if rows.groups is not None and self.rule:
            self._count_groups(rows, self.rule)
            self._check_nesting(rows)
        self.size += rows.size

    def _add_to_sample(self, table: pa.Table) -> None:
        table = table.cast(
            pa.schema(
                [
                    f.with_type(pa.large_string()) if f.type == pa.string_view() else f
                    for f in table.schema
                ]
            )
        )
        positions = np.concatenate([self.positions, np.arange(self.size, self.size + len(table))])
        kept = draw(positions, self.most, self.settings.seed)
        table = table if self.sample is None else pa.concat_tables([self.sample, table])
        self.sample, self.positions = table.take(to_arrow(kept)), positions[kept]

    def _count_groups(self, rows: Rows, rule: FoldRule) -> None:
        levels, sizes = self.groups or (Levels("groups", pa.nulls(0), rows.spelling), np.empty(0))
        if len(levels) <= rule.few_groups:
            values, codes = rows.group_codes
            levels, places = levels.extend(values)
            sizes = np.pad(sizes, (0, len(levels) - len(sizes))) + sum_by(
                gather(places, codes), None, len(levels)
            )
        self.groups = levels, sizes

    def _check_nesting(self, rows: Rows) -> None:
        """A field lies within groups for as long as crossing it with them adds no level."""
        group: Key = ("\0groups",)
        keys = [field.key + group for field in self.inside_groups]
        if keys:
            found = Vocabulary({}, rows.spelling).learn(
                keys, {**rows.columns, group[0]: rows.groups}, {}, rows.size
            )
            size = (merged := self.pairs.merge(found)[0]).size
            self.inside_groups = [
                s for s in self.inside_groups if size(s.key + group) == size(s.key)
            ]
            self.pairs = merged.only(field.key + group for field in self.inside_groups)
