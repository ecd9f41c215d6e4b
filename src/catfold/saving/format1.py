"""Reading format 1, as a format 2 header. Its lookups are never recomputed.

Format 1 saved no features, only the settings that implied them. What they implied is fixed here.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from catfold.holdouts.past import Past
from catfold.kernels.arrays import TINY
from catfold.keys.values import composed, is_text
from catfold.model.history import History, Mark
from catfold.model.model import Model
from catfold.model.unseen import Watch
from catfold.saving.arrays import Arrays
from catfold.saving.format2 import Entry, describe_measure, describe_tally, rebuild
from catfold.saving.parameters import each_from_json, from_json
from catfold.tallies.measure import Measure
from catfold.tallies.tally import Counts, Tally
from catfold.tallies.target import Target, class_label

_HOLDOUTS = {"Past": "past", "loo": "rows", "ordered": "rows", "SavedSplitter": "splits"}
_OPTIONS = {
    "target": ("smooth", "statistic", "noise"),
    "woe": ("smooth", "scorecard"),
    "frequency": ("normalize",),
    "ordinal": ("order", "max_levels"),
    "onehot": ("order", "max_levels", "drop", "sparse"),
}


def read(old: Entry, arrays: Arrays) -> tuple[Model, Entry]:
    """The model, and the header's `encoder`."""
    settings, plan = dict(old["settings"]), each_from_json(old["plan"])
    encoder = {"class": settings.pop("encoder"), "arguments": settings}
    target = old["target"] and Target(**each_from_json(old["target"]))
    key_number = {tuple(entry["columns"]): at for at, entry in enumerate(old["keys"])}
    parts = [key[0] for key in key_number if len(key) == 1]
    fields = [_field(each_from_json(entry), old, key_number) for entry in old["subjects"]]
    odds = any(x["kind"] == "woe" for field in fields for x in field["features"])
    kind = "binary" if odds else settings["target_type"]
    measure = Measure(kind, class_label(from_json(settings["positive"])))
    counted = [(at, entry) for at, entry in enumerate(old["keys"]) if entry["counts"]]
    in_time = isinstance(from_json(settings["cv"]), Past)
    lacking = {"types": (), "file_types": (), "resampled": False, "dropped": ()}
    # Format 1 kept accents as they came. Levels that have them apart must still be found.
    levels = (arrays.arrow(entry["levels"]) for entry in old["keys"])
    tidies, texts = (
        settings["trim"] or settings["ignore_case"],
        (x for x in levels if is_text(x.type)),
    )
    lacking["compose"] = tidies and all(composed(x) is x for x in texts)
    header = {
        "encoder": encoder,
        "inputs": settings | plan | lacking | {"columns": plan["inputs"]},
        "parts": [
            {"kind": "plain", "column": name, "options": {}, "order": old["orders"].get(name)}
            for name in parts
        ],
        "keys": [
            {"parts": list(map(parts.index, entry["columns"])), "levels": entry["levels"]}
            for entry in old["keys"]
        ],
        "fields": fields,
        "measures": [describe_measure(measure, target)],
        "tallies": [_sums(at, entry, target, arrays) for at, entry in counted],
        "outputs": [_output(entry, key_number) for entry in old["outputs"]],
        "time": {"holdout": settings["cv"], "timeline": None} if in_time else None,
    }
    model = rebuild(header, arrays)
    watches = (x for field in model.plan.fields for x in Watch.of(field, model.tallies))
    estimated = any(_lacks(x["tally"], target) for _, x in counted if target)
    # Weights that came as values left no name, but show in the counts.
    weighted = any((x.weight != x.rows).any() for x in model.tallies.counts.values())
    history = History((Mark(weighted=weighted),), estimated=estimated)
    return replace(model, watches=tuple(watches), history=history), encoder


def _lacks(tally: Entry, target: Target) -> bool:
    """Whether `_tally` has to estimate some sums."""
    no_squares = target.kind == "continuous" and not tally["level_squares"]
    return no_squares or bool(tally["weight_squares"])


def _output(entry: Entry, key_number: dict[Any, int]) -> Entry:
    lookups = [x | {"key": key_number[tuple(x["key"])]} for x in entry["lookups"]]
    combined = {"combine": "sum" if entry["additive"] else "first", "lookups": lookups}
    return entry | combined | {"field": entry["subject"], "type": entry["dtype"]}


def _field(subject: Entry, old: Entry, key_number: dict[Any, int]) -> Entry:
    settings, name = old["settings"], "_x_".join(subject["columns"])
    table, kinds = settings["encoder"] == "TableEncoder", from_json(settings["features"])
    cv = settings["cv"]["type"] if isinstance(settings["cv"], dict) else settings["cv"]
    holdout = None if cv is None else _HOLDOUTS.get(cv, "folds")
    if defaults := table and kinds == "auto":
        kinds = ["target", "log_count", *["joint"] * (holdout not in ("past", "rows"))]
    elif not table or isinstance(kinds, str):
        kinds = [kinds if table else settings["encoder"].removesuffix("Encoder").lower()]
    order = from_json(settings["order"])
    if not isinstance(order, str):
        listed = not isinstance(order, dict) or any(name in (str(x), f"x{x}") for x in order)
        order = "given" if listed and name in old["orders"] else "auto"

    def feature(kind: str) -> Entry:
        names = ("min_count", "unseen", "dtype", *_OPTIONS.get(kind, ()))
        return {"kind": kind, "options": {x: order if x == "order" else settings[x] for x in names}}

    found = subject["gain"] is not None
    return {
        "named": subject["columns"],
        "key": key_number[subject["key"]],
        "gain": subject["gain"],
        "notations": (),
        "holdout": holdout if {"target", "woe", "joint"} & set(kinds) else None,
        "suffixed": table or settings["keep"] or len(subject["columns"]) > 1,
        "defaults": defaults,
        "features": [feature(x) for x in kinds if not (found and x in ("ordinal", "onehot"))],
        "if_few_levels": [feature("onehot")] * (defaults and not found),
        "known": [],
        "periods": [],
    }


def _sums(key: int, entry: Entry, target: Target | None, arrays: Arrays) -> Entry:
    counts = Counts(*(arrays.floats(entry["counts"][name], -1) for name in ("rows", "weight")))
    tally = _tally(entry["tally"], target, len(counts.rows), arrays) if target else None
    return describe_tally(key, counts, tally, arrays)


def _tally(entry: Entry, target: Target, size: int, arrays: Arrays) -> Tally:
    """Format 1 has a level's squares only for a spread, and of uneven weights only their squares.

    For updates, every level is given the pooled variance, and rows of its typical weight.
    """
    shape = len(target.reported), 1, size
    sums = arrays.floats(entry["sums"], *shape)
    squares = arrays.floats(entry["level_squares"] or entry["sums"], *shape)
    tally = Tally(arrays.floats(entry["weight"], 1, size), sums, squares)
    row_weight: Any = 1.0
    if entry["weight_squares"]:
        row_weight = arrays.floats(entry["weight_squares"], 1, size) / (tally.weight + TINY)
    if target.kind == "continuous" and not entry["level_squares"]:
        explained = tally.explained()
        within = np.maximum(arrays.floats(entry["squares"], 1) - explained.sum(), 0)
        spare = np.maximum(tally.weight - row_weight, 0)
        tally = replace(tally, squares=explained + within * (spare / (spare.sum() + TINY)))
    return tally.with_rows_of(row_weight) if entry["weight_squares"] else tally
