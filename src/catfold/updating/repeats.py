"""Knowing a batch that was learned before, without taking another for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catfold.errors import CatfoldError, warn
from catfold.model.history import History, Mark, Request
from catfold.model.plan import Plan
from catfold.tallies.tallies import Tallies
from catfold.updating.batch import Seen, chance_of

# A few coarse rows may come out the same by chance, the sooner the more batches have their size.
# The cube keeps the chance of a wrong refusal small over a stream of any length.
_DOUBT, _NO_DOUBT = 0.15, 1e-4
_ALLOW = "pass allow_repeat=True, or --allow-repeat in the shell"


def find(marks: Sequence[Mark], seen: Seen) -> Mark | None:
    """The best match: one with the same rounding, and else the newest."""
    found = [mark for mark in reversed(marks) if _matches(mark, seen)]
    return max(found, key=lambda mark: mark.bits == seen.mark.bits, default=None)


def find_by_sums(plan: Plan, history: History, seen: Seen, tallies: Tallies) -> Mark | None:
    """The one batch with these tallies, whatever passed through, unless that may be chance."""
    own = seen.mark
    found = [x for x in history.marks if _same_sums(x, own)]
    found = [x for x in found if x.total is None or x.rows == own.rows]
    if len(found) != 1:
        return None
    if None in (found[0].total, own.total) or found[0].columns != own.columns:
        is_sure = _chance_of_sums(plan, tallies, has_others=False) < _DOUBT
    else:  # some cell differs, so these are other rows unless many labels say otherwise
        is_new = (own.rows, own.total) not in history.undone
        is_sure = is_new and _chance_of_sums(plan, tallies, has_others=True) < _NO_DOUBT
    return found[0] if is_sure else None


def require_new(plan: Plan, history: History, seen: Seen, added: Tallies, lenient: bool) -> None:
    """If `lenient`, the rows of a fit that was never updated only warn."""
    if (mark := find(history.marks, seen)) is None or seen.mark.rows < 2:
        return
    chance = seen.chance if mark.probes else _chance_of_sums(plan, added, seen.has_others)
    alike = sum(own.rows == seen.mark.rows or own is mark for own in history.marks)
    if chance * alike**3 < _DOUBT and not (lenient and len(history.marks) == 1):
        when = "in its fit" if mark.origin == "fit" else "before"
        raise CatfoldError(
            f"the encoder learned these {seen.mark.rows:,} rows {when}, and they would count "
            f"twice. Leave them out or, if they are new rows that look the same, {_ALLOW}."
        )
    # Always the same words, so that a loop over batches hears them once.
    warn(
        "a batch looks like one that was learned before, but that may be chance, so it was counted "
        f"again. If it is the same one, forget it once. If batches repeat by nature, {_ALLOW}."
    )


def require_apart(plan: Plan, ours: History, theirs: History, added: Tallies) -> None:
    """Of two encoders. Their rows are gone, so the tallies must say whether it could be chance."""
    sizes = Counter(mark.rows for mark in ours.marks)
    totals = {mark.total for mark in ours.marks} - {None}
    partial = [mark for mark in ours.marks if mark.total is None]
    has_others = bool(set(plan.inputs) - {*plan.columns_read, plan.target, plan.weight})
    for mark in theirs.marks:
        seen = Seen(mark, frozenset(mark.probes), has_others=has_others)
        own = find(partial if mark.total is not None else ours.marks, seen)
        if mark.total in totals or own:
            hashed = mark.total in totals or bool(own and own.probes)
            chance = _chance_of_sums(plan, added, has_others and not hashed)
            if chance * max(sizes[mark.rows], 1) ** 3 < _DOUBT or (hashed and has_others):
                raise CatfoldError(
                    "both encoders learned the same batch of rows, which would count twice. Forget "
                    "it in one or, if they are other rows that look the same, pass "
                    "allow_repeat=True."
                )


def learned(history: History, seen: Seen) -> History:
    """Once the rows are learned, after which any that were forgotten may go again."""
    back = seen.runs(history.undone)
    undone = tuple(request for request in history.undone if request not in back)
    return replace(history, undone=undone).with_marks(seen.mark)


def without(history: History, seen: Seen, mark: Mark | None) -> History:
    """Once the rows are forgotten, which are the batch of `mark` if there is one."""
    gone = (x for x in (seen.mark, mark) if x)
    history = history.with_undone(*(Request(x.rows, x.total) for x in gone if x.total is not None))
    if mark:
        return replace(history, marks=tuple(own for own in history.marks if own is not mark))
    # A batch may go in pieces, or with others. No hash stays that singles out a forgotten row.
    held = []
    for own in history.marks:
        probes = tuple(x for x in own.probes if own.coarse or x not in seen.hits)
        if probes or not own.probes:
            held.append(replace(own, probes=probes))
    return replace(history, marks=tuple(held))


def require_not_undone(history: History, seen: Seen, mark: Mark | None) -> None:
    """Refuses rows that were forgotten before, and warns if that is only likely."""
    own, sizes = seen.mark, Counter(request.rows for request in history.undone)
    are_distinct = len(np.unique(seen.head)) == len(seen.head)
    # A batch loses the probes of the rows that are forgotten.
    is_likely = bool(
        are_distinct
        and mark
        and own.total
        and mark.total == own.total
        and mark.probes != own.probes
    )
    for (rows, total), hashes in seen.runs(history.undone).items():
        if not (is_whole := total == own.total):
            chance = chance_of(np.unique(hashes, return_counts=True)[1]) * len(seen.head)
            chance *= (rows / len(seen.head)) ** rows if are_distinct else 1.0
        elif mark:  # it was learned more than once
            continue
        else:
            chance = seen.chance
        is_held = are_distinct and not seen.hits.isdisjoint((hashes >> 32).tolist())
        if max(chance, seen.chance) * sizes[rows] ** 3 < _DOUBT and not is_held:
            raise CatfoldError(
                f"{rows:,} of these rows were forgotten already, "
                "so others would go in their place. Leave them out or, if they were learned again "
                "or only look the same, split them over two requests."
            )
        is_likely = is_likely or is_whole or are_distinct
    if is_likely:
        warn(
            "some of these rows look like ones that were forgotten before, but may be others, so "
            "they were taken out. If they did go twice, learn them again once."
        )


def _matches(mark: Mark, seen: Seen) -> bool:
    own = seen.mark
    if mark.total is not None and own.total is not None:
        return mark.total == own.total
    return _same_sums(mark, own) and (not seen.has_others or seen.hits.issuperset(mark.probes))


def _same_sums(ours: Mark, theirs: Mark) -> bool:
    if not (ours.sketch and theirs.sketch):
        return False
    return np.allclose(ours.sketch, theirs.sketch, rtol=1e-11, atol=0)


def _chance_of_sums(plan: Plan, tallies: Tallies, has_others: bool) -> float:
    """That other rows have the same tallies. Without labels that vary, each day of a panel has."""
    key = max(plan.keys, key=tallies.vocabulary.size)
    overall = tallies.labelled[key].overall if tallies.labelled else None
    varies = overall and np.any(overall.squares - overall.explained() > 1e-9 * overall.squares)
    if has_others and not varies:
        return 1.0
    return chance_of(tallies.counts[key].rows) * (0.1 if varies else 1.0)
