"""A few nodes with their tensors, cut out of a model, and the simpler ones to try."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.frameworks.onnx.messages import GraphProto, ModelProto, NodeProto
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.parts import INITIALIZERS_APART, described
from conformance.frameworks.onnx.tensors import from_array

_COUNTS = ("group", "num_groups")  # attributes that may equal the length of an axis
_MOST_SIZES = 8  # in a tensor that is a shape


@dataclass(frozen=True, eq=False)
class Piece:
    model: Model  # that it was cut from
    nodes: Sequence[NodeProto]
    tensors: Mapping[str, Array]
    fed: Sequence[str]  # its inputs; the other tensors are weights
    outputs: Sequence[str]  # the last is the wrong one
    optimised: bool

    @property
    def inputs(self) -> dict[str, Array]:
        return {name: self.tensors[name] for name in self.fed}

    @property
    def size(self) -> int:
        return sum(x.size for x in self.tensors.values())

    def proto(self, ranks: Mapping[str, int]) -> ModelProto:
        """Its outputs have no sizes, lest a runtime that disagrees with them refuse the file."""
        graph = GraphProto(name="shrunk", node=self.nodes)
        graph.input.extend(described(name, x) for name, x in self.inputs.items())
        graph.initializer.extend(
            from_array(x, name) for name, x in self.tensors.items() if name not in self.fed
        )
        for name in self.outputs:
            tensor = graph.output.add(name=name).type.tensor_type
            tensor.elem_type = max(self.model.types[name], 0)
            tensor.shape.SetInParent()
            for _ in range(ranks.get(name, 0)):
                tensor.shape.dim.add()
        header = self.model.header
        version = max(header.ir_version, INITIALIZERS_APART)
        return ModelProto(ir_version=version, opset_import=header.opset_import, graph=graph)


def cut_out(model: Model, output: str, known: Outputs, start: Collection[str], *, optimised: bool) -> Piece:
    """What makes `output` from the tensors `start`. Unless it is optimised, it shows every tensor."""
    constants = {**model.weights.stored, **model.constants}
    indices = model.needed_for([output], {*start, *constants})
    made = [name for index in indices for name in model.nodes[index].output]
    read = [name for index in indices for name in model.reads[index] if name not in made]
    tensors = {name: constants[name].read() if name in constants else known[name] for name in read}
    fed = [name for name in tensors if name not in model.static] or list(tensors)[:1]
    others = [name for name in made if name in known and name != output and not optimised]
    return Piece(model, [model.nodes[index] for index in indices], tensors, fed, [*others, output], optimised)


def smaller(piece: Piece) -> Iterator[Piece]:
    """The largest steps first. Most are invalid, which the reference then says."""
    sizes = sorted({size for x in piece.tensors.values() for size in x.shape if size > 1}, reverse=True)
    for size in sizes:
        for names in (piece.tensors, piece.fed):
            axes = [(name, axis) for name in names for axis, own in _axes(piece, name) if own == size]
            yield from _shortened(piece, axes, size, 1, everywhere=names is piece.tensors)
    for name in piece.tensors:
        for axis, size in _axes(piece, name):
            # Alone, an axis of 1 would broadcast in the reference where the operator does not allow it.
            yield from _shortened(piece, [(name, axis)], size, 2, everywhere=False)


def plainer(piece: Piece, name: str) -> Iterator[Piece]:
    """With plainer values in that tensor, the plainest first."""
    x = piece.tensors[name]
    if x.dtype.kind == "f":
        steps = [
            np.ones_like(x),
            *(x.astype(np.float64).round(digits).astype(x.dtype) for digits in range(4)),
        ]
    else:
        steps = [np.zeros_like(x)] * (name in piece.fed)
    for step in steps:
        if not np.array_equal(step, x, equal_nan=True):
            yield replace(piece, tensors={**piece.tensors, name: np.asarray(step)})


def _axes(piece: Piece, name: str) -> list[tuple[int, int]]:
    return [] if _is_shape(piece, name) else list(enumerate(piece.tensors[name].shape))


def _is_shape(piece: Piece, name: str) -> bool:
    x = piece.tensors[name]
    return name not in piece.fed and x.dtype == np.int64 and x.ndim == 1 and x.size <= _MOST_SIZES


def _shortened(
    piece: Piece, axes: Sequence[tuple[str, int]], size: int, least: int, *, everywhere: bool
) -> Iterator[Piece]:
    """Those axes, which all have that size. `everywhere` also mends the shapes and counts that name it."""
    for length in sorted({least, size // 2, size - max(size // 4, 1)}) if axes else ():
        for start in (0, size - length) if least <= length < size else ():
            tensors = dict(piece.tensors)
            for name, axis in axes:
                tensors[name] = tensors[name].take(range(start, start + length), axis)
            yield replace(piece, tensors=tensors)
            if everywhere and (mended := _renumbered(replace(piece, tensors=tensors), size, length)):
                yield mended


def _renumbered(piece: Piece, old: int, new: int) -> Piece | None:
    shapes = {
        name: np.where(x == old, new, x)
        for name, x in piece.tensors.items()
        if _is_shape(piece, name) and old in x
    }
    nodes = [NodeProto.FromString(node.SerializeToString()) for node in piece.nodes]
    counts = [one for node in nodes for one in node.attribute if one.name in _COUNTS and one.i == old]
    for one in counts:
        one.i = new
    return replace(piece, nodes=nodes, tensors={**piece.tensors, **shapes}) if shapes or counts else None
