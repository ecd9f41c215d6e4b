"""What a saved encoder holds, as plain values that JSON can take."""

from typing import Any

import numpy as np
import pyarrow as pa

from catfold.backends.frames.fitted_types import FittedType
from catfold.backends.frames.indicators import dense_block
from catfold.features.field import Field
from catfold.features.output import Output
from catfold.insight.wording import level_names
from catfold.kernels.arrays import Key, sum_by
from catfold.keys.values import type_name
from catfold.model.model import Model
from catfold.saving.file import Saved
from catfold.saving.parameters import each_to_json, to_json

COMMONEST = 5
Entry = dict[str, Any]


def contents(saved: Saved) -> Entry:
    model, plan = saved.model, saved.model.plan
    counts = model.tallies.counts[plan.keys[0]].rows.sum() if plan.fields else 0.0
    derived = (part for part in plan.only(plan.fields).parts_read if part.name != part.source)
    outputs = (item for item in model.layout(plan.inputs) if isinstance(item, Output))
    return {
        "format_version": saved.version,
        "class": plan.encoder,
        "parameters": each_to_json(saved.settings.arguments),
        "rows": round(counts) if np.isclose(counts, round(counts), 1e-12) else float(counts),
        "joint": _joint(model),
        "target": _target(model),
        "columns": _columns(model),
        "parts": [{"name": x.name, "column": x.source} | _levels(model, x.name) for x in derived],
        "crosses": [_cross(model, field) for field in plan.fields if field.is_cross],
        "outputs": [entry for output in outputs for entry in _outputs(model, output)],
    }


def _joint(model: Model) -> Entry | None:
    if all(output.field is not None for output in model.outputs):
        return None
    history = model.history
    return {
        "rows_not_learned": round(history.unlearned),
        "rows_not_forgotten": round(history.unforgotten),
    }


def _target(model: Model) -> Entry | None:
    if (target := model.tallies.target) is None:
        return None
    return {
        "column": model.plan.target,
        "kind": target.kind,
        "classes": to_json(list(target.classes or (0, 1) * target.zero_one)),
        "positive": to_json(target.event),
    }


def _columns(model: Model) -> list[Entry]:
    plan = model.plan
    singles = [field for field in plan.fields if not field.is_cross]
    # A later role takes the place of an earlier one.
    roles: dict[str | None, str] = {
        **dict.fromkeys(plan.inputs, "passed through"),
        **dict.fromkeys(plan.skipped, "skipped"),
        plan.known_at: "known at",
        plan.weight: "weight",
        plan.target: "target",
        **dict.fromkeys(plan.columns_read, "read"),
        **{name: "parent" for field in singles for name in field.key[:-1]},
        **{field.name: "encoded" for field in singles},
    }
    fitted = FittedType.recall(plan.types, "").items()
    types = {name: type_name(x.empty.type) for name, x in fitted if x.empty is not None}
    types |= {name: type_name(pa.type_for_alias(kind)) for name, kind in plan.file_types}
    unread: Entry = {"levels": None, "commonest": []}
    read = {part.name for part in plan.parts_read}
    return [
        {"name": name, "role": roles[name]}
        | (_levels(model, name) if name in read else {"type": types.get(name)} | unread)
        for name in plan.inputs
    ]


def _levels(model: Model, part: str) -> Entry:
    levels = model.tallies.vocabulary.levels[part,]
    return {"type": levels.kind and type_name(levels.values.type)} | _counted(model, (part,))


def _counted(model: Model, key: Key) -> Entry:
    """A column that is only read under a parent or in a cross is counted there."""
    model = next((model.in_pieces(x) for x in model.plan.fields if x.key == key), model)
    tallies, size = model.tallies, model.tallies.vocabulary.size(key)
    if key in tallies.counts:
        rows = tallies.counts[key].rows
    else:
        longer = next(own for own in tallies.counts if key[0] in own)
        members = tallies.vocabulary.members(longer)[key[0]]
        rows = sum_by(members, tallies.counts[longer].rows, size)
    top = np.argsort(-rows, kind="stable")[:COMMONEST]
    return {"levels": size, "commonest": level_names(model.shown, key, top[rows[top] > 0])}


def _cross(model: Model, field: Field) -> Entry:
    entry = {"name": field.name, "columns": list(field.columns), "found": field.gain is not None}
    return entry | _counted(model, field.key)


def _outputs(model: Model, output: Output) -> list[Entry]:
    kind = output.dtype
    if output.indicators is not None:
        kind = dense_block(np.zeros(0, np.int32), 1).dtype.name
    entry = {"type": "float64" if model.plan.sparse else kind, "feature": output.feature}
    return [{"name": name} | entry | {"column": output.field} for name in output.names]
