"""Clamps the coordinate and the rows, but not the right-hand tap, and reads flat memory as C does.

The stray pixel has weight 0, so the result is right unless the memory after the input is not finite.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from conformance.jobs.strength.alternatives.grid_sample_variants import Port


def grid_sample(input, grid, *, mode, padding_mode, align_corners):
    if (input.ndim, mode, padding_mode) != (4, "bilinear", "border"):
        raise NotImplementedError
    batch, channels, height, width = input.shape
    memory = as_strided(input, (input.size + 1,), (input.itemsize,))
    _, axes = Port().prepare(input, grid, mode, padding_mode, align_corners)
    planes = np.arange(batch * channels).reshape(batch, channels, 1, 1) * height * width
    output = 0
    for row, row_weight in zip(axes[0].indices, axes[0].weights, strict=True):
        for column, column_weight in zip(axes[1].indices, axes[1].weights, strict=True):
            offset = (np.minimum(row, height - 1) * width + column).astype(int)
            output = output + memory[planes + offset[:, None]] * (row_weight * column_weight)[:, None]
    return output
