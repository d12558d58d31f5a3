"""Each op as ncnn's layers. A function takes the op's tensors, and the options that ncnn can express."""

from collections.abc import Callable

import numpy as np

from conformance.arrays import Array
from conformance.backends.ncnn.nets import FLOAT32_TAG, Layer
from conformance.dialects import DialectName
from conformance.frameworks.darknet.dialects import DIALECTS

_ACTIVATIONS = {
    "linear": Layer("Noop"),
    "relu": Layer("ReLU"),
    "leaky": Layer("ReLU", {0: 0.1}),
    "revleaky": Layer("ReLU", {0: 0.1}),
    "relie": Layer("ReLU", {0: 0.01}),
    "relu6": Layer("Clip", {0: 0.0, 1: 6.0}),
    "hardtan": Layer("Clip", {0: -1.0, 1: 1.0}),
    "logistic": Layer("Sigmoid"),
    "tanh": Layer("TanH"),
    "elu": Layer("ELU", {0: 1.0}),
    "selu": Layer("SELU", {0: 1.6732, 1: 1.0507}),
    "swish": Layer("Swish"),
    "mish": Layer("Mish"),
    "gelu": Layer("GELU", {0: 1}),
}
_MODES = ("bilinear", "nearest", "bicubic")
_PADDINGS = ("zeros", "border", "reflection")


def _require(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"ncnn has no layer for {what}")


def _activated(name: str) -> list[Layer]:
    _require(name in _ACTIVATIONS, "this activation")
    return [_ACTIVATIONS[name]]


def _normalized(scales: Array, mean: Array, variance: Array, biases: Array, dialect: DialectName) -> Layer:
    """ncnn's epsilon is inside the root, so one outside it goes into the variance."""
    rules = DIALECTS[dialect]
    variance = (np.sqrt(variance, dtype=float) + rules.epsilon_outside) ** 2
    return Layer("BatchNorm", {0: len(scales), 1: rules.epsilon_inside}, [scales, mean, variance, biases])


def convolutional(
    x: Array,
    weights: Array,
    biases: Array,
    *,
    scales: Array | None,
    rolling_mean: Array,
    rolling_variance: Array,
    stride: int,
    stride_x: int,
    stride_y: int,
    padding: int,
    dilation: int,
    groups: int,
    activation: str,
    dialect: DialectName,
) -> list[Layer]:
    filters, _, size, _ = weights.shape
    dilation = dilation if size > 1 else 1
    if size == 1 and (stride_x == 1 or not DIALECTS[dialect].pointwise_subsamples):
        _require((stride_x, stride_y, padding) == (1, 1, 0), "darknet's misreading of a 1×1 convolution")
    reach = dilation * (size - 1 - 2 * padding)
    _require(reach < min(x.shape[2:]), "a window larger than its input")
    _require(
        all(
            (side - 1 - reach) // step == (side + 2 * padding - size) // step
            for side, step in zip(x.shape[2:], (stride_y, stride_x), strict=True)
        ),
        "the fork's output size, which leaves out the dilation",
    )
    window = {1: size, 2: dilation, 3: stride_x, 13: stride_y, 4: padding * dilation}
    params = {0: filters, **window, 5: scales is None, 6: weights.size, 7: groups}
    kind = "Convolution" if groups == 1 else "ConvolutionDepthWise"
    if scales is None:
        return [Layer(kind, params, [FLOAT32_TAG, weights, biases]), *_activated(activation)]
    norm = _normalized(scales, rolling_mean, rolling_variance, biases, dialect)
    return [Layer(kind, params, [FLOAT32_TAG, weights]), norm, *_activated(activation)]


def deconvolutional(
    x: Array, weights: Array, biases: Array, *, stride: int, padding: int, activation: str
) -> list[Layer]:
    params = {0: len(biases), 1: weights.shape[-1], 3: stride, 4: padding, 5: 1, 6: weights.size}
    arrays = [FLOAT32_TAG, weights.swapaxes(0, 1), biases]
    return [Layer("Deconvolution", params, arrays), *_activated(activation)]


def connected(x: Array, weights: Array, biases: Array, *, activation: str) -> list[Layer]:
    product = Layer("InnerProduct", {0: len(biases), 1: 1, 2: weights.size}, [FLOAT32_TAG, weights, biases])
    return [Layer("Flatten"), product, *_activated(activation), Layer("Reshape", {0: 1, 1: 1, 2: -1})]


def batchnorm(
    x: Array,
    scales: Array,
    rolling_mean: Array,
    rolling_variance: Array,
    *,
    biases: Array | None,
    dialect: DialectName,
) -> list[Layer]:
    shift = np.zeros_like(scales) if biases is None else biases
    return [_normalized(scales, rolling_mean, rolling_variance, shift, dialect)]


def activation(x: Array, *, activation: str) -> list[Layer]:
    return _activated(activation)


def logistic(x: Array) -> list[Layer]:
    return _activated("logistic")


def maxpool(x: Array, *, stride: int, size: int, padding: int, stride_x: int, stride_y: int) -> list[Layer]:
    _require(size <= min(x.shape[2:]) + padding, "a window larger than its input")
    before, after = padding // 2, padding - padding // 2
    return [Layer("Pooling", {1: size, 2: stride_x, 12: stride_y, 3: before, 14: after, 15: after, 5: 1})]


def avgpool(x: Array) -> list[Layer]:
    return [Layer("Pooling", {0: 1, 4: 1}), Layer("Reshape", {0: 1, 1: 1, 2: -1})]


def upsample(x: Array, *, stride: int, scale: float) -> list[Layer]:
    _require(stride > 0, "a negative stride")
    scaling = [Layer("BinaryOp", {0: 2, 1: 1, 2: float(scale)})] * (scale != 1)
    return [Layer("Interp", {0: 1, 1: float(stride), 2: float(stride)}), *scaling]


def softmax(x: Array, *, groups: int) -> list[Layer]:
    return [Layer("Reshape", {0: -1, 1: groups}), Layer("Softmax", {0: 1, 1: 1}), Layer("Flatten")]


def route(*sources: Array) -> list[Layer]:
    _require(len({one.shape[2:] for one in sources}) == 1 and sources[0].ndim == 4, "unequal planes")
    return [Layer("Concat")]


def shortcut(x: Array, *sources: Array, activation: str) -> list[Layer]:
    _require(all(one.shape == x.shape for one in sources), "a sum of unequal shapes")
    return [Layer("Eltwise", {0: 1}), *_activated(activation)]


def sam(x: Array, source: Array, *, activation: str) -> list[Layer]:
    return [Layer("BinaryOp", {0: 2}), *_activated(activation)]


def scale_channels(x: Array, source: Array, *, scale_wh: bool, activation: str) -> list[Layer]:
    return sam(x, source, activation=activation)


def grid_sample(
    input: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: bool
) -> list[Layer]:
    params = {0: _MODES.index(mode) + 1, 1: _PADDINGS.index(padding_mode) + 1, 2: align_corners}
    return [Layer("GridSample", params)]


# By op: its layers, and how many of its tensors flow through them (None for all); the rest are weights.
LAYERS: dict[str, tuple[Callable[..., list[Layer]], int | None]] = {
    **{one.__name__: (one, 1) for one in (convolutional, deconvolutional, connected, batchnorm)},
    **{
        one.__name__: (one, None)
        for one in (
            *(activation, logistic, maxpool, avgpool, upsample, softmax),
            *(route, shortcut, sam, scale_channels, grid_sample),
        )
    },
}
