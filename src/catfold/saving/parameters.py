"""Parameters as JSON. Values that JSON lacks become `{"type": ..., "value": ...}`."""

import inspect
import math
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from catfold.errors import CatfoldError
from catfold.features.smoothing.rules import Sigmoid
from catfold.holdouts.folds import Folds, SavedSplitter
from catfold.holdouts.past import Past
from catfold.keys.registry import PARTS

# For each tag: the class, and the names under which its arguments are saved.
_RECORDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "Folds": (Folds, ("n", "by", "keep")),
    "Past": (Past, ("time", "delay", "known_at", "half_life", "window", "keep")),
    "Sigmoid": (Sigmoid, ("midpoint", "width")),
    "SavedSplitter": (SavedSplitter, ("name", "parameters")),
    **{f"part:{name}": (kind, ("column", *kind.options)) for name, kind in PARTS.items()},
}
_READERS: dict[str, Any] = {
    "tuple": lambda items: tuple(map(from_json, items)),
    "dict": lambda pairs: {from_json(key): from_json(value) for key, value in pairs},
    "float": float,
    "decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "microseconds": lambda count: timedelta(microseconds=count),
}


def to_json(value: Any) -> Any:
    def tagged(kind: str, content: Any) -> dict[str, Any]:
        return {"type": kind, "value": content}

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else tagged("float", str(value))
    if isinstance(value, np.dtype) or any(value is x for x in (float, np.float32, np.float64)):
        return np.dtype(value).name
    if isinstance(value, np.random.RandomState):
        return None
    for tag, kind in (("decimal", Decimal), ("datetime", datetime), ("date", date)):
        if isinstance(value, kind):
            return tagged(tag, str(value))
    if isinstance(value, timedelta):
        return tagged("microseconds", value // timedelta(microseconds=1))
    if isinstance(value, tuple):
        return tagged("tuple", [to_json(item) for item in value])
    if isinstance(value, Mapping):
        return tagged("dict", [[to_json(key), to_json(item)] for key, item in value.items()])
    for tag, (record, names) in _RECORDS.items():
        if isinstance(value, record):
            return tagged(tag, {name: to_json(getattr(value, name)) for name in names})
    if hasattr(value, "split") and not isinstance(value, bytes):
        return to_json(_splitter_record(value))
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [to_json(item) for item in value]
    raise CatfoldError(
        f"the parameter value {value!r} cannot be saved. Use text, a number or a date."
    )


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] in _RECORDS:
        return _RECORDS[value["type"]][0](**each_from_json(value["value"]))
    return _READERS[value["type"]](value["value"])


def each_to_json(named: Mapping[str, Any]) -> dict[str, Any]:
    return {name: to_json(value) for name, value in named.items()}


def each_from_json(named: Mapping[str, Any]) -> dict[str, Any]:
    return {name: from_json(value) for name, value in named.items()}


def _splitter_record(splitter: Any) -> SavedSplitter:
    """scikit-learn's own splitters are rebuilt from their parameters; others leave only a name."""
    kind = type(splitter)
    parameters = {name: getattr(splitter, name, ...) for name in inspect.signature(kind).parameters}
    simple = all(isinstance(value, str | int | None) for value in parameters.values())
    if simple and kind.__module__.startswith("sklearn.model_selection"):
        return SavedSplitter(kind.__name__, parameters)
    return SavedSplitter(f"{kind.__module__}.{kind.__name__}")
