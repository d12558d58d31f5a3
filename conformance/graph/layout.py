"""Which shapes of an array stand for a layer's output, and reading what `run_network` returned."""

import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from conformance.frameworks.darknet import Network

Dims = tuple[int, ...]


def misfit(shape: Dims, wanted: Dims) -> str:
    """Why `shape` cannot be `wanted`, or nothing. Axes may be merged, split or of size 1, but not moved."""
    if math.prod(shape) != math.prod(wanted):
        return f"has {math.prod(shape)} values, as {shape}, where {wanted} needs {math.prod(wanted)}"
    edges, wanted_edges = _edges(shape), _edges(wanted)
    if len(wanted) == 4 and _squeezed(shape) == _squeezed(channels_last(wanted)) != _squeezed(wanted):
        return f"has the shape {shape}, which is NHWC; darknet's order is NCHW, {wanted}"
    if len(wanted) == 2 or edges <= wanted_edges or edges >= wanted_edges:
        return ""
    return f"has the shape {shape}, not {wanted}"


def channels_last(shape: Dims) -> Dims:
    return (shape[0], *shape[2:], shape[1])


def layer_index(key: object, network: Network) -> int | None:
    text = str(key)
    is_index = text.isascii() and text.isdecimal() and len(text) < 10 and str(int(text)) == text
    return int(text) if is_index and int(text) < len(network.layers) else None


def by_layer(returned: Any, network: Network) -> dict[int, Any]:
    """The outputs of a `run_network`: a list with one for each layer, or a mapping from indices."""
    count = len(network.layers)
    if isinstance(returned, Mapping):
        pairs = list(returned.items())
    elif isinstance(returned, Sequence) and not isinstance(returned, str | bytes):
        if len(returned) != count:
            raise ValueError(
                f"run_network returned {len(returned)} outputs for {count} layers; "
                "to leave layers out, put None in their places or return a dict by index"
            )
        pairs = list(enumerate(returned))
    else:
        kind = type(returned).__name__
        raise TypeError(f"run_network returned a {kind}, not a list or a dict of the layers' outputs")
    outputs = {}
    for key, output in pairs:
        if (index := layer_index(key, network)) is None:
            raise ValueError(f"run_network returned the key {key!r}; the layers are 0 to {count - 1}")
        if output is not None:
            outputs[index] = output
    if not outputs:
        raise ValueError("run_network returned no layer's output")
    return outputs


def _edges(shape: Dims) -> set[int]:
    return {1, *itertools.accumulate(shape, operator.mul)}


def _squeezed(shape: Dims) -> Dims:
    return tuple(size for size in shape if size != 1)
