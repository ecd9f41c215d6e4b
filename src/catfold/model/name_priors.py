"""What a level's name says of its effect, before it has a row.

A name is a vector of 3-grams, and its prior is that vector times weights. Those are a ridge
regression of the levels' means, in which a level counts as far as its mean can be trusted.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.kernels.arrays import TINY, Codes, Floats, to_arrow
from catfold.keys.contents import level_contents
from catfold.keys.names import Grams, names_of

# The budget of a column.
MOST_LETTERS = 1_000_000  # of the commonest names, from which the weights are learned
MOST_GRAMS, MOST_WEIGHTS = 100_000, 500_000  # the second is grams x classes
TRIAL_LEVELS, TRIAL_CELLS = 4_000, 12_000  # the second is levels x classes

# The bar, on levels that the weights were not learned from.
FEWEST_LEVELS = 20
LEAST_Z = 3.0
LEAST_GAIN = 0.003  # share of the squared error

ROWS_AN_ID = 3  # at most; the commonest levels may be placeholders, and are not judged
PLACEHOLDERS = 3
ONE_WIDTH = 0.85  # the share of names

PARTS = 3  # of the levels in a trial, each predicted from the others
STEPS = 4  # of conjugate gradients, which go on from the last visit's weights
# The penalty is the strength times one of these. Levels of one row each show no strength.
PENALTIES, MOST_STRENGTH = np.array([0.1, 0.5, 3.0]), 8.0


class _Design:
    """Some levels by their grams."""

    def __init__(self, levels: Codes, names: list[str], numbered: bool, outputs: int) -> None:
        from scipy.sparse import csr_array

        self.levels = levels
        self.grams, shares = Grams.learn(names, numbered, min(MOST_GRAMS, MOST_WEIGHTS // outputs))
        starts = np.searchsorted(shares.rows, np.arange(len(names) + 1)).astype(np.int32)
        cells = shares.values, shares.grams.astype(np.int32), starts
        self.matrix: Any = csr_array(cells, (len(names), len(self.grams)))
        self.turned, self.squares = self.matrix.T, self.matrix.power(2).T

    def solve(self, trust: Floats, sums: Floats, penalty: Floats, weights: Floats) -> Floats:
        """A few steps toward the weights of each column. `sums` are the means times `trust`."""
        left = self.turned @ (sums - trust * (self.matrix @ weights)) - penalty * weights
        scale = 1 / (self.squares @ trust + penalty)
        direction, last = np.zeros_like(weights), np.inf
        for _ in range(STEPS):
            size = np.einsum("gc,gc,gc->c", left, left, scale)
            direction, last = left * scale + size / (last + TINY) * direction, size
            change = self.turned @ (trust * (self.matrix @ direction)) + penalty * direction
            step = size / (np.einsum("gc,gc->c", direction, change) + TINY)
            weights = weights + step * direction
            left -= step * change
        return weights


class Names:
    """Those of one column's levels in the sample, which all views share. It reads no label."""

    def __init__(self, levels: pa.Array, rows: Floats, outputs: int, given: bool) -> None:
        """Unless the user has `given` the column, it must pass a trial."""
        self.levels, self.rows, self.outputs, self.given = levels, rows, outputs, given
        # Serial ids follow the order of a file, which may be that of its labels.
        usual = np.sort(rows)[:-PLACEHOLDERS]
        repeat = usual[usual > ROWS_AN_ID].sum() > usual.sum() / 2
        self.numbered = given or bool(repeat)
        self.shuffled = np.argsort(level_contents(levels), kind="stable")
        tried = self.shuffled[: min(TRIAL_LEVELS, max(TRIAL_CELLS // outputs, FEWEST_LEVELS))]
        rare = rows <= ROWS_AN_ID
        are_ids = not given and _are_serial(
            levels.take(to_arrow(tried[rare[tried]])), self.numbered
        )
        self.teach = ~(rare & are_ids)
        self.can_teach = given or np.count_nonzero(self.teach) >= FEWEST_LEVELS
        self._tried = tried

    @cached_property
    def tried(self) -> _Design:
        return _Design(self._tried, self._names(self._tried), self.numbered, self.outputs)

    @cached_property
    def learned(self) -> _Design:
        if len(self.tried.levels) == len(self.levels):
            return self.tried
        order = self.shuffled[np.argsort(-self.rows[self.shuffled], kind="stable")]
        names, letters = list[str](), 0
        while len(names) < len(order) and letters < MOST_LETTERS:
            names += (more := self._names(order[len(names) : len(names) + 500]))
            letters += sum(map(len, more))
        return _Design(order[: len(names)], names, self.numbered, self.outputs)

    def _names(self, levels: Codes) -> list[str]:
        return names_of(self.levels.take(to_arrow(levels)), self.numbered)

    def trial(self, count: Floats, sums: Floats, strength: Floats, error: float) -> Priors | None:
        """For one view, if names predict its levels' means. `error` is its sum of squares."""
        design, strength = self.tried, strength.T
        count, sums = count[design.levels, None], sums.T[design.levels]
        doubt = 1 / (1 + count / strength)
        # What all names share, such as a prefix, must not pass by learning the typical level.
        say = doubt * self.teach[design.levels, None]
        sums = sums - count * (say * sums).sum(axis=0) / ((say * count).sum(axis=0) + TINY)
        part = np.arange(len(count)) % PARTS
        seen = (part[:, None] != np.arange(PARTS))[:, :, None, None] * np.ones((len(PENALTIES), 1))
        seen *= self.teach[design.levels, None, None, None]
        trust, trusted = ((seen * (x * doubt)[:, None, None]) for x in (count, sums))
        penalties = PENALTIES[:, None] * np.minimum(strength, MOST_STRENGTH)
        weights = design.solve(
            trust.reshape(len(count), -1),
            trusted.reshape(len(count), -1),
            np.tile(penalties.ravel(), PARTS),
            np.zeros((len(design.grams), trust[0].size)),
        )
        # (penalties, levels, outputs)
        priors = (design.matrix @ weights).reshape(trust.shape)[np.arange(len(count)), part]
        priors = priors.swapaxes(0, 1)
        gains = priors * (2 * sums - count * priors)
        best = int((gains * doubt).sum(axis=(1, 2)).argmax())
        votes = (priors[best] * sums * doubt).sum(axis=1)
        # A row gains only as far as its level's other rows leave its effect open.
        gain = (gains[best] / (1 + np.maximum(count - 1, 0) / strength) ** 2).sum()
        is_large = gain * len(self.levels) / len(count) > LEAST_GAIN * error
        if self.given or (is_large and votes.sum() > LEAST_Z * np.linalg.norm(votes)):
            return Priors(self, penalties[best], np.zeros((len(self.learned.grams), self.outputs)))
        return None


def _are_serial(levels: pa.Array, numbered: bool) -> bool:
    """Whether rare levels are codes of one width, or have little to them but their numbers."""
    names, bare = (names_of(levels, with_numbers) for with_numbers in (True, False))
    widths = np.bincount([len(name) for name in names if name.isascii()], minlength=1)
    # Where numbers are not read, what is left of the names may still be of use.
    are_numbers = 10 * len(set(bare)) < len(bare) if numbered else 2 * bare.count("") > len(bare)
    return bool(are_numbers or widths.max() > ONE_WIDTH * len(names))


@dataclass
class Priors:
    """Those of one view."""

    names: Names
    penalty: Floats  # (outputs,)
    weights: Floats  # (grams, outputs)

    def refit(self, count: Floats, sums: Floats, strength: Floats) -> Floats:
        """(outputs, levels), in which those beyond the budget have 0."""
        design, priors = self.names.learned, np.zeros_like(sums)
        count, sums = count[design.levels, None], sums.T[design.levels]
        doubt = self.names.teach[design.levels, None] / (1 + count / strength.T)
        self.weights = design.solve(count * doubt, sums * doubt, self.penalty, self.weights)
        priors[:, design.levels] = (design.matrix @ self.weights).T
        return priors
