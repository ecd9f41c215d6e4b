"""The way back from ordinal codes and one-hot indicators to levels."""

from typing import Any

import numpy as np
import pyarrow as pa

from catfold.core.arrays import Codes, Numbers, to_arrow, to_numpy
from catfold.core.features.places import Places
from catfold.core.model import Model
from catfold.core.output import Output
from catfold.engines.frames import Frame, as_frame, table_for
from catfold.errors import CatfoldError, require_columns


def inverse_transform(model: Model, encoded: Any, library: str | None) -> Any:
    """The fit's columns. Unseen and pooled levels come back as missing."""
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
    columns: dict[str, Any] = {}
    for item in model.layout(model.plan.inputs):
        if isinstance(item, str):
            if frame is None:
                columns[item] = to_arrow(matrix[:, place[item]].toarray().ravel())
            elif item in frame.place:
                columns[item] = frame[item]
            continue
        if frame is None:
            block = matrix[:, [place[name] for name in item.names]]
            found = np.asarray((block != 0) @ np.arange(1, len(item.names) + 1)) - 1
        else:
            found = _places(item, frame)
        columns = {
            **columns,
            **{
                name: levels
                for name, levels in _levels(model, item, found).items()
                if name not in columns
            },
        }
    table = pa.table({name: columns[name] for name in model.plan.inputs if name in columns})
    library = library if frame is None else frame.library
    if library == "numpy":
        return np.array([column.to_pylist() for column in table.columns], object).T
    result = table_for(table, library)
    if frame is not None and library == "pandas":
        result.index = frame.native.index
    return result


def _places(output: Output, frame: Frame) -> Codes:
    require_columns(output.names, frame.names)
    if output.indicators is None:
        numbers: Numbers = to_numpy(frame[output.name].cast(pa.float64()), np.nan)
        return np.where(numbers % 1 == 0, numbers, -1).astype(np.intp)
    places = np.full(frame.rows, -1)
    for place, name in enumerate(output.indicators):
        places[to_numpy(frame[name]) != 0] = place
    return places


def _levels(model: Model, output: Output, found: Codes) -> dict[str, pa.Array]:
    subject = model.plan.subject(output.subject)
    places = Places.of(model.settings, model.ledger, subject, output.feature)
    codes = places.codes(
        found + (0 if output.indicators is None else places.dropped(model.settings.drop))
    )
    taken = to_arrow(codes, codes < 0)
    return {
        name: values.take(taken)
        for name, values in model.ledger.vocabulary.decode(subject.key).items()
    }
