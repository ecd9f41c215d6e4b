"""Fitting rows that are in memory: codes, tallies, lookup tables, then training values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from catfold.core import threads
from catfold.core.arrays import Codes, Floats, Key, Numbers, gather, sum_by
from catfold.core.features.build import build_outputs
from catfold.core.features.smoothed import Smoothed
from catfold.core.features.visible import VisibleInMemory, visible_values
from catfold.core.ledger import Ledger
from catfold.core.levels.vocabulary import Vocabulary
from catfold.core.limits import require_room, require_tally_room, require_width
from catfold.core.model import Fingerprint, Model
from catfold.core.noise import Noise, target_deviation
from catfold.core.orders import with_orders
from catfold.core.output import Output
from catfold.core.plan import Plan, Subject
from catfold.core.rows import Rows, Split, require_lessons, require_two_folds
from catfold.core.settings import Settings
from catfold.core.stats.quantile import SortedLabels
from catfold.core.stats.tally import Counts, Tally, Terms
from catfold.core.target import Labels, warn_if_class_codes
from catfold.core.together.sample import Sample, draw, sample_size
from catfold.core.together.study import Study
from catfold.errors import CatfoldError, LeakageWarning, warn


def fit(
    settings: Settings,
    plan: Plan,
    rows: Rows,
    training: bool,
    codes: dict[Key, Codes] | None = None,
) -> tuple[Model, dict[str, Numbers]]:
    """The model and, if `training`, each output for these rows under the holdout.

    `codes`, if given, receives each row's code under each key.
    """
    labels = checked_labels(settings, rows)
    outputs_each = len(labels.values) if labels else 1
    width = len(plan.subjects) * outputs_each
    require_width(width)
    require_room(rows.size * training, width)
    codes = {} if codes is None else codes
    vocabulary = Vocabulary({}, settings.spelling).learn(plan.keys, rows.columns, codes, rows.size)
    most_sampled = sample_size(plan)
    if rows.groups is not None and not plan.grouped:
        groups = rows.group_codes[1]
        plan = plan.without_grouped(settings, lambda s: within_groups(codes[s.key], groups))
    split = (
        Split.of(settings, rows, labels)
        if labels and (training or settings.needs_sample)
        else Split()
    )
    for key in plan.keys if labels else []:
        require_tally_room(key, vocabulary.size(key), outputs_each, split.count * training)
    study = None
    if labels and settings.needs_sample:
        chosen = draw(np.arange(rows.size), most_sampled, settings.seed)
        sample = Sample.of(settings, plan, rows, codes, labels, split, chosen, rows.size)
        study = Study.of(settings, plan, sample)
        plan = study.plan
        vocabulary = vocabulary.learn(plan.keys, rows.columns, codes, rows.size)
    split = split if training else Split()
    ledger = Ledger(vocabulary.only(plan.keys), {}, {}, labels.target if labels else None)
    ledger = with_orders(settings, plan, ledger, rows.columns)
    if training and settings.holdout == "loo" and not settings.noise:
        warn(
            "with cv='loo', a tree model can read each row's label back from its value. "
            "Use folds, or add noise.",
            LeakageWarning,
        )

    terms = Terms.of(labels, split.folds, split.count) if labels else None
    if terms and split.folds is not None:
        require_two_folds(labelled_by_fold(split.folds, terms.weight), rows.size)
    job = _Job(settings, ledger, rows, terms, codes, split, training, plan.grouped)
    if labels and settings.quantile is not None:
        job = replace(
            job, sorted_labels=SortedLabels.of(labels, settings.quantile, split.folds, split.count)
        )
    if terms and split.sight:
        spread = settings.spread or bool(settings.noise)
        job = replace(job, overall_seen=terms.add_up(split.sight.adder(None), spread))
    # The largest go first, so that the threads finish together.
    by_size = sorted(plan.subjects, key=lambda subject: -vocabulary.size(subject.key))
    done = dict(zip(by_size, threads.spread(job.run, by_size, rows.size), strict=True))
    parts = [done[subject] for subject in plan.subjects]
    ledger = replace(
        ledger,
        counts={key: counts for part in parts for key, counts in part.counts.items()},
        tallies={key: tally for part in parts for key, tally in part.tallies.items()},
    )
    outputs = [output for part in parts for output in part.outputs]
    fingerprint = None if settings.holdout is None else Fingerprint.of(codes, plan.keys, rows.size)
    values = {name: column for part in parts for name, column in part.values.items()}
    for output in study.outputs(settings, ledger, split.folds is not None) if study else []:
        outputs.append(output.for_new_rows())
        if training:
            values[output.name] = output.training_values(codes, split.folds)
    return Model(settings, plan, ledger, tuple(outputs), fingerprint), values


def checked_labels(settings: Settings, rows: Rows) -> Labels | None:
    """The labels, if the features use any, once the rows are known to teach something."""
    if rows.groups is not None and settings.row_by_row:
        raise CatfoldError(
            f"cv={settings.cv!r} cannot keep `groups` together. Use folds with them."
        )
    if settings.quantile is not None and rows.weight is not None:
        raise CatfoldError(
            f"statistic={settings.statistic!r} cannot use sample_weight. Remove it, or use 'mean'."
        )
    labels = rows.labels(settings)
    weight = labels.weight if labels else None
    require_lessons(
        settings,
        rows.size,
        rows.size if rows.weight is None else int(np.count_nonzero(rows.weight)),
        labels.target if labels and (weight is None or weight.any()) else None,
    )
    if labels and settings.target_kind == "auto":
        warn_if_class_codes(labels)
    return labels


def labelled_by_fold(folds: Codes, weight: Floats | None) -> Floats:
    """Enough of the weight in each fold to tell whether two have any. The first rows usually do."""
    head = sum_by(folds[:100], None if weight is None else weight[:100], 2)
    return head if np.count_nonzero(head) > 1 else sum_by(folds, weight, 2)


def within_groups(codes: Codes, groups: Codes) -> bool:
    """Whether every level lies in a single group. The first rows usually settle it."""
    group_of = np.empty(codes.max() + 1, groups.dtype)
    for rows in (slice(5_000), slice(None)):
        group_of[codes[rows]] = groups[rows]
        if not np.array_equal(gather(group_of, codes[rows]), groups[rows]):
            return False
    return True


@dataclass(frozen=True)
class _Part:
    """What one subject adds to the model."""

    counts: Mapping[Key, Counts]
    tallies: Mapping[Key, Tally]
    outputs: list[Output]
    values: dict[str, Numbers]


@dataclass(frozen=True)
class _Job:
    """Takes one subject from codes to values, so that only its own fold tables are held."""

    settings: Settings
    ledger: Ledger
    rows: Rows
    terms: Terms | None
    codes: Mapping[Key, Codes]
    split: Split
    training: bool
    grouped: bool
    sorted_labels: SortedLabels | None = None
    overall_seen: Tally | None = None  # what each row sees of all levels, if it has a sight

    def run(self, subject: Subject) -> _Part:
        settings, counts, tallies = self.settings, {}, {}
        for key in subject.chain:
            codes, size = self.codes[key], self.ledger.vocabulary.size(key)
            counts[key], tally = tally_key(
                key, codes, size, self.rows.weight, self.terms, settings.spread
            )
            if tally:
                tallies[key] = tally
        ledger = replace(self.ledger, counts=counts, tallies=tallies)
        quantiles = (self.sorted_labels, self.codes) if self.sorted_labels else None
        outputs, smoothed = build_outputs(settings, ledger, subject, self.grouped, quantiles)
        values, noise = self._row_by_row(outputs, smoothed), Noise(settings.seed)
        for output in outputs if self.training else []:
            if output.name not in values:
                values[output.name] = training_values(output, self.codes, self.split.folds, noise)
        totals = {key: tally.total() for key, tally in tallies.items()}
        return _Part(counts, totals, [output.for_new_rows() for output in outputs], values)

    def _row_by_row(self, outputs: list[Output], smoothed: list[Smoothed]) -> dict[str, Numbers]:
        if not (self.split.sight and self.terms and self.overall_seen):
            return {}
        settings, values = self.settings, {}
        visible = VisibleInMemory(
            self.split.sight,
            self.terms,
            self.rows.weight,
            self.codes,
            settings.spread,
            self.overall_seen,
        )
        for output, row, (column,) in visible_values(settings, outputs, smoothed, visible):
            if output.noise is not None:
                deviation = settings.noise * target_deviation(self.overall_seen)[row, 0]
                column = Noise(settings.seed).add(output.name, column, deviation)
            values[output.name] = column.astype(output.dtype, copy=False)
        return values


def tally_key(
    key: Key, codes: Codes, size: int, weight: Floats | None, terms: Terms | None, spread: bool
) -> tuple[Counts, Tally | None]:
    if terms is None:
        return Counts.of(codes, weight, size), None
    require_tally_room(key, size, *terms.fold_squares.shape)
    tally = terms.tally(codes, size, spread)
    if terms.weight is not None:
        return Counts.of(codes, weight, size), tally
    total = tally.weight.sum(axis=0)  # every row is labelled and counts once
    return Counts(total, total), tally


def training_values(
    output: Output,
    codes: Mapping[Key, Codes],
    folds: Codes | None,
    noise: Noise,
) -> Numbers:
    """One output for training rows, with their noise."""
    values = output.training_values(codes, folds)
    if output.noise is None:
        return values
    return noise.add(
        output.name, values, output.noise[0] if folds is None else gather(output.noise, folds)
    )
