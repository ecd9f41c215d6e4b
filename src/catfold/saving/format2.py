"""Format 2's header, from a model and back. See docs/deployment.md.

Every name is spelt out here, so that renaming an attribute breaks a test and not a file.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from catfold.features.feature import Feature, Unknown
from catfold.features.field import Field
from catfold.features.output import Output
from catfold.features.registry import KNOWN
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
from catfold.saving.guesses import describe_guess, read_guess, read_lookups, read_unknown
from catfold.saving.parameters import each_from_json, each_to_json
from catfold.saving.time import describe_periods, describe_time, read_periods, read_time
from catfold.saving.updates import describe_updates, with_updates
from catfold.tallies.measure import Measure
from catfold.tallies.rounding import DOUBT, LOW
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Named, Tally, from_named, named
from catfold.tallies.target import Target

Entry = dict[str, Any]


class Newer(Exception):
    """What a file does that only a later release can follow."""


class Names:
    """The plain entries of a record: their saved names, with the attribute's where it differs."""

    def __init__(self, *same: str, **renamed: str) -> None:
        self.attributes = {name: name for name in same} | renamed

    def of(self, record: Any) -> Entry:
        return {name: getattr(record, own) for name, own in self.attributes.items()}

    def read(self, entry: Entry) -> Entry:
        return {own: _with_tuples(entry[name]) for name, own in self.attributes.items()}


PLAN = Names("skipped", "target", "weight", "dropped", "positional", "resampled", columns="inputs")
LAYOUT = Names("keep", "sparse", "types", "file_types")
SPELLING = Names("trim", "ignore_case", "compose")
FIELD = Names("gain", "notations", "holdout", "suffixed", "defaults", named="columns")
MEASURE = Names("target_type", "positive", "counted")
LABELS = Names("classes", "declared", "zero_one", "rates", event="positive", centre="center")
OUTPUT = Names("name", "feature", "field", "indicators", type="dtype")
_FEATURE_LISTS = ("features", "if_few_levels")


def describe(model: Model, arrays: Arrays) -> Entry:
    """All of the header but `format`, `version` and `encoder`."""
    plan, tallies, store = model.plan, model.tallies, arrays.store
    keys, periods = with_parts(plan.held_keys), {x.name: x for x in plan.recent_keys}
    number = {key: at for at, key in enumerate(keys)}  # parts come first
    measures = None, *tallies.amounts

    def part(name: str) -> Entry:
        if name in periods:
            return describe_periods(periods[name])
        own, order = plan.parts[name], store(tallies.orders.get(name))
        options = each_to_json({option: getattr(own, option) for option in own.options})
        return {"kind": own.kind, "column": own.source, "options": options, "order": order}

    def key(own: Key) -> Entry:
        levels = store(tallies.vocabulary.levels[own].values)
        return {"parts": [number[name,] for name in own], "levels": levels}

    def known(watch: Watch) -> Entry:
        return {"levels": store(np.flatnonzero(~watch.unknown)), "warning": watch.warning}

    def feature(own: Feature) -> Entry:
        kind, options = own.saved()
        return {"kind": kind, "options": each_to_json(options)}

    def field(own: Field) -> Entry:
        watches = [known(watch) for watch in model.watches if watch.field is own]
        features = {name: list(map(feature, getattr(own, name))) for name in _FEATURE_LISTS}
        entry = {"name": own.name, "key": number[own.key], "known": watches}
        spans = {"periods": [number[recency.name,] for recency in own.recencies]}
        return entry | FIELD.of(own) | features | spans

    def output(own: Output) -> Entry:
        lookups = [{"key": number[x.key], "values": store(x.values)} for x in own.lookups]
        combine = "sum" if own.additive else "first"
        return OUTPUT.of(own) | {"combine": combine, "lookups": lookups, "plus": own.plus}

    header = {
        "inputs": PLAN.of(plan) | LAYOUT.of(plan) | SPELLING.of(plan.spelling),
        "parts": [part(own[0]) for own in number if len(own) == 1],
        "keys": list(map(key, number)),
        "fields": list(map(field, plan.fields)),
        "measures": [
            describe_measure(plan.measure, tallies.of(name).target) | {"column": name}
            for name in measures
        ],
        "tallies": [
            describe_tally(number[own], counts, x.labelled.get(own), arrays, x.rounding.get(own))
            | {"measure": at}
            for at, x in enumerate(map(tallies.of, measures))
            for own, counts in tallies.counts.items()
        ],
        "outputs": list(map(output, model.outputs)),
        "numeric_keys": [number[own] for own in plan.numeric_keys],
        "guesses": [describe_guess(guess, number, arrays) for guess in model.guesses],
        "time": describe_time(plan.past, tallies.timeline, arrays),
        "updates": describe_updates(model, arrays),
    }
    if marks := model.fingerprint:
        header["fingerprint"] = {
            "keys": [number[own] for own in marks.keys],
            "counts": store(marks.counts),
            "levels": [marks.levels.start, marks.levels.stop],
            "content": store(marks.content),
            "others": {name: store(hashes) for name, hashes in marks.others.items()},
        }
    return header


def describe_measure(measure: Measure, target: Target | None) -> Entry:
    return MEASURE.of(measure) | {"labels": target and LABELS.of(target)}


def describe_tally(
    key: int, counts: Counts, tally: Tally | None, arrays: Arrays, rounding: Named | None = None
) -> Entry:
    sums = named(counts, tally) | (rounding or {})
    stored = {name: {"values": arrays.store(x), "shape": x.shape} for name, x in sums.items()}
    return {"key": key, "measure": 0, "unit": tally.unit if tally else 1.0, "sums": stored}


