"""A network's detection heads, and the boxes that darknet decodes from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import FLOAT32
from conformance.frameworks.darknet import NETWORK_INPUT, Layer, Network
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.graph import heads_of
from conformance.graph import Node
from conformance.spec import OPS, Call

# By section: the fields that hold x and y, and those that the head leaves raw.
_FIELDS = {"yolo": ([0, 1], [2, 3]), "Gaussian_yolo": ([0, 2], [4, 6]), "region": ([0, 1], [2, 3])}
OUTPUTS = ("boxes", "objectness", "scores")


@dataclass(frozen=True, eq=False)
class Head:
    layer: Layer
    network: Network
    start: int  # its first row among those of all heads

    @property
    def name(self) -> str:
        return str(self.layer.index)

    @property
    def source(self) -> str:
        return str(self.layer.sources[0])

    @cached_property
    def grid(self) -> tuple[int, int, int]:
        """Anchors, rows and columns."""
        decoding = self.layer.decoding
        anchors = np.size(decoding["mask"]) if "mask" in decoding else np.size(decoding["anchors"]) // 2
        return anchors, self.layer.shape[1], self.layer.shape[2]

    @property
    def rows(self) -> range:
        return range(self.start, self.start + math.prod(self.grid))

    @property
    def is_by_cell(self) -> bool:
        return self.layer.type == "region" and DIALECTS[self.network.dialect].region_by_cell

    @cached_property
    def node(self) -> Node:
        """Its decoding, with no threshold."""
        layer, op = self.layer, f"{self.layer.type}_boxes"
        options = {
            name: one for name, one in {**layer.options, **layer.decoding}.items() if name in OPS[op].options
        }
        options |= {
            "thresh": -math.inf,
            "net_height": self.network.shape[1],
            "net_width": self.network.shape[2],
        }
        # The fork's [region] has the same scores under a softmax, but withholds the objectness.
        dialect = "pjreddie" if layer.options.get("softmax") else self.network.dialect
        outputs = tuple(f"{self.name}.{output}" for output in OUTPUTS)
        return Node(
            self.name, op, (self.source,), outputs, options, f"line {layer.line}", op, dialect=dialect
        )

    def call(self, x: Array) -> Call:
        return Call(self.node.op, (x,), self.node.options, self.node.dialect)

    def by_row(self, tensor: Array, *, is_output: bool = False) -> Array:
        """The head's input or output as [N, rows, fields]."""
        anchors, height, width = self.grid
        if is_output and self.is_by_cell:
            fields = tensor.reshape(len(tensor), height * width, anchors, -1).transpose(0, 2, 1, 3)
        else:
            fields = tensor.reshape(len(tensor), anchors, -1, height * width).transpose(0, 1, 3, 2)
        return fields.reshape(len(tensor), len(self.rows), -1)

    def from_rows(self, rows: Array, *, is_output: bool = False) -> Array:
        fields = rows.reshape(len(rows), self.grid[0], -1, rows.shape[-1])
        axes = (0, 2, 1, 3) if is_output and self.is_by_cell else (0, 1, 3, 2)
        return fields.transpose(axes).reshape(len(rows), *self.layer.shape)

    def output(self, x: Array) -> Array:
        call = Call(self.layer.type, (x,), self.layer.options, self.network.dialect)
        return next(iter(call.expect().values())).value

    @np.errstate(all="ignore")
    def input(self, output: Array) -> Array:
        """Undoes the head's activations, for a port that shows only its output."""
        options, (offsets, raw) = self.layer.options, _FIELDS[self.layer.type]
        y = self.by_row(output, is_output=True).astype(np.float64)
        y[..., offsets] = (y[..., offsets] - 0.5) / np.asarray(options.get("scale_x_y", 1)) + 0.5
        if options.get("new_coords"):
            return self.from_rows(y).astype(np.float32)
        share = y.clip(1e-30, 1 - 1e-15)
        x = np.log(share / (1 - share))
        if options.get("softmax"):
            x[..., 5:] = np.log(share[..., 5:])
        elif self.is_by_cell:
            x[..., 5:] = y[..., 5:]
        kept = raw + offsets * self.is_by_cell
        x[..., kept] = y[..., kept]
        return self.from_rows(x).astype(np.float32)


def decodable_heads(network: Network) -> list[Head]:
    """All of its heads, if they are of one kind that can be decoded, or else none."""
    layers = heads_of(network)
    if len({(layer.type, layer.options["classes"]) for layer in layers}) != 1 or not all(
        map(_is_decodable, layers)
    ):
        return []
    heads: list[Head] = []
    for layer in layers:
        heads.append(Head(layer, network, heads[-1].rows.stop if heads else 0))
    return heads if min(network.shape) else []


def _is_decodable(layer: Layer) -> bool:
    options, mask = layer.options, np.asarray(layer.decoding.get("mask", 0))
    return (
        layer.type in _FIELDS
        and layer.sources != (NETWORK_INPUT,)
        and bool(options["classes"])
        and options.get("coords", 4) == 4
        and not (options.get("background") or options.get("tree"))
        and 0 <= mask.min() <= mask.max() < np.size(layer.decoding["anchors"]) // 2
    )


@dataclass(frozen=True, eq=False)
class Decoded:
    """A row for each head, anchor, grid row and grid column, in that order."""

    heads: Sequence[Head]
    inputs: Mapping[str, Array]  # of the heads
    boxes: Floats  # [N, rows, 4]: centres and sizes, in shares of the network's input
    objectness: Floats  # [N, rows]
    scores: Floats  # [N, rows, classes], times the objectness

    @classmethod
    def of(cls, heads: Sequence[Head], inputs: Mapping[str, Array]) -> "Decoded":
        with np.errstate(all="ignore"):
            inputs = {head.source: inputs[head.source].astype(np.float32) for head in heads}
        found = [head.call(inputs[head.source]).expect(FLOAT32.without_overflow()) for head in heads]
        return cls(
            heads, inputs, *(np.concatenate([one[name].value for one in found], 1) for name in OUTPUTS)
        )

    @property
    def pixels(self) -> tuple[int, int]:
        """The width and height of the network's input."""
        return self.heads[0].network.shape[2], self.heads[0].network.shape[1]

    @property
    def classes(self) -> int:
        return int(self.scores.shape[-1])

    @cached_property
    def raw(self) -> Array:
        return np.concatenate([head.by_row(self.inputs[head.source]) for head in self.heads], 1)

    @cached_property
    def activated(self) -> Array:
        rows = [head.by_row(head.output(self.inputs[head.source]), is_output=True) for head in self.heads]
        return np.concatenate(rows, 1)

    def head_of(self, rows: Array) -> Array:
        """Places in `heads`."""
        return np.searchsorted([head.rows.stop for head in self.heads], rows, side="right")
