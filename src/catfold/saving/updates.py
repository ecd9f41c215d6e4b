"""What format 2 holds for updates: the batches so far, and the places that levels must keep."""

from dataclasses import replace
from typing import Any

import numpy as np

from catfold.kernels.arrays import Key, to_numpy
from catfold.model.history import History, Mark, Request
from catfold.model.model import Model
from catfold.saving.arrays import Arrays, within
from catfold.tallies.seats import POOL, Seats

Entry = dict[str, Any]
_PLAIN = ("changed", "unlearned", "unforgotten", "estimated")


def describe_updates(model: Model, arrays: Arrays) -> Entry:
    history, tallies = model.history.settled, model.tallies
    return {name: getattr(history, name) for name in _PLAIN} | {
        "grows": bool(tallies.target and tallies.target.grows),
        "undone": [[rows, _hex(total)] for rows, total in history.undone],
        "batches": list(map(_describe_mark, history.marks)),
        "places": [
            {"field": field, "feature": name, "levels": arrays.store(x.holders), "fitted": x.fitted}
            for (field, name), x in tallies.seats.items()
        ],
    }


def with_updates(model: Model, entry: Entry | None, arrays: Arrays) -> Model:
    if entry is None:
        return model
    tallies, keys = model.tallies, {field.name: field.key for field in model.plan.fields}

    def seats(key: Key, own: Entry) -> Seats:
        holders = to_numpy(arrays.arrow(own["levels"])).astype(np.intp)
        return Seats(key, within(holders, POOL, tallies.vocabulary.size(key)), int(own["fitted"]))

    places = {(x["field"], x["feature"]): seats(keys[x["field"]], x) for x in entry["places"]}
    target = tallies.target and replace(tallies.target, grows=entry["grows"])
    marks = tuple(map(_mark, entry["batches"]))
    undone = tuple(Request(int(rows), int(total, 16)) for rows, total in entry["undone"])
    history = History(marks, undone=undone, **{name: entry[name] for name in _PLAIN})
    return replace(model, tallies=replace(tallies, seats=places, target=target), history=history)


def _describe_mark(own: Mark) -> list[Any]:
    """Without names, since there may be thousands."""
    probes = "".join(f"{probe:08x}" for probe in own.probes)
    sketch = own.sketch if np.isfinite(own.sketch).all() else ()
    plain = own.columns, own.coarse, own.weighted
    return [own.origin, own.rows, _hex(own.total), probes, *plain, sketch, _hex(own.bits)]


def _mark(entry: list[Any]) -> Mark:
    origin, rows, total, text, columns, coarse, weighted, sketch, bits = entry
    probes = tuple(int(text[at : at + 8], 16) for at in range(0, len(text), 8))
    sums, total, bits = tuple(map(float, sketch)), total and int(total, 16), bits and int(bits, 16)
    return Mark(origin, int(rows), total, probes, columns, coarse, weighted, sums, bits)


def _hex(number: int | None) -> str | None:
    """Many readers of JSON would round it."""
    return None if number is None else f"{number:016x}"
