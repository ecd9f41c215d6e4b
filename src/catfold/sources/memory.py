"""Rows in memory. Each field is added up when its turn comes, and encoded at once."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError
from catfold.features.feature import Need
from catfold.features.field import Field
from catfold.features.output import Noise, Output
from catfold.fit import Source
from catfold.holdouts.copies import Copies
from catfold.holdouts.folds import within_groups
from catfold.holdouts.row_sums import RowSumsInMemory
from catfold.kernels.arrays import Codes, Column, Floats, Key, Numbers, sum_by, take, whole
from catfold.kernels.limits import require_room, require_tally_room, require_width
from catfold.keys.number import numbers_in
from catfold.keys.values import is_number
from catfold.keys.vocabulary import Vocabulary
from catfold.model.amounts import with_amounts
from catfold.model.checks import (
    BEYOND_CHANCE,
    are_same_numbers,
    follows_target,
    numbers_are_target,
    require_lessons,
    require_two_folds,
)
from catfold.model.orders import with_declared
from catfold.model.overlap import Fingerprint
from catfold.model.periods import with_periods
from catfold.model.plan import Plan, reserved_columns
from catfold.model.rows import Rows, Split
from catfold.model.sample import Sample, draw
from catfold.tallies.measure import Terms
from catfold.tallies.tallies import LabelledRows, Tallies
from catfold.tallies.target import warn_if_class_codes


class Memory(Source):
    """After a fit for training, `values` has each output for these rows."""

    holds_rows = True

    def __init__(self, rows: Rows, label_name: str | None = None) -> None:
        self.rows, self.size, self.label_name = rows, rows.size, label_name
        self.codes = rows.coder.codes
        self.values: dict[str, Numbers] = {}
        self.split = Split()
        self.terms: Terms | None = None
        self.seen: RowSumsInMemory | None = None

    def check(self, plan: Plan, training: bool) -> None:
        rows = self.rows
        if Need.ALL_ROWS in plan.needs and rows.weight is not None:
            raise CatfoldError(
                f"{plan.needs[Need.ALL_ROWS]} cannot use sample_weight. Remove it, or use 'mean'."
            )
        for name in reserved_columns(plan.holdout, plan.by):
            if self._is_label(name):
                raise follows_target(name)
        self.noise = Noise(plan.seed)
        self.labels = labels = rows.labels
        numbers = [part.source for part in plan.parts.values() if part.reads_numbers]
        for name in (*numbers, *plan.covariates * (Need.BINS in plan.needs)):
            if plan.target is None and self._holds_label(name):
                raise numbers_are_target(name)
        teaches = labels and (labels.weight is None or labels.weight.any())
        weighs = rows.weight is None or bool(rows.weight.any())
        require_lessons(plan, weighs, labels.target if labels and teaches else None)
        if labels and plan.measure.target_type == "auto":
            warn_if_class_codes(labels)
        outputs_each = len(labels.values) if labels else 1
        require_width(len(plan.fields) * outputs_each)
        require_room(rows.size * training, len(plan.fields) * outputs_each)
        vocabulary = rows.coder.learn(plan.keys)
        folds = plan.fold_rule.count if training and plan.fold_rule else 0
        for key in plan.keys if labels else []:
            require_tally_room(key, vocabulary.size(key), outputs_each, folds)

    def _is_label(self, name: str) -> bool:
        """By its values, since a Series that was only made from a column has its name too."""
        rows = self.rows
        if rows.y is None or (name != self.label_name and rows.size < BEYOND_CHANCE):
            return False
        sizes = min(rows.size, BEYOND_CHANCE), rows.size  # the first rows usually settle it
        return all(whole(rows.take(name, np.arange(n))).equals(whole(rows.y[:n])) for n in sizes)

    def _holds_label(self, name: str) -> bool:
        """The same numbers or, if y has its name, in the same order, as after a logarithm."""
        rows = self.rows
        if rows.y is None or not (is_number(rows.y.type) or rows.y.type == pa.bool_()):
            return False
        some = np.linspace(0, rows.size - 1, min(rows.size, 2_000)).astype(np.intp)
        both = rows.take(name, some), take(rows.y, some)
        pairs = np.array([numbers_in(cells, name) for cells in both])
        pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
        ranks = [np.unique(own, return_inverse=True)[1] for own in pairs]
        return are_same_numbers(*pairs) or (name == self.label_name and are_same_numbers(*ranks))

    def inside_groups(self, plan: Plan) -> Collection[Key]:
        groups = self.rows.group_codes[1]
        return {field.key for field in plan.fields if within_groups(self.codes[field.key], groups)}

    def copies(self, plan: Plan) -> Copies | None:
        return self.rows.copies(plan, self.rows.size)

    def keep_together(self, plan: Plan, copies: Copies) -> None:
        rows, everything = self.rows, np.arange(self.rows.size)
        groups, weight = copies.together(
            lambda name: rows.take(name, everything), rows.y, rows.weight, rows.groups
        )
        self.rows = replace(rows, groups=groups, weight=weight)
        if Need.ALL_ROWS not in plan.needs:  # which take no weights, so every copy keeps its own
            self.labels = self.rows.labels

    def sample(self, plan: Plan, size: int) -> Sample | None:
        assert self.labels
        chosen = draw(np.arange(self.rows.size), size, plan.seed)
        self.split = Split.of(plan, self.rows, self.labels)
        return Sample.of(plan, self.rows, self.labels, self.split, chosen, self.rows.size)

    def add_up(self, plan: Plan, training: bool) -> Tallies:
        coder, labels = self.rows.coder, self.labels
        if not training:
            self.split = Split()
        elif not plan.needs_sample:  # else the sample's is kept: a splitter may not repeat itself
            self.split = Split.of(plan, self.rows, labels)
        split = self.split
        tallies = with_declared(plan, Tallies(coder.learn(plan.keys)), coder.read)
        rows, terms = self.rows, Terms.of_labels(labels) if labels else None
        self.terms, self.folds = terms, split.count
        tallies, amounts = with_amounts(plan, rows, with_periods(plan, rows, tallies, terms))
        if split.visible:
            # No more is added up for every single row than its features read.
            squares, uneven = (
                x in plan.needs or plan.noise > 0 for x in (Need.ROW_SQUARES, Need.ROW_WEIGHTS)
            )
            measures = (amounts if plan.past else {}) | ({None: terms} if terms else {})
            read = {name: own.only(squares, uneven) for name, own in measures.items()}
            each, uneven = rows.measure.rows(rows.weight), Need.ROW_WEIGHTS in plan.needs
            self.seen = RowSumsInMemory.start(
                split.visible, read, rows.weight, each, self.codes, uneven
            )
        if labels is None:
            return tallies
        if split.folds is not None:
            require_two_folds(_labelled_by_fold(split.folds, labels.weight), coder.size)
        held = LabelledRows(labels, self.codes, split.folds, split.count)
        return replace(tallies, target=labels.target, rows=held)

    def tally(self, field: Field, tallies: Tallies) -> Tallies:
        return self.rows.tallies(field.chain, tallies, self.terms, self.split)

    def find(self, plan: Plan, vocabulary: Vocabulary) -> None:
        rows, numbers = self.rows, plan.reader(self.rows.typed)

        def read(name: str) -> Column:
            return rows.coder.read(name) if (name,) in rows.coder.codes else numbers(name)

        self.codes = vocabulary.find(plan.numeric_keys, read, rows.size) | self.codes

    def emit(self, outputs: list[Output]) -> None:
        seen = self.seen and self.seen.for_field()
        folds, read = self.split.folds, self.rows.coder.read
        for x in outputs:
            self.values[x.name] = x.training_values(self.codes, folds, self.noise, seen, read)

    def fingerprint(self, plan: Plan, tallies: Tallies) -> Fingerprint:
        # Crosses that were found say nothing that their parts do not.
        keys = [field.key for field in plan.fields if field.gain is None]
        keys.sort(key=lambda key: -tallies.vocabulary.size(key))
        counts = tallies.counts[keys[0]].rows
        if self.rows.weight is not None:
            counts = sum_by(self.codes[keys[0]], None, len(counts))
        return Fingerprint.of(keys[:16], counts, self.codes, plan.others, self.rows.take)


def _labelled_by_fold(folds: Codes, weight: Floats | None) -> Floats:
    """Enough of the weight in each fold to tell whether two have any. The first rows usually do."""
    head = sum_by(folds[:100], None if weight is None else weight[:100], 2)
    return head if np.count_nonzero(head) > 1 else sum_by(folds, weight, 2)
