"""Rows that are one row in truth, and so must share a fold.

Resampling copies rows, and a copy in another fold shows a row its own label. Rows also repeat
naturally, and those teach each other as any rows do. A sample tells which it is.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.core.arrays import Codes, Column, Floats, Numbers, sum_by, to_arrow, to_numpy
from catfold.core.holdout.folds import mix
from catfold.core.levels.distinct import distinct
from catfold.core.levels.hashes import cell_hashes, row_hashes
from catfold.core.levels.values import Spelling
from catfold.core.levels.vocabulary import pack
from catfold.core.stats.quantile import sort_by_code
from catfold.core.target import Labels
from catfold.errors import CatfoldError, LeakageWarning, warn

FEWEST_SAMPLED = 4_000
LEAST_CONFLICTS = 12  # sets of equal rows in which chance would give different labels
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


@dataclass(frozen=True)
class Copies:
    columns: tuple[str, ...]  # in which the rows that belong together are equal
    # They are the rows of one cell of a table of counts, one for each class, and not copies.
    by_class: bool = False

    @classmethod
    def find(
        cls,
        keys: Mapping[str, Codes],
        others: Sequence[str],
        read: Callable[[str], Column],
        labels: Labels,
        ids: Column | None,
        population: int,
    ) -> "Copies | None":
        """From a sample: its codes, a way to `read` its `others` columns, and its groups."""
        least, size = 2 if labels.counted else 2 * LEAST_CONFLICTS, labels.values.shape[1]
        taught = np.arange(size) if labels.weight is None else np.flatnonzero(labels.weight)
        content, parts = row_hashes(keys.values()), dict[str, Numbers](keys)
        if len(twins := _repeated(taught, content)) < least:
            return None
        label = np.unique(row_hashes(labels.values.view(np.uint64)), return_inverse=True)[1]
        id_hashes = None if ids is None else cell_hashes(ids)
        if id_hashes is not None and _kinds(id_hashes) < size:
            return None  # the user has said which rows belong together
        for name in others:
            try:
                column = read(name)
                hashes = cell_hashes(column)
            except (CatfoldError, pa.ArrowException):
                continue  # cells that cannot be compared
            is_id = id_hashes is not None and np.array_equal(hashes, id_hashes)
            if is_id or _numbers_rows(column, hashes, population) or _restates(hashes, label):
                continue
            content, parts[name] = row_hashes([content, hashes]), hashes
            if len(twins := _repeated(twins, content)) < least:
                return None
        if labels.weight is not None and labels.target.kind != "continuous":
            weight = labels.weight[taught]
            one_a_class = not len(_repeated(twins, row_hashes([content, label])))
            if labels.counted:
                by_class = one_a_class or weight.mean() >= HEAVY_ROWS
            else:  # the table must show that it is one of counts
                common = len(twins) / len(taught) >= LEAST_COPIES * size / population
                by_class = one_a_class and common and weight.max() > 1 and not (weight % 1).any()
            if by_class:
                return cls(tuple(parts), by_class=True)
        classes = np.zeros_like(label) if labels.target.kind == "continuous" else label
        resampled = _are_resampled(
            content[taught],
            label[taught],
            classes[taught],
            [part[taught] for part in parts.values()],
            size / population,
        )
        return cls(tuple(parts)) if resampled else None

    def together(
        self, read: Callable[[str], Column], y: Column, weight: Floats | None, ids: Column | None
    ) -> tuple[Column, Floats | None]:
        """Each row's group, and its weight.

        A group is named by its lowest position or id. The first copy of a row takes the weight of
        them all, so that they are one observation, and the others teach nothing.
        """
        content: Codes = np.zeros(len(y), np.int32)
        for name in self.columns:
            content = _pairs(content, distinct(read(name), name, Spelling())[1])
        order: Codes = np.arange(len(y))
        if ids is not None:
            values, codes = distinct(ids, "groups", Spelling())
            order = sort_by_code(to_numpy(pc.rank(values)).astype(np.intp)[codes])[0]
        alike = _pairs(content, distinct(y, "y", Spelling())[1])
        places, sorted_alike = sort_by_code(alike[order])
        turn = np.empty_like(content)
        turn[order[places]] = np.arange(len(y)) - np.searchsorted(sorted_alike, sorted_alike)
        if self.by_class:  # a cell's first row of each class goes together, then its second...
            content = _pairs(content, turn)
        else:
            weight = np.where(turn == 0, sum_by(alike, weight, 0)[alike], 0)
        first = order[np.unique(content[order], return_index=True)[1]][content]
        return to_arrow(first) if ids is None else values.take(to_arrow(codes[first])), weight

    def warn(self, shared: bool) -> None:
        """`shared` says whether the holdout keeps these rows together."""
        found = (
            "rows that differ only in their class and count"
            if self.by_class
            else "many exact copies of rows, as resampling makes them"
        )
        if not shared:
            warn(
                f"the table has {found}. This cv lets them see each other's labels. "
                "Give cv a number of folds, which keeps them together.",
                LeakageWarning,
            )
        elif not self.by_class:
            warn(
                f"the table has {found}. Each set of copies counts as one row and shares a fold, "
                "but they still inflate a model's offline score. Resample after encoding, use "
                "sample_weight, or give each row's original in `groups`."
            )


def _are_resampled(
    content: Numbers, label: Codes, classes: Codes, parts: list[Numbers], share: float
) -> bool:
    """Whether equal rows agree in their label, and are too many and too even to be natural."""
    _, member, sets, sizes = np.unique(content, True, True, True)
    mixed = sum_by(sets, label != label[member][sets], len(sizes)) > 0
    chance = (1 - _pair_share(label) ** (sizes - 1)).sum()
    if chance < LEAST_CONFLICTS or mixed.sum() > chance / 4:
        return False
    _, classes, rows = np.unique(classes, return_inverse=True, return_counts=True)
    company = (sizes - 1)[sets] * ~mixed[sets]
    repeated = sum_by(classes, company > 0, 0) / rows
    most, fewest = repeated.argmax(), repeated.argmin()
    own = classes == most
    copies = company[own].mean()
    # Oversampling copies some classes and leaves one alone. A bootstrap copies all, a few times.
    oversampled = repeated[most] > 3 * repeated[fewest] * max(rows[most] / rows[fewest], 1)
    bootstrap = mixed.sum() <= chance / 10 and company[classes == fewest].mean() <= 3 * share
    even = copies + 1 <= 3 * rows[most] / _kinds(content[own])
    if not (copies >= LEAST_COPIES * share and even and (oversampled or bootstrap)):
        return False
    return _pair_share(content) > 2 * math.prod(map(_pair_share, parts))  # than by coincidence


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


def _numbers_rows(column: Column, hashes: Numbers, population: int) -> bool:
    """Whether it is a row number, as a table gets when it is saved after resampling."""
    if pa.types.is_floating(column.type) or _kinds(hashes) < len(hashes):
        return False
    try:
        return bool(np.ptp(to_numpy(column.cast(pa.int64()))) < population)
    except pa.ArrowException:
        return False


def _restates(hashes: Numbers, label: Codes) -> bool:
    """Whether the column is the label again, which would make any equal rows agree."""
    return _kinds(hashes) == int(label.max()) + 1 == _kinds(row_hashes([hashes, label]))


def _pairs(left: Codes, right: Codes) -> Codes:
    return distinct(pack(left, right), "", Spelling())[1]
