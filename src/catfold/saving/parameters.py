"""Parameters as JSON. Values that JSON lacks become `{"type": ..., "value": ...}`."""

import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from catfold.errors import CatfoldError
from catfold.features.smoothing.rules import Sigmoid
from catfold.holdouts.folds import Folds, SavedSplitter
from catfold.holdouts.past import Past

_RECORDS = {kind.__name__: kind for kind in (Folds, Past, Sigmoid, SavedSplitter)}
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
    if isinstance(value, float) and not math.isfinite(value):
        return tagged("float", str(value))
    if value is None or isinstance(value, str | int | float):
        return value
    if (
        isinstance(value, np.dtype) or value in (float, np.float32, np.float64)
        if isinstance(value, type | np.dtype)
        else False
    ):
        return np.dtype(value).name
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, Decimal | date):
        return tagged(
            "decimal"
            if isinstance(value, Decimal)
            else "datetime"
            if isinstance(value, datetime)
            else "date",
            str(value),
        )
    if isinstance(value, timedelta):
        return tagged("microseconds", value // timedelta(microseconds=1))
    if isinstance(value, tuple):
        return tagged("tuple", [to_json(item) for item in value])
    if isinstance(value, Mapping):
        return tagged("dict", [[to_json(key), to_json(item)] for key, item in value.items()])
    if type(value) in _RECORDS.values():
        return tagged(type(value).__name__, record_to_json(value))
    if hasattr(value, "split") and not isinstance(value, bytes):
        return to_json(_splitter_record(value))
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [to_json(item) for item in value]
    raise CatfoldError(
        f"the parameter value {value!r} cannot be saved. Use text, a number or a date."
    )


def record_to_json(record: Any) -> dict[str, Any]:
    return {field.name: to_json(getattr(record, field.name)) for field in fields(record)}


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] in _RECORDS:
        return record_from_json(_RECORDS[value["type"]], value["value"])
    return _READERS[value["type"]](value["value"])


def record_from_json(kind: Any, content: dict[str, Any]) -> Any:
    return kind(**{name: from_json(item) for name, item in content.items()})


def _splitter_record(splitter: Any) -> SavedSplitter:
    """scikit-learn's own splitters are rebuilt from their parameters; others leave only a name."""
    kind = type(splitter)
    parameters = {name: getattr(splitter, name, ...) for name in inspect.signature(kind).parameters}
    simple = all(isinstance(value, str | int | None) for value in parameters.values())
    if simple and kind.__module__.startswith("sklearn.model_selection"):
        return SavedSplitter(kind.__name__, parameters)
    return SavedSplitter(f"{kind.__module__}.{kind.__name__}")
