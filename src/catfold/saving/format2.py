"""Format 2's header, from a model and back. See docs/deployment.md.

Every name is spelt out here, so that renaming an attribute cannot change a file.
"""

from typing import Any

import numpy as np

from catfold.features.feature import Feature, Unknown
from catfold.features.field import Field
from catfold.features.output import Lookup, Output
from catfold.features.registry import FEATURES
from catfold.kernels.arrays import Key, to_numpy
from catfold.keys.levels import Levels
from catfold.keys.parts import Part
from catfold.keys.registry import PARTS
from catfold.keys.values import Spelling
from catfold.keys.vocabulary import Vocabulary, with_parts
from catfold.model.model import Model
from catfold.model.overlap import Fingerprint
from catfold.model.plan import Plan
from catfold.model.unseen import Watch
from catfold.saving.arrays import Arrays, expect, within
from catfold.saving.parameters import each_from_json, each_to_json
from catfold.tallies.measure import Measure
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally
from catfold.tallies.target import Target

Entry = dict[str, Any]


class Newer(Exception):
    """What a file does that only a later release can follow."""


def describe(model: Model, arrays: Arrays) -> Entry:
    """All of the header but `format`, `version` and `encoder`."""
    plan, tallies, store = model.plan, model.tallies, arrays.store
    levels, measure, target = tallies.vocabulary.levels, plan.measure, tallies.target
    number = {key: at for at, key in enumerate(with_parts(plan.keys))}  # parts come first
    return {
        "inputs": {
            "columns": plan.inputs,
            "skipped": plan.skipped,
            "target": plan.target,
            "weight": plan.weight,
            "types": plan.types,
            "positional": plan.positional,
            "resampled": plan.resampled,
            "trim": plan.spelling.trim,
            "ignore_case": plan.spelling.ignore_case,
            "keep": plan.keep,
            "sparse": plan.sparse,
        },
        "parts": [
            {
                "kind": part.kind,
                "column": part.source,
                "options": each_to_json({name: getattr(part, name) for name in part.options}),
                "order": store(tallies.orders.get(part.name)),
            }
            for part in (plan.parts[key[0]] for key in number if len(key) == 1)
        ],
        "keys": [
            {"parts": [number[name,] for name in key], "levels": store(levels[key].values)}
            for key in number
        ],
        "fields": [
            {
                "name": field.name,
                "named": field.columns,
                "key": number[field.key],
                "gain": field.gain,
                "notations": dict(field.notations),
                "holdout": field.holdout,
                "suffixed": field.suffixed,
                "defaults": field.defaults,
                "features": _describe_features(field.features),
                "if_few_levels": _describe_features(field.if_few_levels),
                "known": [
                    {"levels": store(np.flatnonzero(~watch.unknown)), "warning": watch.warning}
                    for watch in model.watches
                    if watch.field is field
                ],
            }
            for field in plan.fields
        ],
        "measures": [describe_measure(measure, target)],
        "tallies": [
            describe_tally(number[key], counts, tallies.labelled.get(key), arrays)
            for key, counts in tallies.counts.items()
        ],
        "outputs": [
            {
                "name": output.name,
                "indicators": output.indicators,
                "feature": output.feature,
                "field": output.field,
                "type": output.dtype,
                "combine": "sum" if output.additive else "first",
                "lookups": [
                    {"key": number[x.key], "values": store(x.values)} for x in output.lookups
                ],
            }
            for output in model.outputs
        ],
        "fingerprint": (marks := model.fingerprint)
        and {
            "keys": [number[key] for key in marks.keys],
            "counts": store(marks.counts),
            "levels": [marks.levels.start, marks.levels.stop],
            "content": store(marks.content),
            "others": {name: store(hashes) for name, hashes in marks.others.items()},
        },
    }


def describe_measure(measure: Measure, target: Target | None) -> Entry:
    return {
        "target_type": measure.target_type,
        "positive": measure.positive,
        "counted": measure.counted,
        "labels": target and {
            "classes": target.classes,
            "event": target.positive,
            "declared": target.declared,
            "centre": target.center,
            "zero_one": target.zero_one,
            "rates": target.rates,
        },
    }  # fmt: skip


def describe_tally(key: int, counts: Counts, tally: Tally | None, arrays: Arrays) -> Entry:
    sums = {"rows": counts.rows, "row_weight": counts.weight}
    for prefix, own in (("", tally), ("uneven_", tally and tally.uneven)):
        if own:
            sums |= {f"{prefix}weight": own.weight, f"{prefix}sums": own.sums}
            sums[f"{prefix}squares"] = own.squares
    named = {name: {"values": arrays.store(x), "shape": x.shape} for name, x in sums.items()}
    return {"key": key, "measure": 0, "unit": tally.unit if tally else 1.0, "sums": named}


def _describe_features(features: tuple[Feature, ...]) -> list[Entry]:
    entries = (feature.saved() for feature in features)
    return [{"kind": kind, "options": each_to_json(options)} for kind, options in entries]


