"""The "joint_numeric" feature: the joint fit, with the effects of numbers and crosses kept."""

from dataclasses import replace

import numpy as np

from catfold.features.field import Field
from catfold.kernels.arrays import to_arrow, to_numpy
from catfold.keys.bins import Bins
from catfold.model.checks import are_same_numbers, numbers_are_target
from catfold.model.crosses import crossable, search
from catfold.model.joint import Joint, Numeric
from catfold.model.plan import Plan
from catfold.model.sample import renumber
from catfold.tallies.tallies import Tallies

# Each count divides the next, so the edges are shared and the last bins can hold all effects.
BINS = (8, 32, 128)
BINS_IN_CROSSES = 16


def with_numbers(plan: Plan, joint: Joint, tallies: Tallies) -> tuple[Plan, Joint, Tallies]:
    """The feature's fit. The plan and the tallies get the keys and levels that it reads."""
    sample, parts = joint.sample, dict(plan.parts)
    numerics, crossed = [], []
    for name, numbers in sample.numbers.items():
        if are_same_numbers(numbers, sample.labels.values[0] + sample.labels.target.center):
            raise numbers_are_target(name)
        spread = np.unique(numbers, return_counts=True)
        *own, wide = (
            Bins(name, count, suffix=f"in {count} bins").among(*spread)
            for count in (*BINS, BINS_IN_CROSSES)
        )
        parts |= {part.name: part for part in (own[-1], wide)}
        levels = (to_numpy(part.array(to_arrow(numbers)), BINS[-1]) for part in own[:-1])
        numerics.append((own[-1].name, [renumber(codes)[0] for codes in levels]))
        crossed.append(Field((wide.name,), (wide.name,)))
    keys, fine = list(joint.effects), [(name,) for name, _ in numerics]
    sample = sample.with_keys(parts, [*fine, *(field.key for field in crossed)])
    bins = [Numeric([*coarse, sample.codes[name,]], (name,)) for name, coarse in numerics]
    crosses = [field.key for field in plan.fields if field.is_cross and field.gain is None]
    crosses = [key for key in crosses if not plan.several(key)]
    if plan.searches:
        fields = [*crossable(plan), *crossed]
        crosses += [field.key for field in search(replace(joint, sample=sample), fields)]
    crosses = [key for key in dict.fromkeys(crosses) if key not in keys]
    sample = sample.with_keys(parts, crosses)
    crosses.sort(key=lambda key: len(sample.used[key]))
    fitted = Joint.fit(sample, bins, [*keys, *crosses], joint.names)
    # `transform` need not read what has no effect.
    effects = {key: x for key, x in fitted.effects.items() if key in keys or x.any()}
    added = tuple(key for key in effects if key not in plan.keys)
    used = {name for key in added for name in key}
    parts = {name: part for name, part in parts.items() if name in plan.parts or name in used}
    plan = replace(plan, parts=parts, numeric_keys=added)
    vocabulary = tallies.vocabulary.merge(sample.vocabulary.only(added))[0]
    return plan, replace(fitted, effects=effects), replace(tallies, vocabulary=vocabulary)
