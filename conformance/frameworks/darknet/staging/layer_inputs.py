"""Layers that turn a network's one input into the several tensors that a later layer reads.

The tensors are stacked along the channels. A 1×1 convolution of zeros and ones picks each out, and a
maxpool of size 1, or failing that a crop, brings it down to its own plane.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from conformance.arrays import Array

_MOST_PICKS = 1 << 22


class Feeder(NamedTuple):
    section: str
    options: dict[str, Any]
    weights: Array | None = None


@dataclass(frozen=True)
class Feed:
    x: Array
    layers: list[Feeder] = field(default_factory=list)
    outlets: tuple[int, ...] = ()  # the layer that gives each tensor


# No section can name the network's input, so layer 0 copies it.
_COPY = Feeder("upsample", {"stride": 1})
# These pass the input on as it is, but one of them reads more than one row and column.
DETOUR = (_COPY, Feeder("upsample", {"stride": 2}), _COPY, Feeder("route", {"layers": 0}))


def feed(tensors: Sequence[Array], opening: Sequence[Feeder] = ()) -> Feed:
    """The first tensor comes out of the last layer. An `opening` starts and ends with a copy of the input."""
    layers = list(opening or [_COPY])
    if len(tensors) == 1:
        return Feed(tensors[0], layers, (0,))
    if any(tensor.ndim != 4 for tensor in tensors):
        raise NotImplementedError("a shapeless tensor cannot be stacked with others into one input")
    if not all(np.isfinite(tensor).all() for tensor in tensors):
        raise NotImplementedError("picking sources out of one input would spread their NaN and infinities")
    plane = np.max([tensor.shape[2:] for tensor in tensors], axis=0).tolist()
    channels = sum(tensor.shape[1] for tensor in tensors)
    x = np.zeros((len(tensors[0]), channels, *plane), np.float32)
    start = 0
    outlets: tuple[int, ...] = ()
    for tensor in reversed(tensors):
        depth = tensor.shape[1]
        cells, shrinking = _placement(plane, tensor.shape[2:])
        x[:, start : start + depth, *cells] = tensor
        picks = picking(depth, channels, start)
        if outlets:
            layers.append(Feeder("route", {"layers": 0}))
        options = {"filters": depth, "size": 1, "stride": 1, "activation": "linear"}
        layers += [Feeder("convolutional", options, picks), *shrinking]
        outlets = (len(layers) - 1, *outlets)
        start += depth
    return Feed(x, layers, outlets)


def picking(depth: int, channels: int, start: int = 0) -> Array:
    """The weights of a 1×1 convolution that copies `depth` of the channels."""
    if depth * channels > _MOST_PICKS:
        raise NotImplementedError("too many channels to copy with a convolution, as its cfg would have to")
    return np.eye(depth, channels, start, np.float32)[:, :, None, None]


def _placement(plane: Sequence[int], wanted: Sequence[int]) -> tuple[tuple[slice, ...], list[Feeder]]:
    """Where a smaller plane lies in the input's, and the layers that take it out."""
    stride = max(math.ceil(whole / part) for whole, part in zip(plane, wanted, strict=True))
    if [math.ceil(whole / stride) for whole in plane] == list(wanted):
        sampling = Feeder("maxpool", {"size": 1, "stride": stride, "padding": 0})
        return np.s_[::stride, ::stride], [sampling] if stride > 1 else []
    middle = (
        slice((whole - part) // 2, (whole + part) // 2) for whole, part in zip(plane, wanted, strict=True)
    )
    return tuple(middle), [Feeder("crop", {"crop_height": wanted[0], "crop_width": wanted[1], "noadjust": 1})]
