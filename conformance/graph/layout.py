"""Which shapes of an array stand for a node's output."""

import itertools
import math
import operator

Dims = tuple[int, ...]


def misfit(shape: Dims, wanted: Dims) -> str:
    """Why `shape` cannot be `wanted`, or nothing. Axes may be merged, split or of size 1, but not moved."""
    if math.prod(shape) != math.prod(wanted):
        return f"has {math.prod(shape)} values, as {shape}, where {wanted} needs {math.prod(wanted)}"
    if len(wanted) == 4 and _squeezed(shape) == _squeezed(channels_last(wanted)) != _squeezed(wanted):
        return f"has the shape {shape}, which is NHWC; darknet's order is NCHW, {wanted}"
    if len(wanted) == 2 or is_regrouping(shape, wanted):
        return ""
    return f"has the shape {shape}, not {wanted}"


def is_regrouping(shape: Dims, wanted: Dims) -> bool:
    """Whether merging axes of one gives the other."""
    edges, wanted_edges = _edges(shape), _edges(wanted)
    return math.prod(shape) == math.prod(wanted) and (edges <= wanted_edges or edges >= wanted_edges)


def channels_last(shape: Dims) -> Dims:
    return (shape[0], *shape[2:], shape[1])


def _edges(shape: Dims) -> set[int]:
    return {1, *itertools.accumulate(shape, operator.mul)}


def _squeezed(shape: Dims) -> Dims:
    return tuple(size for size in shape if size != 1)
