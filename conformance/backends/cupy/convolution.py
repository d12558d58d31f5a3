"""Convolution as im2col and a matrix product for each batch item and group."""

from dataclasses import dataclass
from typing import Any

from conformance.backends.cupy.bias_norm_activation import finish, finish_backward
from conformance.backends.cupy.blur import blur
from conformance.backends.cupy.channels import channel_sums
from conformance.backends.cupy.matrices import copy_columns, multiply, multiply_rows
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros
from conformance.backends.cupy.windows import Windows, fold, unfold


@dataclass(frozen=True)
class Convolution:
    x: DeviceArray
    weights: DeviceArray
    windows: Windows
    groups: int
    reads_front: bool  # darknet's 1×1 shortcut: the front of each group's input stands in for im2col
    patches: DeviceArray  # [batch, groups, terms, positions]

    @classmethod
    def of(
        cls,
        x: DeviceArray,
        weights: DeviceArray,
        strides: tuple[int, int],
        padding: int,
        groups: int,
        dialect: str,
        dilation: int = 1,
    ) -> "Convolution":
        windows = Windows.over(x, weights.shape[-1], *strides, 2 * padding)._replace(dilation=dilation)
        batch, positions = x.shape[0], windows.rows * windows.columns
        takes_shortcut = windows.size == 1 and (windows.stride_x == 1 or dialect != "alexeyab")
        # With more outputs than inputs darknet reads past the buffer, which is not copied here.
        reads_front = takes_shortcut and positions <= windows.height * windows.width
        if reads_front:
            patches = empty((batch * groups, weights.shape[1] * positions))
            copy_columns(x.reshape(batch * groups, -1), patches)
        else:
            patches = unfold(x, windows)
        return cls(x, weights, windows, groups, reads_front, patches.reshape(batch, groups, -1, positions))

    def output(self) -> DeviceArray:
        sums = multiply(self._kernels, self.patches)
        return sums.reshape(self.x.shape[0], -1, self.windows.rows, self.windows.columns)

    def input_gradient(self, delta: DeviceArray, previous: DeviceArray | None) -> DeviceArray:
        batch, groups, _, positions = self.patches.shape
        cells = multiply(self._kernels, self._by_group(delta), transpose_a=True)
        if not self.reads_front:
            return fold(cells.reshape(batch, -1, positions), self.windows, previous)
        x_delta = zeros(self.x.shape) if previous is None else copy(previous)
        copy_columns(cells.reshape(batch * groups, -1), x_delta.reshape(batch * groups, -1))
        return x_delta

    def weight_gradient(self, delta: DeviceArray) -> DeviceArray:
        by_item = multiply_rows(self._by_group(delta), self.patches)
        return channel_sums(by_item.reshape(self.x.shape[0], -1)).reshape(*self.weights.shape)

    @property
    def _kernels(self) -> DeviceArray:
        return self.weights.reshape(self.groups, -1, self.patches.shape[2])

    def _by_group(self, delta: DeviceArray) -> DeviceArray:
        return delta.reshape(self.x.shape[0], self.groups, -1, self.patches.shape[3])


def convolutional(
    x: DeviceArray,
    weights: DeviceArray,
    biases: DeviceArray,
    *,
    stride: int,
    stride_x: int,
    stride_y: int,
    padding: int,
    dilation: int,
    groups: int,
    antialiasing: int,
    xnor: bool,
    binary: bool,
    flipped: bool,
    dialect: str,
    **options: Any,
) -> DeviceArray:
    if xnor:
        x, weights = binarized(x, weights, dialect)
    elif binary and dialect == "pjreddie-gpu":
        weights = _signed_means(weights)
    strides = (1, 1) if antialiasing else (stride_y, stride_x)
    dilation = dilation if weights.shape[-1] > 1 else 1
    sums = Convolution.of(x, weights, strides, padding, groups, dialect, dilation).output()
    y = finish(sums, biases, dialect=dialect, **options)
    return blur(y, antialiasing, stride_y, stride_x)


def binarized(x: DeviceArray, weights: DeviceArray, dialect: str) -> tuple[DeviceArray, DeviceArray]:
    signs = empty(x.shape)
    launch("xnor.signs", x.size, x, None, signs, 1, dialect == "pjreddie-gpu")
    return signs, _signed_means(weights)


def _signed_means(weights: DeviceArray) -> DeviceArray:
    signed_means, means = empty(weights.shape), empty(weights.shape[:1])
    terms = weights.size // means.size
    launch("xnor.mean_sizes", means.size, weights, means, terms)
    launch("xnor.signs", weights.size, weights, means, signed_means, terms, False)
    return signed_means


def convolutional_backward(
    x: DeviceArray,
    weights: DeviceArray,
    biases: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    stride: int,
    padding: int,
    groups: int,
    dialect: str,
    **options: Any,
) -> tuple[DeviceArray | None, ...]:
    convolution = Convolution.of(x, weights, (stride, stride), padding, groups, dialect)
    delta, *updates = finish_backward(convolution.output(), biases, delta, dialect=dialect, **options)
    return convolution.input_gradient(delta, previous_delta), convolution.weight_gradient(delta), *updates
