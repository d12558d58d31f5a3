"""The layers with weights, and their backward passes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives import activations
from conformance.jobs.strength.alternatives.normalizations import (
    PER_CHANNEL,
    batchnorm,
    column,
    deviation,
    moments,
    through_moments,
)
from conformance.jobs.strength.alternatives.style import Style, onto, single
from conformance.jobs.strength.alternatives.windows import blur, count_windows, gather, scatter, table

Sums = Callable[
    [Array, Array | None], Array
]  # from the weights, filters first, and the biases if they join in
Gradients = tuple[Array | None, ...]


def convolutional(
    style: Style,
    x: Array,
    weights: Array,
    biases: Array,
    *,
    stride_x: int,
    stride_y: int,
    padding: int,
    dilation: int,
    groups: int,
    xnor: bool,
    antialiasing: int = 0,
    in_crnn: bool = False,
    **options: Any,
) -> Array:
    on_gpu = options["dialect"] == "pjreddie-gpu"
    if xnor or (on_gpu and options.get("binary")):
        size = style.mean(np.abs(weights), (1, 2, 3), weights[0].size).reshape(-1, 1, 1, 1)
        weights = np.where(weights > 0, size, -size)
    if xnor:
        x = single(np.where(x >= 0 if on_gpu else x > 0, 1, -1))
    strides = (stride_y, stride_x)
    dilation = dilation if weights.shape[-1] > 1 or in_crnn else 1
    indices, _ = _patches(
        x, weights, (1, 1) if antialiasing else strides, padding, groups, options["dialect"], dilation
    )
    y = _finish(
        style, lambda *tensors: _convolve(style, gather(x, indices), *tensors), weights, biases, **options
    )
    return blur(style, y, antialiasing, strides)


def convolutional_backward(
    style: Style,
    x: Array,
    weights: Array,
    biases: Array,
    delta: Array,
    *,
    previous_delta: Array | None,
    stride: int,
    padding: int,
    groups: int,
    **options: Any,
) -> Gradients:
    indices, reads_front = _patches(x, weights, (stride, stride), padding, groups, options["dialect"])
    cells = gather(x, indices)
    delta, *updates = _unfinish(style, _convolve(style, cells, weights), biases, delta, **options)
    if reads_front and previous_delta is not None:  # this path overwrites
        previous_delta = np.where(
            np.isin(np.arange(x[0].size), indices).reshape(x.shape[1:]), 0, previous_delta
        )
    x_delta = _spread(style, delta, weights, indices, x.shape, previous_delta)
    return x_delta, _correlate(style, cells, delta).reshape(weights.shape), *updates


def connected(style: Style, x: Array, weights: Array, biases: Array, **options: Any) -> Array:
    def sums(matrix: Array, start: Array | None) -> Array:
        return style.matmul(x.reshape(len(x), -1), matrix.T, start)[..., None, None]

    return _finish(style, sums, weights, biases, **options)


def connected_backward(
    style: Style,
    x: Array,
    weights: Array,
    biases: Array,
    delta: Array,
    *,
    previous_delta: Array | None,
    **options: Any,
) -> Gradients:
    flat = x.reshape(len(x), -1)
    if options["dialect"] == "pjreddie-gpu":
        delta = np.fmin(np.fmax(delta, -1), 1)
    delta, *updates = _unfinish(
        style, style.matmul(flat, weights.T)[..., None, None], biases, delta, **options
    )
    start = None if previous_delta is None else previous_delta.reshape(flat.shape)
    delta = delta[..., 0, 0]
    return style.matmul(delta, weights, start).reshape(x.shape), style.matmul(delta.T, flat), *updates


def deconvolutional(
    style: Style, x: Array, weights: Array, biases: Array, *, stride: int, padding: int, **options: Any
) -> Array:
    shape, indices = _enlarged(x, weights, stride, padding)

    def sums(kernels: Array, start: Array | None) -> Array:
        canvas = None if start is None else np.broadcast_to(column(start), shape)
        return _spread(style, x, kernels.swapaxes(0, 1), indices, shape, canvas)

    return _finish(style, sums, weights.swapaxes(0, 1), biases, **options)


def deconvolutional_backward(
    style: Style,
    x: Array,
    weights: Array,
    biases: Array,
    delta: Array,
    *,
    previous_delta: Array | None,
    stride: int,
    padding: int,
    **options: Any,
) -> Gradients:
    shape, indices = _enlarged(x, weights, stride, padding)
    delta, *updates = _unfinish(style, _spread(style, x, weights, indices, shape), biases, delta, **options)
    cells = gather(delta, indices)
    x_delta = onto(previous_delta, _convolve(style, cells, weights))
    return x_delta, _correlate(style, cells, x).reshape(weights.shape), *updates


def local(
    style: Style, x: Array, weights: Array, biases: Array, *, stride: int, pad: int, activation: str
) -> Array:
    indices, kernels = _local_layout(x, weights, stride, pad)
    sums = style.dot(gather(x, indices)[:, None], kernels, (2, 3), biases)
    return activations.activation(style, sums, activation=activation)


def local_backward(
    style: Style,
    x: Array,
    weights: Array,
    biases: Array,
    delta: Array,
    *,
    previous_delta: Array | None,
    stride: int,
    pad: int,
    activation: str,
) -> Gradients:
    indices, kernels = _local_layout(x, weights, stride, pad)
    sums = local(style, x, weights, biases, stride=stride, pad=pad, activation="linear")
    delta = activations.activation_backward(style, sums, delta, activation=activation)
    by_tap = delta[:, :, None, None]
    x_delta = scatter(style, style.dot(by_tap, kernels, 1), indices, x.shape, previous_delta)
    updates = style.dot(by_tap, gather(x, indices)[:, None]).transpose(3, 4, 0, 1, 2)
    return x_delta, updates.reshape(weights.shape), style.sum(delta)


def _local_layout(x: Array, weights: Array, stride: int, pad: int) -> tuple[Array, Array]:
    indices = table(x.shape, weights.shape[-1], (stride, stride), pad, weights.shape[:2])
    return indices, weights.reshape(*weights.shape[:4], -1).transpose(2, 3, 4, 0, 1)


def _patches(
    x: Array,
    weights: Array,
    strides: Sequence[int],
    padding: int,
    groups: int,
    dialect: str,
    dilation: int = 1,
) -> tuple[Array, bool]:
    """Indices [group, channel, tap, row, column], and whether they are just the front of each group."""
    size = weights.shape[-1]
    counts = count_windows(x.shape[2:], size, strides, 2 * padding)
    indices = table(x.shape, size, strides, padding, counts, dilation)
    indices = indices.reshape(groups, -1, *indices.shape[1:])
    if size > 1 or (strides[1] > 1 and dialect == "alexeyab") or indices.size > x[0].size:
        return indices, False
    return np.arange(x[0].size).reshape(groups, -1)[:, : indices[0].size].reshape(indices.shape), True


def _enlarged(x: Array, weights: Array, stride: int, padding: int) -> tuple[tuple[int, ...], Array]:
    size = weights.shape[-1]
    shape = (
        len(x),
        weights.shape[1],
        *((length - 1) * stride + size - 2 * padding for length in x.shape[2:]),
    )
    return shape, table(shape, size, (stride, stride), padding, x.shape[2:])[None]


def _convolve(style: Style, cells: Array, weights: Array, biases: Array | None = None) -> Array:
    batch, groups, channels, taps, *plane = cells.shape
    kernels = weights.reshape(groups, -1, channels, taps)
    cells = cells.reshape(batch, groups, channels, taps, -1)
    start = None if biases is None else biases.reshape(groups, -1, 1)
    if style.by_taps:
        sums = style.sum(
            np.stack([style.matmul(kernels[..., tap], cells[..., tap, :]) for tap in range(taps)]), 0, start
        )
    else:
        terms = channels * taps
        sums = style.matmul(
            kernels.reshape(groups, -1, terms), cells.reshape(batch, groups, terms, -1), start
        )
    return sums.reshape(batch, -1, *plane)


def _spread(
    style: Style, x: Array, weights: Array, indices: Array, shape: Sequence[int], start: Array | None = None
) -> Array:
    groups, filters = len(indices), len(weights) // len(indices)
    cells = style.matmul(weights.reshape(groups, filters, -1).mT, x.reshape(len(x), groups, filters, -1))
    return scatter(style, cells.reshape(len(x), *indices.shape), indices, shape, start)


def _correlate(style: Style, cells: Array, delta: Array) -> Array:
    batch, groups, positions = *cells.shape[:2], math.prod(delta.shape[2:])
    delta, cells = (tensor.reshape(batch, groups, -1, positions) for tensor in (delta, cells))
    return style.sum(style.matmul(delta, cells.mT))


def _finish(
    style: Style,
    sums: Sums,
    weights: Array,
    biases: Array,
    *,
    scales: Array | None,
    rolling_mean: Array,
    rolling_variance: Array,
    activation: str,
    dialect: str,
    train: bool = False,
    **_: Any,
) -> Array:
    if scales is None:
        y = sums(weights, biases)
    elif style.batch_norm == "folded" and not train:
        gain = style.divide(scales, deviation(rolling_variance, dialect))
        y = sums((weights.T * gain).T, style.multiply_add(-rolling_mean, gain, biases))
    else:
        statistics = (scales, rolling_mean, rolling_variance)
        y = batchnorm(style, sums(weights, None), *statistics, biases=biases, train=train, dialect=dialect)
    return activations.activation(style, y, activation=activation)


def _unfinish(
    style: Style,
    sums: Array,
    biases: Array,
    delta: Array,
    *,
    scales: Array | None,
    activation: str,
    dialect: str,
) -> tuple[Array, Array, Array | None]:
    """The delta of the sums, and the updates of the biases and the scales."""
    if scales is None:
        delta = activations.activation_backward(style, sums + column(biases), delta, activation=activation)
        return delta, style.sum(delta, PER_CHANNEL), None
    mean, variance = moments(style, sums)
    standard = style.divide(sums - column(mean), column(deviation(variance, dialect)))
    y = style.multiply_add(standard, column(scales), column(biases))
    delta = activations.activation_backward(style, y, delta, activation=activation)
    updates = style.sum(delta, PER_CHANNEL), style.dot(delta, standard, PER_CHANNEL)
    return through_moments(style, sums, delta * column(scales)), *updates
