"""The saved file: an uncompressed ZIP of `encoder.json` and Arrow files. See docs/deployment.md.

The ZIP's checksums reveal damage, and nothing in the file is code.
"""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.atomic import replacing
from catfold.errors import CatfoldError
from catfold.features.output import Lookup, Output
from catfold.features.smoothing.rules import TINY
from catfold.holdouts.folds import SavedSplitter
from catfold.kernels.arrays import Floats, Key, Numbers, to_arrow, to_numpy, whole
from catfold.kernels.limits import require_memory
from catfold.keys.levels import Levels
from catfold.keys.vocabulary import Vocabulary, with_parts
from catfold.model.model import Model
from catfold.model.plan import Field, Plan
from catfold.model.settings import Settings
from catfold.saving.parameters import record_from_json, record_to_json
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally
from catfold.tallies.target import Target

FORMAT_VERSION = 2
HEADER = "encoder.json"
MAX_HEADER_BYTES = 1 << 28


def to_state(model: Model) -> dict[str, Any]:
    """For a pickle: the saved bytes, and the arguments of the fit, which JSON may not hold."""
    file = io.BytesIO()
    _write(replace(model, settings=replace(model.settings, cv=None)), file)
    return {"saved": file.getvalue(), "arguments": {"cv": model.settings.cv}}


def from_state(state: Mapping[str, Any]) -> Model:
    archive = zipfile.ZipFile(io.BytesIO(state["saved"]))
    model = _rebuild(json.loads(archive.read(HEADER)), _Reader(archive))
    return replace(model, settings=replace(model.settings, **state["arguments"]))


def save(model: Model, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        _write(model, file)


def _write(model: Model, file: Any) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        header = _describe(model, _Writer(archive))
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, allow_nan=False))


def load(path: str | os.PathLike[str]) -> Model:
    name = os.fspath(path)
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        require_memory(size, f"loading {name!r}", "Load it on a larger machine.")
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                _expect(all(member.compress_type == zipfile.ZIP_STORED for member in members))
                _expect(sum(member.file_size for member in members) <= size)
                _expect(archive.getinfo(HEADER).file_size <= MAX_HEADER_BYTES)
                header = json.loads(archive.read(HEADER))
                _expect(header["format"] == "catfold" and header["version"] >= 1)
                if header["version"] <= FORMAT_VERSION:
                    return _rebuild(header, _Reader(archive))
        except Exception as error:  # damage can surface as almost any error, and all mean the same
            raise CatfoldError(
                f"{name!r} is not a catfold encoder, or is cut off or damaged. "
                "Give a whole file that `save` wrote."
            ) from error
    raise CatfoldError(
        f"{name!r} has format version {header['version']}, which is newer than this catfold reads "
        f"({FORMAT_VERSION}). Upgrade catfold."
    )


