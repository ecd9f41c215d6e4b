"""From changed tallies to a model, in which codes keep their places and stale outputs say so."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.field import Field
from catfold.features.guess import FromName
from catfold.features.order import Ordered
from catfold.features.output import Lookup, Output
from catfold.fit import fit_fields
from catfold.kernels.arrays import Key, Mask
from catfold.model import checks
from catfold.model.history import History
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.model.recent_checks import warn_if_thin
from catfold.tallies.seats import VACANT, Seats
from catfold.tallies.tallies import Tallies


def seats_in(plan: Plan, tallies: Tallies) -> dict[tuple[str, str], Seats]:
    """The places that levels have now."""
    return {(x.name, own.name): own.places(x, tallies).seats for x, own in _ordered(plan, tallies)}


def _ordered(plan: Plan, tallies: Tallies) -> list[tuple[Field, Ordered]]:
    pairs = ((field, own) for field in plan.fields for own in field.features_for(tallies))
    return [(field, own) for field, own in pairs if isinstance(own, Ordered)]


def refitted(model: Model, tallies: Tallies, history: History, kept: Mapping[Key, Mask]) -> Model:
    """`kept` says which of the model's levels are left, for the keys that lost any."""
    plan, old, new = model.plan, model.tallies.target, tallies.target
    same_classes = not (old and new) or old.reported == new.reported
    named = [x for x in model.guesses if isinstance(x, FromName)]
    fixed = [_resized(x, tallies, kept) for x in model.outputs if x.field is None]
    if fixed and not same_classes:
        name = repr(fixed[0].feature)
        raise CatfoldError(
            f"these rows bring a new class or take one away, which the {name} feature cannot "
            f"follow. Fit again, or leave {name} out of `features`."
        )
    for guess in named:
        fixed = _with_new_names(fixed, guess, tallies, _levels_left(model, guess.key, kept))
    named = [x.of_levels(tallies.vocabulary) if _shrank(x.key, kept) else x for x in named]
    seats = {}
    for field, feature in _ordered(plan, tallies):
        had_rows = (model.tallies.counts[field.key].rows > 0)[kept.get(field.key, slice(None))]
        seats[field.name, feature.name] = feature.seats(field, tallies, had_rows)
    tallies = replace(tallies, seats=seats)
    tallies, outputs, watches, guesses = fit_fields(plan, tallies)
    earlier = {(x.field, x.feature): x for x in model.outputs if x.indicators}
    outputs = tuple(_named(x, earlier.get((x.field, x.feature)), tallies) for x in outputs)
    history = history if fixed else replace(history, unlearned=0.0, unforgotten=0.0)
    result = Model(plan, tallies, (*outputs, *fixed), watches, (*guesses, *named), history=history)
    checks.require_free_unseen_code(result, before=model)
    warn_if_thin(plan, tallies)
    if staleness(result):
        # Always the same words, so that a loop over batches hears them once.
        warn(
            f"the {fixed[0].feature!r} feature keeps the effects of the first fit: new levels "
            "count as unseen in it, and forgotten rows still shape the others. All other features "
            "are current. Fit again to renew it; `catfold info` says how far behind it is."
        )
    before, after = ({(x.field, x.feature) for x in own.outputs} for own in (model, result))
    if same_classes and (changed := sorted({str(field) for field, _ in before - after})):
        warn(
            f"column {quote(changed)} has other default features now, since they follow its number "
            "of levels. Train the model again, or name the `features`."
        )
    return result


def staleness(model: Model) -> str:
    """How far the outputs that come from no tallies are behind, if they are."""
    counts = {"not learned": model.history.unlearned, "not forgotten": model.history.unforgotten}
    return ", ".join(f"{rows:,.0f} rows {what}" for what, rows in counts.items() if rows)


def _named(output: Output, earlier: Output | None, tallies: Tallies) -> Output:
    """Indicators that are spelt alike are numbered, and one must not take over another's name."""
    if earlier is None or output.indicators is None:
        return output
    holders, names = tallies.seats[str(output.field), output.feature].holders, dict[str, None]()
    for place, name in enumerate(output.names):
        if place < len(earlier.names) and holders[place - len(output.names)] != VACANT:
            name = earlier.names[place]
        while name in names:
            name = f"{name}_{place}"
        names[name] = None
    return replace(output, indicators=tuple(names))


def _levels_left(model: Model, key: Key, kept: Mapping[Key, Mask]) -> int:
    return int(kept[key].sum()) if key in kept else model.tallies.vocabulary.size(key)


def _shrank(key: Key, kept: Mapping[Key, Mask]) -> bool:
    return key in kept and not kept[key].all()


def _with_new_names(
    outputs: list[Output], guess: FromName, tallies: Tallies, known: int
) -> list[Output]:
    """The levels after the `known` ones keep the values that they had while unseen."""
    cells = tallies.vocabulary.decode(guess.key)[guess.key[-1]][known:]
    added = dict(zip(guess.outputs, guess.grams.weighed(cells, guess.weights), strict=True))

    def amended(output: Output, lookup: Lookup) -> Lookup:
        if output.name not in added or lookup.key != guess.key:
            return lookup
        return Lookup(lookup.key, lookup.values + np.pad(added[output.name], (known, 1)))

    return [replace(x, lookups=tuple(amended(x, own) for own in x.lookups)) for x in outputs]


def _resized(output: Output, tallies: Tallies, kept: Mapping[Key, Mask]) -> Output:
    def resized(lookup: Lookup) -> Lookup:
        key, values = lookup.key, lookup.values
        values = values[np.append(kept[key], True)] if key in kept else values
        more = tallies.vocabulary.size(key) + 1 - len(values)
        return Lookup(key, np.pad(values, (0, more), mode="edge"))

    return replace(output, lookups=tuple(map(resized, output.lookups)))
