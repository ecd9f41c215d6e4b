"""Rows that are one row in truth, and so must share a fold.

Resampling copies rows, and a copy in another fold shows a row its own label. In a table of counts,
a cell's row of one class would show it the opposite.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from catfold.errors import LeakageWarning, warn
from catfold.kernels.arrays import Codes, Column, Floats, sort_by_code, sum_by, to_arrow, to_numpy
from catfold.keys.distinct import distinct
from catfold.keys.values import Spelling
from catfold.keys.vocabulary import pack

# The columns that carry what `Copies.together` gives. No column of a user's has such a name.
GROUP, WEIGHT = "\0group", "\0weight"


@dataclass(frozen=True)
class Copies:
    columns: tuple[str, ...]  # in which the rows that belong together are equal
    # They are the rows of one cell of a table of counts, one for each class, and not copies.
    by_class: bool = False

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
                "sample_weight, or give each row's original in `groups`: its own number, if the "
                "repeats are natural."
            )


def _pairs(left: Codes, right: Codes) -> Codes:
    return distinct(pack(left, right), "", Spelling())[1]