class _Writer:
    """Stores each array as a one-column Arrow file, and returns its name for the header."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.stored: dict[int, tuple[Any, str]] = {}

    def __call__(self, values: Any) -> str | None:
        if values is None:
            return None
        if id(values) not in self.stored:
            name = f"{len(self.stored)}.arrow"
            array = values if isinstance(values, pa.Array) else to_arrow(values.ravel())
            batch, sink = (
                pa.RecordBatch.from_arrays([array], names=["values"]),
                pa.BufferOutputStream(),
            )
            with pa.ipc.new_file(sink, batch.schema) as writer:
                writer.write_batch(batch)
            self.archive.writestr(zipfile.ZipInfo(name), memoryview(sink.getvalue()))
            self.stored[id(values)] = values, name
        return self.stored[id(values)][1]


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def arrow(self, name: str) -> pa.Array:
        array = whole(pa.ipc.open_file(pa.py_buffer(self.archive.read(name))).read_all().column(0))
        array.validate(full=True)
        return array

    def floats(self, name: str, *shape: int) -> Floats:
        return to_numpy(self.arrow(name).cast(pa.float64())).reshape(shape)

    def codes(self, name: str, levels: int) -> Numbers:
        codes = to_numpy(self.arrow(name).cast(pa.int64()))
        _expect(bool(np.all((codes >= 0) & (codes < levels))))
        return codes


def _describe(model: Model, store: _Writer) -> dict[str, Any]:
    tallies, plan = model.tallies, model.plan
    settings, keys = model.settings, []
    if isinstance(settings.cv, list):
        settings = replace(settings, cv=SavedSplitter("list of splits"))
    for key, levels in tallies.vocabulary.levels.items():
        entry: dict[str, Any] = {"columns": key, "levels": store(levels.values)}
        counts = tallies.counts.get(key)
        entry["counts"] = counts and {"rows": store(counts.rows), "weight": store(counts.weight)}
        entry["tally"] = _describe_tally(tallies.labelled.get(key), store)
        keys.append(entry)
    return {
        "format": "catfold",
        "version": FORMAT_VERSION,
        "settings": record_to_json(settings),
        "plan": record_to_json(replace(plan, fields=())),
        "subjects": [record_to_json(field) for field in plan.fields],
        "target": tallies.target and record_to_json(tallies.target),
        "keys": keys,
        "orders": {name: store(order) for name, order in tallies.orders.items()},
        "outputs": [
            {
                **{part: getattr(output, part) for part in _OUTPUT_PARTS},
                "lookups": [{"key": x.key, "values": store(x.values)} for x in output.lookups],
            }
            for output in model.outputs
        ],
    }


def _describe_tally(tally: Tally | None, store: _Writer) -> dict[str, Any] | None:
    if tally is None:
        return None
    arrays = {name: store(getattr(tally, name)) for name in ("weight", "sums", "squares")}
    return {**arrays, "uneven": _describe_tally(tally.uneven, store), "unit": tally.unit}


_OUTPUT_PARTS = ("name", "feature", "field", "dtype", "additive", "indicators")


def _rebuild(header: dict[str, Any], read: _Reader) -> Model:
    settings = record_from_json(Settings, header["settings"])
    header["plan"]["fields"] = header["plan"].pop("subjects", [])
    for entry in header["outputs"]:
        entry.setdefault("field", entry.get("subject"))
    fields = tuple(record_from_json(Field, field) for field in header["subjects"])
    plan = replace(record_from_json(Plan, header["plan"]), fields=fields)
    target = header["target"] and record_from_json(Target, header["target"])
    levels: dict[Key, Levels] = {}
    counts, labelled = {}, {}
    for entry in header["keys"]:
        key = tuple(entry["columns"])
        levels[key] = Levels(" x ".join(key), read.arrow(entry["levels"]), settings.spelling)
        size = len(levels[key])
        if entry["counts"]:
            counts[key] = Counts(
                **{name: read.floats(at, size) for name, at in entry["counts"].items()}
            )
        if entry["tally"]:
            reader = _format_1_tally if header["version"] == 1 else _tally
            labelled[key] = reader(entry["tally"], read, target, size)
    vocabulary = Vocabulary({key: levels[key] for key in with_parts(plan.keys)}, settings.spelling)
    for key in filter(lambda key: len(key) > 1, vocabulary.levels):
        for half, part in zip(vocabulary.halves(key), (key[:-1], key[-1:]), strict=True):
            _expect(bool(np.all((half >= 0) & (half < vocabulary.size(part)))))
    orders = {
        name: read.codes(at, vocabulary.size((name,))) for name, at in header["orders"].items()
    }
    outputs = []
    for entry in header["outputs"]:
        keys = [tuple(lookup["key"]) for lookup in entry["lookups"]]
        lookups = tuple(
            Lookup(key, read.floats(lookup["values"], vocabulary.size(key) + 1))
            for key, lookup in zip(keys, entry["lookups"], strict=True)
        )
        _expect(bool(lookups) and entry["dtype"] in ("float64", "float32", "int32"))
        parts = {part: entry[part] for part in _OUTPUT_PARTS}
        if entry["indicators"] is not None:
            parts["indicators"] = tuple(entry["indicators"])
            _expect(
                bool(
                    np.all(
                        (lookups[0].values >= -1) & (lookups[0].values < len(entry["indicators"]))
                    )
                )
            )
        outputs.append(Output(lookups=lookups, **parts))
    return Model(
        settings, plan, Tallies(vocabulary, counts, labelled, target, orders), tuple(outputs)
    )


def _tally(entry: dict[str, Any], read: _Reader, target: Target, size: int) -> Tally:
    sums = squares = read.floats(entry["sums"], len(target.reported), 1, size)
    if entry["squares"] != entry["sums"]:
        squares = read.floats(entry["squares"], *sums.shape)
    uneven = entry["uneven"] and _tally(entry["uneven"], read, target, size)
    return Tally(read.floats(entry["weight"], 1, size), sums, squares, uneven, float(entry["unit"]))


def _format_1_tally(entry: dict[str, Any], read: _Reader, target: Target, size: int) -> Tally:
    """Format 1 has a level's squares only for a spread, and of uneven weights only their squares.

    For updates, every level is given the pooled variance, and rows of its typical weight.
    """
    squares = entry["level_squares"] or entry["sums"]
    tally = _tally(entry | {"squares": squares, "uneven": None, "unit": 1}, read, target, size)
    row_weight: Any = 1.0
    if entry["weight_squares"]:
        row_weight = read.floats(entry["weight_squares"], 1, size) / (tally.weight + TINY)
    if target.kind == "continuous" and not entry["level_squares"]:
        explained = tally.explained()
        within = np.maximum(read.floats(entry["squares"], 1) - explained.sum(), 0)
        spare = np.maximum(tally.weight - row_weight, 0)
        tally = replace(tally, squares=explained + within * (spare / (spare.sum() + TINY)))
    return tally.with_rows_of(row_weight) if entry["weight_squares"] else tally


def _expect(condition: bool) -> None:
    if not condition:
        raise ValueError("the file breaks the format")
