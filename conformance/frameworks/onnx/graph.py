"""An ONNX model on its inputs, as a graph that the judge can walk."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from conformance.arrays import Outputs
from conformance.bounds import Expected, Profile
from conformance.bounds.expected import with_typical
from conformance.frameworks.onnx.evaluation import Scope, evaluate
from conformance.frameworks.onnx.messages import NodeProto
from conformance.frameworks.onnx.model import Model, Weights
from conformance.frameworks.onnx.operators import OPERATORS
from conformance.frameworks.onnx.structure import STANDARD, name_of
from conformance.frameworks.onnx.tensors import dtype_of
from conformance.frameworks.onnx.types import NO_TENSOR, working_type
from conformance.graph import Graph, Node
from conformance.graph.nodes import NoReference, Own


def to_graph(model: Model, inputs: Outputs, shown: Collection[str] = ()) -> Graph:
    """The nodes on the way to the outputs. A Constant counts as one only if it is `shown`.

    A sequence cannot be shown, so the nodes that make it are part of those that read it.
    """
    tensors = {name for name, number in model.types.items() if number != NO_TENSOR or name in model.outputs}
    constants = {
        name: one for name, one in model.constants.items() if name not in shown and name not in model.outputs
    }
    outputs = [name for name in model.outputs if name in model.producers and name not in inputs]
    nodes = [_node(model, index, tensors) for index in model.needed_for(outputs, {*constants, *inputs})]
    types = {
        name: dtype for name, number in model.types.items() if (dtype := _known_type(number)) is not None
    }
    weights = Weights({**model.weights.stored, **constants})
    return Graph(
        [one for one in nodes if one.outputs], inputs, outputs, weights, {}, types, source=model, fuses=True
    )


def _known_type(number: int) -> np.dtype[Any] | None:
    try:
        return working_type(dtype_of(number)) if number > 0 else None
    except ValueError:
        return None


def _node(model: Model, index: int, tensors: set[str]) -> Node:
    proto = model.nodes[index]
    outputs = tuple(name for name in proto.output if name in tensors)
    group = model.needed_for(outputs, tensors)
    made = {name for one in group for name in model.nodes[one].output}
    inputs = tuple(dict.fromkeys(name for one in group for name in model.reads[one] if name not in made))
    is_standard = proto.domain in STANDARD
    operator = OPERATORS.get(proto.op_type) if is_standard else None
    expect = partial(expected_of, model, [model.nodes[one] for one in group], outputs)
    own = Own(expect, moves=bool(operator and operator.moves), sums=bool(operator and operator.sums))
    where = f"output {', '.join(outputs)}"
    return Node(name_of(proto), proto.op_type, inputs, outputs, {}, where, proto.op_type, own=own)


def expected_of(
    model: Model,
    nodes: Sequence[NodeProto],
    outputs: Sequence[str],
    values: Mapping[str, Any],
    profile: Profile,
) -> dict[str, Expected]:
    def under(arithmetic: Profile) -> dict[str, Expected]:
        results = evaluate(nodes, outputs, Scope(values, model.types, model.opset, arithmetic))
        if any(isinstance(one, list) for one in results):
            raise NoReference("its output is a sequence, and only tensors are judged")
        return dict(zip(outputs, results, strict=True))  # type: ignore[arg-type]

    return with_typical(under, profile)
