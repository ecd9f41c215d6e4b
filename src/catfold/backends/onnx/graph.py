"""A fitted encoder as ONNX nodes: LabelEncoder gives codes, and Gather reads float64 tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from onnx import TensorProto, helper, numpy_helper

from catfold.errors import CatfoldError, quote
from catfold.features.output import Output
from catfold.kernels.arrays import UNSEEN, Key
from catfold.keys.levels import Levels
from catfold.keys.parts import not_exportable
from catfold.keys.values import SPACES, is_text, type_name
from catfold.keys.vocabulary import with_parts
from catfold.model.model import Model

STRING, INT64, BOOL = TensorProto.STRING, TensorProto.INT64, TensorProto.BOOL
FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
ML = "ai.onnx.ml"
# ONNX has no null. This is how onnxruntime spells None, NaN and pandas' NA in an array of text.
MISSING = ("None", "nan", "<NA>")


@dataclass
class Graph:
    """Nodes and constants so far. Every tensor of rows has shape (rows, 1)."""

    new_name: Callable[[], str]
    nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    opsets: dict[str, int] = field(default_factory=lambda: {"": 13, ML: 2})

    def add(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Text among `inputs` names a tensor, and anything else is a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append((operator, names, [self.new_name() for _ in range(outputs)], attributes))
        return self.nodes[-1][2][0]

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.new_name()))
        return str(self.constants[-1].name)

    def look_up(self, tensor: str, codes: Mapping[Any, int], kind: int) -> str:
        keys = list(codes) or ["" if kind == STRING else 0]
        values = list(codes.values()) or [UNSEEN]
        attributes: dict[str, Any] = {"keys_strings" if kind == STRING else "keys_int64s": keys}
        if kind == DOUBLE:
            self.opsets[ML] = 4  # the first with float64 keys
            attributes = {"keys_tensor": helper.make_tensor("keys", DOUBLE, [len(keys)], keys)}
        attributes.update(values_int64s=values, default_int64=UNSEEN)
        return self.add("LabelEncoder", tensor, **attributes)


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
    model.require_lenient("ONNX")
    codes: dict[Key, str] = {}
    for key in with_parts(model.plan.keys):
        levels = model.tallies.vocabulary.levels[key]
        if len(key) > 1:
            high = graph.add("Mul", codes[key[:-1]], np.int64(1 << 32))
            codes[key] = graph.look_up(graph.add("Add", high, codes[key[-1:]]), levels.index, INT64)
            continue
        part = model.plan.parts[key[0]]
        cells, kind = inputs[part.source]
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
            codes[key] = _text_codes(graph, levels, tensor, missing)
        else:
            codes[key] = _number_codes(graph, levels, tensor, kind)
    return {output.name: _output(graph, output, codes) for output in model.outputs}


def _output(graph: Graph, output: Output, codes: Mapping[Key, str]) -> str:
    def combine(first: str, second: str) -> str:
        if output.additive:
            return graph.add("Add", first, second)
        return graph.add("Where", graph.add("IsNaN", first), second, first)

    value = reduce(combine, (graph.add("Gather", x.values, codes[x.key]) for x in output.lookups))
    if output.indicators is not None:
        places = np.arange(len(output.indicators))[None]
        value = graph.add("Equal", graph.add("Cast", value, to=INT64), places)
    elif output.dtype == "float32":
        value = graph.add("Cast", value, to=FLOAT)
    return graph.add("Cast", value, to=DOUBLE)


def _text_codes(graph: Graph, levels: Levels, tensor: str, missing: Sequence[str]) -> str:
    if levels.spelling.ignore_case:
        raise CatfoldError(
            "ONNX lowers text by the machine's locale, so it cannot match ignore_case. "
            "Fit without it."
        )
    codes = {str(text): code for text, code in levels.index.items() if text is not None}
    if taken := [text for text in missing if text in codes]:
        raise CatfoldError(
            f"column {levels.name!r} has the level {quote(taken)}, which ONNX would confuse with a "
            "missing value. Rename the level, or call to_onnx with another marker, such as "
            "missing='<missing>', and send that for missing cells."
        )
    codes |= dict.fromkeys([*missing, *[""] * levels.spelling.trim], levels.missing)
    if not levels.spelling.trim:
        return graph.look_up(tensor, codes, STRING)
    graph.opsets[""] = 20
    # Splitting off no pieces strips the spaces. A spare row keeps a blank batch one piece wide.
    cells = graph.add("Reshape", tensor, [-1])
    padded = graph.add("Concat", cells, np.array(["x"], object), axis=0)
    pieces = graph.add("StringSplit", padded, outputs=2, maxsplit=0)
    trimmed = graph.add("Slice", pieces, [0], [-1], [0])
    # It cannot strip tabs and the like. Such a cell gets a code out of range, which fails the run.
    others = SPACES.replace(" ", "")
    untidy = graph.add("RegexFullMatch", trimmed, pattern=f"(?s)[{others}].*|.*[{others}]")
    failure = graph.add("Gather", [0], graph.add("Cast", untidy, to=INT64))
    return graph.add("Add", graph.look_up(trimmed, codes, STRING), failure)


def _number_codes(graph: Graph, levels: Levels, tensor: str, kind: int) -> str:
    codes = {value: code for value, code in levels.index.items() if value is not None}
    whole = {int(x): code for x, code in codes.items() if abs(x) < 2**63 and x == int(x)}
    if kind not in (FLOAT, DOUBLE):
        return graph.look_up(graph.add("Cast", tensor, to=INT64), whole, INT64)
    narrow = np.float32 if kind == FLOAT else np.float64
    if rounded := [value for value in codes if float(narrow(value)) != value]:
        raise CatfoldError(
            f"column {levels.name!r} has the level {quote(rounded)}, which a {narrow.__name__} "
            "input would round. Fit on it as text."
        )
    number = graph.add("Cast", tensor, to=DOUBLE)
    if len(whole) == len(codes):
        integer = graph.add("Cast", number, to=INT64)
        is_whole = graph.add("Equal", graph.add("Cast", integer, to=DOUBLE), number)
        found = graph.add("Where", is_whole, graph.look_up(integer, whole, INT64), np.int64(UNSEEN))
    else:
        found = graph.look_up(number, codes, DOUBLE)
    return graph.add("Where", graph.add("IsNaN", number), np.int64(levels.missing), found)
