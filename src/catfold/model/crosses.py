"""Finding the crosses that explain what the single columns leave over.

A candidate is judged by how much of the joint fit's residual its features explain under the
holdout: its levels' mean residual, lightly and heavily smoothed, and how rare its levels are.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from math import log, prod, sqrt

import numpy as np

from catfold.features.feature import Need
from catfold.features.field import Field
from catfold.features.smoothing.strength import rows_compete
from catfold.kernels import threads
from catfold.kernels.arrays import TINY, Codes, Floats, Key, sum_by
from catfold.keys.distinct import distinct
from catfold.keys.values import Spelling
from catfold.keys.vocabulary import pack
from catfold.model.joint import Joint
from catfold.model.plan import Plan
from catfold.model.sample import Sample
from catfold.tallies.measure import Terms

# The budget.
MOST_CROSSES = 16
MOST_COLUMNS = 120  # the strongest are paired
MOST_ROWS = 100_000
SCREENING_CELLS = 25_000_000  # pairs x rows x classes
SHORTLIST = 48
THIRD_COLUMNS = 12
MOST_LEVELS = 1_500_000  # of all crosses together, in the whole table
ROWS_A_FEATURE = 200

# The bar.
LEAST_GAIN = 2e-4  # share of the residual's sum of squares
COST_A_FEATURE = 5  # in rows' worth of the residual's variance
LEAST_Z = 2.5  # once a first cross has shown that there is more than noise to find
# Cross-fitting alone makes a level's rows disagree a little, so that sign must be much clearer.
DISAGREEMENT = 3.0
# A chosen cross claims only part of what it explains: overlapping crosses help the model too.
CLAIM = 0.3


@dataclass(frozen=True)
class Verdict:
    gain: float = 0.0
    z: float = 0.0
    explained: Floats | float = 0.0


class Judge:
    """Scores candidates on the first `rows` of the sample."""

    def __init__(self, sample: Sample, residual: Floats, singles: list[Key], rows: int) -> None:
        self.codes = {key: sample.codes[key][:rows] for key in singles}
        self.levels = {key: np.count_nonzero(np.bincount(self.codes[key])) for key in singles}
        self.visible = sample.visible(rows)
        weight = sample.labels.relative_weight()
        self.weight = None if weight is None else weight[:rows]
        self.groups = None if sample.groups is None else sample.groups[:rows]
        residual = residual[:, :rows]
        self.residual = residual - np.average(residual, axis=1, weights=self.weight)[:, None]
        self.total = self._squares(self.residual)
        self.variance = self.residual.var(axis=1)
        for codes in self.codes.values():  # what a column's own features explain is not news
            self.residual = self.residual - self._judge(codes).explained

    def cross_codes(self, parts: tuple[Key, ...]) -> Codes:
        codes = self.codes[parts[0]]
        for key in parts[1:]:
            size = int(self.codes[key].max()) + 1
            if (int(codes.max()) + 1) * size <= len(codes):
                codes = codes * size + self.codes[key]
            else:
                codes = distinct(pack(codes, self.codes[key]), "", Spelling())[1].astype(np.intp)
        return codes

    def __call__(self, parts: tuple[Key, ...]) -> Verdict:
        codes = self.cross_codes(parts)
        if np.count_nonzero(np.bincount(codes)) <= 1.02 * max(self.levels[key] for key in parts):
            return Verdict()  # one part lies within the other
        return self._judge(codes)

    def _weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def _squares(self, values: Floats) -> float:
        return float(np.einsum("or,or->", self._weighted(values), values)) + TINY

    def _judge(self, codes: Codes) -> Verdict:
        add, weighted = self.visible.adder(codes), self._weighted(self.residual)
        count, sums = add(self.weight), np.concatenate([add(row) for row in weighted])
        best = Verdict()
        for rows in (2, 20):
            # Every two rows of a level vote for each other, which doubles the variance.
            votes = self._weighted(self._weighted(count / (count + rows) ** 2)).sum()
            chance = (self.variance**2).sum() * votes
            verdict = self._verdict(sums / (count + rows), weighted, chance)
            z = max(verdict.z, -verdict.z / DISAGREEMENT) / sqrt(2)
            best = replace(verdict, z=z) if z >= LEAST_Z and verdict.gain > best.gain else best
        rarity = 1 / (1 + count)
        rarity -= rarity.mean()
        slopes = np.einsum("or,r->o", weighted, rarity[0])
        chance = slopes**2 @ self.variance * (self._weighted(rarity) ** 2).sum()
        verdict = self._verdict(slopes[:, None] * rarity, weighted, chance)
        z = sqrt(max(verdict.z**2 - len(sums) + 1, 0))  # every class fitted a slope of its own
        return replace(verdict, z=z) if z >= LEAST_Z and verdict.gain > best.gain else best

    def _verdict(self, guess: Floats, weighted: Floats, chance: float) -> Verdict:
        """`chance` is the agreement's variance on noise, which rare events can hide from votes."""
        votes = np.einsum("or,or->r", guess, weighted)
        agreement = float(votes.sum())
        scale = agreement / self._squares(guess)
        if self.groups is not None:  # a group's rows are not separate witnesses
            votes = sum_by(self.groups, votes, 0)
        z = agreement / (sqrt(max(np.einsum("r,r->", votes, votes), chance)) + TINY)
        return Verdict(scale * agreement / self.total, z, guess * scale)


