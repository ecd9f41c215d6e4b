"""How far new rows differ from those of training, column by column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from catfold import routes
from catfold.errors import CatfoldError
from catfold.features.field import Field
from catfold.insight.shift import chi_square, unseen_chance
from catfold.insight.wording import level_names
from catfold.kernels.arrays import UNSEEN, Floats
from catfold.keys.vocabulary import Vocabulary
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.tallies.tallies import Tallies

FALSE_ALARMS = 0.001
MOVERS = 3


def drift(model: Model, X: Any, y: Any, weight: Any, columns: Any, fail_above: Any) -> pa.Table:
    if any(given is not None for given in (y, weight, columns, fail_above)):
        raise NotImplementedError("drift takes only X so far.")
    plan = counting(model.plan)
    return drift_table(plan, model.tallies, routes.tallies_of(plan, X))


def counting(plan: Plan) -> Plan:
    """One that reads the columns which the user chose, and only counts their levels."""
    plan.require_fields("compare")
    fields = (Field(field.columns, field.key) for field in plan.fields if field.gain is None)
    return replace(plan, fields=tuple(fields), target=None, weight=None)


def drift_table(plan: Plan, old: Tallies, new: Tallies) -> pa.Table:
    """A row for each field of a `counting` plan."""
    if not new.size:
        raise CatfoldError(
            "the table has 0 rows, so there is nothing to compare. Give at least one."
        )
    vocabulary, codes = old.vocabulary.merge(new.vocabulary, later=True)
    entries = []
    for field in plan.fields:
        key, size = field.key, vocabulary.size(field.key)
        before = old.counts[key].padded(size).rows
        now = new.counts[key].regroup(codes[key], size).rows
        entries.append(_compare(field, vocabulary, before, now))
    return pa.Table.from_pylist(entries)


def _compare(field: Field, vocabulary: Vocabulary, before: Floats, now: Floats) -> dict[str, Any]:
    trained, rows = before.sum(), now.sum()
    last = field.key[-1]
    absent = vocabulary.levels[last,].missing
    missing = (vocabulary.members(field.key)[last] == absent) & (absent != UNSEEN)
    unseen, alone = now[before == 0].sum(), np.count_nonzero(before == 1)
    chance, shift = chi_square(before, now)
    p_value = min(1.0, 2 * min(chance, unseen_chance(unseen, rows, before)))
    excess = abs(unseen / rows - alone / trained) if p_value < FALSE_ALARMS else 0.0
    return {
        "column": field.name,
        "drifted": bool(p_value < FALSE_ALARMS),
        "shift": max(shift, excess),
        "p_value": p_value,
        "unseen_share": unseen / rows,
        "expected_unseen_share": alone / trained,
        "missing_share": now[missing].sum() / rows,
        "expected_missing_share": before[missing].sum() / trained,
        "moved_most": _movers(field, vocabulary, before / trained, now / rows),
    }


def _movers(field: Field, vocabulary: Vocabulary, before: Floats, now: Floats) -> str:
    moved = np.abs(now - before)
    top = np.argpartition(-moved, min(MOVERS, len(moved) - 1))[:MOVERS]
    top = top[np.argsort(-moved[top], kind="stable")]
    top = top[moved[top] > 0]
    names = level_names(vocabulary, field.key, top)
    moves = zip(names, before[top], now[top], strict=True)
    return "; ".join(f"{name} {old:.2%} -> {new:.2%}" for name, old, new in moves)
