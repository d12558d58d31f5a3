from conformance.backends.cupy.blur import blur
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros
from conformance.backends.cupy.windows import Windows


def maxpool(
    x: DeviceArray,
    *,
    stride: int,
    size: int,
    padding: int,
    stride_x: int,
    stride_y: int,
    maxpool_depth: bool,
    out_channels: int,
    antialiasing: int,
) -> DeviceArray:
    if maxpool_depth:
        y = empty((x.shape[0], out_channels, *x.shape[2:]))
        launch("maxpool.depth", y.size, x, y, x.shape[1], out_channels, x[0][0].size)
        return y
    windows = Windows.over(x, size, *((1, 1) if antialiasing else (stride_y, stride_x)), padding)
    y = empty((*x.shape[:2], windows.rows, windows.columns))
    launch("maxpool.forward", y.size, x, y, windows)
    return blur(y, antialiasing, stride_y, stride_x)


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


def avgpool(x: DeviceArray) -> DeviceArray:
    y = empty((*x.shape[:2], 1, 1))
    launch("avgpool.whole", y.size, x, y, x[0][0].size)
    return y


def avgpool_backward(
    x: DeviceArray, delta: DeviceArray, *, previous_delta: DeviceArray | None
) -> DeviceArray:
    x_delta = empty(x.shape)
    launch("avgpool.spread", x.size, delta, previous_delta, x_delta, x[0][0].size)
    return x_delta


def local_avgpool(
    x: DeviceArray, *, stride: int, size: int, padding: int, stride_x: int, stride_y: int
) -> DeviceArray:
    windows = Windows.over(x, size, stride_y, stride_x, padding)
    y = empty((*x.shape[:2], windows.rows, windows.columns))
    launch("avgpool.local", y.size, x, y, windows)
    return y
