"""Fitting each term's shrunken means, in turn, to what the other terms leave over."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from catfold.features.smoothing.blocks import Blocks
from catfold.features.smoothing.statistic import Mean
from catfold.kernels.arrays import TINY, Codes, Floats, gather, sum_by
from catfold.kernels.cells import sum_cells
from catfold.model.name_priors import Names, Priors
from catfold.tallies.measure import Terms
from catfold.tallies.tally import Tally
from catfold.tallies.target import Labels, Target

SWEEPS = 6
LEARNING_SWEEPS = (0, 2)  # those that learn the strengths, at three times the cost
LEAST_STRENGTH = 0.3


@dataclass
class Term:
    """A column's effects in one view. With an infinite strength they are its priors, or 0."""

    codes: Codes
    count: Floats  # (levels,)
    effects: Floats  # (outputs, levels)
    names: Names | None
    strength: Any = None  # (outputs, 1)
    priors: Priors | None = None  # if the names have passed their trial
    prior: Floats | float = 0.0  # (outputs, levels)

    @classmethod
    def of(cls, codes: Codes, size: int, labels: Labels, names: Names | None) -> Term:
        effects = np.zeros((len(labels.values), size))
        return cls(codes, sum_by(codes, labels.weight, size), effects, names)

    def visit(self, residual: Floats, labels: Labels, sweep: int) -> None:
        """Fits the effects again, and takes their change off `residual`."""
        count, weight = self.count, 1.0 if labels.weight is None else labels.weight
        if sweep in LEARNING_SWEEPS:
            own = (self.effects - self.prior)[:, None]
            tally = _tally_of(residual, labels, self.codes, len(count)).shifted(own)
            learned = Blocks(Mean(), tally).learn(None, _kind_of(labels.target)).rows[:, 0]
            self.strength = np.maximum(learned, LEAST_STRENGTH)
            sums = tally.sums[:, 0] + count * self.prior
        else:
            weighted = residual if labels.weight is None else residual * weight
            sums = np.array([sum_by(self.codes, row, len(count)) for row in weighted])
            sums += count * self.effects
        if self.names and not sweep:
            error = float((weight * residual**2).sum())
            self.priors = self.names.trial(count, sums, self.strength, error)
        if self.priors:
            self.prior = self.priors.refit(count, sums, self.strength)
            updated = self.prior + (sums - count * self.prior) / (count + self.strength)
        else:
            updated = sums / (count + self.strength)
        for row, step in zip(residual, updated - self.effects, strict=True):
            row -= gather(step, self.codes)
        self.effects = updated


def backfit(terms: list[Term], labels: Labels) -> Floats:
    """Fits the terms, and gives the intercept of each output."""
    values, weight = labels.values, labels.weight
    total = terms[0].count.sum() + TINY
    intercept: Floats = (values if weight is None else values * weight).sum(axis=1) / total
    residual = values - intercept[:, None]
    for sweep in range(SWEEPS):
        for term in terms:
            term.visit(residual, labels, sweep)
    return intercept


def _kind_of(target: Target) -> str:
    """What is left of a class is a number, but never a wild one."""
    return "continuous" if target.kind == "continuous" and not target.rates else ""


def _tally_of(residual: Floats, labels: Labels, codes: Codes, levels: int) -> Tally:
    terms = Terms.of_labels(replace(labels, target=Target(), values=residual))
    if not labels.target.rates:
        return terms.tally(codes, levels)
    # The trials behind a rate differ among themselves too.
    within = labels.values * (1 - labels.values) * (1 if labels.weight is None else labels.weight)
    squares = list(map(np.add, terms.squares, within, strict=True))
    return replace(terms, squares=squares).add_up(partial(sum_cells, None, codes, (1, levels)))
