"""The transposed convolution as a matrix product and col2im."""

from typing import Any

from conformance.backends.cupy.bias_norm_activation import add, finish, finish_backward
from conformance.backends.cupy.convolution import Convolution
from conformance.backends.cupy.matrices import multiply
from conformance.backends.cupy.runtime import DeviceArray
from conformance.backends.cupy.windows import Windows, fold, unfold


def deconvolutional(
    x: DeviceArray, weights: DeviceArray, biases: DeviceArray, *, stride: int, padding: int, **options: Any
) -> DeviceArray:
    return finish(_sums(x, weights, _windows(x, weights, stride, padding)), biases, **options)


def deconvolutional_backward(
    x: DeviceArray,
    weights: DeviceArray,
    biases: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    stride: int,
    padding: int,
    **options: Any,
) -> tuple[DeviceArray | None, ...]:
    windows = _windows(x, weights, stride, padding)
    delta, *updates = finish_backward(_sums(x, weights, windows), biases, delta, **options)
    patches = unfold(delta, windows).reshape(x.shape[0], 1, -1, windows.rows * windows.columns)
    adjoint = Convolution(delta, weights, windows, groups=1, reads_front=False, patches=patches)
    return add(adjoint.output(), previous_delta), adjoint.weight_gradient(x), *updates


def _windows(x: DeviceArray, weights: DeviceArray, stride: int, padding: int) -> Windows:
    size, (rows, columns) = weights.shape[-1], x.shape[2:]
    height, width = ((length - 1) * stride + size - 2 * padding for length in (rows, columns))
    return Windows(height, width, size, stride, stride, padding, rows, columns)


def _sums(x: DeviceArray, weights: DeviceArray, windows: Windows) -> DeviceArray:
    batch, channels = x.shape[:2]
    cells = multiply(weights.reshape(channels, -1), x.reshape(batch, channels, -1), transpose_a=True)
    return fold(cells, windows, None)
