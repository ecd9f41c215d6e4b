"""The hooks through which skl2onnx converts an encoder inside a pipeline, into one matrix."""

from typing import Any

from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

from catfold.backends.onnx.graph import MISSING, encode
from catfold.backends.onnx.nodes import DOUBLE, FLOAT, ML, STRING, Graph, domain_of
from catfold.errors import CatfoldError
from catfold.model.model import Model


def matrix_type(model: Model, inputs: list[Any]) -> Any:
    """float32, which ONNX's models take, unless the pipeline's inputs are float64."""
    doubles = any(isinstance(given.type, DoubleTensorType) for given in inputs)
    kind = DoubleTensorType if doubles else FloatTensorType
    return kind([None, len(model.names(_names(model, inputs)))])


def convert(model: Model, scope: Any, operator: Any, container: Any) -> None:
    graph = Graph(lambda: scope.get_unique_variable_name("catfold"))
    names, tensors = _names(model, operator.inputs), []
    for given in operator.inputs:
        kind = given.type.to_onnx_type().tensor_type.elem_type
        width = _width(given) if len(operator.inputs) > 1 else len(names)
        matrix = graph.add("Reshape", given.full_name, [-1, width])
        tensors += [(graph.add("Slice", matrix, [at], [at + 1], [1]), kind) for at in range(width)]
    columns = dict(zip(names, tensors, strict=True))
    values, parts = encode(graph, model, columns, MISSING), []
    for item in model.layout(list(columns)):
        if not isinstance(item, str):
            parts.append(values[item.name])
        elif columns[item][1] != STRING:
            parts.append(graph.add("Cast", columns[item][0], to=DOUBLE))
        else:
            raise CatfoldError(
                f"column {item!r} is text, so it cannot pass into an ONNX matrix. "
                "Encode it in this step, or give each encoder its columns in a ColumnTransformer."
            )
    output = operator.outputs[0]
    kind = DOUBLE if isinstance(output.type, DoubleTensorType) else FLOAT
    joined = graph.add("Concat", *parts, axis=1)
    graph.nodes.append(("Cast", [joined], [output.full_name], {"to": kind}))
    main, ml = container.target_opset, container.target_opset_any_domain(ML)
    if main < graph.opsets[""] or ml < graph.opsets[ML]:
        raise CatfoldError(
            f"this encoder needs newer ONNX operators. Convert with target_opset={graph.opsets}."
        )
    for constant in graph.constants:
        content = list(constant.string_data) if constant.data_type == STRING else constant
        container.add_initializer(constant.name, constant.data_type, list(constant.dims), content)
    for name, sources, results, attributes in graph.nodes:
        opset = {"op_domain": domain_of(name), "op_version": graph.opsets[domain_of(name)]}
        attributes.setdefault("name", scope.get_unique_operator_name(name))
        container.add_node(name, sources, results, **opset, **attributes)


def _width(given: Any) -> int:
    shape = given.type.shape
    return int(shape[1] or 1) if len(shape) > 1 else 1


def _names(model: Model, inputs: list[Any]) -> list[str]:
    """The fit's column behind each input column: by name if all are named, else by place."""
    names = [given.raw_name for given in inputs]
    wanted = set(model.plan.later_inputs) - set(model.plan.dropped)
    if wanted <= set(names) and all(_width(given) == 1 for given in inputs):
        return names
    known = len(inputs) > 1 or all(inputs[0].type.shape[1:])
    if known and sum(map(_width, inputs)) != len(model.plan.inputs):
        raise CatfoldError(
            f"the encoder was fitted on {len(model.plan.inputs)} columns. "
            "Give initial_types for each, in order."
        )
    return list(model.plan.inputs)
