from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros
from conformance.backends.cupy.windows import Windows


def maxpool(x: DeviceArray, *, stride: int, size: int, padding: int) -> DeviceArray:
    windows = Windows.over(x, size, stride, stride, padding)
    y = empty((*x.shape[:2], windows.rows, windows.columns))
    launch("maxpool.forward", y.size, x, y, windows)
    return y


def maxpool_backward(
    x: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    stride: int,
    size: int,
    padding: int,
) -> DeviceArray:
    x_delta = zeros(x.shape) if previous_delta is None else copy(previous_delta)
    launch("maxpool.backward", delta.size, x, delta, x_delta, Windows.over(x, size, stride, stride, padding))
    return x_delta
