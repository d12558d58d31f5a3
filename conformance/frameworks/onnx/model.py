"""An .onnx file, checked before any runtime sees it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.onnx.messages import ModelProto, NodeProto, TensorProto, ValueInfoProto
from conformance.frameworks.onnx.structure import (
    STANDARD,
    in_order,
    is_operator,
    name_of,
    outer_nodes,
    read_by,
    tensors_within,
    without_functions,
)
from conformance.frameworks.onnx.tensors import (
    DAMAGE,
    MAX_ELEMENTS,
    PLAIN_TYPES,
    Extent,
    Stored,
    from_array,
    located,
)
from conformance.frameworks.onnx.types import declared_type, types_of
from conformance.frameworks.onnx.wire import read_skeleton
from conformance.wording import quote

_RANDOM = ("Bernoulli", "Multinomial", "Random")  # how their operators' names begin


@dataclass(frozen=True, eq=False)
class Weights(Mapping[str, Array]):
    """Read anew each time, so that only those in use take memory."""

    stored: Mapping[str, Stored]

    def __getitem__(self, name: str) -> Array:
        return self.stored[name].read()

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    header: ModelProto  # its IR version, its opsets and its producer, by which OpenCV reads some nodes
    nodes: Sequence[NodeProto]  # each after those that it reads, with the model's functions written out
    inputs: Mapping[str, ValueInfoProto]  # those that have no initializer
    outputs: Sequence[str]
    weights: Weights
    declared: Mapping[str, ValueInfoProto]

    @property
    def opset(self) -> int:
        return max((one.version for one in self.header.opset_import if one.domain in STANDARD), default=0)

    @cached_property
    def producers(self) -> dict[str, int]:
        """The index of each tensor's node, in the graph's order."""
        return {name: index for index, node in enumerate(self.nodes) for name in node.output if name}

    @cached_property
    def reads(self) -> list[list[str]]:
        return list(map(read_by, self.nodes))

    @cached_property
    def types(self) -> dict[str, int]:
        """As `types_of` gives them."""
        declared = {name: declared_type(one) for name, one in self.declared.items()}
        given = {name: one.proto.data_type for name, one in self.weights.stored.items()}
        return types_of(self.nodes, given | {name: declared[name] for name in self.inputs}, declared)

    @cached_property
    def constants(self) -> dict[str, Stored]:
        """What its Constant nodes hold."""
        found = {}
        for node in self.nodes:
            if is_operator(node, "Constant") and len(node.output) == len(node.attribute) == 1:
                one = node.attribute[0]
                literals = {
                    "value_int": one.i,
                    "value_ints": one.ints,
                    "value_float": one.f,
                    "value_floats": one.floats,
                }
                if one.name in literals:
                    dtype = PLAIN_TYPES[self.types[node.output[0]]]
                    found[node.output[0]] = Stored(from_array(np.array(literals[one.name], dtype)))
                elif one.HasField("t"):
                    found[node.output[0]] = Stored(one.t)
        return found

    @cached_property
    def static(self) -> set[str]:
        """The tensors that follow from the weights and the inputs' shapes alone."""
        static = set(self.weights)
        for node, read in zip(self.nodes, self.reads, strict=True):
            if is_operator(node, "Shape", "Size") or static.issuperset(read):
                static.update(node.output)
        return static

    @cached_property
    def random(self) -> list[str]:
        """The exposable tensors that each run draws anew."""
        return [
            name for name in self.exposable if self.nodes[self.producers[name]].op_type.startswith(_RANDOM)
        ]

    @cached_property
    def exposable(self) -> list[str]:
        """What a runtime computes on the way to the outputs, and can hand to NumPy; in the graph's order."""
        return [
            name
            for node in (self.nodes[index] for index in self.needed_for(self.outputs))
            for name in filter(None, node.output)
            if self.types[name] in (0, *PLAIN_TYPES)
            and (name in self.outputs or not is_operator(node, "Constant"))
        ]

    def needed_for(self, outputs: Iterable[str], given: Collection[str] = ()) -> list[int]:
        """The nodes that make these from the tensors `given`."""
        waiting = [self.producers[name] for name in outputs if name in self.producers]
        found = set(waiting)
        while waiting:
            for name in self.reads[waiting.pop()]:
                if name in self.producers and name not in given and self.producers[name] not in found:
                    found.add(self.producers[name])
                    waiting.append(self.producers[name])
        return sorted(found)


