"""The transposed convolution. Weights are [channels, filters, size, size]; `padding` trims each side."""

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.activations import ActivationName
from conformance.frameworks.darknet.arithmetic.batch_statistics import Variances, draw_statistics
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import Finish, draw_weighted
from conformance.frameworks.darknet.arithmetic.gradients import onto, with_delta
from conformance.frameworks.darknet.arithmetic.windows import square_windows
from conformance.frameworks.darknet.designs.weighted import DECONVOLUTIONAL, DECONVOLUTIONAL_BACKWARD
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.convolutional import GRADIENTS
from conformance.primitives.convolution import Convolution
from conformance.spec import Count, Draw, Nchw, Pattern, Size


def _adjoint(shape: tuple[int, ...], size: int, stride: int, padding: int) -> Convolution:
    """The convolution that leads from the layer's output back to its input."""
    plane = tuple((length - 1) * stride + size - 2 * padding for length in shape[2:])
    if min(plane) < 1:
        raise InputError(f"padding {padding} leaves nothing of the output")
    return Convolution(square_windows(plane, size, (stride, stride), 2 * padding))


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
) -> dict[str, Array]:
    _adjoint(shape, size, stride, padding).windows.check(shape[0] * filters)
    tensors = draw_weighted(draw, values, shape, [shape[1], filters, size, size], [filters])
    return tensors | draw_statistics(draw, filters, variances) if batch_normalize else tensors


@darknet_op(draw=_draw, design=DECONVOLUTIONAL)
def deconvolutional(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    *,
    scales: Bounded | None = None,
    rolling_mean: Bounded | None = None,
    rolling_variance: Bounded | None = None,
    stride: Size = 1,
    padding: Count = 0,
    activation: ActivationName = "logistic",
    train: bool = False,
    dialect: DialectName = DEFAULT_DIALECT,
) -> Bounded | OneOf:
    """A side becomes (length − 1) · stride + size − 2 · padding. Batch norm is as in `convolutional`."""
    sums = _adjoint(x.shape, weights.shape[2], stride, padding).spread(x, weights)
    return Finish(activation, dialect, biases, scales, rolling_mean, rolling_variance).forward(sums, train)


def _output_shape(shape: Nchw, filters: int, size: int, stride: int, padding: int) -> tuple[int, ...]:
    return shape[0], filters, *_adjoint(shape, size, stride, padding).windows.plane


@darknet_op(
    draw=with_delta(deconvolutional, _output_shape), outputs=GRADIENTS, design=DECONVOLUTIONAL_BACKWARD
)
def deconvolutional_backward(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    scales: Bounded | None = None,
    stride: Size = 1,
    padding: Count = 0,
    activation: ActivationName = "logistic",
    dialect: DialectName = DEFAULT_DIALECT,
) -> tuple[Bounded | None, ...]:
    adjoint = _adjoint(x.shape, weights.shape[2], stride, padding)
    deltas = Finish(activation, dialect, biases, scales).backward(adjoint.spread(x, weights), delta)
    x_delta = onto(previous_delta, adjoint.convolve(deltas.sums, weights))
    return x_delta, adjoint.correlate(deltas.sums, x).reshape(*weights.shape), deltas.biases, deltas.scales
