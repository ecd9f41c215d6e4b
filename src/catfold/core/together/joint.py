"""The "joint" feature: the effects of all columns, fitted together.

Each column's shrunken means are fitted in turn to what the others leave over (backfitting), once
for each fold. Numeric columns take part, in bins, so that a level is not credited with what they
explain; their effects are then dropped, and `transform` never reads them.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from catfold.core import threads
from catfold.core.arrays import Codes, Floats, Key, gather, sum_by
from catfold.core.features.naming import float_type, safe_text
from catfold.core.ledger import Ledger
from catfold.core.output import Lookup, Output
from catfold.core.settings import Settings
from catfold.core.stats.smoothing import TINY
from catfold.core.stats.tally import Tally
from catfold.core.target import Target
from catfold.core.together.sample import Sample

SWEEPS = 6
COPY = 0.97  # a numeric column that explains this share of the target is taken for a copy of it
FIRST_STRENGTH, LEAST_STRENGTH, MOST_STRENGTH = 10.0, 0.3, 1e7


@dataclass(frozen=True)
class Joint:
    sample: Sample
    intercept: Floats  # (outputs, views): a view for each fold, then all rows
    effects: dict[Key, Floats]  # (outputs, views, levels of the sample)
    residual: Floats  # (outputs, rows), each row predicted from the other folds

    @classmethod
    def fit(cls, sample: Sample, keys: list[Key]) -> "Joint":
        # Coarse before fine, so that a nested column explains only what its parent leaves.
        keys = sorted(keys, key=lambda key: len(sample.used[key]))
        residual = sample.values.copy()

        def fit_view(view: int) -> tuple[Floats, list[Floats]]:
            seen, hidden = (
                np.flatnonzero(sample.folds != view),
                np.flatnonzero(sample.folds == view),
            )
            values, weight = (
                sample.values.take(seen, axis=1),
                None if sample.weight is None else sample.weight[seen],
            )
            terms = [
                *_without_copies(sample.bins, seen, values),
                *(sample.codes[key] for key in keys),
            ]
            sizes = [int(codes.max(initial=-1)) + 1 for codes in terms]
            intercept, effects = backfit([codes[seen] for codes in terms], sizes, values, weight)
            parts = (effect[:, codes[hidden]] for effect, codes in zip(effects, terms, strict=True))
            residual[:, hidden] -= sum(parts, intercept[:, None])
            return intercept, effects[-len(keys) :]

        views = threads.spread(fit_view, range(sample.fold_count + 1), len(sample))
        effects = {
            key: np.stack([view[1][at] for view in views], axis=1) for at, key in enumerate(keys)
        }
        return cls(sample, np.stack([view[0] for view in views], axis=1), effects, residual)

    def outputs(
        self, settings: Settings, ledger: Ledger, levels: Mapping[Key, Codes], cross_fitted: bool
    ) -> list[Output]:
        """`levels` gives the ledger's code for each level of the sample. Others add nothing."""
        target, views = ledger.target or Target(), slice(None) if cross_fitted else slice(-1, None)
        lookups: list[list[Lookup]] = [[] for _ in target.reported]
        for key, effects in self.effects.items():
            tables = np.zeros((*effects[:, views].shape[:2], ledger.vocabulary.size(key) + 1))
            tables[..., levels[key]] = effects[:, views]
            first = not lookups[0]
            if first:
                tables += self.intercept[:, views, None]
            # The sample may have lacked a class, or had another centre. Effects shift as sums do.
            shifted = Tally(np.full(tables.shape[1:], float(first)), tables, tables[..., 0])
            tables = shifted.retarget(self.sample.target, target).sums + first * target.center
            for own, table in zip(lookups, tables, strict=True):
                training = table[:-1, :-1] if cross_fitted else table[:, :-1]
                own.append(Lookup(key, table[-1].copy(), np.ascontiguousarray(training)))
        names = (
            [f"joint_{safe_text(str(label))}" for label in target.reported]
            if target.kind == "multiclass"
            else ["joint"]
        )
        return [
            Output(name, "joint", None, tuple(own), float_type(settings), additive=True)
            for name, own in zip(names, lookups, strict=True)
        ]


def _without_copies(bins: list[Codes], seen: Codes, values: Floats) -> list[Codes]:
    """A copy of the target that was left in the table would leave the categories nothing to say."""
    seen, values = seen[:5_000], values[:, :5_000]
    if not bins or not len(seen):
        return bins
    values = (
        values.clip(*np.quantile(values, [0.04, 0.96], axis=1, keepdims=True))
        if len(np.unique(values)) > 2
        else values
    )
    values = values - values.mean(axis=1, keepdims=True)

    def explained(codes: Codes) -> float:
        counts = sum_by(codes, None, 0) + TINY
        return sum(float((sum_by(codes, row, 0) ** 2 / counts).sum()) for row in values)

    return [codes for codes in bins if explained(codes[seen]) < COPY * (values**2).sum()]


def backfit(
    terms: list[Codes], sizes: list[int], values: Floats, weight: Floats | None
) -> tuple[Floats, list[Floats]]:
    """The intercept, (outputs,), and each term's effects, (outputs, levels).

    A term's strength is re-estimated on every visit, as noise variance over effect variance
    (MacKay's fixed point), with the degrees of freedom that its shrunken effects use.
    """
    counts = [sum_by(codes, weight, size) for codes, size in zip(terms, sizes, strict=True)]
    rows = counts[0].sum()
    intercept = (values if weight is None else values * weight).sum(axis=1) / (rows + TINY)
    residual = values - intercept[:, None]
    effects = [np.zeros((len(values), size)) for size in sizes]
    strengths = np.full((len(terms), len(values), 1), FIRST_STRENGTH)
    freedom = np.zeros_like(strengths)
    for _ in range(SWEEPS):
        for at, (codes, count) in enumerate(zip(terms, counts, strict=True)):
            weighted = residual if weight is None else residual * weight
            spare = np.maximum(rows - freedom.sum(axis=0), 0.1 * rows + TINY)
            noise = np.einsum("or,or->o", weighted, residual)[:, None] / spare
            sums = (
                np.array([sum_by(codes, row, len(count)) for row in weighted]) + count * effects[at]
            )
            for _ in range(2):
                shrink = 1 / (count + strengths[at])
                freedom[at] = (count * shrink).sum(axis=1, keepdims=True)
                spread = ((sums * shrink) ** 2).sum(axis=1, keepdims=True)
                used = noise * freedom[at]
                strengths[at] = np.maximum(
                    used / (spread + used / MOST_STRENGTH + TINY), LEAST_STRENGTH
                )
            updated = sums / (count + strengths[at])
            for row, step in zip(residual, updated - effects[at], strict=True):
                row -= gather(step, codes)
            effects[at] = updated
    return intercept, effects
