"""Batch norm, local response normalisation and the L2 norm."""

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.style import Style, onto, single

PER_CHANNEL = (0, 2, 3)  # the axes that a channel's sum runs over


def column(vector: Array) -> Array:
    return vector[:, None, None]


def deviation(variance: Array, dialect: str) -> Array:
    return np.sqrt(variance) + 1e-6 if dialect == "pjreddie" else np.sqrt(variance + 1e-5)


def moments(style: Style, x: Array) -> tuple[Array, Array]:
    count = x.size // x.shape[1]
    if style.running:  # Welford's
        mean = squares = np.zeros(x.shape[1], np.float32)
        for seen, value in enumerate(np.moveaxis(x, 1, -1).reshape(count, -1), 1):
            step = value - mean
            mean = mean + style.divide(step, seen)
            squares = style.multiply_add(step, value - mean, squares)
    else:
        mean = style.mean(x, PER_CHANNEL, count)
        squares = style.dot(x - column(mean), x - column(mean), PER_CHANNEL)
    return mean, style.divide(squares, count - 1)


def batchnorm(
    style: Style,
    x: Array,
    scales: Array,
    rolling_mean: Array,
    rolling_variance: Array,
    *,
    biases: Array | None,
    train: bool,
    dialect: str,
) -> Array:
    mean, variance = moments(style, x) if train else (rolling_mean, rolling_variance)
    spread, biases = deviation(variance, dialect), onto(biases, np.zeros_like(mean))
    if style.batch_norm == "in steps":
        return style.multiply_add(
            style.divide(x - column(mean), column(spread)), column(scales), column(biases)
        )
    gain = style.divide(scales, spread)
    return style.multiply_add(x, column(gain), column(style.multiply_add(-mean, gain, biases)))


def through_moments(style: Style, x: Array, delta: Array) -> Array:
    """The delta of the sums `x`, from that of their standardised values."""
    count = x.size // x.shape[1]
    mean, variance = moments(style, x)
    centred, inverse = x - column(mean), 1 / np.sqrt(variance + 1e-5)
    drift = column(style.mean(delta, PER_CHANNEL, count))
    tilt = column(style.mean(delta * centred, PER_CHANNEL, count) * inverse * inverse)
    return (style.multiply_add(-centred, tilt, delta) - drift) * column(inverse)


def normalization(style: Style, x: Array, *, size: int, alpha: float, beta: float, kappa: float) -> Array:
    channels, half = x.shape[1], size // 2
    squares = (x * x * alpha if style.scale_first else x * x).swapaxes(0, 1)
    # Darknet never adds this channel's square, but subtracts it when it leaves the window.
    forgotten = squares[half : half + 1].sum(0)
    padded = np.pad(squares, ((size - half, half), (0, 0), (0, 0), (0, 0)))
    if style.running:
        steps = np.stack([padded[size:], -padded[:channels]], 1).reshape(-1, *forgotten.shape)
        sums = np.concatenate([[style.sum(padded[:size]) - forgotten], steps]).cumsum(0)[2::2]
    else:
        sums = style.sum(np.stack([padded[tap + 1 :][:channels] for tap in range(size)]), 0, -forgotten)
    norm = style.multiply_add(sums, 1 if style.scale_first else alpha, kappa).swapaxes(0, 1)
    if style.regrouped and beta == 0.75:
        return x / np.sqrt(norm * np.sqrt(norm))
    return x * norm ** single(-beta) if style.reciprocal else x / norm ** single(beta)


def l2norm(style: Style, x: Array, *, dialect: str) -> Array:
    if x.ndim == 2:
        return x
    length = np.sqrt(style.dot(x, x, 1))[:, None]
    return style.divide(x, np.where((length == 0) & (dialect == "pjreddie-gpu"), 1, length))
