"""The fork's antialiasing: a layer runs at stride 1, and a fixed blur of each channel takes the stride."""

from typing import Literal

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Bounded
from conformance.bounds.products import sum_of_products
from conformance.frameworks.darknet.arithmetic.windows import square_windows
from conformance.primitives.windows import Windows

Antialiasing = Literal[0, 1, 2]

# The weights along one axis, and the zero padding over both sides.
_TAPS_AND_PADDING = {1: ((0.25, 0.5, 0.25), 2), 2: ((0.5, 0.5), 0)}


def blur_windows(plane: tuple[int, ...], antialiasing: int, strides: tuple[int, int]) -> Windows:
    taps, padding = _TAPS_AND_PADDING[antialiasing]
    return square_windows(plane, len(taps), strides, padding)


def blur(x: Bounded, antialiasing: int, strides: tuple[int, int]) -> Bounded:
    """`strides` are down, then across. Without antialiasing, `x` is returned as it is."""
    if not antialiasing:
        return x
    taps, _ = _TAPS_AND_PADDING[antialiasing]
    windows = blur_windows(x.shape[2:], antialiasing, strides)

    def weigh(image: Floats, kernel: Floats) -> Floats:
        return np.asarray(np.einsum("ncijyx,ij->ncyx", windows.unfold(image), kernel))

    return sum_of_products(weigh, x.settled(), x.lift(np.outer(taps, taps)), len(taps) ** 2)
