"""Operators that make a tensor or change its shape. They are exact."""

import itertools
import math
from functools import partial
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.frameworks.onnx.operators.definition import Ints, Site, Tensor, checked, moved, operator
from conformance.graph.nodes import NoReference
from conformance.primitives.padding import padded_array

exact = partial(operator, moves=True)


@exact("Constant")
def constant(
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    site: Site,
) -> Array:
    (given,) = (one for one in (value, value_float, value_floats, value_int, value_ints) if one is not None)
    return given if given is value else np.asarray(given, site.dtype)


@exact("ConstantOfShape")
def filled(shape: Array, *, value: Array | None = None) -> Array:
    return np.full(checked(shape.tolist()), np.float32(0) if value is None else value.reshape(()))


@exact("EyeLike")
def eye(x: Tensor, *, k: int = 0, dtype: int = 0, site: Site) -> Array:
    rows, columns = x.shape
    return np.eye(rows, columns, k).astype(site.dtype)


@operator("Range")
def arange(start: Array, limit: Array, delta: Array, *, stash_type: int = 1, site: Site) -> Tensor:
    first, last, step = (one.item() for one in (start, limit, delta))
    if start.dtype.kind in "iu":
        return first + step * np.arange(*checked([max(-((first - last) // step), 0)]), dtype=start.dtype)
    # The count is that of the type's own arithmetic or of a wider one, where the two agree.
    count, narrow = (
        max(math.ceil(one), 0) for one in ((last - first) / step, ((limit - start) / delta).item())
    )
    if count != narrow and start.itemsize > 2:
        raise NoReference("a rounding decides how many elements it has")
    index = np.arange(*checked([count]))
    value = first + index * step
    if step == int(step) and first == int(first) and np.abs(value).max(initial=0) < 2**24:
        return Bounded.of(value, site.profile)
    # It may be a running sum.
    sizes = abs(first) + np.abs(index * step)
    return Bounded.of(value, site.profile).widened(
        (index + 1) * site.profile.working.unit * sizes * (index > 0)
    )


@exact("Shape")
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@exact("Size")
def size_of(x: Tensor) -> Array:
    return np.array(math.prod(x.shape), np.int64)


@exact("Identity")
def identity(x: Tensor) -> Tensor:
    return x


@exact("Dropout")
def dropout(
    x: Tensor, ratio: Array | None = None, training_mode: Array | None = None, *, seed: int = 0, site: Site
) -> tuple[Tensor, Array | Bounded]:
    if training_mode is not None and training_mode.any() and (ratio is None or ratio.any()):
        raise NoReference("it drops elements at random")
    kept = np.ones(x.shape, bool)
    # Before opset 12 nothing says what the mask is outside training.
    return x, kept if site.opset >= 12 else Bounded.of(kept, site.profile).unspecified(kept)


@exact("Reshape")
def reshape(x: Tensor, shape: Array, *, allowzero: int = 0) -> Tensor:
    sizes = [
        x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape.tolist())
    ]
    return moved(lambda array: array.reshape(sizes), x)


@exact("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@exact("Squeeze")
def squeeze(x: Tensor, axes: Array | None = None) -> Tensor:
    return moved(partial(np.squeeze, axis=None if axes is None or not axes.size else tuple(axes.flat)), x)


@exact("Unsqueeze")
def unsqueeze(x: Tensor, axes: Array) -> Tensor:
    return moved(partial(np.expand_dims, axis=tuple(axes.flat)), x)


@exact("Transpose")
def transpose(x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return moved(lambda array: array.transpose(perm), x)


@exact("Expand")
def expand(x: Tensor, shape: Array) -> Tensor:
    return moved(partial(np.broadcast_to, shape=checked(np.broadcast_shapes(x.shape, tuple(shape.flat)))), x)


@exact("Tile")
def tile(x: Tensor, repeats: Array) -> Tensor:
    checked([size * times for size, times in zip(x.shape, repeats.tolist(), strict=True)])
    return moved(partial(np.tile, reps=repeats), x)


@exact("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    # Exporters join empty tensors of another rank too, as torch does.
    kept = [part for part in parts if math.prod(part.shape)] or parts
    return moved(lambda *arrays: np.concatenate(arrays, axis), *kept)


@exact("Split")
def split(
    x: Tensor, split: Array | None = None, *, axis: int = 0, num_outputs: int = 0, site: Site
) -> list[Tensor]:
    count = len(site.outputs)
    return pieces(x, [-(-x.shape[axis] // count)] * count if split is None else split.tolist(), axis)


def pieces(x: Tensor, lengths: Ints, axis: int) -> list[Tensor]:
    edges, before = np.cumsum([0, *lengths]), [slice(None)] * range(len(x.shape))[axis]
    return [x[(*before, slice(start, stop))] for start, stop in itertools.pairwise(edges)]


@exact("Pad")
def pad(
    x: Tensor,
    pads: Array,
    value: Tensor | None = None,
    axes: Array | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Tensor:
    widths = [(0, 0)] * len(x.shape)
    chosen = range(len(x.shape)) if axes is None else axes.tolist()
    for axis, before, after in zip(chosen, *pads.reshape(2, -1).tolist(), strict=True):
        widths[axis] = before, after
    # It crops first, so a mirror image does not show what is cropped.
    crops = [(min(before, 0), min(after, 0)) for before, after in widths]
    grown = [(max(before, 0), max(after, 0)) for before, after in widths]
    steps = [widths] if mode == "constant" else [crops, grown]
    inside = padded_array(np.ones(x.shape, bool), widths)
    for step in steps:
        x = moved(partial(padded_array, widths=step, mode=mode), x)
    if mode != "constant" or value is None or not math.prod(value.shape):
        return x
    return moved(lambda array, fill: np.where(inside, array, fill.flat[0]), x, value)


@exact("Trilu")
def triangle(x: Tensor, k: Array | None = None, *, upper: int = 1) -> Tensor:
    return moved(partial(np.triu if upper else np.tril, k=0 if k is None else k.item()), x)


@exact("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    if mode == "DCR":
        blocks = x.reshape(batch, *block, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, *block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, depth, height * blocksize, width * blocksize)


@exact("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(*order).reshape(batch, channels * blocksize**2, rows, columns)
