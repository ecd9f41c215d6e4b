"""The way back from ordinal codes and one-hot indicators to levels."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.backends.frames.fitted_types import FittedType
from catfold.backends.frames.frames import Frame, as_frame
from catfold.errors import CatfoldError, require_columns
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN, Numbers, to_arrow, to_numpy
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

    def read(output: Output) -> Numbers:
        if frame is not None:
            return _values(output, frame)
        block = matrix[:, [place[name] for name in output.names]]
        return np.asarray((block != 0) @ np.arange(1, len(output.names) + 1) - 1)

    for name in (item for item in model.layout(model.plan.inputs) if isinstance(item, str)):
        if frame is None:
            numbers = matrix[:, place[name]].toarray().ravel()
            restored[name] = types[name].cast(to_arrow(numbers, np.isnan(numbers)))
        elif name in frame.place:
            columns[name] = frame.series(name)
    for field in sorted(model.plan.fields, key=lambda field: field.is_cross):
        (feature,) = field.features
        outputs = model.outputs_of(field, feature)
        found = feature.invert(field, model.tallies, list(map(read, outputs)))
        for name, own in model.tallies.vocabulary.members(field.key).items():
            if name in model.plan.inputs and name not in restored and name not in columns:
                restored[name] = types[name].decode(model, name, np.append(own, UNSEEN)[found])
    for name, values in restored.items():
        columns.setdefault(name, types[name].in_library(values, library))
    in_order = {name: columns[name] for name in model.plan.inputs if name in columns}
    return _table(in_order, library, frame)


def _table(columns: dict[str, Any], library: str, encoded: Frame | None) -> Any:
    if library == "numpy":
        alike = len({column.dtype.kind for column in columns.values()}) == 1
        return np.column_stack([x if alike else x.astype(object) for x in columns.values()])
    if library == "pyarrow":
        return pa.table(columns)
    if library == "polars":
        return sys.modules["polars"].DataFrame(columns)
    labels = dict(zip(encoded.names, encoded.labels, strict=True)) if encoded else {}
    series = {labels.get(name, name): x.reset_index(drop=True) for name, x in columns.items()}
    table = sys.modules["pandas"].DataFrame(series)
    return table if encoded is None else table.set_axis(encoded.native.index)


def _values(output: Output, frame: Frame) -> Numbers:
    require_columns(output.names, frame.names)
    if output.indicators is None:
        return to_numpy(frame[output.name].cast(pa.float64()), np.nan)
    places = np.full(frame.rows, -1)
    for place, name in enumerate(output.indicators):
        places[to_numpy(frame[name]) != 0] = place
    return places
