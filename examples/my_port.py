"""A bilinear grid_sample with one mistake, which random points inside the image never show."""

import numpy as np


def grid_sample(input, grid, *, align_corners):
    if input.ndim != 4 or not (np.abs(grid) < 1e6).all():
        raise NotImplementedError("only images, at ordinary coordinates")
    batch, _, height, width = input.shape
    size = np.array([width, height], input.dtype)
    pixel = (grid + 1) * (size - 1) / 2 if align_corners else ((grid + 1) * size - 1) / 2
    corner = np.trunc(pixel + 1) - 1
    items = np.arange(batch)[:, None, None]
    output = 0
    for offset in np.ndindex(2, 2):
        tap = corner + np.array(offset, input.dtype)
        weight = np.where(offset, pixel - corner, corner + 1 - pixel).prod(-1, keepdims=True)
        inside = ((tap >= 0) & (tap < size)).all(-1, keepdims=True)
        column, row = np.moveaxis(np.clip(tap, 0, size - 1).astype(int), -1, 0)
        output = output + weight * np.where(inside, input[items, :, row, column], 0)
    return np.moveaxis(output, -1, 1)
