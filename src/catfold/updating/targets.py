"""How later rows may change the target, and what is left of it once some are forgotten."""

import re
from dataclasses import replace

import numpy as np

from catfold.errors import CatfoldError, quote, warn
from catfold.features.feature import Need
from catfold.features.smoothing.statistic import has_one_class
from catfold.keys.values import NA_WORDS
from catfold.model.plan import Plan
from catfold.tallies.rounding import Form, Sums, with_sums
from catfold.tallies.tallies import Tallies
from catfold.tallies.target import YES_OR_NO, Target

_MARKER = re.compile(f"|{NA_WORDS}", re.IGNORECASE)


def name_of(plan: Plan) -> str:
    return "the target" if plan.target is None else f"the target {plan.target!r}"


def known(tallies: Tallies) -> Target | None:
    """Labels that are all missing are of no kind."""
    target = tallies.target
    has_labels = any(tally.weight.any() for tally in tallies.labelled.values())
    return target if target and (target.classes or has_labels) else None


def widened(plan: Plan, held: Tallies, later: Tallies) -> Target | None:
    """The target of both. Its kind is settled once it has had two values."""
    old, added = known(held), known(later)
    if old is None or added is None:
        return old or added or held.target or later.target
    fresh = [label for label in added.classes if label not in old.classes]
    is_yes_no = bool(old.classes) and {str(x).casefold() for x in old.classes} <= YES_OR_NO
    # Beside Mild and Severe, None is a class.
    texts = (x for x in fresh if isinstance(x, str) and (is_yes_no or x.casefold() != "none"))
    if old.classes and (markers := [x for x in texts if _MARKER.fullmatch(x.strip())]):
        raise CatfoldError(
            f"in {name_of(plan)}, {quote(markers)} would become a new class, but looks like a "
            "missing label. Make those labels missing or, if it is a class, rename it."
        )
    new = old.union(added, plan.measure.target_type, plan.measure.positive)
    grows = old.grows or len(old.classes) == 1
    is_settled = not grows or (is_yes_no and len(old.classes) > 1)
    if old.kind == "binary" and new.kind == "multiclass" and is_settled:
        raise CatfoldError(
            f"{name_of(plan)} was fitted on the two classes {quote(old.classes)}, but the new rows "
            f"have {quote(fresh)}. Correct those labels or, if there are more classes, fit with "
            "target_type='multiclass'."
        )
    leaves_shares = (old.zero_one or old.rates) and not (new.zero_one or new.rates)
    if leaves_shares and plan.measure.target_type == "auto" and _has_both(plan, held):
        had = "0 and 1" if old.zero_one else "rates from 0 to 1"
        raise CatfoldError(
            f"{name_of(plan)} was fitted on {had}, but the new rows have other numbers. Correct "
            "those labels or, if they are amounts, fit with target_type='continuous'."
        )
    return replace(new, grows=grows)


def _has_both(plan: Plan, held: Tallies) -> bool:
    overall = held.labelled[plan.keys[0]].overall
    return bool(0 < overall.sums.sum() < overall.weight.sum())


def require_learned(plan: Plan, held: Target | None, removed: Target | None) -> None:
    if removed is None:
        return
    if held is None or bool(held.classes) != bool(removed.classes):
        odd = quote(removed.classes) or "numbers"
    elif (held.zero_one or held.rates) and not (removed.zero_one or (held.rates and removed.rates)):
        odd = "numbers other than 0 and 1"
    else:
        odd = quote(label for label in removed.classes if label not in held.classes)
    if odd:
        raise CatfoldError(
            f"in {name_of(plan)}, these rows have {odd}, which the encoder never learned. "
            "Give the rows as they were learned."
        )


def narrowed(plan: Plan, left: Tallies, removed: Target | None) -> Tallies:
    """Under the target that a fit on the rows that are left would find."""
    if (old := left.target) is None or removed is None:
        return left
    new = _fewer_classes(plan, left, old, removed) if old.classes else _as_shares(plan, left, old)
    if new == old:
        return left
    forms = {key: replace(Form.of(key, left), target=new) for key in left.counts}
    sums = {key: Sums.of(left, key, form) for key, form in forms.items()}
    return with_sums(replace(left, target=new), sums)


def check_meaning(plan: Plan, old: Target | None, new: Target | None, undoes: bool) -> None:
    """Of the outputs, once rows are gone. What `undoes` an update may go back to one class."""
    if old is None or new is None or old.reported == new.reported:
        return
    gone = quote(label for label in old.classes if label not in new.classes)
    if old.kind == "multiclass":
        warn(
            f"{name_of(plan)} has no rows of {gone} left, so the output columns have changed. "
            "Train the model again."
        )
    elif not (undoes and old.grows):
        raise CatfoldError(
            f"without these rows {name_of(plan)} would have no {gone}, and the outputs would turn "
            f"into shares of {new.positive!r}. Learn other rows of {gone} first, or fit again."
        )


def check_odds(plan: Plan, held: Tallies, left: Tallies, undoes: bool) -> None:
    """What `undoes` an update may go back to a shard that had one class."""
    if Need.TWO_CLASSES not in plan.needs:
        return
    before, after = (has_one_class(x.labelled[plan.keys[0]]) for x in (held, left))
    if after and not before:
        message = (
            f"without these rows {name_of(plan)} has one class only, and so no odds for weight of "
            "evidence. Learn other rows of their class, or fit again."
        )
        if not undoes:
            raise CatfoldError(message)
        warn(message)


def _fewer_classes(plan: Plan, left: Tallies, old: Target, removed: Target) -> Target:
    if isinstance(old.classes[0], bool):  # which are two, whatever the rows hold
        return old
    every = Target(old.classes)
    tally = left.labelled[plan.keys[0]].retarget(old, every)
    has_rows = (tally.sums > 0).any(axis=(1, 2))
    gone = {x for x, kept in zip(old.classes, has_rows, strict=True) if not kept}
    if not (gone := gone & set(removed.classes)):
        return old
    declared = tuple(label for label in old.declared if label not in gone)
    rest = Target(tuple(label for label in old.classes if label not in gone), declared=declared)
    return replace(rest.union(rest, plan.measure.target_type, plan.measure.positive), grows=True)


def _as_shares(plan: Plan, left: Tallies, old: Target) -> Target:
    """A number from 0 to 1 is no less than its square, and only those two equal it."""
    if old.center or old.zero_one:
        return old
    tallies = [left.labelled[key] for key in plan.keys]
    zero_one = all(np.allclose(x.squares, x.sums, rtol=1e-9, atol=0) for x in tallies)
    rates = plan.measure.counted and all((x.squares <= x.sums * (1 + 1e-9)).all() for x in tallies)
    return replace(old, zero_one=zero_one and plan.measure.target_type != "continuous", rates=rates)
