"""Casts, and quantising and dequantising."""

from dataclasses import replace
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, OneOf
from conformance.bounds.profile import FORMATS, PEAK
from conformance.bounds.sums import DIVISION_ROUNDINGS
from conformance.frameworks.onnx.operators.definition import Site, Tensor, either, operator, stepped
from conformance.frameworks.onnx.tensors import dtype_of
from conformance.frameworks.onnx.types import is_float, limits_of, working_type
from conformance.graph.nodes import NoReference

# A runtime may map the whole range of codes onto a range of values, and round at that size.
_MOST_CODES = 1 << 16


@operator("Cast")
def cast(x: Tensor, *, to: int = 0, saturate: int = 1, round_mode: str = "up", site: Site) -> Tensor | OneOf:
    target, is_from_float = site.dtype, site.inputs[0] is None or is_float(site.inputs[0])
    if is_float(target):
        return _narrowed(x, target, bool(saturate))
    if not (is_from_float or isinstance(x, Bounded)):
        return x.astype(target).astype(working_type(target))
    value = Bounded.of(0.0, site.profile).lift(x)
    if target.kind == "b":
        return either(value.value != 0, value.may_cross(0), value)
    return truncated(value, target)


@operator("CastLike")
def cast_like(
    x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up", site: Site
) -> Tensor | OneOf:
    return cast(x, saturate=saturate, site=site)


def truncated(x: Bounded, target: np.dtype[Any]) -> OneOf:
    """Toward zero. Outside the type's range nothing is specified."""
    low, high = limits_of(target)
    is_outside = ~((x.value > low - 1) & (x.value < high + 1.0))
    inside = replace(x, value=np.where(is_outside, 0.0, x.value))
    return stepped(np.trunc, inside).map(lambda side: side.unspecified(is_outside))


def _narrowed(x: Tensor, target: np.dtype[Any], saturate: bool) -> Tensor:
    if isinstance(x, Bounded) and target.name in FORMATS:
        form = FORMATS[target.name]
        is_narrower = form.bits < x.profile.storage.bits
        return x.widened(form.unit * (x.magnitude + x.radius) + form.min_subnormal) if is_narrower else x
    if isinstance(x, Bounded) or "e8m0" in target.name:
        raise NoReference(f"it has no reference for this cast to {target}")
    if saturate and target.name not in FORMATS:
        x = np.clip(x.astype(np.float64), *limits_of(target))
    return np.asarray(x.astype(target).astype(working_type(target)))


def _spread(x: Bounded, parameter: Bounded, axis: int, block_size: int) -> Bounded:
    """A scale or a zero point for the whole of `x`, for each place along an axis, or for each block."""
    if block_size and parameter.shape:
        index = np.arange(x.shape[axis]) // block_size
        return parameter.moved(lambda array: array.take(index, axis))
    if parameter.value.size == 1:
        return parameter.reshape()
    return parameter.reshape(-1, *[1] * (len(x.shape) - 1 - range(len(x.shape))[axis]))


def _codes(dtype: np.dtype[Any] | None) -> int:
    low, high = limits_of(dtype) if dtype is not None and not is_float(dtype) else (0, 0)
    return int(high - low) if high - low < _MOST_CODES else 0


@operator("QuantizeLinear")
def quantize(
    x: Bounded,
    scale: Bounded,
    zero_point: Bounded | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: int = 1,
    output_dtype: int = 0,
    precision: int = 0,
    site: Site,
) -> OneOf:
    scale, zero = (_spread(x, one, axis, block_size) for one in (scale, zero_point or x.lift(0.0)))
    if precision:
        x = replace(x, profile=x.profile.for_type(dtype_of(precision)))
    return quantized(x, scale, zero, site.dtype, bool(saturate))


def quantized(
    x: Bounded, scale: Bounded, zero: Bounded, target: np.dtype[Any], saturate: bool = True
) -> OneOf:
    """Ties go to even. Only where the scale is a power of two is a tie the same in every order of steps."""
    profile, (low, high), quotient = x.profile, limits_of(target), x.value / scale.value
    is_tie = (np.abs(np.frexp(scale.value)[0]) == 0.5) & (quotient % 1 == 0.5)
    own = profile.steps(DIVISION_ROUNDINGS + 2, 0) * (np.abs(quotient) + _codes(target))
    own = np.where(is_tie, 0.0, own + profile.steps(0, 3) * np.abs(quotient))
    carried = (x.radius + np.abs(quotient) * scale.radius) / scale.magnitude
    # The quotient's own doubt is a worst case already, and must not be multiplied as a typical one is.
    doubt = np.nan_to_num(own + carried * (PEAK if profile.is_typical else 1), posinf=0.0)
    steps = Bounded(quotient, doubt, np.abs(quotient), replace(profile.for_doubles(), is_typical=False))

    def code(value: Floats) -> Array:
        if is_float(target):
            return np.asarray(_narrowed(value + zero.value, target, saturate))
        return np.clip(np.rint(value) + zero.value, low, high)

    is_open = np.isinf(x.radius) | (np.isnan(quotient) & (not is_float(target)))
    steps = replace(steps, value=np.where(is_open, 0.0, quotient))
    return stepped(code, steps).map(lambda side: side.widened(zero.radius).unspecified(is_open))


@operator("DequantizeLinear")
def dequantize(
    x: Bounded,
    scale: Bounded,
    zero_point: Bounded | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    site: Site,
) -> Bounded:
    """It may be x · scale plus an offset, which is rounded at the size of the range of codes."""
    scale, zero = (_spread(x, one, axis, block_size) for one in (scale, zero_point or x.lift(0.0)))
    profile, steps = site.profile, x.value - zero.value
    size = np.abs(steps) * scale.magnitude
    radius = profile.joint(
        (x.radius + zero.radius) * scale.magnitude + np.abs(steps) * scale.radius,
        profile.steps(4, 0) * (x.magnitude + zero.magnitude + _codes(site.inputs[0])) * scale.magnitude,
        profile.steps(0, 2) * size + profile.underflow,
    )
    return scale.like(steps * scale.value, radius)