def read_model(path: Path) -> Model:
    return model_of(*read_skeleton(path), path=path)


def model_of(proto: ModelProto, extents: Mapping[int, Extent] | None = None, *, path: Path) -> Model:
    try:
        model = _checked(proto, extents or {}, path)
        _check_sizes(model)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return model


def _checked(proto: ModelProto, extents: Mapping[int, Extent], path: Path) -> Model:
    if not (proto.ir_version > 0 and proto.opset_import and proto.graph.output):
        raise ValueError("truncated or not an .onnx file: it lacks a version, an opset or an output")
    if not all(isinstance(name, str) for name in _names(proto)):
        raise ValueError("damaged: a name in it is not UTF-8")
    stored = {
        one.name: _stored(path, one, extents.get(index)) for index, one in enumerate(proto.graph.initializer)
    }
    for sparse in proto.graph.sparse_initializer:
        values, indices = (_stored(path, one).read() for one in (sparse.values, sparse.indices))
        stored[sparse.values.name] = Stored(_dense(sparse.values.name, values, indices, tuple(sparse.dims)))
    # Parts of the model are written to other folders, so these must travel inside their nodes.
    for tensor in tensors_within(outer_nodes(proto)):
        if (found := _stored(path, tensor)).extent:
            tensor.CopyFrom(found.embedded())
    flat = without_functions(proto)
    graph = flat.graph
    inputs = {one.name: one for one in graph.input if one.name not in stored}
    nodes = in_order(graph.node, {*inputs, *stored})
    defined = {*inputs, *stored, *(name for node in nodes for name in node.output if name)}
    if unknown := [one.name for one in graph.output if one.name not in defined]:
        raise ValueError(f"nothing defines its output {quote(unknown[0])}")
    header = ModelProto(
        ir_version=flat.ir_version, opset_import=flat.opset_import, producer_name=flat.producer_name
    )
    declared = {one.name: one for one in (*graph.value_info, *graph.output, *graph.input)}
    outputs = list(dict.fromkeys(one.name for one in graph.output))
    return Model(path, header, nodes, inputs, outputs, Weights(stored), declared)


def _names(proto: ModelProto) -> Iterator[str | bytes]:
    """Protobuf gives bytes for a name that is not UTF-8."""
    graph = proto.graph
    yield from (one.name for part in (graph.input, graph.output, graph.initializer) for one in part)
    for node in outer_nodes(proto):
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        yield from (one.name for one in node.attribute)


def _stored(path: Path, proto: TensorProto, extent: Extent | None = None) -> Stored:
    try:
        is_inside = extent and proto.data_location != TensorProto.EXTERNAL
        stored = Stored(proto, extent) if is_inside else located(path, proto)
        stored.check()
    except DAMAGE as error:
        raise ValueError(f"cannot read the tensor {quote(str(proto.name))}: {error}") from error
    return stored


def _dense(name: str, values: Array, indices: Array, shape: tuple[int, ...]) -> TensorProto:
    _check_size(f"the tensor {quote(name)}", shape)
    dense = np.zeros(shape, values.dtype)
    try:
        dense.flat[np.ravel_multi_index(tuple(indices.T), shape) if indices.ndim == 2 else indices] = values
    except IndexError as error:
        raise ValueError(f"cannot read the tensor {quote(name)}: {error}") from error
    return from_array(dense, name)


def _check_sizes(model: Model) -> None:
    """A few bytes can ask a runtime for any amount of memory."""
    for name, value in model.declared.items():
        _check_size(f"the tensor {quote(name)}", [one.dim_value for one in value.type.tensor_type.shape.dim])
    constants = {**model.weights.stored, **model.constants}
    for node in model.nodes:
        is_sized = is_operator(node, "ConstantOfShape", "Expand", "Tile") and node.input
        if (
            is_sized
            and (sizes := constants.get(node.input[-1]))
            and sizes.proto.data_type == TensorProto.INT64
        ):
            _check_size(f"the output of node {quote(name_of(node))}", sizes.read().flat[:64].tolist())


def _check_size(what: str, shape: Sequence[int]) -> None:
    if math.prod(size for size in shape if size > 0) > MAX_ELEMENTS:
        raise ValueError(f"{what}, of shape {list(shape)}, is past the limit of {MAX_ELEMENTS:,} elements")
