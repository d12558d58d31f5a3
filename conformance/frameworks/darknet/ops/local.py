"""The locally connected layer: a convolution with other weights and biases at each output position.

Weights are [rows, columns, filters, channels, size, size], and biases [filters, rows, columns].
"""

from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, OneOf
from conformance.bounds.products import sum_of_products
from conformance.frameworks.darknet.arithmetic.activations import ActivationName, activate, back_through
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import draw_weighted
from conformance.frameworks.darknet.arithmetic.gradients import onto, with_delta
from conformance.frameworks.darknet.arithmetic.windows import counts, square_windows
from conformance.frameworks.darknet.designs.weighted import LOCAL, LOCAL_BACKWARD
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.convolutional import GRADIENTS
from conformance.primitives.windows import Windows
from conformance.spec import Count, Draw, Nchw, Pattern, Size


@dataclass(frozen=True)
class LocalWindows:
    windows: Windows
    is_undefined: bool = False  # darknet gathers windows for one output size and multiplies for another

    @classmethod
    def of(cls, shape: tuple[int, ...], size: int, stride: int, pad: int) -> "LocalWindows":
        sized = square_windows(shape[2:], size, (stride, stride), size - 1 if pad else 0)
        if counts(shape[2:], (stride, stride), 2 * pad - size) == sized.counts:
            return cls(square_windows(shape[2:], size, (stride, stride), 2 * pad))
        return cls(sized, is_undefined=True)

    def sums(self, x: Bounded, weights: Bounded) -> Bounded:
        def form(image: Floats, kernels: Floats) -> Floats:
            return np.einsum("ncijyx,yxfcij->nfyx", self.windows.unfold(image), kernels)

        return self._defined(sum_of_products(form, x, weights, x.shape[1] * self.windows.taps))

    def input_gradient(self, delta: Bounded, weights: Bounded) -> Bounded:
        def form(deltas: Floats, kernels: Floats) -> Floats:
            return self.windows.fold(np.einsum("nfyx,yxfcij->ncijyx", deltas, kernels))

        return self._defined(sum_of_products(form, delta, weights, delta.shape[1] * self.windows.overlap))

    def weight_gradient(self, x: Bounded, delta: Bounded) -> Bounded:
        def form(image: Floats, deltas: Floats) -> Floats:
            return np.einsum("ncijyx,nfyx->yxfcij", self.windows.unfold(image), deltas)

        return self._defined(sum_of_products(form, x, delta, x.shape[0]))

    def _defined(self, result: Bounded) -> Bounded:
        return result.unspecified(np.ones(result.shape, bool)) if self.is_undefined else result


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    filters: Size = 1,
    size: Size = 1,
    values: Pattern = "normal",
    stride: int,
    pad: int,
) -> dict[str, Array]:
    windows = LocalWindows.of(shape, size, stride, pad).windows
    windows.check(shape[0] * max(shape[1], filters))
    plane = windows.counts
    return draw_weighted(draw, values, shape, [*plane, filters, shape[1], size, size], [filters, *plane])


@darknet_op(
    draw=_draw,
    unspecified="where pad does not match size, so that darknet mixes up its windows",
    design=LOCAL,
)
def local(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    *,
    stride: Size = 1,
    pad: Count = 0,
    activation: ActivationName = "logistic",
) -> Bounded | OneOf:
    """`pad` is in pixels on each side, unlike the convolution's key of that name."""
    sums = LocalWindows.of(x.shape, weights.shape[-1], stride, pad).sums(x, weights)
    return activate(sums + biases, activation)


def _output_shape(shape: Nchw, filters: int, size: int, stride: int, pad: int) -> tuple[int, ...]:
    return shape[0], filters, *LocalWindows.of(shape, size, stride, pad).windows.counts


@darknet_op(draw=with_delta(local, _output_shape), outputs=GRADIENTS[:3], design=LOCAL_BACKWARD)
def local_backward(
    x: Bounded,
    weights: Bounded,
    biases: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    stride: Size = 1,
    pad: Count = 0,
    activation: ActivationName = "logistic",
) -> tuple[Bounded, Bounded, Bounded]:
    windows = LocalWindows.of(x.shape, weights.shape[-1], stride, pad)
    delta = back_through(delta, windows.sums(x, weights) + biases, activation).settled()
    x_delta = onto(previous_delta, windows.input_gradient(delta, weights))
    return x_delta, windows.weight_gradient(x, delta), delta.sum(0)
