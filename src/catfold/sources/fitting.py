"""Fitting rows that are in memory: codes, tallies, lookup tables, then training values."""

from dataclasses import replace

import numpy as np

from catfold.errors import CatfoldError
from catfold.holdouts.folds import Folds
from catfold.holdouts.hazards import warn_of_small_folds
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Key, Numbers, gather, sum_by
from catfold.kernels.limits import require_room, require_tally_room, require_width
from catfold.keys.vocabulary import Vocabulary
from catfold.model.model import Model
from catfold.model.orders import with_orders
from catfold.model.overlap import Fingerprint
from catfold.model.plan import Plan
from catfold.model.rows import Rows, Split, require_lessons
from catfold.model.sample import Sample, draw, sample_size
from catfold.model.sample_fit import SampleFit
from catfold.model.settings import Settings
from catfold.sources.job import Job
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import Labels, warn_if_class_codes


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
    require_width(len(plan.fields) * outputs_each)
    require_room(rows.size * training, len(plan.fields) * outputs_each)

    codes = {} if codes is None else codes
    vocabulary = Vocabulary({}, settings.spelling).learn(plan.keys, rows.columns, codes, rows.size)
    most_sampled = sample_size(plan)  # before any field is left out, as it must be for batches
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
        study = SampleFit.of(
            settings, plan, Sample.of(settings, plan, rows, codes, labels, split, chosen, rows.size)
        )
        plan = study.plan
        vocabulary = vocabulary.learn(plan.keys, rows.columns, codes, rows.size)
    if training and (settings.holdout == "loo" or split.folds is not None):
        levels = max(map(vocabulary.size, plan.keys))
        folds = None if split.folds is None else split.count
        warn_of_small_folds(folds, settings.masking_noise, levels / rows.size)

    tallies = Tallies(vocabulary.only(plan.keys), {}, {}, labels.target if labels else None)
    tallies = with_orders(settings, plan, tallies, rows.columns)
    job = Job.of(
        settings, plan, tallies, rows, labels, codes, split if training else Split(), training
    )
    return _run(job, plan, study)


def _run(job: Job, plan: Plan, study: SampleFit | None) -> tuple[Model, dict[str, Numbers]]:
    """Do the job for every field, and put the parts together."""
    settings, codes, folds, rows = job.settings, job.codes, job.split.folds, job.rows.size
    # The largest go first, so that the threads finish together.
    by_size = sorted(plan.fields, key=lambda field: -job.tallies.vocabulary.size(field.key))
    cells = job.split.count * job.tallies.vocabulary.size(by_size[0].key)
    done = dict(zip(by_size, threads.spread(job.run, by_size, max(rows, cells)), strict=True))
    parts = [done[field] for field in plan.fields]
    tallies = replace(
        job.tallies,
        counts={key: counts for part in parts for key, counts in part.counts.items()},
        labelled={key: tally for part in parts for key, tally in part.labelled.items()},
    )
    outputs = [output for part in parts for output in part.outputs]
    values = {name: column for part in parts for name, column in part.values.items()}
    for output in study.outputs(settings, tallies, folds is not None) if study else []:
        outputs.append(output.for_new_rows())
        if job.training:
            values[output.name] = output.training_values(codes, folds)
    fingerprint = None if settings.holdout is None else _fingerprint(job, plan, tallies)
    return Model(settings, plan, tallies, tuple(outputs), fingerprint), values


def _fingerprint(job: Job, plan: Plan, tallies: Tallies) -> Fingerprint:
    # Crosses that were found say nothing that their parts do not.
    keys = [field.key for field in plan.fields if field.gain is None]
    keys.sort(key=lambda key: -tallies.vocabulary.size(key))
    counts = tallies.counts[keys[0]].rows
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
