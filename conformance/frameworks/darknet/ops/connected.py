"""The fully connected layer. It flattens each sample; weights are [outputs, inputs]."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf, matmul
from conformance.bounds.pieces import maximum, where
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.frameworks.darknet.arithmetic.activations import ActivationName
from conformance.frameworks.darknet.arithmetic.batch_statistics import Variances, draw_statistics
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import Finish, draw_weighted
from conformance.frameworks.darknet.arithmetic.gradients import onto, with_delta
from conformance.frameworks.darknet.designs.weighted import CONNECTED, CONNECTED_BACKWARD
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.convolutional import GRADIENTS
from conformance.spec import Size
from conformance.spec.draw import Draw, Pattern, check_size

Samples = Annotated[tuple[Size, ...], Meta(min_length=2, max_length=4)]  # the batch first


def _draw(
    draw: Draw,
    *,
    shape: Samples,
    output: Size = 1,
    batch_normalize: bool = False,
    variances: Variances = "ordinary",
    values: Pattern = "normal",
) -> dict[str, Array]:
    check_size([shape[0], output])
    tensors = draw_weighted(draw, values, shape, [output, math.prod(shape[1:])], [output])
    return tensors | draw_statistics(draw, output, variances) if batch_normalize else tensors


def connected_sums(x: Bounded, weights: Bounded) -> Bounded:
    return matmul(x.reshape(x.shape[0], -1), weights.transpose(1, 0)).reshape(x.shape[0], -1, 1, 1)


@darknet_op(draw=_draw, design=CONNECTED)
def connected(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    *,
    scales: Bounded | None = None,
    rolling_mean: Bounded | None = None,
    rolling_variance: Bounded | None = None,
    activation: ActivationName = "logistic",
    train: bool = False,
    dialect: DialectName = DEFAULT_DIALECT,
) -> Bounded | OneOf:
    """Returns [N, outputs, 1, 1]. Batch norm is as in `convolutional`."""
    finish = Finish(activation, dialect, biases, scales, rolling_mean, rolling_variance)
    return finish.forward(connected_sums(x, weights), train)


@darknet_op(
    draw=with_delta(connected, lambda shape, output: (shape[0], output, 1, 1)),
    outputs=GRADIENTS,
    design=CONNECTED_BACKWARD,
)
def connected_backward(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    scales: Bounded | None = None,
    activation: ActivationName = "logistic",
    dialect: DialectName = DEFAULT_DIALECT,
) -> tuple[Bounded | None, ...]:
    if DIALECTS[dialect].clamps_connected_delta:
        delta = _clamped(delta)
    deltas = Finish(activation, dialect, biases, scales).backward(connected_sums(x, weights), delta)
    rows = deltas.sums.reshape(x.shape[0], -1)
    x_delta = onto(previous_delta, matmul(rows, weights).reshape(*x.shape))
    return x_delta, matmul(rows.transpose(1, 0), x.reshape(x.shape[0], -1)), deltas.biases, deltas.scales


def _clamped(delta: Bounded) -> Bounded:
    """To ±1, by `fmaxf` and then `fminf`, which take NaN to −1."""
    return -maximum(-maximum(where(~np.isnan(delta.value), delta, -1.0), -1), -1)
