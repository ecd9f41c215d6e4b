"""How far new rows differ from those of training, column by column."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from catfold import routes
from catfold.errors import CatfoldError, quote, warn
from catfold.features.field import Field
from catfold.features.mixes import Mixes
from catfold.features.target import TargetStatistic
from catfold.insight.gate import UNSEEN_LEVELS, Gate
from catfold.insight.means import MeansShift
from catfold.insight.shift import Shift
from catfold.insight.wording import cell, level_names, shorten
from catfold.kernels.arrays import TINY, UNSEEN, Floats, Key
from catfold.keys.vocabulary import Vocabulary
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.tallies.periods import counts_now, tally_now
from catfold.tallies.recency import Recency
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target

MOVERS = 3
FEW_RECENT = 20  # rows; a span with fewer could show no shift, so all rows stand in
# So that a day whose labels have yet to come has the same columns as any other.
_NO_MEANS = {
    "means_drifted": False,
    "means_shift": 0.0,
    "means_p_value": 1.0,
    "means_moved_most": "",
    "means_overall": "",
    "means_reason": "",
}


def drift(model: Model, X: Any, y: Any, weight: Any, columns: Any, fail_above: Any) -> pa.Table:
    gate, plan = Gate.above(fail_above), comparing(model, columns, y is not None)
    return drift_table(plan, model, routes.tallies_of(plan, X, y, weight), gate)


def comparing(model: Model, columns: Any, labelled: bool) -> Plan:
    """A plan that reads only these columns, and only adds up their rows and any labels."""
    model.plan.require_fields("compare")
    if labelled and model.tallies.target is None:
        raise CatfoldError(
            "the encoder learned from no labels, so it has no means to compare. "
            "Leave out the labels, or fit an encoder that uses them."
        )
    features = (TargetStatistic(),) if labelled else ()
    fields = (Field(field.columns, field.key, features) for field in _chosen(model.plan, columns))
    return model.plan.only(fields)


def _chosen(plan: Plan, columns: Any) -> list[Field]:
    if columns is None:
        return [field for field in plan.fields if field.gain is None]
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    if fields := list(dict.fromkeys(map(plan.field, columns if several else [columns]))):
        return fields
    raise CatfoldError("the list of columns is empty. Name at least one, or leave it out for all.")


def drift_table(plan: Plan, model: Model, new: Tallies, gate: Gate) -> pa.Table:
    """A row for each field of a `comparing` plan, against the rows that the model goes by."""
    if not (new.size and new.counts[plan.fields[0].key].rows.any()):
        raise CatfoldError(
            "the table has 0 rows that count, so there is nothing to compare. Give at least one."
        )
    labelled = new.target is not None and new.labelled[plan.fields[0].key].weight.any()
    if plan.needs and not labelled:
        warn("every label is missing, so the levels' means were not compared.")
    learned, found = (x.target.classes if x.target else () for x in (model.tallies, new))
    if learned and (unknown := [x for x in found if x not in learned]):
        warn(f"the labels have classes that the encoder never learned: {quote(unknown)}.")
    entries, tallies = [], new
    for field in plan.fields:
        fitted, key, part = model.plan.field(field.columns), field.key, plan.several(field.key)
        old, new = model.tallies, tallies
        if part:
            old, new = Mixes.of(part, fitted, old).tallies, Mixes.of(part, field, new).tallies
        vocabulary, codes = old.vocabulary.only([key]).merge(new.vocabulary.only([key]), later=True)
        vocabulary, size = plan.shown(vocabulary), vocabulary.size(key)
        recency = max(fitted.recencies, key=lambda x: x.span, default=None)
        now = new.counts[key].regroup(codes[key], size).rows
        entry = _levels(vocabulary, key, old.counts[key].padded(size).rows, now, gate)
        # The recent rows of many rare levels expect unseen ones, and would hide a change of codes.
        if recency and entry["reason"] != UNSEEN_LEVELS:
            # Faded rows are fractions, and the tests count whole ones.
            before = np.rint(counts_now(old, key, recency).padded(size).rows)
            if before.sum() >= FEW_RECENT:
                entry = _levels(vocabulary, key, before, now, gate)
        entry = {"column": field.name} | entry
        if labelled and old.target and new.target:
            target = old.target.union(new.target, plan.measure.target_type, plan.measure.positive)
            first = _labelled_before(old, key, recency).retarget(old.target, target).padded(size)
            later = new.labelled[key].retarget(new.target, target).regroup(codes[key], size)
            entry |= _means(vocabulary, key, first, later, target, gate)
            entry["drifted"] = entry["drifted"] or entry["means_drifted"]
        elif plan.needs:
            entry |= _NO_MEANS
        entries.append(entry)
    return pa.Table.from_pylist(entries)


def _labelled_before(old: Tallies, key: Key, recency: Recency | None) -> Tally:
    recent = tally_now(old, key, recency)
    rows = recent.overall.weight / (recent.overall.row_weight() + TINY)
    return recent if rows.sum() >= FEW_RECENT else old.labelled[key]


def _levels(
    vocabulary: Vocabulary, key: Key, before: Floats, now: Floats, gate: Gate
) -> dict[str, Any]:
    absent = vocabulary.levels[key[-1:]].missing
    missing = (vocabulary.members(key)[key[-1]] == absent) & (absent != UNSEEN)
    shift = Shift.between(before, now, missing)
    fault = gate.fault_in_levels(shift)
    return {
        "drifted": bool(fault),
        "shift": shift.size,
        "p_value": shift.p_value,
        "unseen_share": shift.unseen.found,
        "expected_unseen_share": shift.unseen.expected,
        "missing_share": shift.missing.found,
        "expected_missing_share": shift.missing.expected,
        "moved_most": _movers(vocabulary, key, before / before.sum(), now / now.sum()),
        "psi": shift.psi,
        "reason": fault,
    }


def _movers(vocabulary: Vocabulary, key: Key, before: Floats, now: Floats) -> str:
    moved = np.abs(now - before)
    top = np.argpartition(-moved, min(MOVERS, len(moved) - 1))[:MOVERS]
    top = top[np.argsort(-moved[top], kind="stable")]
    top = top[moved[top] > 0]
    moves = zip(level_names(vocabulary, key, top), before[top], now[top], strict=True)
    return "; ".join(f"{name} {old:.2%} -> {new:.2%}" for name, old, new in moves)


def _means(
    vocabulary: Vocabulary, key: Key, before: Tally, now: Tally, target: Target, gate: Gate
) -> dict[str, Any]:
    def move(name: str, output: int, level: int, *tallies: Tally) -> str:
        means = ((x.sums / (x.weight + TINY))[output, 0, level] + target.center for x in tallies)
        label = f" ({shorten(str(target.reported[output]))})" if target.kind == "multiclass" else ""
        return f"{name}{label} " + " -> ".join(cell("mean", float(mean)) for mean in means)

    shift = MeansShift.between(before, now, target)
    fault, top = gate.fault_in_means(shift), shift.levels[:MOVERS]
    movers = zip(level_names(vocabulary, key, top), shift.outputs[:MOVERS], top, strict=True)
    overall = before.overall, now.overall
    first, later = (x.sums / (x.weight + TINY) for x in overall)
    return {
        "means_drifted": bool(fault),
        "means_shift": shift.size,
        "means_p_value": shift.p_value,
        "means_moved_most": "; ".join(move(*mover, before, now) for mover in movers),
        "means_overall": move("all rows", int(np.abs(later - first).argmax()), 0, *overall),
        "means_reason": fault,
    }
