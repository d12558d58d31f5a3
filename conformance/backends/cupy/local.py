from typing import NamedTuple

from conformance.backends.cupy.activations import activate, back_through
from conformance.backends.cupy.channels import channel_sums
from conformance.backends.cupy.runtime import DeviceArray, empty, launch
from conformance.backends.cupy.windows import Windows, fold, unfold


class Local(NamedTuple):
    batch: int
    filters: int
    terms: int
    positions: int


def local(
    x: DeviceArray, weights: DeviceArray, biases: DeviceArray, *, stride: int, pad: int, activation: str
) -> DeviceArray:
    return activate(_sums(unfold(x, _windows(x, weights, stride, pad)), weights, biases), activation)


def local_backward(
    x: DeviceArray,
    weights: DeviceArray,
    biases: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    stride: int,
    pad: int,
    activation: str,
) -> tuple[DeviceArray, ...]:
    windows = _windows(x, weights, stride, pad)
    cells = unfold(x, windows)
    delta = back_through(delta, _sums(cells, weights, biases), activation)
    cell_deltas, weight_updates, shape = empty(cells.shape), empty(weights.shape), _shape(cells, biases)
    launch("local.cell_deltas", cells.size, delta, weights, cell_deltas, shape)
    launch("local.weight_updates", weights.size, delta, cells, weight_updates, shape)
    bias_updates = channel_sums(delta.reshape(shape.batch, -1)).reshape(*biases.shape)
    return fold(cell_deltas, windows, previous_delta), weight_updates, bias_updates


def _windows(x: DeviceArray, weights: DeviceArray, stride: int, pad: int) -> Windows:
    rows, columns, *_, size = weights.shape
    return Windows(x.shape[2], x.shape[3], size, stride, stride, pad, rows, columns)


def _shape(cells: DeviceArray, biases: DeviceArray) -> Local:
    return Local(cells.shape[0], biases.shape[0], cells.shape[1], cells.shape[2])


def _sums(cells: DeviceArray, weights: DeviceArray, biases: DeviceArray) -> DeviceArray:
    y = empty((cells.shape[0], *biases.shape))
    launch("local.forward", y.size, cells, weights, biases, y, _shape(cells, biases))
    return y