def with_crosses(plan: Plan, joint: Joint) -> Plan:
    """The plan, with those that are found and that the user did not name."""
    named = {frozenset(field.key) for field in plan.fields}
    found = search(joint, crossable(plan))
    new = (cross for cross in found if frozenset(cross.key) not in named)
    return replace(plan, fields=(*plan.fields, *new))


def crossable(plan: Plan) -> list[Field]:
    return [x for x in plan.fields if not (x.is_cross or plan.several(x.key))]


def search(joint: Joint, fields: list[Field]) -> list[Field]:
    """Pairs, triples grown from chosen pairs, and the whole row, in the order of their choice."""
    sample, outputs = joint.sample, len(joint.residual)
    most = min(MOST_CROSSES, len(sample) // (ROWS_A_FEATURE * (outputs + 1)) + 1)
    if len(fields) < 2 or len(np.unique(sample.folds)) < 2:
        return []
    place = {field.key: at for at, field in enumerate(fields)}
    strength = dict.fromkeys(place, np.inf)  # numbers, whose effects are not kept, come first
    for key in (key for key in place if key in joint.effects):
        strength[key] = joint.effects[key][:, -1, sample.codes[key][:5_000]].var()

    def are_races(codes: Codes) -> bool:
        """New rows will be in new races, where the results of these are of no use."""
        terms = Terms.of_labels(sample.labels.take(np.arange(len(codes))))
        tally = terms.tally(codes, int(codes.max()) + 1)
        return rows_compete(tally, len(codes) / sample.population)

    usable = [key for key in place if not are_races(sample.codes[key])]
    if len(usable) < 2:
        return []
    strongest = sorted(usable, key=lambda key: -strength[key])[:MOST_COLUMNS]
    singles = sorted(strongest, key=place.__getitem__)
    judge = Judge(sample, joint.residual, singles, MOST_ROWS)
    candidates: list[tuple[Key, ...]] = list(combinations(singles, 2))
    # The best of many tries on noise reaches about this.
    first_z = sqrt(2 * log(3 * len(candidates))) + 1.3
    if len(candidates) > SHORTLIST:
        rows = max(SCREENING_CELLS // (len(candidates) * outputs), 2_000)
        takes_all = rows >= len(judge.residual[0])
        screen = judge if takes_all else Judge(sample, joint.residual, singles, rows)
        candidates = list(_ranked(screen, candidates))[:SHORTLIST]
    gains = _ranked(judge, list(dict.fromkeys([*candidates, tuple(singles)])))
    paired = [key for parts in gains if len(parts) == 2 for key in parts]
    thirds = list(dict.fromkeys([*paired, *strongest]))[:THIRD_COLUMNS]

    # Each feature gives a model one more thing to overfit, at a cost that falls with the rows.
    least_gain = max(LEAST_GAIN, COST_A_FEATURE * (outputs + 1) / sample.population)
    chosen: dict[tuple[Key, ...], float] = {}
    tried, room = set(gains), float(MOST_LEVELS)
    while gains and len(chosen) < most:
        parts = max(gains, key=gains.__getitem__)
        del gains[parts]
        verdict = judge(parts)
        if verdict.gain < least_gain or (not chosen and verdict.z < first_z):
            continue
        if gains and verdict.gain < max(gains.values()):  # earlier choices took some of its gain
            gains[parts] = verdict.gain
            continue
        if (levels := _expected_levels(judge, parts, sample.population)) > room:
            continue
        if are_races(judge.cross_codes(parts)):
            continue
        chosen[parts], room = verdict.gain, room - levels
        judge.residual = judge.residual - CLAIM * verdict.explained
        if len(parts) == 2:
            grown = ({*parts, key} for key in thirds if key not in parts)
            triples = [tuple(sorted(keys, key=place.__getitem__)) for keys in grown]
            gains |= _ranked(judge, [triple for triple in triples if triple not in tried])
            tried.update(triples)
    return [_cross([fields[place[key]] for key in parts], gain) for parts, gain in chosen.items()]


def _ranked(judge: Judge, candidates: list[tuple[Key, ...]]) -> dict[tuple[Key, ...], float]:
    gains = threads.spread(lambda parts: judge(parts).gain, candidates, len(judge.residual[0]))
    ranked = sorted(zip(candidates, gains, strict=True), key=lambda pair: -pair[1])
    return {parts: gain for parts, gain in ranked if gain >= LEAST_GAIN}


def _expected_levels(judge: Judge, parts: tuple[Key, ...], population: int) -> float:
    """At most: further rows bring new levels no faster than the share of rows that are alone."""

    def bound(codes: Codes) -> float:
        counts = np.bincount(codes)
        return float(np.count_nonzero(counts) + (counts == 1).sum() * (population / len(codes) - 1))

    return min(bound(judge.cross_codes(parts)), prod(bound(judge.codes[key]) for key in parts))


def _cross(parts: list[Field], gain: float) -> Field:
    key = tuple(dict.fromkeys(name for part in parts for name in part.key))
    features = tuple(x for x in parts[0].features if not (Need.ORDER in x.needs or x.amount))
    names = tuple(part.name for part in parts)
    own = Field(names, key, features, parts[0].holdout, True, parts[0].defaults, gain=gain)
    return replace(own, recencies=parts[0].recencies)
