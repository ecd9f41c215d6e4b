"""A model of more rows."""

from collections.abc import Mapping
from dataclasses import replace

from catfold.errors import CatfoldError, quote
from catfold.kernels import threads
from catfold.kernels.arrays import Codes, Key
from catfold.model import checks
from catfold.model.history import History
from catfold.model.model import Model
from catfold.tallies.rounding import Form, Sums, with_sums
from catfold.tallies.tallies import Tallies
from catfold.updating import repeats, targets
from catfold.updating.batch import Batch, history_of, rows_in
from catfold.updating.refitting import refitted, seats_in


def update(model: Model, batch: Batch, allow_repeat: bool = False, lenient: bool = False) -> Model:
    """If `lenient`, the rows of a fit that was never updated only warn."""
    checks.require_possible(model.plan, in_one_piece=False)
    tallies = _sum(model, batch.tallies)
    seen = batch.seen_by(model, history := history_of(model))
    if not seen.mark.rows:
        return model
    if batch.rows and not allow_repeat:
        repeats.require_new(model.plan, history, seen, batch.tallies, lenient)
    history = repeats.learned(history, seen) if batch.rows else history
    return _grown(model, tallies, history, batch.rows)


def merge(ours: Model, theirs: Model, allow_repeat: bool = False) -> Model:
    _require_alike(ours, theirs)
    if not ours.plan.fields:
        return ours
    checks.require_possible(ours.plan, in_one_piece=False)
    levels = theirs.tallies.vocabulary.only(theirs.plan.tallied_keys)
    added = replace(theirs.tallies, vocabulary=levels)
    tallies, history, other = _sum(ours, added), history_of(ours), history_of(theirs)
    if not allow_repeat:
        repeats.require_apart(ours.plan, history, other, theirs.tallies)
    # Several batches come as one sum, with a rounding that is none of theirs.
    marks = (replace(x, bits=None) if theirs.history.changed else x for x in other.marks)
    marks = (replace(x, origin="merge") if x.origin == "fit" else x for x in marks)
    history = history.with_marks(*marks).with_undone(*other.undone)
    history = replace(history, estimated=history.estimated or other.estimated)
    if theirs.plan.resampled:
        ours = replace(ours, plan=replace(ours.plan, resampled=True))
    return _grown(ours, tallies, history, rows_in(theirs.tallies))


def _grown(model: Model, tallies: Tallies, history: History, rows: float) -> Model:
    return refitted(model, tallies, replace(history, unlearned=history.unlearned + rows), {})


def _sum(model: Model, added: Tallies) -> Tallies:
    plan, held = model.plan, model.tallies
    target = targets.widened(plan, held, added)
    both, codes = held.joined(added, later=True)
    both = replace(both, seats=seats_in(plan, held))

    def measured(amount: str | None) -> Tallies:
        ours = held.of(amount)
        own = replace(both, target=target if amount is None else ours.target)
        return with_sums(own, _sums(own, ours, added.of(amount), codes))

    tallies = held.each_measure(measured)
    checks.require_tallied(plan, tallies)
    return _without_declared(tallies, held)


def _sums(
    both: Tallies, held: Tallies, added: Tallies, codes: Mapping[Key, Codes]
) -> dict[Key, Sums]:
    """`both` has the levels and the target of the result, and `codes` are those of `added`."""

    def add(key: Key) -> Sums:
        own = [x.labelled[key] for x in (held, added) if key in x.labelled]
        # A tally of no weight has no scale of its own to impose.
        unit = max((x.unit for x in own if x.weight.any()), default=1.0)
        is_uneven = any(x.uneven for x in own)
        form = Form(both.target, unit if is_uneven else None, both.vocabulary.size(key))
        return Sums.of(held, key, form).plus(Sums.of(added, key, form, codes.get(key)))

    keys = list({**held.counts, **added.counts})
    largest = max(map(both.vocabulary.size, keys), default=0)
    return dict(zip(keys, threads.spread(add, keys, largest), strict=True))


def _without_declared(tallies: Tallies, held: Tallies) -> Tallies:
    """A new level needs a row, or a column's type would bring back the names that were erased."""
    wanted = {(name,): tallies.counts[name,].rows > 0 for name in tallies.orders}
    for key, mask in wanted.items():
        mask[: held.vocabulary.size(key)] = True
    return tallies.keeping({key: mask for key, mask in wanted.items() if not mask.all()})


def _require_alike(ours: Model, theirs: Model) -> None:
    for part in ours.plan.only(ours.plan.fields).parts_read:
        if theirs.plan.parts.get(name := part.name, part) != part:
            raise CatfoldError(
                f"the encoders differ in {name!r}: {part!r} and {theirs.plan.parts[name]!r}. "
                "Give both the same, with every option spelt out."
            )
    first, second = ({(x.columns, x.key): x for x in one.plan.fields} for one in (ours, theirs))
    if odd := [x for key, x in (first | second).items() if (key in first) != (key in second)]:
        parameter = "crosses" if any(field.is_cross for field in odd) else "columns"
        raise CatfoldError(
            f"only one of the encoders encodes {quote(field.name for field in odd)}. "
            f"Give both the same `{parameter}`."
        )
    if odd := [x for key, x in first.items() if x.recencies != second[key].recencies]:
        raise CatfoldError(
            f"the encoders differ in the half_life or window of {quote(x.name for x in odd)}. "
            "Give both the same spans, written alike, and not 'auto'."
        )
    times = [x.plan.past.time for x in (ours, theirs) if x.plan.past and x.plan.recent_keys]
    if len(set(times)) > 1:
        raise CatfoldError(
            f"the encoders age their rows by different columns: {quote(times)}. Fit both on one."
        )
    names = ours.plan.target, theirs.plan.target
    if ours.tallies.target and None not in names and names[0] != names[1]:
        raise CatfoldError(
            f"the encoders were fitted on different targets: {quote(names)}. Fit both on one."
        )
