from typing import Any

from conformance.backends.cupy.bias_norm_activation import add, finish, finish_backward
from conformance.backends.cupy.matrices import multiply, multiply_rows
from conformance.backends.cupy.runtime import DeviceArray, empty, launch


def connected(x: DeviceArray, weights: DeviceArray, biases: DeviceArray, **options: Any) -> DeviceArray:
    return finish(_sums(x, weights), biases, **options)


def connected_backward(
    x: DeviceArray,
    weights: DeviceArray,
    biases: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    **options: Any,
) -> tuple[DeviceArray | None, ...]:
    if options["dialect"] == "pjreddie-gpu":
        unclamped, delta = delta, empty(delta.shape)
        launch("activations.clamp_to_one", delta.size, unclamped, delta)
    delta, *updates = finish_backward(_sums(x, weights), biases, delta, **options)
    rows = delta.reshape(x.shape[0], -1)
    x_delta = add(multiply(rows, weights), previous_delta).reshape(*x.shape)
    return x_delta, multiply(rows, x.reshape(x.shape[0], -1), transpose_a=True), *updates


def _sums(x: DeviceArray, weights: DeviceArray) -> DeviceArray:
    return multiply_rows(x.reshape(x.shape[0], -1), weights).reshape(x.shape[0], -1, 1, 1)
