"""The layers that rescale their input: batch norm, local response normalisation and the L2 norm."""

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, power, sqrt, where
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.frameworks.darknet.arithmetic.batch_statistics import (
    Variances,
    batch_statistics,
    draw_statistics,
    normalize,
)
from conformance.frameworks.darknet.designs.elementwise import BATCHNORM, L2NORM, NORMALIZATION
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.inputs.source_inputs import draw_image
from conformance.frameworks.darknet.ops import darknet_op
from conformance.primitives.convolution import per_channel
from conformance.spec import Draw, Nchw, Pattern, Size

# Of a term of the running sum: alpha's own, the product's, and the square's as it enters and leaves.
_TERM_ROUNDINGS = 6


def _draw_batchnorm(
    draw: Draw,
    *,
    shape: Nchw,
    variances: Variances = "ordinary",
    biased: bool = False,
    values: Pattern = "normal",
) -> dict[str, Array]:
    tensors = {"x": draw.values(values, shape)} | draw_statistics(draw, shape[1], variances)
    return tensors | {"biases": draw.values("normal", [shape[1]])} if biased else tensors


@darknet_op(draw=_draw_batchnorm, design=BATCHNORM)
def batchnorm(
    x: Bounded,
    scales: Bounded,
    rolling_mean: Bounded,
    rolling_variance: Bounded,
    *,
    biases: Bounded | None = None,
    train: bool = False,
    dialect: DialectName = DEFAULT_DIALECT,
) -> Bounded:
    """Only the fork stores `biases`. Under `train` the batch's own statistics replace the rolling ones."""
    mean, variance = batch_statistics(x) if train else (rolling_mean, rolling_variance)
    y = normalize(x, mean, variance, scales, dialect)
    return y if biases is None else y + per_channel(biases, y)


@darknet_op(
    draw=draw_image,
    unspecified="where its sum may be zero, or there are under size / 2 channels",
    design=NORMALIZATION,
)
def normalization(
    x: Bounded, *, size: Size = 5, alpha: float = 1e-4, beta: float = 0.75, kappa: float = 1.0
) -> Bounded:
    """x · (kappa + alpha · S)^−beta. S sums a window's squares, less the square of channel size // 2."""
    norm = _running_norm(x.settled(), size, alpha, kappa)
    y = x * power(norm, -beta).unspecified(norm.may_cross(0))
    reads_out_of_bounds = x.shape[1] < size // 2
    return y.unspecified(np.isinf(norm.radius) | reads_out_of_bounds)


def _running_norm(x: Bounded, size: int, alpha: float, kappa: float) -> Bounded:
    """Darknet slides the window by adding and subtracting, so each channel inherits all earlier errors."""
    channel = np.arange(x.shape[1])
    start = np.maximum(channel - (size - 1) // 2, 0)
    stop = np.minimum(channel + size // 2 + 1, len(channel))
    forgotten = slice(size // 2, size // 2 + 1)

    def sums_before(terms: Floats) -> Floats:
        return np.cumsum(np.insert(terms, 0, 0.0, axis=1), axis=1)

    def window(terms: Floats, forgotten_sign: int) -> Floats:
        sums = sums_before(terms)
        return sums[:, stop] - sums[:, start] + forgotten_sign * terms[:, forgotten].sum(1, keepdims=True)

    squares = x.value * x.value
    carried = x.radius * (2 * x.magnitude + x.radius)
    seen = sums_before(squares + carried)[:, stop]
    roundings = (stop + start + _TERM_ROUNDINGS).reshape(-1, 1, 1)
    # With a narrower storage format each stored partial sum is rounded to it.
    own = np.expm1(roundings * np.log1p(x.profile.storage.unit)) * (abs(kappa) + abs(alpha) * seen)
    own += roundings * x.profile.underflow * (1 + abs(alpha))
    norm = x.like(kappa + alpha * window(squares, -1), abs(alpha) * window(carried, 1) + own)
    # Once the sum has overflowed or met a NaN it never recovers, where a fresh sum for each window does.
    return norm.unspecified(~(seen <= x.profile.largest))


def _draw_l2norm(
    draw: Draw, *, shape: Nchw, values: Pattern = "normal", zero_vector: bool = False, shapeless: bool = False
) -> dict[str, Array]:
    x = draw.values(values, shape)
    if zero_vector:
        x[0, :, 0, -1] = 0
    return {"x": x.reshape(len(x), -1) if shapeless else x}


@darknet_op(draw=_draw_l2norm, variant=lambda dialect: DIALECTS[dialect].l2norm_keeps_zeros, design=L2NORM)
def l2norm(x: Bounded, *, dialect: DialectName = DEFAULT_DIALECT) -> Bounded:
    """Across channels, with no epsilon: zeros give NaN, or 0 on a GPU. Shapeless input, [N, n], is copied."""
    if len(x.shape) == 2:
        return x
    x = x.settled()
    is_zero = ((x.value == 0) & (x.radius == 0)).all(1, keepdims=True)
    of_zeros = x.lift(0.0 if DIALECTS[dialect].l2norm_keeps_zeros else np.nan)
    y = where(is_zero, of_zeros, x / sqrt((x * x).sum(1, keepdims=True)))
    # Beside an infinity a quotient gives 0, and a refined reciprocal root NaN.
    return y.unspecified(np.isinf(x.value).sum(1, keepdims=True) > 0)
