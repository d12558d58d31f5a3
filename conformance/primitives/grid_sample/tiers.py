"""Where torch's answer is definite but a convention, which other runtimes do not all share."""

import numpy as np

from conformance.arrays import Mask
from conformance.primitives.grid_sample.coordinates import FARTHEST_PIXEL, Coordinate, Mode


def disputed_sample(coordinate: Coordinate, mode: Mode) -> Mask:
    match mode, coordinate.axis.padding:
        case "nearest", "reflection":  # others round first and mirror afterwards
            return coordinate.exact & (coordinate.pixel % 1 == 0.5)
        case "bicubic", "border":  # others clamp the coordinate, not the taps
            return coordinate.x.magnitude > 1
        case _, "border":  # others take the weights or the index before they clamp
            return np.abs(coordinate.pixel) >= FARTHEST_PIXEL
    return np.zeros(coordinate.x.shape, bool)


def disputed_slope(coordinate: Coordinate, mode: Mode) -> Mask:
    """Exactly on a kink there is no derivative. Torch takes the right-hand one, and 0 on a clamp."""
    axis, pixel = coordinate.axis, coordinate.pixel
    beyond = {"zeros": 1, "border": 0, "reflection": np.inf}[axis.padding]
    on_kink = coordinate.exact & (pixel % 1 == 0) & (pixel >= -beyond) & (pixel <= axis.size - 1 + beyond)
    return on_kink & (mode == "bilinear" and axis.scale > 0)
