"""The fork's antialiasing."""

from conformance.backends.cupy.runtime import DeviceArray, empty, launch
from conformance.backends.cupy.windows import Windows


def blur(x: DeviceArray, antialiasing: int, stride_y: int, stride_x: int) -> DeviceArray:
    if not antialiasing:
        return x
    size, padding = (3, 2) if antialiasing == 1 else (2, 0)
    windows = Windows.over(x, size, stride_y, stride_x, padding)
    y = empty((*x.shape[:2], windows.rows, windows.columns))
    launch("avgpool.blur", y.size, x, y, windows)
    return y
