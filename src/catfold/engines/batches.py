"""Fitting rows that come a batch at a time, with the values that one table in memory gives.

Memory grows with the levels. There is a pass for the tallies and, before it, a survey if groups
must be counted or a sample drawn.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from catfold.core import threads
from catfold.core.arrays import Codes, Key, Numbers, gather, sum_by, to_arrow
from catfold.core.holdout.dealer import Dealer
from catfold.core.holdout.folds import Folds
from catfold.core.job import training_values
from catfold.core.ledger import Ledger
from catfold.core.levels.levels import Levels
from catfold.core.levels.vocabulary import Vocabulary
from catfold.core.model import Model
from catfold.core.noise import Noise
from catfold.core.plan import Plan, Subject
from catfold.core.rows import Rows, Split
from catfold.core.settings import Settings
from catfold.core.target import warn_if_class_codes
from catfold.core.together.sample import draw, sample_size
from catfold.core.together.study import Study
from catfold.core.updating import ledger_of, model_of


class Batches(Protocol):
    """A table that can be read more than once, in the same order."""

    def tables(self, purpose: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, with those of the labels, the weights and the holdout."""

    def rows(self, table: pa.Table) -> Rows: ...


@dataclass(frozen=True)
class Trained:
    """A model that still has the tables of its folds, and the way that rows are dealt into them."""

    model: Model
    dealer: Dealer | None

    def encoder(self) -> Callable[[Rows], dict[str, Numbers]]:
        """A function that gives the training values of each batch in turn."""
        noise, start = Noise(self.model.settings.seed), 0

        def encode(rows: Rows) -> dict[str, Numbers]:
            nonlocal start
            codes, folds = (
                self.model.ledger.vocabulary.find(self.model.plan.keys, rows.columns, rows.size),
                _split(self.dealer, rows, start).folds,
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
    guard: Callable[[Ledger], None] | None = None,
) -> Trained:
    """`guard` sees the ledger as it grows, and may refuse it."""
    holdout = settings.holdout
    dealer = Dealer(holdout.n, settings.seed) if isinstance(holdout, Folds) else None
    study = None
    if settings.needs_sample or (dealer and holdout.by is not None):
        survey = _Survey(settings, plan, dealer)
        for table in source.tables("Sampling", [*plan.sources, *plan.covariates]):
            survey.add(table, source.rows(table))
        if survey.groups is not None:
            if not plan.grouped:
                plan = plan.without_grouped(settings, survey.inside_groups.__contains__)
            dealer = dealer and dealer.for_groups(*survey.groups)
        if settings.needs_sample and survey.sample is not None:
            rows = source.rows(survey.sample)
            split = (
                Split()
                if dealer is None
                else Split(dealer.deal(survey.positions, rows.groups, rows.spelling), dealer.count)
            )
            study = Study.of_rows(settings, plan, rows, split, survey.size)
            plan = study.plan if study else plan
    dealer = dealer if training else None
    batches = map(source.rows, source.tables("Learning", plan.sources))
    ledger = add_up(settings, plan, batches, dealer, guard, first_fit=True)
    ledger.check(settings)
    joint = study.outputs(settings, ledger, dealer is not None) if study else []
    return Trained(model_of(settings, plan, ledger, joint), dealer)


def add_up(
    settings: Settings,
    plan: Plan,
    batches: Iterable[Rows],
    dealer: Dealer | None = None,
    guard: Callable[[Ledger], None] | None = None,
    first_fit: bool = False,
) -> Ledger:
    """One ledger for all batches. Ledgers of like size merge, so many levels stay linear in
    time.
    """
    stack: list[Ledger] = []
    start = 0
    for rows in batches:
        ledger = ledger_of(settings, plan, rows, _split(dealer, rows, start))
        if (
            first_fit
            and not start
            and settings.target_kind == "auto"
            and (labels := rows.labels(settings))
        ):
            warn_if_class_codes(labels)
        start += rows.size
        while stack and 4 * ledger.size >= stack[-1].size:
            ledger = stack.pop().merge(ledger, settings)
        stack.append(ledger)
        if guard:
            guard(ledger)
    ledger = stack.pop() if stack else Ledger(Vocabulary({}, settings.spelling), {}, {})
    while stack:
        ledger = stack.pop().merge(ledger, settings)
    return ledger


def _split(dealer: Dealer | None, rows: Rows, start: int) -> Split:
    if dealer is None:
        return Split()
    return Split(
        dealer.deal(range(start, start + rows.size), rows.groups, rows.spelling), dealer.count
    )


class _Survey:
    """The sample, the sizes of groups while they are few, and the subjects that lie within
    groups.
    """

    def __init__(self, settings: Settings, plan: Plan, dealer: Dealer | None) -> None:
        self.settings, self.dealer = settings, dealer
        self.most, self.size = sample_size(plan) if settings.needs_sample else 0, 0
        self.sample: pa.Table | None = None
        self.positions: Codes = np.empty(0, np.int64)
        self.groups: tuple[Levels, Numbers] | None = None
        self.inside_groups: list[Subject] = [] if plan.grouped else list(plan.subjects)
        self.pairs = Vocabulary({}, settings.spelling)

    def add(self, table: pa.Table, rows: Rows) -> None:
        if self.most and rows.size:
            self._add_to_sample(table)
        if rows.groups is not None and self.dealer:
            self._count_groups(rows, self.dealer)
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

    def _count_groups(self, rows: Rows, dealer: Dealer) -> None:
        levels, sizes = self.groups or (Levels("groups", pa.nulls(0), rows.spelling), np.empty(0))
        if len(levels) <= dealer.few_groups:
            values, codes = rows.group_codes
            levels, places = levels.extend(values)
            sizes = np.pad(sizes, (0, len(levels) - len(sizes))) + sum_by(
                gather(places, codes), None, len(levels)
            )
        self.groups = levels, sizes

    def _check_nesting(self, rows: Rows) -> None:
        """A subject lies within groups for as long as crossing it with them adds no level."""
        group: Key = ("\0groups",)
        keys = [subject.key + group for subject in self.inside_groups]
        if keys:
            found = Vocabulary({}, rows.spelling).learn(
                keys, {**rows.columns, group[0]: rows.groups}, {}, rows.size
            )
            size = (merged := self.pairs.merge(found)[0]).size
            self.inside_groups = [
                s for s in self.inside_groups if size(s.key + group) == size(s.key)
            ]
            self.pairs = merged.only(subject.key + group for subject in self.inside_groups)
