"""Building an ONNX graph, a node at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from catfold.kernels.arrays import UNSEEN

STRING, INT64, BOOL = TensorProto.STRING, TensorProto.INT64, TensorProto.BOOL
FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
ML = "ai.onnx.ml"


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
        """The code of each text or integer, or UNSEEN."""
        keys = list(codes) or ["" if kind == STRING else 0]
        attributes: dict[str, Any] = {"keys_strings" if kind == STRING else "keys_int64s": keys}
        attributes.update(values_int64s=list(codes.values()) or [UNSEEN], default_int64=UNSEEN)
        return self.add("LabelEncoder", tensor, **attributes)

    def search(self, numbers: str, codes: Mapping[Any, int]) -> str:
        """The same for float64, since skl2onnx lacks the LabelEncoder that takes those."""
        ordered = sorted(codes)
        at, found = self.count_up_to(numbers, ordered), [UNSEEN, *map(codes.get, ordered)]
        is_there = self.add(
            "Equal", self.add("Gather", np.array([np.nan, *ordered], float), at), numbers
        )
        return self.add("Where", is_there, self.add("Gather", found, at), np.int64(UNSEEN))

    def count_up_to(self, numbers: str, ordered: Sequence[Any]) -> str:
        """How many of the `ordered` ones are at most each number, by halving."""
        steps = max(len(ordered).bit_length(), 1)
        keys = np.full(1 << steps, np.nan)
        keys[1 : len(ordered) + 1] = ordered
        table, at = self.constant(keys), self.constant(np.int64(0))
        for step in reversed(range(steps)):
            further = self.add("Add", at, np.int64(1 << step))
            is_below = self.add("LessOrEqual", self.add("Gather", table, further), numbers)
            at = self.add("Where", is_below, further, at)
        return at

    def as_double(self, tensor: str) -> str:
        return self.add("Cast", tensor, to=DOUBLE)

    def both(self, first: str, second: str) -> str:
        return self.add("And", first, second)

    def fits(self, texts: str, pattern: str) -> str:
        self.opsets[""] = 20  # the first with patterns and splits
        return self.add("RegexFullMatch", texts, pattern=pattern)

    def refusing(self, codes: str, where: str, message: str) -> str:
        """ONNX cannot raise an error, so a node that is named by the message reads too far."""
        name = f"catfold: {message} ({self.new_name()})"
        return self.add(
            "Add", codes, self.add("Gather", [0], self.add("Cast", where, to=INT64), name=name)
        )

    def whole(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        nodes = [
            helper.make_node(operator, sources, results, domain=domain_of(operator), **attributes)
            for operator, sources, results, attributes in self.nodes
        ]
        return helper.make_graph(nodes, name, inputs, outputs, self.constants)


def domain_of(operator: str) -> str:
    return ML if operator == "LabelEncoder" else ""


def words(*texts: str) -> Any:
    """A constant of text."""
    return np.array(texts, object)
