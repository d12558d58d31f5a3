"""The sampling grid of an affine map, in coordinates from −1 to 1."""

import numpy as np

from conformance.bounds import Bounded, matmul
from conformance.primitives.windows import Axes

# A coordinate is −1 plus a multiple of a rounded quotient, so its error is a share of that range of 2.
_RANGE_ROUNDINGS = 16


def affine_grid(theta: Bounded, plane: Axes, align_corners: bool) -> Bounded:
    """`theta` is [batch, rank, rank + 1], and the result [batch, *plane, rank], with x first."""
    lines = [
        (2 * np.arange(length) + 1 - length) / max(length - align_corners, 1) for length in plane
    ]  # a single point lies at 0
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(plane)], -1).reshape(
        -1, len(plane) + 1
    )
    profile = theta.profile
    radius = profile.joint(profile.steps(_RANGE_ROUNDINGS, 3), profile.steps(0, 3) * np.abs(points))
    radius[:, -1] = 0
    grid = matmul(theta.like(points, radius), theta.transpose(0, 2, 1))
    grid = grid.unspecified(
        np.asarray(np.isinf(theta.value).any(-1))[:, None]
    )  # times a coordinate that may be 0
    return grid.reshape(theta.shape[0], *plane, len(plane))