def rebuild(header: Entry, arrays: Arrays) -> Model:
    inputs, (measure,) = header["inputs"], header["measures"]
    spelling = Spelling(inputs["trim"], inputs["ignore_case"])
    parts = list(map(_part, header["parts"]))
    keys = [tuple(parts[at].name for at in entry["parts"]) for entry in header["keys"]]
    plan = Plan(
        header["encoder"]["class"],
        tuple(inputs["columns"]),
        {part.name: part for part in parts},
        tuple(_field(entry, keys[entry["key"]]) for entry in header["fields"]),
        Measure(measure["target_type"], measure["positive"], measure["counted"]),
        spelling,
        tuple(inputs["skipped"]),
        inputs["target"],
        inputs["weight"],
        inputs["positional"],
        inputs["keep"],
        inputs["sparse"],
        inputs["resampled"],
        tuple(map(tuple, inputs["types"])),
    )
    levels = {
        key: Levels(" x ".join(key), arrays.arrow(entry["levels"]), spelling)
        for key, entry in zip(keys, header["keys"], strict=True)
    }
    vocabulary = Vocabulary(levels, spelling).only(plan.keys)
    for key in (key for key in vocabulary.levels if len(key) > 1):
        for half, part in zip(vocabulary.halves(key), (key[:-1], key[-1:]), strict=True):
            within(half, 0, vocabulary.size(part))
    orders = {
        part.name: arrays.codes(entry["order"], vocabulary.size((part.name,)))
        for part, entry in zip(parts, header["parts"], strict=True)
        if entry["order"]
    }
    counts, labelled, target = {}, {}, _target(measure["labels"])
    for entry in header["tallies"]:
        key = keys[entry["key"]]
        sums = {name: arrays.floats(x["values"], *x["shape"]) for name, x in entry["sums"].items()}
        expect(all(array.shape[-1] == len(levels[key]) for array in sums.values()))
        counts[key] = Counts(sums["rows"], sums["row_weight"])
        if target:
            labelled[key] = _tally(sums, float(entry["unit"]))
    watches = []
    for field, entry in zip(plan.fields, header["fields"], strict=True):
        for known in entry["known"]:
            unknown = np.ones(len(levels[field.key]) + 1, np.bool_)
            unknown[arrays.codes(known["levels"], len(levels[field.key]))] = False
            watches.append(Watch(field, unknown, known["warning"]))
    outputs = tuple(_output(entry, keys, vocabulary, arrays) for entry in header["outputs"])
    tallies = Tallies(vocabulary, counts, labelled, target, orders)
    marks = header["fingerprint"] and _fingerprint(header["fingerprint"], keys, arrays)
    return Model(plan, tallies, outputs, tuple(watches), marks)


def _fingerprint(entry: Entry, keys: list[Key], arrays: Arrays) -> Fingerprint:
    others = {name: to_numpy(arrays.arrow(hashes)) for name, hashes in entry["others"].items()}
    counts, content = (to_numpy(arrays.arrow(entry[name])) for name in ("counts", "content"))
    own = tuple(keys[at] for at in entry["keys"])
    return Fingerprint(own, counts, range(*entry["levels"]), content, others)


def _part(entry: Entry) -> Part:
    kind = PARTS.get(entry["kind"])
    if kind is None or not set(entry["options"]) <= set(kind.options):
        raise Newer(f"reads column {entry['column']!r} as {entry['kind']!r}")
    return kind(entry["column"], **each_from_json(entry["options"]))


def _field(entry: Entry, key: Key) -> Field:
    return Field(
        tuple(entry["named"]),
        key,
        tuple(map(_feature, entry["features"])),
        entry["holdout"],
        entry["suffixed"],
        entry["defaults"],
        tuple(map(_feature, entry["if_few_levels"])),
        entry["gain"],
        tuple(entry["notations"].items()),
    )


def _feature(entry: Entry) -> Feature:
    kind, options = FEATURES.get(entry["kind"]), each_from_json(entry["options"])
    if kind is None or not set(options) <= set(kind.options):
        return Unknown(entry=(entry["kind"], options))
    return kind(**options)


def _target(entry: Entry | None) -> Target | None:
    if entry is None:
        return None
    classes, declared = tuple(entry["classes"]), tuple(entry["declared"])
    return Target(
        classes, entry["event"], entry["centre"], entry["zero_one"], declared, entry["rates"]
    )


def _tally(sums: Entry, unit: float, prefix: str = "") -> Tally:
    uneven = _tally(sums, 1.0, "uneven_") if not prefix and "uneven_sums" in sums else None
    return Tally(
        sums[f"{prefix}weight"], sums[f"{prefix}sums"], sums[f"{prefix}squares"], uneven, unit
    )


def _output(entry: Entry, keys: list[Key], vocabulary: Vocabulary, arrays: Arrays) -> Output:
    lookups = tuple(
        Lookup(keys[x["key"]], arrays.floats(x["values"], vocabulary.size(keys[x["key"]]) + 1))
        for x in entry["lookups"]
    )
    expect(bool(lookups) and entry["type"] in ("float64", "float32", "int32", "int8"))
    additive, indicators = {"sum": True, "first": False}[entry["combine"]], entry["indicators"]
    if indicators is not None:
        indicators = tuple(indicators)
        within(lookups[0].values, -1, len(indicators))
    name, feature, field = entry["name"], entry["feature"], entry["field"]
    return Output(name, feature, field, lookups, entry["type"], additive, indicators)
