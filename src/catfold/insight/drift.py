"""Whether new rows could be a random sample of the population that training came from.

Two tests allow for the sizes of both samples and for the number of levels. A chi-square test
compares the samples over bins. The bins depend only on the two samples' joint counts, so rare
levels raise no false alarm. The unseen rows are compared with the Good-Turing estimate: as many as
there were rows alone in their level.
"""

from dataclasses import replace
from math import erfc, pi, sqrt
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.core.arrays import UNSEEN, Codes, Floats, sum_by
from catfold.core.ledger import Ledger
from catfold.core.levels.vocabulary import Vocabulary
from catfold.core.model import Model
from catfold.core.plan import Subject
from catfold.core.settings import Settings
from catfold.errors import CatfoldError
from catfold.insight.wording import level_names

FALSE_ALARMS = 0.001
LEAST_EXPECTED = 8  # rows of the smaller sample in a bin
MOVERS = 3


def counting(model: Model) -> Model:
    """A model that reads the columns which the user chose, and only counts their levels."""
    model.plan.require_subjects("compare")
    own = model.settings
    settings = Settings(
        "FrequencyEncoder", trim=own.trim, ignore_case=own.ignore_case, n_jobs=own.n_jobs
    )
    subjects = tuple(subject for subject in model.plan.subjects if subject.gain is None)
    return Model(settings, replace(model.plan, subjects=subjects), model.ledger, ())


def drift_table(model: Model, new: Ledger) -> pa.Table:
    """A row for each subject of a `counting` model."""
    if not new.size:
        raise CatfoldError(
            "the table has 0 rows, so there is nothing to compare. Give at least one."
        )
    vocabulary, codes = model.ledger.vocabulary.merge(new.vocabulary)
    entries = []
    for subject in model.plan.subjects:
        key, size = subject.key, vocabulary.size(subject.key)
        before, now = (
            model.ledger.counts[key].padded(size).rows,
            new.counts[key].regroup(codes[key], size).rows,
        )
        entries.append(_compare(subject, vocabulary, before, now))
    return pa.Table.from_pylist(entries)


def _compare(
    subject: Subject, vocabulary: Vocabulary, before: Floats, now: Floats
) -> dict[str, Any]:
    trained, rows = before.sum(), now.sum()
    last = subject.key[-1]
    absent = vocabulary.levels[last,].missing
    missing = (vocabulary.members(subject.key)[last] == absent) & (absent != UNSEEN)
    unseen, alone = now[before == 0].sum(), np.count_nonzero(before == 1)
    chance, shift = _chi_square(before, now)
    p_value = min(1.0, 2 * min(chance, _unseen_chance(unseen, rows, before)))
    excess = abs(unseen / rows - alone / trained) if p_value < FALSE_ALARMS else 0.0
    return {
        "column": subject.name,
        "drifted": bool(p_value < FALSE_ALARMS),
        "shift": max(shift, excess),
        "p_value": p_value,
        "unseen_share": unseen / rows,
        "expected_unseen_share": alone / trained,
        "missing_share": now[missing].sum() / rows,
        "expected_missing_share": before[missing].sum() / trained,
        "moved_most": _movers(subject, vocabulary, before / trained, now / rows),
    }


def _chi_square(before: Floats, now: Floats) -> tuple[float, float]:
    """The chance of so large a difference, and the share of rows that moved beyond chance."""
    trained, rows = before.sum(), now.sum()
    share = rows / (trained + rows)
    bins = _bins(before + now, LEAST_EXPECTED / min(share, 1 - share))
    totals, found = sum_by(bins, before + now, 0), sum_by(bins, now, 0)
    if (freedom := len(totals) - 1) < 1:
        return 1.0, 0.0
    gap, variance = found - totals * share, totals * share * (1 - share)
    # The Wilson-Hilferty cube root makes a chi-square nearly normal.
    spread = 2 / (9 * freedom)
    z = (((gap**2 / variance).sum() / freedom) ** (1 / 3) - 1 + spread) / sqrt(spread)
    by_chance = np.sqrt(2 / pi * variance * (1 - totals / totals.sum())).sum()
    return _tail(z), max(float(np.abs(gap).sum() - by_chance), 0.0) / (2 * rows * (1 - share))


def _bins(totals: Floats, least: float) -> Codes:
    """A bin for each level of `least` rows. Smaller ones share a bin with those of about
    their size.
    """
    small = totals < least
    band = np.log2(np.maximum(totals[small], 1)).astype(np.intp)
    merged, filled, count = [], 0.0, 0
    for rows in sum_by(band, totals[small], 0):
        merged.append(count)
        filled += rows
        if filled >= least:
            filled, count = 0.0, count + 1
    bins = np.cumsum(~small) - 1 + count
    bins[small] = np.minimum(merged, max(count - 1, 0)).astype(np.intp)[band]
    return bins


def _unseen_chance(unseen: float, rows: float, before: Floats) -> float:
    """Of this many unseen rows or more. A few rows' grace covers a training set without
    rare levels.
    """
    scale = rows / before.sum()
    alone, pairs = np.count_nonzero(before == 1) + 1, np.count_nonzero(before == 2) + 1
    expected = scale * alone + 0.5
    variance = expected + scale**2 * (alone + 2 * pairs)
    # Square roots, because the count is skewed.
    return _tail(2 * (sqrt(unseen) - sqrt(expected)) * sqrt(expected / variance))


def _tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def _movers(subject: Subject, vocabulary: Vocabulary, before: Floats, now: Floats) -> str:
    moved = np.abs(now - before)
    top = np.argpartition(-moved, min(MOVERS, len(moved) - 1))[:MOVERS]
    top = top[np.argsort(-moved[top], kind="stable")]
    top = top[moved[top] > 0]
    names = level_names(vocabulary, subject.key, top)
    return "; ".join(
        f"{name} {before[at]:.2%} -> {now[at]:.2%}" for name, at in zip(names, top, strict=True)
    )