def rebuild(header: Entry, arrays: Arrays) -> Model:
    inputs, parts = header["inputs"], [read_periods(x) or _part(x) for x in header["parts"]]
    past, timeline = read_time(header["time"], arrays)
    keys = [tuple(parts[at].name for at in entry["parts"]) for entry in header["keys"]]
    plan = Plan(
        header["encoder"]["class"],
        parts={part.name: part for part in parts if isinstance(part, Part)},
        fields=tuple(_field(entry, keys[entry["key"]], parts) for entry in header["fields"]),
        past=past,
        numeric_keys=tuple(keys[at] for at in header.get("numeric_keys", [])),
        measure=Measure(**MEASURE.read(header["measures"][0])),
        spelling=Spelling(**SPELLING.read(inputs)),
        **PLAN.read(inputs) | LAYOUT.read(inputs),
    ).with_amounts()
    tallies, watches = replace(_tallies(header, plan, keys, arrays), timeline=timeline), []
    for field, entry in zip(plan.fields, header["fields"], strict=True):
        for known in entry["known"]:
            unknown = read_unknown(known["levels"], tallies.vocabulary.size(field.key), arrays)
            watches.append(Watch(field, unknown, known["warning"]))
    outputs = tuple(_output(entry, keys, tallies.vocabulary, arrays) for entry in header["outputs"])
    if marks := header.get("fingerprint"):
        others = {name: to_numpy(arrays.arrow(hashes)) for name, hashes in marks["others"].items()}
        counts, content = (to_numpy(arrays.arrow(marks[name])) for name in ("counts", "content"))
        own = tuple(keys[at] for at in marks["keys"])
        marks = Fingerprint(own, counts, range(*marks["levels"]), content, others)
    guesses = tuple(read_guess(entry, plan, keys, arrays) for entry in header.get("guesses", []))
    model = Model(plan, tallies, outputs, tuple(watches), guesses, marks)
    expect(model.guessed <= {output.name for output in outputs})
    return with_updates(model, header.get("updates"), arrays)


def _part(entry: Entry) -> Part:
    kind = PARTS.get(entry["kind"])
    if kind is None or not set(entry["options"]) <= set(kind.options):
        raise Newer(f"reads column {entry['column']!r} as {entry['kind']!r}")
    return kind(entry["column"], **each_from_json(entry["options"]))


def _field(entry: Entry, key: Key, parts: list[Any]) -> Field:
    features: Entry = {name: tuple(map(_feature, entry[name])) for name in _FEATURE_LISTS}
    recencies = tuple(parts[at] for at in entry["periods"])
    return Field(key=key, recencies=recencies, **FIELD.read(entry) | features)


def _feature(entry: Entry) -> Feature:
    kind, options = KNOWN.get(entry["kind"]), each_from_json(entry["options"])
    if kind is None or not set(options) <= set(kind.options):
        return Unknown(entry=(entry["kind"], options))
    return kind(**options)


def _tallies(header: Entry, plan: Plan, keys: list[Key], arrays: Arrays) -> Tallies:
    levels = {
        key: Levels(" x ".join(key), arrays.arrow(entry["levels"]), plan.spelling)
        for key, entry in zip(keys, header["keys"], strict=True)
    }
    vocabulary = Vocabulary(levels, plan.spelling).only(plan.held_keys)
    for key in (key for key in vocabulary.levels if len(key) > 1):
        for half, part in zip(vocabulary.halves(key), (key[:-1], key[-1:]), strict=True):
            within(half, 0, vocabulary.size(part))
    ordered = zip(keys, (entry["order"] for entry in header["parts"]), strict=False)
    orders = {key[0]: arrays.codes(order, len(levels[key])) for key, order in ordered if order}
    columns = [entry.get("column") for entry in header["measures"]]

    def measured(column: str | None) -> Tallies:
        labels = header["measures"][at := columns.index(column)]["labels"]
        target = labels and Target(**LABELS.read(labels))
        counts, labelled, rounding = {}, dict[Key, Tally](), {}
        for entry in (entry for entry in header["tallies"] if entry["measure"] == at):
            key, stored = keys[entry["key"]], entry["sums"].items()
            sums = {name: arrays.floats(x["values"], *x["shape"]) for name, x in stored}
            expect(all(array.shape[-1] == len(levels[key]) for array in sums.values()))
            counts[key], tally = from_named(sums, float(entry["unit"]))
            expect(bool(tally) == bool(target))
            labelled |= {key: tally} if tally else {}
            rounding[key] = {name: x for name, x in sums.items() if name.startswith((LOW, DOUBT))}
        return Tallies(vocabulary, counts, labelled, target, orders, rounding=rounding)

    return plan.no_tallies.each_measure(measured, *columns[1:])


def _output(entry: Entry, keys: list[Key], vocabulary: Vocabulary, arrays: Arrays) -> Output:
    lookups = read_lookups(entry["lookups"], keys, vocabulary, arrays)
    expect(bool(lookups) and np.dtype(entry["type"]).kind in "if")
    if entry["indicators"] is not None:
        within(lookups[0].values, -1, len(entry["indicators"]))
    additive = {"sum": True, "first": False}[entry["combine"]]
    return Output(lookups=lookups, additive=additive, plus=entry.get("plus"), **OUTPUT.read(entry))


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
