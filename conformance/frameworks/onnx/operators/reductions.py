"""Reductions along axes, running sums, and the places of the largest elements."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, Expected, largest, log, sqrt
from conformance.bounds.sums import average, count_of, total
from conformance.frameworks.onnx.operators.definition import Tensor, moved, on_integers, operator
from conformance.graph.nodes import NoReference
from conformance.primitives.softmax import log_softmax

Axes = tuple[int, ...]


def _limit(dtype: np.dtype[Any], side: int) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if side > 0 else np.iinfo(dtype).min
    return side > 0 if dtype.kind == "b" else side * np.inf


def largest_along(x: Tensor, axes: Axes) -> Tensor:
    if not isinstance(x, Bounded):
        return np.asarray(x.max(axes, keepdims=True, initial=_limit(x.dtype, -1)))
    return replace(largest(x, axes, keepdims=True), value=x.value.max(axes, keepdims=True))


def _least_along(x: Tensor, axes: Axes) -> Tensor:
    if isinstance(x, Bounded):
        return -largest_along(-x, axes)
    return np.asarray(x.min(axes, keepdims=True, initial=_limit(x.dtype, 1)))


def _multiplied(array: Floats, axis: Axes) -> Floats:
    return np.asarray(array.prod(axis, keepdims=True))


def _product(x: Bounded, axes: Axes, multiply: Callable[..., Floats] = _multiplied) -> Bounded:
    value, count = np.asarray(multiply(x.value, axis=axes)), count_of(x.shape, axes)
    reach = multiply(x.magnitude + x.radius, axis=axes)
    # A partial product may underflow or overflow, in an order that takes the small or the large ones first.
    swell = multiply(np.maximum(x.magnitude, 1), axis=axes)
    rounding = x.profile.storage.growth(count) * reach + count * x.profile.underflow * swell
    result = x.like(value, np.abs(reach - multiply(x.magnitude, axis=axes)) + rounding)
    return result.unspecified(swell > x.profile.storage.max)


def _log_sum_exp(x: Bounded, axes: Axes) -> Bounded:
    """The largest element, less the logarithm of its share."""
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    rows = x.moved(lambda array: np.moveaxis(array, axes, range(-len(axes), 0)))
    rows = rows.reshape(math.prod(kept), count_of(x.shape, axes))
    if not rows.shape[1]:
        return x.like(np.full(kept, -np.inf))
    top = np.arange(rows.shape[0]), rows.value.argmax(1)
    result = rows[top] - log_softmax(rows, 1)[top]
    return replace(result, value=np.logaddexp.reduce(rows.value, 1)).reshape(*kept)


def _log_sum(x: Bounded, axes: Axes) -> Bounded:
    return log(total(x, axes)).widened(x.profile.steps(3, 0))


def _mean(x: Bounded, axes: Axes) -> Bounded:
    return average(x, axes).unspecified(np.bool_(not count_of(x.shape, axes)))  # type: ignore[arg-type]


# Each keeps the axes.
_REDUCTIONS: dict[str, Callable[[Bounded, Axes], Bounded]] = {
    "Sum": total,
    "Mean": _mean,
    "Prod": _product,
    "L1": lambda x, axes: total(abs(x), axes),
    "L2": lambda x, axes: sqrt(total(x * x, axes)),
    "SumSquare": lambda x, axes: total(x * x, axes),
    "LogSum": _log_sum,
    "LogSumExp": _log_sum_exp,
}
_ON_INTEGERS: dict[str, Callable[[Array, Axes], Array]] = {
    "Sum": lambda x, axes: x.sum(axes, keepdims=True),
    "Prod": lambda x, axes: x.prod(axes, keepdims=True),
    "L1": lambda x, axes: np.abs(x).sum(axes, keepdims=True),
    "SumSquare": lambda x, axes: (x * x).sum(axes, keepdims=True),
    "Mean": lambda x, axes: np.trunc(x.mean(axes, keepdims=True)),
}


def _reducing(reduce: Callable[[Any, Axes], Any], kind: Any = Bounded) -> Callable[..., Tensor]:
    def reference(
        x: Any, axes: Array | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        every = range(len(x.shape))
        chosen = tuple({every[axis] for axis in (() if axes is None else axes.flat)})
        chosen = chosen if chosen or noop_with_empty_axes else tuple(every)
        result = reduce(x, chosen)
        return result if keepdims else moved(partial(np.squeeze, axis=chosen), result)

    reference.__annotations__["x"] = kind
    return reference


for _name, _reduce in _REDUCTIONS.items():
    operator(f"Reduce{_name}")(_reducing(_reduce))
for _name, _exact in _ON_INTEGERS.items():
    on_integers(f"Reduce{_name}")(_reducing(_exact))
operator("ReduceMax")(_reducing(largest_along, Tensor))
operator("ReduceMin")(_reducing(_least_along, Tensor))


def _running(combine: np.ufunc, array: Array, axis: Any, exclusive: int, reverse: int) -> Array:
    array = np.moveaxis(array, axis, 0)[:: -1 if reverse else 1]
    results = combine.accumulate(np.insert(array, 0, combine.identity, 0), dtype=array.dtype)
    return np.moveaxis((results[:-1] if exclusive else results[1:])[:: -1 if reverse else 1], 0, axis)


@operator("CumSum")
def running_sum(x: Bounded, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Bounded:
    add_up = partial(_running, np.add, axis=axis.item(), exclusive=exclusive, reverse=reverse)
    # A 16-bit kernel may round the sum so far at each step.
    profile = replace(x.profile, accumulator=x.profile.storage)
    return replace(replace(x, profile=profile).summed(add_up, x.shape[axis.item()]), profile=x.profile)


@operator("CumProd")
def running_product(x: Bounded, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Bounded:
    return _product(x, (axis.item(),), partial(_running, np.multiply, exclusive=exclusive, reverse=reverse))


def _running_whole(combine: np.ufunc) -> Callable[..., Array]:
    return lambda x, axis, *, exclusive=0, reverse=0: _running(combine, x, axis.item(), exclusive, reverse)


on_integers("CumSum")(_running_whole(np.add))
on_integers("CumProd")(_running_whole(np.multiply))


def _ranking(x: Tensor, axis: int, count: int, *, is_largest: bool, is_last: bool = False) -> Expected:
    """The places of the first `count` elements. One is open where rounding or a NaN decides it."""
    value = x.value if isinstance(x, Bounded) else x
    keys: Array = np.moveaxis(value if value.dtype.kind in "iu" else value.astype(np.float64), axis, -1)
    keys = keys[..., :: -1 if is_last else 1]
    keys = keys if not is_largest else ~keys if keys.dtype.kind in "iu" else -keys
    if not 0 <= count <= keys.shape[-1]:
        raise ValueError(f"it asks for {count} of {keys.shape[-1]} elements")
    is_plain = count == 1 and not isinstance(x, Bounded)
    order = keys.argmin(-1, keepdims=True) if is_plain else np.argsort(keys, -1, kind="stable")
    is_open = np.broadcast_to(np.isnan(keys).any(-1, keepdims=True), order.shape).copy()
    if isinstance(x, Bounded):
        doubt = np.moveaxis(x.doubt, axis, -1).max(-1, keepdims=True, initial=0)
        is_close = np.diff(np.take_along_axis(keys, order, -1)) < 2 * doubt
        is_open[..., 1:] |= is_close
        is_open[..., :-1] |= is_close
    places = keys.shape[-1] - 1 - order if is_last else order
    index, bound = (
        np.moveaxis(one[..., :count], -1, axis) for one in (places, np.where(is_open, np.inf, 0.0))
    )
    return Expected(index.astype(np.float64), bound.astype(np.float64), np.dtype(np.int64))


def _arg(is_largest: bool) -> Callable[..., Expected]:
    def reference(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Expected:
        places = _ranking(x, axis, 1, is_largest=is_largest, is_last=bool(select_last_index))
        return places if keepdims else places.moved(partial(np.squeeze, axis=axis))

    return reference


operator("ArgMax")(_arg(True))
operator("ArgMin")(_arg(False))


@operator("TopK")
def top(x: Tensor, k: Array, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Tensor, Expected]:
    if not sorted and k.item() > 1:
        raise NoReference("with sorted=0 the order of its results is not specified")
    places = _ranking(x, axis, k.item(), is_largest=bool(largest))
    values = moved(partial(np.take_along_axis, indices=places.value.astype(np.intp), axis=axis), x)
    if isinstance(values, Bounded) and isinstance(x, Bounded):
        swapped = np.where(places.bound > 0, x.radius.max(axis, keepdims=True, initial=0), 0.0)
        values = replace(values, radius=np.maximum(values.radius, swapped))
    return values, places


def one_hot_maximum(x: Bounded, axis: int) -> Bounded:
    places = _ranking(x.value if x.is_exact else x, axis, 1, is_largest=True)
    index = np.moveaxis(np.arange(x.shape[axis]).reshape(-1, *[1] * (len(x.shape) - 1)), 0, axis)
    return x.like(index == places.value, places.bound)
