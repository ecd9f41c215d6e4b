"""The "joint" feature: the effects of all columns, fitted together, once for each fold.

Numeric columns take part, in bins, so that a level is not credited with what they explain. Unless
they are keys, their effects are then dropped, and `transform` never reads them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from catfold.features.feature import Feature
from catfold.features.field import safe_text
from catfold.features.guess import FromName
from catfold.features.output import Lookup, Output
from catfold.kernels import threads
from catfold.kernels.arrays import TINY, Codes, Floats, Key, sum_by, to_arrow
from catfold.keys.names import Grams
from catfold.model.backfit import Term, backfit
from catfold.model.name_priors import FEWEST_LEVELS, Names
from catfold.model.plan import Plan
from catfold.model.sample import Sample
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target

COPY = 0.97  # a numeric column that explains this share of the target is taken for a copy of it


@dataclass(frozen=True)
class Numeric:
    """A numeric column in bins, coarse before fine. The last are those of any `key`."""

    bins: Sequence[Codes]
    key: Key | None = None


@dataclass(frozen=True)
class Named:
    """What the names of a key's levels say."""

    grams: Grams
    weights: Floats  # (outputs, views, grams + 1)
    # (outputs, views, levels of the sample): the share of its prior that an effect still lacks
    lacking: Floats


@dataclass(frozen=True)
class Joint:
    sample: Sample
    intercept: Floats  # (outputs,): of all rows, since it is a prior
    effects: dict[Key, Floats]  # (outputs, views, levels of the sample): each fold, then all rows
    residual: Floats  # (outputs, rows), each row predicted from the other folds
    names: Mapping[Key, Names]
    named: Mapping[Key, Named]  # of those whose names gain in some view

    @classmethod
    def of(cls, plan: Plan, sample: Sample) -> Joint:
        """Of the single columns or, if there are none, of the crosses. A mix is no level here."""
        fields = [field for field in plan.fields if not plan.several(field.key)]
        singles = [field.key for field in fields if not field.is_cross]
        keys = list(dict.fromkeys(singles or [field.key for field in fields]))
        # Coarse before fine, so that a nested column explains only what its parent leaves.
        keys.sort(key=lambda key: len(sample.used[key]))
        found = threads.spread(lambda key: _names(plan, sample, key), singles, len(sample))
        names = {key: own for key, own in zip(singles, found, strict=True) if own}
        return cls.fit(sample, [Numeric([bins]) for bins in sample.bins], keys, names)

    @classmethod
    def fit(
        cls, sample: Sample, numerics: list[Numeric], keys: list[Key], names: Mapping[Key, Names]
    ) -> Joint:
        residual = sample.labels.values.copy()

        def fit_view(view: int) -> tuple[Floats, dict[Key, Floats], dict[Key, Term]]:
            seen = np.flatnonzero(sample.folds != view)
            hidden = np.flatnonzero(sample.folds == view)
            labels = sample.labels.take(seen)
            kept = _without_copies(numerics, seen, labels.values)
            sizes = range(max((len(x.bins) for x in kept), default=0))
            columns = [(x.key, x.bins[at]) for at in sizes for x in kept]
            columns += [(key, sample.codes[key]) for key in keys]
            terms = [
                Term.of(codes[seen], int(codes.max(initial=-1)) + 1, labels, names.get(key or ()))
                for key, codes in columns
            ]
            intercept = backfit(terms, labels)
            pairs = list(zip(columns, terms, strict=True))
            parts = (term.effects[:, codes[hidden]] for (_, codes), term in pairs)
            residual[:, hidden] -= sum(parts, intercept[:, None])
            effects = {key: np.zeros((len(intercept), len(sample.used[key]))) for key in reported}
            for (key, codes), term in pairs:
                if key:
                    effects[key] += term.effects[:, _for_levels(codes, sample.codes[key])]
            return intercept, effects, {key: x for (key, _), x in pairs if key and x.priors}

        reported = [*keys, *(x.key for x in numerics if x.key)]
        views = threads.spread(fit_view, range(sample.fold_count + 1), len(sample))
        effects = {key: np.stack([own[key] for _, own, _ in views], 1) for key in reported}
        by_view = {key: [terms.get(key) for *_, terms in views] for key in names}
        named = {key: _named(names[key], terms) for key, terms in by_view.items() if any(terms)}
        return cls(sample, views[-1][0], effects, residual, names, named)

    def outputs(
        self, feature: Feature, tallies: Tallies, cross_fitted: bool
    ) -> tuple[list[Output], list[FromName]]:
        """A level that the sample lacks has only what its name says."""
        vocabulary, levels = tallies.vocabulary, self.sample.codes_in(tallies.vocabulary)
        target, views = tallies.target or Target(), slice(None) if cross_fitted else slice(-1, None)
        labels = target.reported if target.kind == "multiclass" else ()
        names = [f"{feature.name}_{safe_text(str(label))}" for label in labels] or [feature.name]

        def for_target(effects: Floats, rows: float = 0.0) -> Floats:
            """The sample may have lacked a class, or had another centre. They shift as sums do."""
            shifted = Tally(np.full(effects.shape[1:], rows), effects, effects)
            return shifted.retarget(self.sample.labels.target, target).sums + rows * target.center

        lookups: list[list[Lookup]] = [[] for _ in names]
        guesses = []
        for key, effects in self.effects.items():
            tables = np.zeros((*effects[:, views].shape[:2], vocabulary.size(key) + 1))
            if named := self.named.get(key):
                cells = vocabulary.decode(key)[key[-1]]
                tables[..., :-1] = named.grams.weighed(cells, named.weights[:, views])
                tables[..., levels[key]] *= named.lacking[:, views]
                if (weights := for_target(named.weights[:, -1:])[:, 0]).any():
                    guesses.append(FromName(key, tuple(names), named.grams, weights))
            tables[..., levels[key]] += effects[:, views]
            if first := not lookups[0]:
                tables += self.intercept[:, None, None]
            for own, table in zip(lookups, for_target(tables, float(first)), strict=True):
                training = table[:-1, :-1] if cross_fitted else table[:, :-1]
                own.append(Lookup(key, table[-1].copy(), np.ascontiguousarray(training)))
        outputs = [
            Output(name, feature.name, None, tuple(own), feature.dtype, additive=True)
            for name, own in zip(names, lookups, strict=True)
        ]
        return outputs, guesses


