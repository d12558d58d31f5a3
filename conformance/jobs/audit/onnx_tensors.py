"""The tensors of an ONNX model: initializers and constants, in every subgraph and function."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, NodeProto, TensorProto, numpy_helper

from conformance.errors import InputError
from conformance.frameworks.onnx.tensors import DAMAGE, located
from conformance.jobs.audit.tensor import Place, Tensor, place_of, tensor_of


def onnx_tensors(path: Path) -> Iterator[Tensor]:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path}: truncated or not an .onnx file: {error}") from error
    in_functions = (found for function in model.functions for found in _in_nodes(function.node))
    for found in (_in_graph(model.graph), in_functions):
        yield from (_read(path, place, stored) for place, stored in found)


def _in_graph(graph: GraphProto) -> Iterator[tuple[Place, TensorProto]]:
    readers = {name: node.name for node in reversed(graph.node) for name in node.input}
    for stored in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)):
        name = str(stored.name)  # protobuf gives bytes where a name is not UTF-8
        yield Place(str(readers.get(stored.name) or place_of(name).layer), name), stored
    yield from _in_nodes(graph.node)


def _in_nodes(nodes: Iterable[NodeProto]) -> Iterator[tuple[Place, TensorProto]]:
    for node in nodes:
        name = str(node.output[0] if node.output else node.op_type)
        place = Place(str(node.name or name), name)
        for attribute in node.attribute:
            tensors = [*attribute.tensors, *(sparse.values for sparse in attribute.sparse_tensors)]
            tensors += [attribute.t] * attribute.HasField("t")
            tensors += [attribute.sparse_tensor.values] * attribute.HasField("sparse_tensor")
            if node.op_type == "Constant" and attribute.name in ("value_float", "value_floats"):
                tensors.append(numpy_helper.from_array(np.array(attribute.floats or attribute.f, np.float32)))
            yield from ((place, stored) for stored in tensors)
            for graph in (attribute.g, *attribute.graphs):
                yield from _in_graph(graph)


def _read(path: Path, place: Place, stored: TensorProto) -> Tensor:
    if stored.data_type not in onnx.helper.get_all_tensor_dtypes():
        return Tensor(place, None, f"ONNX type {stored.data_type}")
    if any(word in TensorProto.DataType.Name(stored.data_type) for word in ("INT", "BOOL", "STRING")):
        return Tensor(place, None)
    try:
        values = located(path, stored).read()
    except DAMAGE as error:
        raise InputError(f"{path}: cannot read the tensor {place.name}: {error}") from error
    # A lone infinity is a mask's value or an open limit, and float16 keeps it.
    return Tensor(place, None) if values.size == 1 and np.isinf(values).all() else tensor_of(place, values)
