"""From bytes to the network's input."""

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.style import Style, single


def image_from_bytes(style: Style, pixels: Array) -> Array:
    return style.divide(single(np.moveaxis(pixels, 3, 1)), 255)


def resize_image(style: Style, x: Array, *, height: int, width: int) -> Array:
    if style.regrouped:
        return _stretch(style, _stretch(style, x.mT, height).mT, width)
    return _stretch(style, _stretch(style, x, width).mT, height).mT


def letterbox_image(style: Style, x: Array, *, height: int, width: int) -> Array:
    rows, columns = fitted(x.shape[2], x.shape[3], height, width)
    canvas = np.full((*x.shape[:2], height, width), 0.5, np.float32)
    if rows and columns:
        inside = canvas[..., (height - rows) // 2 :, (width - columns) // 2 :]
        inside[..., :rows, :columns] = resize_image(style, x, height=rows, width=columns)
    return canvas


def fitted(rows: int, columns: int, height: int, width: int) -> tuple[int, int]:
    is_wide = width * rows < height * columns
    return (rows * width // columns, width) if is_wide else (height, columns * height // rows)


def _stretch(style: Style, x: Array, count: int) -> Array:
    last, index = x.shape[-1] - 1, np.arange(count, dtype=np.float32)
    if count == 1:
        return x[..., -1:].copy()
    position = (
        index * style.divide(last, count - 1) if style.scale_first else style.divide(index * last, count - 1)
    )
    cell = position.astype(int)
    return style.lerp(
        x.take(cell, -1, mode="clip"), x.take(cell + 1, -1, mode="clip"), position - single(cell)
    )
