"""Convolution as im2col and a matrix product for each batch item and group."""

from dataclasses import dataclass

from conformance.backends.cupy.activations import activate, back_through
from conformance.backends.cupy.batch_norm import batch_statistics, normalize, normalize_backward
from conformance.backends.cupy.channels import channel_sums, scale_and_shift
from conformance.backends.cupy.matrices import copy_columns, multiply, multiply_rows
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, zeros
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
        cls, x: DeviceArray, weights: DeviceArray, stride: int, padding: int, groups: int, dialect: str
    ) -> "Convolution":
        windows = Windows.over(x, weights.shape[-1], stride, stride, 2 * padding)
        batch, positions = x.shape[0], windows.rows * windows.columns
        takes_shortcut = windows.size == 1 and (stride == 1 or dialect != "alexeyab")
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
    scales: DeviceArray | None,
    rolling_mean: DeviceArray | None,
    rolling_variance: DeviceArray | None,
    stride: int,
    padding: int,
    groups: int,
    activation: str,
    train: bool,
    dialect: str,
) -> DeviceArray:
    y = Convolution.of(x, weights, stride, padding, groups, dialect).output()
    if scales is not None and train:
        y = normalize(y, *batch_statistics(y), dialect)
    elif rolling_mean is not None and rolling_variance is not None:
        y = normalize(y, rolling_mean, rolling_variance, dialect)
    return activate(scale_and_shift(y, scales, biases), activation)


def convolutional_backward(
    x: DeviceArray,
    weights: DeviceArray,
    biases: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    scales: DeviceArray | None,
    stride: int,
    padding: int,
    groups: int,
    activation: str,
    dialect: str,
) -> tuple[DeviceArray | None, ...]:
    convolution = Convolution.of(x, weights, stride, padding, groups, dialect)
    sums = normalized = convolution.output()
    if scales is not None:
        mean, variance = batch_statistics(sums)
        normalized = normalize(sums, mean, variance, dialect)
    delta = back_through(delta, scale_and_shift(normalized, scales, biases), activation)
    bias_updates, scale_updates = channel_sums(delta), None
    if scales is not None:
        scale_updates = channel_sums(delta, normalized)
        delta = normalize_backward(sums, scale_and_shift(delta, scales, None), mean, variance)
    x_delta = convolution.input_gradient(delta, previous_delta)
    return x_delta, convolution.weight_gradient(delta), bias_updates, scale_updates
