"""Darknet's convolution. `padding` is per side; weights are [filters, channels / groups, size, size]."""

import math
from collections.abc import Mapping
from typing import Any

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.bounds.pieces import jump, where
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.activations import ActivationName
from conformance.frameworks.darknet.arithmetic.batch_statistics import Variances, draw_statistics
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import Finish, draw_weighted, summand
from conformance.frameworks.darknet.arithmetic.blur import Antialiasing, blur
from conformance.frameworks.darknet.arithmetic.gradients import onto, with_delta
from conformance.frameworks.darknet.arithmetic.windows import Patches, square_windows
from conformance.frameworks.darknet.designs.weighted import CONVOLUTIONAL, CONVOLUTIONAL_BACKWARD
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Count, Draw, Nchw, Pattern, Size, derived

GRADIENTS = ("x_delta", "weight_updates", "bias_updates", "scale_updates")


def takes_signs(options: Mapping[str, Any]) -> bool:
    return bool(options.get("xnor"))


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    filters: Size = 1,
    size: Size = 1,
    batch_normalize: bool = False,
    variances: Variances = "ordinary",
    values: Pattern = "normal",
    zeros: bool = False,
    padding: int,
    groups: int,
    stride: int,
) -> dict[str, Array]:
    if shape[1] % groups or filters % groups:
        raise InputError(f"{groups} groups do not divide {shape[1]} channels and {filters} filters")
    square_windows(shape[2:], size, (stride, stride), 2 * padding).check(shape[0] * max(shape[1], filters))
    tensors = draw_weighted(draw, values, shape, [filters, shape[1] // groups, size, size], [filters])
    if zeros:
        for name in ("x", "weights"):
            tensors[name] *= draw.chance(tensors[name].shape, 0.7)
    return tensors | draw_statistics(draw, filters, variances) if batch_normalize else tensors


@darknet_op(
    draw=_draw,
    jumps=takes_signs,
    unspecified="where darknet's windows do not fit its buffer, or the fork's xnor meets padding",
    design=CONVOLUTIONAL,
)
def convolutional(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    *,
    scales: Bounded | None = None,
    rolling_mean: Bounded | None = None,
    rolling_variance: Bounded | None = None,
    stride: Size = 1,
    stride_x: Size = derived("stride", lambda stride: stride),
    stride_y: Size = derived("stride", lambda stride: stride),
    padding: Count = 0,
    dilation: Size = 1,
    groups: Size = 1,
    activation: ActivationName = "logistic",
    antialiasing: Antialiasing = 0,
    xnor: bool = False,
    binary: bool = False,
    flipped: bool = False,
    train: bool = False,
    dialect: DialectName = DEFAULT_DIALECT,
) -> Bounded | OneOf:
    """With `scales` it normalises: by the rolling statistics, or under `train` by the batch's own.

    `binary` works only on a GPU, and `flipped` changes only how a .weights file stores `weights`.
    """
    _check_shapes(x, weights, biases, groups)
    strides = (stride_y, stride_x)
    dilation = dilation if weights.shape[-1] > 1 else 1  # the fork's parser does this, but not for crnn
    patches = Patches.of(x, weights, (1, 1) if antialiasing else strides, padding, groups, dialect, dilation)
    if xnor:
        sums = binary_sums(patches, x, weights, dialect)
    else:
        sums = patches.convolve(
            x, _binarized(weights) if binary and DIALECTS[dialect].binary_works else weights
        )
    y = Finish(activation, dialect, biases, scales, rolling_mean, rolling_variance).forward(sums, train)
    return blur(summand(y), antialiasing, strides) if antialiasing else y


def _check_shapes(x: Bounded, weights: Bounded, biases: Bounded, groups: int) -> None:
    filters, channels, *window = weights.shape
    if len(window) != 2 or window[0] != window[1]:
        raise InputError("`weights` must be [filters, channels / groups, size, size]: darknet's are square")
    if x.shape[1] != channels * groups:
        layout = "; it looks like NHWC, and must be NCHW" * (x.shape[-1] == channels * groups)
        raise InputError(f"`x` has {x.shape[1]} channels, and `weights` are for {channels * groups}{layout}")
    if filters % groups or biases.value.size != filters:
        raise InputError(f"`biases` and `groups` must fit the {filters} filters of `weights`")


def binary_sums(patches: Patches, x: Bounded, weights: Bounded, dialect: DialectName) -> Bounded:
    """Inputs become ±1, and weights are binarised. Padding stays 0."""
    signs = -_sign(-x) if DIALECTS[dialect].xnor_zero_is_positive else _sign(x)
    sums = patches.convolve(signs, _binarized(weights))
    return sums.unspecified(patches.padded()) if DIALECTS[dialect].xnor_padding_varies else sums


def _binarized(weights: Bounded) -> Bounded:
    """Plus or minus their filter's mean size. Zero counts as negative."""
    mean = abs(weights).sum((1, 2, 3), keepdims=True) / math.prod(weights.shape[1:])
    return (_sign(weights) * mean).settled()


def _sign(x: Bounded) -> Bounded:
    return jump(x, 0, 1.0, -1.0).hull()


def _output_shape(shape: Nchw, filters: int, size: int, stride: int, padding: int) -> tuple[int, ...]:
    return shape[0], filters, *square_windows(shape[2:], size, (stride, stride), 2 * padding).counts


@darknet_op(draw=with_delta(convolutional, _output_shape), outputs=GRADIENTS, design=CONVOLUTIONAL_BACKWARD)
def convolutional_backward(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    scales: Bounded | None = None,
    stride: Size = 1,
    padding: Count = 0,
    groups: Size = 1,
    activation: ActivationName = "logistic",
    dialect: DialectName = DEFAULT_DIALECT,
) -> tuple[Bounded | None, ...]:
    """A training step: with `scales`, it normalises by the batch's statistics and returns their updates."""
    patches = Patches.of(x, weights, (stride, stride), padding, groups, dialect)
    deltas = Finish(activation, dialect, biases, scales).backward(patches.convolve(x, weights), delta)
    x_delta = patches.spread(deltas.sums, weights)
    if previous_delta is not None and patches.reads_front:
        x_delta = where(patches.front(), x_delta, previous_delta)  # this path overwrites
    else:
        x_delta = onto(previous_delta, x_delta)
    return x_delta, patches.correlate(x, deltas.sums).reshape(*weights.shape), deltas.biases, deltas.scales
