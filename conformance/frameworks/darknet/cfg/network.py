"""What a cfg describes: a graph of layers, with their shapes, options and tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import NamedTuple

from conformance.dialects import DialectName

Shape = tuple[int, int, int]  # channels, height, width
Option = bool | int | float | str | tuple[int, ...] | tuple[float, ...]

SHAPELESS: Shape = (0, 0, 0)  # what darknet reports for a plain vector
NETWORK_INPUT = -1  # stands in `Layer.sources` for the network's input


class CfgWarning(NamedTuple):
    line: int
    message: str


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)


class Extent(NamedTuple):
    """One sample of a layer's output as darknet describes it: a shape, which may be missing, and a size."""

    shape: Shape
    size: int

    @property
    def array_shape(self) -> tuple[int, ...]:
        return self.shape if prod(self.shape) == self.size else (self.size,)

    def __str__(self) -> str:
        return "x".join(map(str, self.array_shape))


def image(channels: int, height: int, width: int) -> Extent:
    return Extent((channels, height, width), channels * height * width)


@dataclass(frozen=True)
class Layer:
    index: int
    type: str  # the section's name, aliases resolved
    line: int
    sources: tuple[int, ...]  # the layers it reads, in the order its op takes them
    input_shapes: tuple[tuple[int, ...], ...]  # one sample of each source: (c, h, w), or (n,) if shapeless
    shape: Shape  # as darknet reports it: SHAPELESS for a vector, and before any antialiasing blur
    outputs: int  # as darknet reports it
    result: Extent  # what the next layer reads: after the blur, where there is one
    options: Mapping[str, Option]  # effective values that decide its arithmetic, by cfg key
    parameters: tuple[Tensor, ...]  # every array that its arithmetic needs
    tensors: tuple[Tensor, ...]  # the records it reads from a .weights file, in file order
    decoding: Mapping[str, Option]  # a head's settings for turning its output into boxes
    refusal: str | None  # why its output cannot be computed, if it cannot
    share_index: int | None  # the convolution whose parameters it uses
    flipped: bool  # its weights are stored with the filters last
    truth: bool

    @property
    def result_shape(self) -> tuple[int, ...]:
        return self.result.array_shape


@dataclass(frozen=True)
class Network:
    dialect: DialectName
    dialect_reason: str
    shape: Shape  # of the input; SHAPELESS if the cfg gives only `inputs`
    inputs: int
    batch: int  # darknet's: batch / subdivisions × time_steps
    time_steps: int
    letter_box: bool
    layers: tuple[Layer, ...] = field(repr=False)
    warnings: tuple[CfgWarning, ...]
    text: str = field(repr=False, compare=False)
    path: Path | None = field(compare=False)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return Extent(self.shape, self.inputs).array_shape
