"""The layers that add or multiply earlier ones."""

from typing import NamedTuple

from conformance.backends.cupy.activations import activate, back_through
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros


class Overlap(NamedTuple):
    channels: int
    height: int
    width: int
    other_channels: int
    other_height: int
    other_width: int

    @classmethod
    def of(cls, tensor: DeviceArray, other: DeviceArray) -> "Overlap":
        return cls(*tensor.shape[1:], *other.shape[1:])


def shortcut(
    x: DeviceArray,
    *sources: DeviceArray,
    weights: DeviceArray | None,
    activation: str,
    alpha: float,
    beta: float,
    weights_normalization: str,
) -> DeviceArray:
    if weights is None:
        total = copy(x)
        for source in sources:
            _add(total, source, alpha, beta)
        return activate(total, activation)
    shares = weights.reshape(weights.shape[0], -1)
    addends, columns = shares.shape
    if weights_normalization != "none":
        shares = empty(shares.shape)
        launch("merging.normalize", columns, weights, shares, addends, weights_normalization)
    total = zeros(x.shape)
    for row, addend in enumerate((x, *sources)):
        launch("merging.add_share", x.size, total, addend, Overlap.of(x, addend), shares[row], columns)
    return activate(total, activation)


def shortcut_backward(
    x: DeviceArray,
    source: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    previous_source_delta: DeviceArray | None,
    activation: str,
    alpha: float,
    beta: float,
) -> tuple[DeviceArray, DeviceArray]:
    inner = back_through(delta, _add(copy(x), source, alpha, beta), activation)
    x_delta = zeros(x.shape) if previous_delta is None else copy(previous_delta)
    source_delta = zeros(source.shape) if previous_source_delta is None else copy(previous_source_delta)
    return _add(x_delta, inner, 1.0, alpha), _add(source_delta, inner, 1.0, beta)


def sam(x: DeviceArray, source: DeviceArray, *, activation: str) -> DeviceArray:
    return activate(_multiply(source, x, run=1), activation)


def scale_channels(x: DeviceArray, source: DeviceArray, *, scale_wh: bool, activation: str) -> DeviceArray:
    return activate(_multiply(source, x, run=1 if scale_wh else source[0][0].size), activation)


def _add(total: DeviceArray, addend: DeviceArray, alpha: float, beta: float) -> DeviceArray:
    launch("merging.add", total.size, total, addend, Overlap.of(total, addend), alpha, beta)
    return total


def _multiply(x: DeviceArray, factors: DeviceArray, run: int) -> DeviceArray:
    y = empty(x.shape)
    launch("merging.multiply", y.size, x, factors, y, x[0].size, run, factors[0].size)
    return y
