"""A model of fewer rows, which keeps nothing of a level that has none left."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from catfold.errors import CatfoldError, quote
from catfold.features.order import Ordered
from catfold.kernels.arrays import Codes, Key, Mask, to_arrow
from catfold.keys.vocabulary import Vocabulary, with_parts
from catfold.model import checks
from catfold.model.history import Mark
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.tallies.periods import from_periods
from catfold.tallies.rounding import Form, Sums, with_sums
from catfold.tallies.tallies import Tallies
from catfold.tallies.timeline import Timeline
from catfold.updating import repeats, targets
from catfold.updating.batch import Batch, history_of
from catfold.updating.refitting import refitted, seats_in
from catfold.updating.subtracting import lost_in_rounding, subtracted


def forget(model: Model, batch: Batch) -> Model:
    plan, held, removed = model.plan, model.tallies, batch.tallies
    checks.require_possible(plan, in_one_piece=False)
    if not removed.size:
        return model
    seen = batch.seen_by(model, history := history_of(model))
    mark = repeats.find(history.marks, seen)
    mark = mark or repeats.find_by_sums(plan, history, seen, removed)
    repeats.require_not_undone(history, seen, mark)
    is_update = mark is not None and mark.origin == "update"
    if batch.rows and not is_update:
        _require_own_sums(model)
    targets.require_learned(plan, held.target, targets.known(removed))
    if held.timeline:
        removed = from_periods(removed, held.timeline.since)
    left, codes = _difference(plan, held, removed, mark, seen.mark)
    _require_rest(plan, left)
    left = targets.narrowed(plan, left, removed.target)
    undoes = mark is not None and mark.origin != "fit" and history.marks[0].origin == "fit"
    targets.check_meaning(plan, held.target, left.target, undoes)
    targets.check_odds(plan, held, left, undoes)
    if held.timeline and removed.timeline:
        left = replace(left, timeline=held.timeline.without(removed.timeline))
        _require_times(plan, held.timeline, removed.timeline)
    left = replace(left, seats=seats_in(plan, held))
    kept = _levels_left(plan, left, removed, codes, is_update)
    history = repeats.without(history, seen, mark)
    if mark and mark.origin != "fit":
        history = replace(history, unlearned=_less(history.unlearned, batch.rows))
    else:
        history = replace(history, unforgotten=history.unforgotten + batch.rows)
    kept |= left.vocabulary.keeping(kept)[1]
    of_model = {key: mask[: held.vocabulary.size(key)] for key, mask in kept.items()}
    return refitted(model, left.keeping(kept), history, of_model)


def _less(rows: float, fewer: float) -> float:
    return rows - fewer if rows - fewer > 1e-12 * rows else 0.0


def _require_own_sums(model: Model) -> None:
    if model.plan.resampled:
        cause = "the fit counted each set of copies as one row"
    elif model.history.estimated:
        cause = "the file was first saved in format 1, which lacks some of each level's sums"
    else:
        return
    raise CatfoldError(
        f"{cause}, so only the whole batch of an update can be forgotten, and these rows are none. "
        "Fit again without them."
    )


def _difference(
    plan: Plan, held: Tallies, removed: Tallies, learned: Mark | None, own: Mark
) -> tuple[Tallies, dict[Key, Codes]]:
    """Levels that only `removed` has come last. Also gives the codes of its levels."""
    vocabulary, codes = held.vocabulary.merge(removed.vocabulary, later=True)
    for key in plan.keys:
        unknown = np.zeros(vocabulary.size(key), np.bool_)
        unknown[codes[key][removed.counts[key].rows > 0]] = True
        unknown[: held.vocabulary.size(key)] = False
        if unknown.any():
            raise CatfoldError(
                f"in column {_name(key)!r}, the level {_levels(vocabulary, key, unknown)} is "
                "unknown: it was never learned, or is erased already. Leave those rows out."
            )
    is_exact = learned is not None and learned.bits == own.bits

    def left(amount: str | None) -> Tallies:
        first, second, sums = held.of(amount), removed.of(amount), {}
        both = replace(first, vocabulary=vocabulary)
        for key in held.counts:
            form, theirs = Form.of(key, both), second.labelled.get(key)
            if form.unit is None and theirs and theirs.uneven:
                form = replace(form, unit=1.0)
            ours, gone = Sums.of(first, key, form), Sums.of(second, key, form, codes.get(key))
            gone = gone.as_added() if is_exact else gone.doubted(ours, own.rows)
            refuse = partial(_refuse, vocabulary, key, amount)
            sums[key] = subtracted(ours, gone, refuse, amount or _name(key))
        return with_sums(both, sums)

    return held.each_measure(left), codes


def _name(key: Key) -> str:
    return " x ".join(name for name in key if not name.startswith("\0"))


def _levels(vocabulary: Vocabulary, key: Key, which: Mask) -> str:
    parts = (own for x, own in vocabulary.decode(key).items() if _name((x,)))
    rows = zip(*(x.filter(to_arrow(which)).to_pylist() for x in parts), strict=True)
    return quote(dict.fromkeys(row if len(row) > 1 else row[0] for row in rows))


def _refuse(vocabulary: Vocabulary, key: Key, amount: str | None, odd: Mask, what: str) -> None:
    if not odd.any():
        return
    what = what if amount is None else f"other numbers in column {amount!r}"
    when = "" if all(_name((x,)) for x in key) else " at those times"
    raise CatfoldError(
        f"in column {_name(key)!r}, these rows have {what} than the encoder learned for "
        f"{_levels(vocabulary, key, odd)}{when}. Give only rows that it learned, with the labels "
        "and weights that they had."
    )


def _require_times(plan: Plan, held: Timeline, removed: Timeline) -> None:
    """Under a span, rows at other times would take out other weights than they brought."""
    if plan.past and plan.recent_keys and not held.holds(removed):
        raise CatfoldError(
            f"in column {plan.past.time!r}, these rows have times at which the encoder learned "
            "fewer rows, or none. Give the times as they were learned, in the same zone."
        )


def _require_rest(plan: Plan, left: Tallies) -> None:
    key, target = plan.keys[0], left.target
    if not left.counts[key].rows.any() or (target and not left.labelled[key].weight.any()):
        raise CatfoldError(
            f"without these rows the encoder would have no {'labelled ' * bool(target)}rows, and "
            "nothing to encode with. Delete it, and fit a new one."
        )
    if target and target.kind == "continuous" and left.counts[key].rows.sum() > 1:
        # All rows were added around the centre of the fit, which those that are gone may have set.
        overall = left.labelled[key].overall
        is_far = abs(overall.sums / overall.weight).sum() > (1e-3 * abs(target.center) or 1e4)
        if is_far and (overall.squares - overall.explained() < 1e-9 * overall.squares).all():
            raise lost_in_rounding(_name(key))


def _levels_left(
    plan: Plan, left: Tallies, removed: Tallies, codes: Mapping[Key, Codes], is_update: bool
) -> dict[Key, Mask]:
    """Those that have rows or a declared place, and those that such levels are made of."""
    vocabulary = left.vocabulary
    kept = {key: np.zeros(vocabulary.size(key), np.bool_) for key in with_parts(vocabulary.levels)}
    for key, counts in left.counts.items():
        kept[key] |= counts.rows > 0
    for field in (x for x in plan.fields if len(x.key) == 1 and x.key[0] in left.orders):
        key, declared = field.key, left.orders[field.key[0]]
        if any(isinstance(x, Ordered) and x.order == "given" for x in field.features):
            gone = []  # the user's parameter names them anyway
        elif is_update:  # those of the fit's own type had their places before these rows came
            gone = [x.holders[x.fitted :] for x in left.seats.values() if x.key == key]
        else:
            gone = [codes[key][removed.counts[key].rows > 0]]
        kept[key][np.setdiff1d(declared, np.concatenate([declared[:0], *gone]))] = True
    for key in (key for key in reversed(kept) if len(key) > 1):
        for half, part in zip(vocabulary.halves(key), (key[:-1], key[-1:]), strict=True):
            kept[part][half[kept[key]]] = True
    # Bins of numbers have no tallies. They stay, and so do their crosses with levels that do.
    tallied = with_parts(left.counts)
    kept |= {key: np.ones_like(mask) for key, mask in kept.items() if key not in tallied}
    return kept
