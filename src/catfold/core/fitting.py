"""Fitting rows that are in memory: codes, tallies, lookup tables, then training values."""

from dataclasses import replace

import numpy as np

from catfold.core import threads
from catfold.core.arrays import Codes, Key, Numbers, gather, sum_by
from catfold.core.holdout.folds import Folds
from catfold.core.holdout.hazards import warn_of_small_folds
from catfold.core.job import Job
from catfold.core.ledger import Ledger
from catfold.core.levels.vocabulary import Vocabulary
from catfold.core.limits import require_room, require_tally_room, require_width
from catfold.core.model import Model
from catfold.core.orders import with_orders
from catfold.core.overlap import Fingerprint
from catfold.core.plan import Plan
from catfold.core.rows import Rows, Split, require_lessons
from catfold.core.settings import Settings
from catfold.core.target import Labels, warn_if_class_codes
from catfold.core.together.sample import Sample, draw, sample_size
from catfold.core.together.study import Study
from catfold.errors import CatfoldError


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
    require_width(len(plan.subjects) * outputs_each)
    require_room(rows.size * training, len(plan.subjects) * outputs_each)

    codes = {} if codes is None else codes
    vocabulary = Vocabulary({}, settings.spelling).learn(plan.keys, rows.columns, codes, rows.size)
    most_sampled = sample_size(plan)  # before any subject is left out, as it must be for batches
    if rows.groups is not None and not plan.grouped:
        groups = rows.group_codes[1]
        plan = plan.without_grouped(settings, lambda s: within_groups(codes[s.key], groups))
    # The column of `Folds` may only number the rows, but `groups` say which belong together.
    has_groups = rows.groups is not None and not settings.holdout_columns
    minds_copies = settings.minds_copies(training) and not has_groups
    if labels and minds_copies and (copies := rows.copies(plan, codes, labels, rows.size)):
        copies.warn(shared := isinstance(settings.holdout, Folds))
        if shared:
            rows, plan = rows.with_together(copies), plan.with_together(copies.by_class)
            # Quantiles take no weights, so there every copy keeps its own.
            labels = labels if settings.quantile is not None else rows.labels(settings)
    split, study = Split(), None
    if labels and (training or settings.needs_sample):
        split = Split.of(settings, rows, labels)
    for key in plan.keys if labels else []:
        require_tally_room(key, vocabulary.size(key), outputs_each, split.count * training)

    if labels and settings.needs_sample:
        chosen = draw(np.arange(rows.size), most_sampled, settings.seed)
        study = Study.of(
            settings, plan, Sample.of(settings, plan, rows, codes, labels, split, chosen, rows.size)
        )
        plan = study.plan
        vocabulary = vocabulary.learn(plan.keys, rows.columns, codes, rows.size)
    if training and (settings.holdout == "loo" or split.folds is not None):
        levels = max(map(vocabulary.size, plan.keys))
        folds = None if split.folds is None else split.count
        warn_of_small_folds(folds, settings.masking_noise, levels / rows.size)

    ledger = Ledger(vocabulary.only(plan.keys), {}, {}, labels.target if labels else None)
    ledger = with_orders(settings, plan, ledger, rows.columns)
    job = Job.of(
        settings, plan, ledger, rows, labels, codes, split if training else Split(), training
    )
    return _run(job, plan, study)


def _run(job: Job, plan: Plan, study: Study | None) -> tuple[Model, dict[str, Numbers]]:
    """Do the job for every subject, and put the parts together."""
    settings, codes, folds, rows = job.settings, job.codes, job.split.folds, job.rows.size
    # The largest go first, so that the threads finish together.
    by_size = sorted(plan.subjects, key=lambda subject: -job.ledger.vocabulary.size(subject.key))
    cells = job.split.count * job.ledger.vocabulary.size(by_size[0].key)
    done = dict(zip(by_size, threads.spread(job.run, by_size, max(rows, cells)), strict=True))
    parts = [done[subject] for subject in plan.subjects]
    ledger = replace(
        job.ledger,
        counts={key: counts for part in parts for key, counts in part.counts.items()},
        tallies={key: tally for part in parts for key, tally in part.tallies.items()},
    )
    outputs = [output for part in parts for output in part.outputs]
    values = {name: column for part in parts for name, column in part.values.items()}
    for output in study.outputs(settings, ledger, folds is not None) if study else []:
        outputs.append(output.for_new_rows())
        if job.training:
            values[output.name] = output.training_values(codes, folds)
    fingerprint = None if settings.holdout is None else _fingerprint(job, plan, ledger)
    return Model(settings, plan, ledger, tuple(outputs), fingerprint), values


def _fingerprint(job: Job, plan: Plan, ledger: Ledger) -> Fingerprint:
    # Crosses that were found say nothing that their parts do not.
    keys = [subject.key for subject in plan.subjects if subject.gain is None]
    keys.sort(key=lambda key: -ledger.vocabulary.size(key))
    counts = ledger.counts[keys[0]].rows
    if job.rows.weight is not None:
        counts = sum_by(job.codes[keys[0]], None, len(counts))
    return Fingerprint.of(keys[:16], counts, job.codes, plan.others, job.rows.take)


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


def within_groups(codes: Codes, groups: Codes) -> bool:
    """Whether every level lies in a single group. The first rows usually settle it."""
    group_of = np.empty(codes.max() + 1, groups.dtype)
    for rows in (slice(5_000), slice(None)):
        group_of[codes[rows]] = groups[rows]
        if not np.array_equal(gather(group_of, codes[rows]), groups[rows]):
            return False
    return True
