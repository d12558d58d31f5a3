"""Sliding windows, im2col and col2im."""

from typing import NamedTuple

from conformance.backends.cupy.runtime import DeviceArray, empty, launch


class Windows(NamedTuple):
    height: int
    width: int
    size: int
    stride_y: int
    stride_x: int
    margin: int  # the padding above and to the left
    rows: int
    columns: int
    dilation: int = 1  # for `unfold`

    @classmethod
    def over(cls, x: DeviceArray, size: int, stride_y: int, stride_x: int, total_padding: int) -> "Windows":
        height, width = x.shape[2:]
        # Darknet's division truncates, so a window that overhangs by less than a stride counts.
        rows = max(height + total_padding - size, 0) // stride_y + 1
        columns = max(width + total_padding - size, 0) // stride_x + 1
        return cls(height, width, size, stride_y, stride_x, total_padding // 2, rows, columns)


def unfold(x: DeviceArray, windows: Windows) -> DeviceArray:
    """Shaped [batch, channels × size × size, positions]."""
    cells = empty((x.shape[0], x.shape[1] * windows.size**2, windows.rows * windows.columns))
    launch("windows.unfold", cells.size, x, cells, windows)
    return cells


def fold(cells: DeviceArray, windows: Windows, previous: DeviceArray | None) -> DeviceArray:
    """The adjoint of `unfold`, added to `previous`."""
    image = empty((cells.shape[0], cells.shape[1] // windows.size**2, windows.height, windows.width))
    launch("windows.fold", image.size, cells, previous, image, windows)
    return image
