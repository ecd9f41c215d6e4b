"""A stand-alone ONNX model: an input for each column that is read, and its outputs."""

from collections.abc import Sequence
from itertools import count

from onnx import ModelProto, helper

from catfold import __version__
from catfold.backends.onnx.graph import encode, input_type
from catfold.backends.onnx.nodes import DOUBLE, Graph
from catfold.errors import CatfoldError
from catfold.features.output import Output
from catfold.model.model import Model

_MOST_BYTES = 2**31 - 2**20  # of a protocol buffer


def to_onnx(model: Model, missing: Sequence[str]) -> ModelProto:
    model.plan.require_fields("export to ONNX")
    levels, numbers = model.tallies.vocabulary.levels, count()
    size = sum(x.values.nbytes + 16 * len(x) for x in levels.values())
    size += sum(x.values.nbytes for output in model.outputs for x in output.lookups)
    if size > _MOST_BYTES:
        raise CatfoldError(
            "the lookup tables are over ONNX's limit of 2 GB. Encode fewer levels, or use SQL."
        )
    graph = Graph(lambda: f"catfold/{next(numbers)}")
    inputs = {name: (name, int(DOUBLE)) for name in model.plan.columns_read}
    for part in (part for part in model.plan.parts_read if not part.reads_numbers):
        inputs[part.source] = part.source, input_type(levels[part.name,])
    tensors = encode(graph, model, inputs, missing)
    outputs = []
    for output in (x for x in model.layout(model.plan.columns_read) if isinstance(x, Output)):
        for place, name in enumerate(output.names):
            tensor = tensors[output.name]
            if output.indicators is not None:
                tensor = graph.add("Slice", tensor, [place], [place + 1], [1])
            # A tensor cannot share its input's name.
            name = f"{name}_{output.feature}" if name in inputs else name
            graph.nodes.append(("Identity", [tensor], [name], {}))
            outputs.append(helper.make_tensor_value_info(name, DOUBLE, ["rows", 1]))
    names = [*inputs, *(output.name for output in outputs)]
    if len(set(names)) < len(names) or "" in inputs:
        raise CatfoldError(
            "the names of the columns and their outputs clash in ONNX. "
            "Rename a column before fitting."
        )
    declared = [helper.make_tensor_value_info(*typed, ["rows", 1]) for typed in inputs.values()]
    return helper.make_model(
        graph.whole("catfold", declared, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in graph.opsets.items()],
        ir_version=9,
        producer_name="catfold",
        producer_version=__version__,
    )
