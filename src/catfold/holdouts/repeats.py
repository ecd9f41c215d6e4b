"""Telling from a sample whether equal rows are copies, cells of a table of counts, or natural.

Natural repeats teach each other as any rows do, and are by far the commonest. So the others must
show a signature that chance, a strong signal and a label that follows a key all lack.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catfold.holdouts.copies import Copies
from catfold.holdouts.folds import mix
from catfold.kernels.arrays import Codes, Column, Numbers, sum_by, to_numpy
from catfold.keys.hashes import cell_hashes, cell_hashes_of, row_hashes
from catfold.keys.values import is_text
from catfold.tallies.target import Labels

FEWEST_SAMPLED = 4_000
FEWEST_TWINS = 24  # rows that equal another
LEAST_SURPRISE = 12  # minus the log of the chance that equal rows would all agree in their label
LEAST_COPIES = 0.2  # of each row of a class, on average
HEAVY_ROWS = 10  # a mean count from which one row's label moves its level


def sample_positions(rows: int) -> Codes:
    """Enough rows to hold some 200 pairs, if each row of the table has one copy."""
    size = max(FEWEST_SAMPLED, 20 * math.isqrt(rows))
    if rows <= 1.5 * size:
        return np.arange(rows)
    drawn = np.sort(mix(np.arange(size), 0) * rows >> 31)
    positions: Codes = drawn[np.diff(drawn, prepend=-1) > 0]
    return positions


def find_copies(
    keys: Mapping[str, Codes],
    others: Sequence[str],
    read: Callable[[str], Column],
    labels: Labels,
    ids: Column | None,
    population: int,
) -> Copies | None:
    """From a sample: its codes, a way to `read` its `others` columns, and the column of `Folds`."""
    least, size = 2 if labels.counted else FEWEST_TWINS, labels.values.shape[1]
    taught = np.arange(size) if labels.weight is None else np.flatnonzero(labels.weight)
    # Rows may have been given ids after they were copied, so a column of those is not compared.
    parts: dict[str, Numbers] = {
        name: codes
        for name, codes in keys.items()
        if codes.max() < size - 1 or _kinds(codes) < size
    }
    whole_rows, encoded = len(parts) == len(keys), list(parts)
    if not parts or len(twins := _repeated(taught, content := row_hashes(parts.values()))) < least:
        return None
    id_hashes = None if ids is None else cell_hashes(ids)
    if id_hashes is not None and _kinds(id_hashes) < size:
        return None  # the user has said which rows belong together
    label = np.unique(row_hashes(labels.values.view(np.uint64)), return_inverse=True)[1]
    for name in others:
        hashes = cell_hashes_of(read, name)
        if hashes is None:
            whole_rows = False
        elif _kinds(hashes) == size and _may_be_id(column := read(name)):
            is_ours = id_hashes is not None and np.array_equal(hashes, id_hashes)
            whole_rows &= is_ours or _numbers_rows(column, population)
        elif not _restates(hashes, label):
            content, parts[name] = row_hashes([content, hashes]), hashes
            if len(twins := _repeated(twins, content)) < least:
                return None
    compared = {name: part[taught] for name, part in parts.items()}
    share = size / population
    sample = _Sample(labels.take(taught), label[taught], content[taught], compared, share)
    if whole_rows and sample.are_cells(len(twins)):
        return Copies(tuple(parts), by_class=True)
    return Copies(tuple(parts)) if sample.are_resampled(encoded, whole_rows) else None


@dataclass(frozen=True)
class _Sample:
    labels: Labels
    label: Codes
    content: Numbers
    parts: Mapping[str, Numbers]  # the hashes or codes that `content` is made of
    share: float  # of the table

    def are_cells(self, twins: int) -> bool:
        """Whether equal rows are the counts of one cell, with a row for each class."""
        weight, rows = self.labels.weight, len(self.label)
        if weight is None or self.labels.target.kind == "continuous":
            return False
        one_a_class = _kinds(row_hashes([self.content, self.label])) == rows
        if self.labels.counted:
            return bool(one_a_class or weight.mean() >= HEAVY_ROWS)
        return bool(one_a_class and twins >= LEAST_COPIES * self.share * rows and np.ptp(weight))

    def are_resampled(self, encoded: list[str], whole_rows: bool) -> bool:
        """Unless `whole_rows` were compared, equal ones may differ elsewhere."""
        _, member, sets, sizes = np.unique(self.content, True, True, True)
        mixed = np.count_nonzero(sum_by(sets, self.label != self.label[member][sets], 0))
        agree = max(_pair_share(self.label), 1e-9)
        if -math.log(agree) * (sizes - 1).sum() < LEAST_SURPRISE:
            return False
        conflicts = mixed / (1 - agree ** (sizes - 1)).sum()  # over those that chance would give
        coincidence = math.prod(map(_pair_share, self.parts.values()))
        if conflicts > 1 / 3 or _pair_share(self.content) <= 2 * coincidence:
            return False

        alike = row_hashes([self.content, self.label])
        _, kind, counts = np.unique(alike, return_inverse=True, return_counts=True)
        company, classes = counts[kind] - 1, self._classes()
        rows = sum_by(classes, None, 0)
        repeated = sum_by(classes, company > 0, 0) / rows
        most, fewest = repeated.argmax(), repeated.argmin()
        copies = company[classes == most].mean()
        # Resampling copies rows evenly, where nature repeats a few rows very often.
        even = copies + 1 <= 3 * rows[most] / _kinds(alike[classes == most])
        if copies < LEAST_COPIES * self.share or not even:
            return False
        # Oversampling copies some classes and leaves one alone.
        if repeated[most] > 3 * repeated[fewest] * max(rows[most] / rows[fewest], 1):
            return bool(conflicts <= 1 / 4)
        # A bootstrap copies all. So does a price list, but there one key settles the row.
        finest = max(encoded, key=lambda name: _kinds(self.parts[name]))
        rest = [part for name, part in self.parts.items() if name != finest]
        rich = len(rest) >= 3 and _kinds(row_hashes(rest)) >= len(sizes) / 4
        one_key = _kinds(self.parts[finest]) > 0.95 * len(sizes)
        nearly_all = np.mean(company > 0) >= 1 - math.exp(-0.75 * self.share)
        if conflicts > 1 / 10:
            return bool(whole_rows and rich and nearly_all)
        bootstrapped = nearly_all and not one_key and copies <= 3 * self.share
        return bool(whole_rows and (rich or bootstrapped))

    def _classes(self) -> Codes:
        """For numbers, the fifths of their distinct values."""
        classes = self.label
        if self.labels.target.kind == "continuous":
            values, rank = np.unique(self.labels.values[0], return_inverse=True)
            classes = rank * 5 // len(values)
        found: Codes = np.unique(classes, return_inverse=True)[1]
        return found


def _repeated(rows: Codes, content: Numbers) -> Codes:
    """Those of `rows` that equal another of them."""
    rows = rows[np.argsort(content[rows])]
    same = np.append(content[rows[1:]] == content[rows[:-1]], False)[: len(rows)]
    found: Codes = rows[same | np.roll(same, 1)]
    return found


def _kinds(values: Numbers) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + 1


def _pair_share(values: Numbers) -> float:
    """The chance that two rows are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return float((counts * (counts - 1)).sum() / max(len(values) * (len(values) - 1), 1))


def _may_be_id(column: Column) -> bool:
    return bool(pa.types.is_integer(column.type) or is_text(column.type))


def _numbers_rows(column: Column, population: int) -> bool:
    """Whether it is a row number, as a table gets when it is saved, or numbered and then split."""
    try:
        return bool(np.ptp(to_numpy(column.cast(pa.int64()))) < 2 * population)
    except pa.ArrowException:
        return False


def _restates(hashes: Numbers, label: Codes) -> bool:
    """Whether the column is the label again, which would make any equal rows agree."""
    return _kinds(hashes) == int(label.max()) + 1 == _kinds(row_hashes([hashes, label]))
