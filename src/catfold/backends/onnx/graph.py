"""A fitted encoder as ONNX nodes: LabelEncoder gives codes, and Gather reads float64 tables."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from catfold.backends.onnx.nodes import BOOL, DOUBLE, FLOAT, INT64, STRING, Graph
from catfold.backends.onnx.text import text_codes
from catfold.errors import CatfoldError, quote
from catfold.features.output import Output
from catfold.kernels.arrays import Key
from catfold.keys.guide import Guide
from catfold.keys.levels import Levels
from catfold.keys.parts import not_exportable
from catfold.keys.values import is_text, type_name
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model

# ONNX has no null. This is how onnxruntime spells None, NaN and pandas' NA in an array of text.
MISSING = ("None", "nan", "<NA>")


def input_type(levels: Levels) -> int:
    """The tensor type for a column. Whole numbers come as floats if one can be missing."""
    kind = levels.values.type
    if is_text(kind) or pa.types.is_null(kind):
        return int(STRING)
    if kind not in (pa.int64(), pa.float64(), pa.bool_()):
        raise CatfoldError(
            f"column {levels.name!r} holds {type_name(kind)}, which ONNX cannot match. "
            "Fit on it as text."
        )
    if levels.values.null_count or kind == pa.float64():
        return int(DOUBLE)
    return int(INT64 if kind == pa.int64() else BOOL)


def encode(
    graph: Graph, model: Model, inputs: Mapping[str, tuple[str, int]], missing: Sequence[str]
) -> dict[str, str]:
    """From each column's tensor and type to each output's float64 tensor."""
    model.require_exportable("ONNX")
    codes: dict[Key, str] = {}
    for key in with_parts(model.plan.keys_read):
        levels = model.tallies.vocabulary.levels[key]
        if len(key) > 1:
            high = graph.add("Mul", codes[key[:-1]], np.int64(1 << 32))
            codes[key] = graph.look_up(graph.add("Add", high, codes[key[-1:]]), levels.index, INT64)
            continue
        part = model.plan.parts[key[0]]
        cells, kind = inputs[part.source]
        if part.reads_numbers:
            cells, kind = graph.as_double(cells), DOUBLE
        if (tensor := part.onnx(cells, graph)) is None:
            raise not_exportable(part, "ONNX")
        # A ColumnTransformer turns integers into text when it sets them beside text.
        spelt = kind == STRING and levels.values.type == pa.int64()
        if (kind == STRING) != (input_type(levels) == STRING) and levels.kind and not spelt:
            raise CatfoldError(
                f"column {levels.name!r} was {type_name(levels.values.type)} when fitted. "
                "Give its ONNX input that kind of type."
            )
        if kind == STRING:
            codes[key] = text_codes(graph, Guide(levels), tensor, missing)
        else:
            codes[key] = _number_codes(graph, levels, tensor, kind)
    return {output.name: _output(graph, output, codes, inputs) for output in model.outputs}


def _output(
    graph: Graph, output: Output, codes: Mapping[Key, str], inputs: Mapping[str, tuple[str, int]]
) -> str:
    def combine(first: str, second: str) -> str:
        if output.additive:
            return graph.add("Add", first, second)
        return graph.add("Where", graph.add("IsNaN", first), second, first)

    value = reduce(combine, (graph.add("Gather", x.values, codes[x.key]) for x in output.lookups))
    if output.plus:
        value = graph.add("Add", value, graph.as_double(inputs[output.plus][0]))
    if output.indicators is not None:
        places = np.arange(len(output.indicators))[None]
        value = graph.add("Equal", graph.add("Cast", value, to=INT64), places)
    elif output.dtype == "float32":
        value = graph.add("Cast", value, to=FLOAT)
    return graph.add("Cast", value, to=DOUBLE)


def _number_codes(graph: Graph, levels: Levels, tensor: str, kind: int) -> str:
    codes = {value: code for value, code in levels.index.items() if value is not None}
    if kind not in (FLOAT, DOUBLE):
        whole = {int(x): code for x, code in codes.items() if abs(x) < 2**63 and x == int(x)}
        return graph.look_up(graph.add("Cast", tensor, to=INT64), whole, INT64)
    narrow = np.float32 if kind == FLOAT else np.float64
    if rounded := [value for value in codes if float(narrow(value)) != value]:
        raise CatfoldError(
            f"column {levels.name!r} has the level {quote(rounded)}, which a {narrow.__name__} "
            "input would round. Fit on it as text."
        )
    number = graph.add("Cast", tensor, to=DOUBLE)
    found = graph.search(number, codes)
    if twins := Guide(levels).ambiguous[0].to_pylist():
        is_twin = graph.add("Equal", graph.search(number, dict.fromkeys(twins, 0)), np.int64(0))
        message = f"column {levels.name!r} has floats of another width than when it was fitted"
        found = graph.refusing(found, is_twin, message)
    return graph.add("Where", graph.add("IsNaN", number), np.int64(levels.missing), found)
