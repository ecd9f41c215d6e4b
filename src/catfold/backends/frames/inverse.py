"""The way back from ordinal codes and one-hot indicators to levels."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.backends.frames.fitted_types import FittedType
from catfold.backends.frames.frames import Frame, as_frame
from catfold.errors import CatfoldError, require_columns
from catfold.features.order import LevelOrder
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN, Codes, Numbers, to_arrow, to_numpy
from catfold.model.model import Model


def inverse_transform(model: Model, encoded: Any, library: str | None) -> Any:
    """The fit's columns, in their types. Unseen and pooled levels come back as missing."""
    names = model.names(model.plan.inputs)
    frame = None if hasattr(encoded, "tocsc") else as_frame(encoded)
    if (frame is None or frame.positional) and np.shape(encoded)[1] != len(names):
        raise CatfoldError(
            f"X has {np.shape(encoded)[1]} columns, but the encoder gives {len(names)}. "
            "Pass its output."
        )
    if frame is None:
        matrix, place = encoded.tocsc(), {name: position for position, name in enumerate(names)}
    elif frame.positional:
        frame.name_columns(names)
    fitted_in = next((saved for _, saved, _, _ in model.plan.types), library or "pyarrow")
    library = fitted_in if frame is None else frame.library
    types = FittedType.recall(model.plan.types, library)
    restored: dict[str, pa.Array] = {}
    columns: dict[str, Any] = {}
    for item in model.layout(model.plan.inputs):
        if isinstance(item, str):
            if frame is None:
                numbers = matrix[:, place[item]].toarray().ravel()
                restored[item] = types[item].cast(to_arrow(numbers, np.isnan(numbers)))
            elif item in frame.place:
                columns[item] = frame.series(item)
            continue
        if frame is None:
            block = matrix[:, [place[name] for name in item.names]]
            found = np.asarray((block != 0) @ np.arange(1, len(item.names) + 1)) - 1
        else:
            found = _places(item, frame)
        for name, codes in _codes(model, item, found).items():
            if name not in restored and name not in columns:
                restored[name] = types[name].decode(model, name, codes)
    for name, values in restored.items():
        columns.setdefault(name, types[name].in_library(values, library))
    return _table(
        {name: columns[name] for name in model.plan.inputs if name in columns}, library, frame
    )


def _table(columns: dict[str, Any], library: str, encoded: Frame | None) -> Any:
    if library == "numpy":
        alike = len({column.dtype.kind for column in columns.values()}) == 1
        return np.column_stack([x if alike else x.astype(object) for x in columns.values()])
    if library == "pyarrow":
        return pa.table(columns)
    if library == "polars":
        return sys.modules["polars"].DataFrame(columns)
    labels = dict(zip(encoded.names, encoded.labels, strict=True)) if encoded else {}
    table = sys.modules["pandas"].DataFrame(
        {labels.get(name, name): x.reset_index(drop=True) for name, x in columns.items()}
    )
    return table if encoded is None else table.set_axis(encoded.native.index)


def _places(output: Output, frame: Frame) -> Codes:
    require_columns(output.names, frame.names)
    if output.indicators is None:
        numbers: Numbers = to_numpy(frame[output.name].cast(pa.float64()), np.nan)
        return np.where(numbers % 1 == 0, numbers, -1).astype(np.intp)
    places = np.full(frame.rows, -1)
    for place, name in enumerate(output.indicators):
        places[to_numpy(frame[name]) != 0] = place
    return places


def _codes(model: Model, output: Output, found: Codes) -> dict[str, Codes]:
    """For each column behind an output, the code of the level at each of these places."""
    field = model.plan.field(output.field)
    places = LevelOrder.of(model.settings, model.tallies, field, output.feature)
    codes = places.codes(
        found + (0 if output.indicators is None else places.dropped(model.settings.drop))
    )
    members = model.tallies.vocabulary.members(field.key)
    return {name: np.append(own, UNSEEN)[codes] for name, own in members.items()}
