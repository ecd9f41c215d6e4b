"""What a fit refuses once the rows are added up. It reads the tallies, so it holds on any route."""

import numpy as np

from catfold.core.arrays import Codes, Floats, to_arrow
from catfold.core.levels.levels import Levels
from catfold.core.levels.values import parse
from catfold.core.model import Model
from catfold.core.stats.smoothing import TINY
from catfold.core.stats.statistic import has_one_class
from catfold.core.stats.tally import Tally
from catfold.core.target import Target
from catfold.errors import CatfoldError

# In a smaller table, a column may follow the target by chance, or as a textbook example.
BEYOND_CHANCE = 100


def require_sound(model: Model, label_name: str | None = None, complete: bool = True) -> None:
    """`label_name` is what y calls itself. Unless the fit is `complete`, more rows will come."""
    model.require_free_unseen_code()
    ledger, target = model.ledger, model.ledger.target
    if target is None:
        return
    first = ledger.tallies[model.plan.keys[0]]
    if not 1e-200 < first.weight.sum() < 1e200:
        raise CatfoldError(
            "sample_weight adds up to over 1e200 or under 1e-200, where numbers lose precision. "
            "Multiply all weights by one factor."
        )
    if complete and "woe" in model.settings.feature_names and has_one_class(first):
        raise CatfoldError(
            "the target has one class only, or its other class has no weight, so there are no odds "
            "for weight of evidence. Give rows of both classes."
        )
    for (name,) in (key for key in model.plan.keys if len(key) == 1):
        if remedy := _restates(model, target, name, label_name):
            raise CatfoldError(
                f"column {name!r} holds the target, so a model would read the answer from it. "
                f"{remedy}."
            )


def _restates(model: Model, target: Target, name: str, label_name: str | None) -> str | None:
    """The remedy, if the column is the label: by name, in the same words or in others."""
    tally = model.ledger.tallies[name,]
    if not (_are_pure(tally.levels(slice(16))) and _are_pure(tally)):
        return None
    used = np.flatnonzero(tally.weight[0])
    means, rows = tally.sums[:, 0, used] / tally.weight[0, used], model.ledger.counts[name,].rows
    if not np.ptp(means):
        return None
    levels, large = model.ledger.vocabulary.levels[name,], rows.sum() >= BEYOND_CHANCE
    spelt = levels.kind == "text" and _spells(levels, used, means, target, large)
    if spelt or name == label_name:
        return "Drop it from the table, or give its name as y"
    plan = model.plan
    beside_others = len(set(plan.inputs) - {plan.target, plan.weight}) > 1
    classes = 0 if target.kind == "continuous" else max(len(target.classes), 2)
    if model.settings.columns is None and large and beside_others and len(used) == classes:
        return "Drop it from the table or, if it is known before the outcome, name it in `columns`"
    return None


def _are_pure(tally: Tally) -> bool:
    within = tally.squares - tally.sums * (tally.sums / (tally.weight + TINY))
    return bool((within <= 1e-9 * tally.squares).all())


def _spells(levels: Levels, used: Codes, means: Floats, target: Target, large: bool) -> bool:
    """Whether the levels are the labels themselves, as text."""
    if target.classes:
        classes = {str(label).casefold() for label in target.classes}
        return len(used) == len(classes) and set(map(str.casefold, _texts(levels, used))) == classes
    numbers = np.array([parse(text, "number") for text in _texts(levels, used[:20])], float)
    return large and np.allclose(numbers, means[0, :20] + target.center)


def _texts(levels: Levels, codes: Codes) -> list[str]:
    return [str(value) for value in levels.values.take(to_arrow(codes)).to_pylist()]
