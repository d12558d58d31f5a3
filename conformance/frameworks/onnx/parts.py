"""Some of a model's nodes, or all of them with more outputs, as a model of their own."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from conformance.arrays import Array
from conformance.frameworks.onnx.messages import GraphProto, ModelProto, ValueInfoProto
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.tensors import Stored, from_array, number_of
from conformance.frameworks.onnx.wire import write_model

INITIALIZERS_APART = 4  # the first IR version in which an initializer need not be an input too


def write_part(path: Path, model: Model, outputs: Sequence[str], given: Mapping[str, Array]) -> list[str]:
    """Write what makes `outputs` from the tensors `given`, and return the names of its inputs.

    An input of the model that is not given keeps its declared shape.
    """
    indices = model.needed_for(outputs, given)
    made = {name for index in indices for name in model.nodes[index].output}
    read = dict.fromkeys([*(name for index in indices for name in model.reads[index]), *outputs])
    graph, weights = GraphProto(name="part", node=[model.nodes[index] for index in indices]), []
    for name in (name for name in read if name not in made):
        if name in model.weights:
            weights.append(model.weights.stored[name])
        elif name in model.static:  # some runtimes take weights and shapes only as constants
            weights.append(Stored(from_array(given[name], name)))
        else:
            graph.input.append(described(name, given[name]) if name in given else model.inputs[name])
    for name in outputs:
        output = graph.output.add(name=name)
        if model.types[name] > 0:
            output.type.tensor_type.elem_type = model.types[name]
    header = ModelProto()
    header.CopyFrom(model.header)
    header.ir_version = max(header.ir_version, INITIALIZERS_APART)
    write_model(path, header, graph, weights)
    return [one.name for one in graph.input]


def described(name: str, tensor: Array) -> ValueInfoProto:
    value = ValueInfoProto(name=name)
    value.type.tensor_type.elem_type = number_of(tensor.dtype)
    value.type.tensor_type.shape.SetInParent()
    for size in tensor.shape:
        value.type.tensor_type.shape.dim.add(dim_value=size)
    return value
