"""Operators that read or write at indices, and those of sequences. All but a scattered sum are exact."""

import math
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, where
from conformance.frameworks.onnx.operators.definition import Site, Tensor, checked, moved, operator
from conformance.frameworks.onnx.operators.shapes import concat, exact, pieces, squeeze
from conformance.graph.nodes import NoReference

Reduction = Literal["none", "add", "mul", "max", "min"]
_REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@exact("Slice")
def slice_of(
    x: Tensor, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Tensor:
    index = [slice(None)] * len(x.shape)
    chosen = range(starts.size) if axes is None else axes.tolist()
    strides = [1] * starts.size if steps is None else steps.tolist()
    for axis, start, end, step in zip(chosen, starts.tolist(), ends.tolist(), strides, strict=True):
        # Going backward, a start before the first element is the first element.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return moved(lambda array: array[tuple(index)], x)


@exact("Gather")
def gather(x: Tensor, indices: Array, *, axis: int = 0) -> Tensor:
    checked([indices.size, math.prod(x.shape) // max(x.shape[axis], 1)])
    return moved(lambda array: np.take(array, indices, axis), x)


def _along(indices: Array, axis: int) -> tuple[Array, ...]:
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


@exact("GatherElements")
def gather_elements(x: Tensor, indices: Array, *, axis: int = 0) -> Tensor:
    return moved(lambda array: array[_along(indices, axis)], x)


@exact("GatherND")
def gather_points(x: Tensor, indices: Array, *, batch_dims: int = 0) -> Tensor:
    checked([math.prod(indices.shape[:-1]), *x.shape[batch_dims + indices.shape[-1] :]])
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return moved(lambda array: array[(*batches, *np.moveaxis(indices, -1, 0))], x)


@operator("ScatterElements", "Scatter")
def scatter_elements(
    x: Tensor, indices: Array, updates: Tensor, *, axis: int = 0, reduction: Reduction = "none", site: Site
) -> Tensor:
    return _scatter(x, _along(indices, axis), updates, reduction, site)


@operator("ScatterND")
def scatter_points(
    x: Tensor, indices: Array, updates: Tensor, *, reduction: Reduction = "none", site: Site
) -> Tensor:
    return _scatter(x, tuple(np.moveaxis(indices, -1, 0)), updates, reduction, site)


def _scatter(
    x: Tensor, index: tuple[Array, ...], updates: Tensor, reduction: Reduction, site: Site
) -> Tensor:
    def scattered(array: Array, new: Array, reduction: Reduction = reduction) -> Array:
        result = np.array(array)
        if reduction == "none":
            result[index] = new
        else:
            _REDUCTIONS[reduction].at(result, index, new)
        return result

    writes = scattered(np.zeros(x.shape, np.int64), np.ones(updates.shape, np.int64), "add")
    is_exact = not (isinstance(x, Bounded) or isinstance(updates, Bounded))
    if reduction == "none" and writes.max(initial=0) <= 1:
        return moved(scattered, x, updates)
    if is_exact and (reduction in ("max", "min") or (reduction != "none" and site.dtype.kind in "biu")):
        return moved(scattered, x, updates)
    unit = Bounded.of(0.0, site.profile)
    old, new = unit.lift(x), unit.lift(updates)
    value = scattered(old.value, new.value)
    if reduction == "none":  # which of several writes to one place wins is not specified
        start = np.full(x.shape, np.inf)
        differ = scattered(start, new.value, "min") < scattered(-start, new.value, "max")
        return unit.like(value, scattered(old.radius, new.radius)).unspecified(differ)
    if reduction in ("max", "min"):
        return unit.like(value, scattered(old.radius, new.radius, "max"))
    size = scattered(old.magnitude, new.magnitude)
    reach = scattered(old.magnitude + old.radius, new.magnitude + new.radius)
    growth = site.profile.storage.growth(int(writes.max(initial=0)))
    total = unit.like(value, reach - size + growth * reach + writes * site.profile.underflow)
    return where(writes > 0, replace(total, magnitude=size), old)


@exact("OneHot")
def one_hot(indices: Array, depth: Array, values: Tensor, *, axis: int = -1) -> Tensor:
    count, places = int(depth.item()), np.expand_dims(indices.astype(np.int64), axis)
    checked([count, indices.size])
    classes = np.moveaxis(np.arange(count).reshape(count, *[1] * indices.ndim), 0, axis)
    is_on = (places == classes) | (places == classes - count)
    return moved(lambda pair: pair[is_on.astype(np.intp)], values)


def _decided(x: Tensor) -> Array:
    """For an operator whose output has a shape that the values decide."""
    if isinstance(x, Bounded) and not x.is_exact:
        raise NoReference("a rounding may decide how many elements it has")
    return x.value if isinstance(x, Bounded) else x


@exact("NonZero")
def nonzero(x: Tensor) -> Array:
    is_set = _decided(x) != 0
    return np.array(np.nonzero(is_set), np.int64) if x.shape else np.zeros((0, int(is_set)), np.int64)


@exact("Compress")
def compress(x: Tensor, condition: Array, *, axis: int | None = None) -> Tensor:
    return moved(lambda array: np.compress(condition, array, axis), x)


@exact("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> tuple[Array, ...]:
    values, first, inverse, counts = np.unique(_decided(x), True, True, True, axis)
    order = np.arange(first.size) if sorted else np.argsort(first)
    return values.take(order, axis), first[order], np.argsort(order)[inverse.ravel()], counts[order]


@exact("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Array, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    times, ends = np.arange(x.shape[time_axis])[:, None], lengths[None]
    source = np.where(times < ends, ends - 1 - times, times)
    index = (source if time_axis == 0 else source.T).reshape(*x.shape[:2], *[1] * (len(x.shape) - 2))
    return moved(partial(np.take_along_axis, indices=index, axis=time_axis), x)


@exact("SplitToSequence")
def split_to_sequence(
    x: Tensor, split: Array | None = None, *, axis: int = 0, keepdims: int = 1
) -> tuple[list[Tensor]]:
    if split is not None and split.ndim:
        return (pieces(x, split.tolist(), axis),)
    length = 1 if split is None else int(split)
    parts = pieces(x, [length] * -(-x.shape[axis] // length), axis)
    return (parts if keepdims or split is not None else [squeeze(part, np.array(axis)) for part in parts],)


@exact("SequenceConstruct", "SequenceEmpty")
def sequence_of(*parts: Tensor, dtype: int = 0) -> tuple[list[Tensor]]:
    return (list(parts),)


@exact("SequenceInsert")
def inserted(parts: list[Tensor], part: Tensor, position: Array | None = None) -> tuple[list[Tensor]]:
    place = len(parts) if position is None else position.item()
    return ([*parts[:place], part, *parts[place:]],)


@exact("SequenceAt")
def part_at(parts: list[Tensor], position: Array) -> Tensor:
    return parts[position.item()]


@exact("SequenceLength")
def length_of(parts: list[Tensor]) -> Array:
    return np.array(len(parts), np.int64)


@exact("ConcatFromSequence")
def concat_sequence(parts: list[Tensor], *, axis: int, new_axis: int = 0) -> Tensor:
    return moved(lambda *arrays: np.stack(arrays, axis), *parts) if new_axis else concat(*parts, axis=axis)
