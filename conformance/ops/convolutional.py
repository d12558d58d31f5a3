"""Darknet's convolution. `padding` is per side; weights are [filters, channels / groups, size, size]."""

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.bounds.pieces import where
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.ops.activations import ActivationName, activate, back_through
from conformance.ops.batch_statistics import (
    Variances,
    batch_statistics,
    channel_sums,
    draw_statistics,
    normalize,
    normalize_backward,
    per_channel,
)
from conformance.ops.draw import Draw, Pattern, companion
from conformance.ops.gradients import onto, with_delta
from conformance.ops.patches import Patches
from conformance.ops.spec import Count, Nchw, Size, op
from conformance.ops.windows import Windows


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    filters: Size = 1,
    size: Size = 1,
    batch_normalize: bool = False,
    variances: Variances = "ordinary",
    values: Pattern = "normal",
    stride: int,
    padding: int,
    groups: int,
) -> dict[str, Array]:
    if shape[1] % groups or filters % groups:
        raise InputError(f"{groups} groups do not divide {shape[1]} channels and {filters} filters")
    Windows(shape[2:], size, (stride, stride), 2 * padding).check(shape[0] * shape[1])
    tensors = {
        "x": draw.values(values, shape),
        "weights": draw.values(companion(values), [filters, shape[1] // groups, size, size]),
        # A bias of order 1 would hide the sum of tiny inputs.
        "biases": draw.values(values if values in ("tiny", "subnormal") else companion(values), [filters]),
    }
    return tensors | draw_statistics(draw, filters, variances) if batch_normalize else tensors


@op(draw=_draw, source="darknet")
def convolutional(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    *,
    scales: Bounded | None = None,
    rolling_mean: Bounded | None = None,
    rolling_variance: Bounded | None = None,
    stride: Size = 1,
    padding: Count = 0,
    groups: Size = 1,
    activation: ActivationName = "logistic",
    train: bool = False,
    dialect: DialectName = DEFAULT_DIALECT,
) -> Bounded:
    """With `scales` it normalises: by the rolling statistics, or under `train` by the batch's own."""
    y = Patches.of(x, weights, stride, padding, groups, dialect).convolve(x, weights)
    if scales is not None and train:
        y = y.settled()
        y = normalize(y, *batch_statistics(y), scales, dialect)
    elif rolling_mean is not None and rolling_variance is not None:
        y = normalize(y, rolling_mean, rolling_variance, scales, dialect)
    return activate(y + per_channel(biases, y), activation)


@op(
    draw=with_delta(convolutional),
    source="darknet",
    outputs=("x_delta", "weight_updates", "bias_updates", "scale_updates"),
)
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
    patches = Patches.of(x, weights, stride, padding, groups, dialect)
    sums = y = patches.convolve(x, weights)
    if scales is not None:
        sums = sums.settled()
        mean, variance = batch_statistics(sums)
        normalized = normalize(sums, mean, variance, None, dialect)
        y = normalized * per_channel(scales, y)
    delta = back_through(delta, y + per_channel(biases, y), activation).settled()
    bias_updates, scale_updates = channel_sums(delta), None
    if scales is not None:
        scale_updates = channel_sums(delta * normalized)
        delta = normalize_backward(sums, delta * per_channel(scales, y), mean, variance).settled()
    x_delta = patches.spread(delta, weights)
    if previous_delta is not None and patches.reads_front:
        x_delta = where(patches.front(), x_delta, previous_delta)  # this path overwrites
    else:
        x_delta = onto(previous_delta, x_delta)
    return x_delta, patches.correlate(x, delta).reshape(*weights.shape), bias_updates, scale_updates