def _names(plan: Plan, sample: Sample, key: Key) -> Names | None:
    vocabulary, used, part = sample.vocabulary, sample.used[key], plan.parts[key[-1]]
    given = plan.text is not True and part.name in plan.text
    levels = vocabulary.levels[key[-1:]]
    has_names = part.has_names and levels.kind in ("text", "number")
    has_names = has_names and levels.seems_spelt != "datetime"
    if not (given or (plan.text is True and has_names and len(used) >= FEWEST_LEVELS)):
        return None
    cells = levels.values.take(to_arrow(vocabulary.members(key)[key[-1]][used]))
    codes, outputs = sample.codes[key], len(sample.labels.values)
    if sample.groups is not None:  # a group counts once
        codes = np.unique(codes.astype(np.int64) << 32 | sample.groups) >> 32
    names = Names(cells, sum_by(codes, None, 0), outputs, given)
    return names if names.can_teach else None


def _named(names: Names, terms: list[Term | None]) -> Named:
    grams = names.learned.grams
    weights = np.zeros((names.outputs, len(terms), len(grams) + 1))
    lacking = np.zeros((names.outputs, len(terms), len(names.levels)))
    for view, term in enumerate(terms):
        if term and term.priors:
            weights[:, view, :-1] = term.priors.weights.T
            lacking[:, view] = 1 / (1 + term.count / term.strength)
    lacking[..., names.learned.levels] = 0
    return Named(grams, weights, lacking)


def _for_levels(coarse: Codes, fine: Codes) -> Codes | slice:
    """From the codes of the same rows to the coarse one of each fine level."""
    if coarse is fine:
        return slice(None)
    found = np.empty(fine.max() + 1, np.intp)
    found[fine] = coarse
    return found


def _without_copies(numerics: list[Numeric], seen: Codes, values: Floats) -> list[Numeric]:
    """A copy of the target that was left in the table would leave the categories nothing to say."""
    seen, values = seen[:5_000], values[:, :5_000]
    if not numerics or not len(seen):
        return numerics
    if len(np.unique(values)) > 2:
        values = values.clip(*np.quantile(values, [0.04, 0.96], axis=1, keepdims=True))
    values = values - values.mean(axis=1, keepdims=True)

    def explained(codes: Codes) -> float:
        counts = sum_by(codes, None, 0) + TINY
        return sum(float((sum_by(codes, row, 0) ** 2 / counts).sum()) for row in values)

    most = COPY * (values**2).sum()
    return [x for x in numerics if x.key or explained(x.bins[0][seen]) < most]
