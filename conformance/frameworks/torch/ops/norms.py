"""The normalisations. Updates of running statistics are side effects, and are not checked."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.errors import InputError
from conformance.frameworks.torch.designs import rowwise as designs
from conformance.frameworks.torch.ops import check_shape, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_values, typed
from conformance.primitives import norms
from conformance.primitives.convolution import per_channel
from conformance.primitives.windows import Axes
from conformance.spec import Draw, Shape, Size

Affine = Literal["none", "weight", "bias", "both"]


def _draw_affine(draw: Draw, affine: Affine, shape: Axes) -> dict[str, Array]:
    return {name: draw.normal(shape) for name in ("weight", "bias") if affine in (name, "both")}


def _draw_running(draw: Draw, values: Values, channels: int) -> dict[str, Array]:
    deviation = 1 / 512 if values == "small" else 1
    mean, variance = draw.normal([channels]) * deviation, draw.uniform([channels], 0.5, 2) * deviation**2
    return {"running_mean": mean, "running_var": variance}


def _channels(shape: Axes, **tensors: Bounded | None) -> int:
    if len(shape) < 2:
        raise InputError(f"the input needs a batch and channels, not the shape {list(shape)}")
    for name, tensor in tensors.items():
        check_shape(name, tensor, shape[1:2])
    return shape[1]


def _check_count(count: int) -> None:
    if count == 1:
        raise InputError("statistics need more than one value for each channel")


def trailing_axes(shape: Axes, normalized_shape: Shape, **tensors: Bounded | None) -> Axes:
    if not normalized_shape or shape[-len(normalized_shape) :] != normalized_shape:
        raise InputError(f"`normalized_shape` = {normalized_shape} is not the end of the shape {list(shape)}")
    for name, tensor in tensors.items():
        check_shape(name, tensor, normalized_shape)
    return tuple(range(-len(normalized_shape), 0))


def _draw_layer(
    draw: Draw,
    *,
    shape: Shape,
    affine: Affine = "none",
    values: Values = "normal",
    dtype: Dtype = "float32",
    normalized_shape: Shape,
) -> Mapping[str, Any]:
    """`shape` is that of the axes before `normalized_shape`."""
    x = draw_values(draw, values, shape + normalized_shape)
    return typed(dtype, input=x, **_draw_affine(draw, affine, normalized_shape))


def _draw_rms(
    draw: Draw,
    *,
    shape: Shape,
    affine: Literal["none", "weight"] = "none",
    values: Values = "normal",
    dtype: Dtype = "float32",
    normalized_shape: Shape,
) -> Mapping[str, Any]:
    return _draw_layer(
        draw, shape=shape, affine=affine, values=values, dtype=dtype, normalized_shape=normalized_shape
    )


@torch_op(draw=_draw_layer, is_slack=True, design=designs.LAYER_NORM)
def layer_norm(
    input: Bounded,
    *,
    normalized_shape: Shape,
    weight: Bounded | None = None,
    bias: Bounded | None = None,
    eps: float = 1e-5,
) -> Bounded:
    axes = trailing_axes(input.shape, normalized_shape, weight=weight, bias=bias)
    return norms.layer_norm(input, axes, weight, bias, eps)


@torch_op(draw=_draw_rms, is_slack=True, design=designs.RMS_NORM)
def rms_norm(
    input: Bounded, *, normalized_shape: Shape, weight: Bounded | None = None, eps: float | None = None
) -> Bounded:
    """Without `eps` it is the machine epsilon of float64 for that type, and of float32 for the others."""
    axes = trailing_axes(input.shape, normalized_shape, weight=weight)
    return norms.rms_norm(
        input, axes, weight, 2.0 ** (1 - input.profile.working.bits) if eps is None else eps
    )


def _check_groups(shape: Axes, groups: int) -> None:
    if _channels(shape) % groups:
        raise InputError(f"cannot split {shape[1]} channels into {groups} groups")


def _draw_group(
    draw: Draw,
    *,
    shape: Shape,
    affine: Affine = "none",
    values: Values = "normal",
    dtype: Dtype = "float32",
    num_groups: int,
) -> Mapping[str, Any]:
    _check_groups(shape, num_groups)
    return typed(dtype, input=draw_values(draw, values, shape), **_draw_affine(draw, affine, shape[1:2]))


@torch_op(draw=_draw_group, is_slack=True, design=designs.GROUP_NORM)
def group_norm(
    input: Bounded,
    *,
    num_groups: Size,
    weight: Bounded | None = None,
    bias: Bounded | None = None,
    eps: float = 1e-5,
) -> Bounded:
    _channels(input.shape, weight=weight, bias=bias)
    _check_groups(input.shape, num_groups)
    return norms.group_norm(input, num_groups, weight, bias, eps)


def _draw_batch(
    draw: Draw,
    *,
    shape: Shape,
    affine: Affine = "none",
    values: Values = "normal",
    dtype: Dtype = "float32",
    training: bool,
) -> Mapping[str, Any]:
    running = {} if training else _draw_running(draw, values, _channels(shape))
    if training:
        _check_count(math.prod(shape) // max(_channels(shape), 1))
    x = draw_values(draw, values, shape)
    return typed(dtype, input=x, **running, **_draw_affine(draw, affine, shape[1:2]))


@torch_op(draw=_draw_batch, is_slack=True, design=designs.BATCH_NORM)
def batch_norm(
    input: Bounded,
    *,
    running_mean: Bounded | None = None,
    running_var: Bounded | None = None,
    weight: Bounded | None = None,
    bias: Bounded | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Bounded:
    """Under `training` the statistics are the batch's own, with the variance over n."""
    if not input.value.size:
        return input
    _channels(input.shape, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    if training:
        _check_count(input.shape[0] * math.prod(input.shape[2:]))
        weight, bias = (one and per_channel(one, input) for one in (weight, bias))
        return norms.layer_norm(input, (0, *range(2, len(input.shape))), weight, bias, eps)
    if running_mean is None or running_var is None:
        raise InputError("without statistics of the input's own, it needs `running_mean` and `running_var`")
    return norms.batch_norm(input, running_mean, running_var, weight, bias, eps)


def _draw_instance(
    draw: Draw,
    *,
    shape: Shape,
    affine: Affine = "none",
    values: Values = "normal",
    dtype: Dtype = "float32",
    use_input_stats: bool,
) -> Mapping[str, Any]:
    if use_input_stats:
        _check_count(math.prod(shape[2:]))
    return _draw_batch(draw, shape=shape, affine=affine, values=values, dtype=dtype, training=use_input_stats)


@torch_op(draw=_draw_instance, is_slack=True, design=designs.INSTANCE_NORM)
def instance_norm(
    input: Bounded,
    *,
    running_mean: Bounded | None = None,
    running_var: Bounded | None = None,
    weight: Bounded | None = None,
    bias: Bounded | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Bounded:
    if not use_input_stats:
        return batch_norm(
            input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias, eps=eps
        )
    channels = _channels(input.shape, weight=weight, bias=bias)
    _check_count(math.prod(input.shape[2:]))
    return norms.group_norm(input, max(channels, 1), weight, bias, eps)
