"""What format 2 holds of `Past`: the holdout, the timeline, and periods as a kind of part."""

from typing import Any

from catfold.holdouts.past import Past
from catfold.kernels.arrays import to_numpy
from catfold.saving.arrays import Arrays, expect
from catfold.saving.parameters import from_json, to_json
from catfold.tallies.recency import RECENCIES, Recency
from catfold.tallies.timeline import Batch, Timeline

Entry = dict[str, Any]
_PLAIN = ("kind", "most", "cut", "erased", "since")


def describe_periods(own: Recency) -> Entry:
    options = {"span": own.span, "dated": own.dated, "label": own.label}
    return {"kind": own.kind, "column": None, "options": options, "order": None}


def read_periods(entry: Entry) -> Recency | None:
    """None for any other part."""
    return RECENCIES[entry["kind"]](**entry["options"]) if entry["kind"] in RECENCIES else None


def describe_time(past: Past | None, timeline: Timeline | None, arrays: Arrays) -> Entry | None:
    line = timeline and {name: getattr(timeline, name) for name in _PLAIN} | {
        "times": arrays.store(timeline.times),
        "rows": arrays.store(timeline.rows),
        "batches": timeline.batches,
    }
    return {"holdout": to_json(past), "timeline": line} if past else None


def read_time(entry: Entry | None, arrays: Arrays) -> tuple[Past | None, Timeline | None]:
    if entry is None:
        return None, None
    expect(isinstance(past := from_json(entry["holdout"]), Past))
    if (line := entry["timeline"]) is None:
        return past, None
    times, batches = to_numpy(arrays.arrow(line["times"])), line["batches"]
    return past, Timeline(
        times=times,
        rows=arrays.floats(line["rows"], len(times)),
        batches=tuple(Batch(*batch) for batch in batches),
        **{name: line[name] for name in _PLAIN},
    )
