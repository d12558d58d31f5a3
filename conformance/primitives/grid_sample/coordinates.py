"""From grid values to pixel coordinates: how far rounding can move one, and what padding does to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Bounded
from conformance.bounds.profile import SINGLE

Mode = Literal["bilinear", "nearest", "bicubic"]
Padding = Literal["zeros", "border", "reflection"]

# Past these, torch's kernels disagree with each other or with float64.
FARTHEST_PIXEL = 2.0**23
FARTHEST_REFLECTED = 1024.0  # in grid units
# A coordinate that is clamped before it is used may go as far as a 64-bit index does.
FARTHEST_CLAMPED = 2.0**62

# The longest formula adds 1, divides by a rounded pixel pitch and subtracts ½.
_SCALING_ROUNDINGS = 4
# Mirroring shifts and divides the coordinate, then subtracts twice within a period of two image sizes.
_MIRRORING_ROUNDINGS = 2
# No tap reaches the image from here, so farther points are no different. Mid-cell, weights are largest.
_OUT_OF_REACH = 3.5


@dataclass(frozen=True)
class Axis:
    size: int
    padding: Padding
    align_corners: bool

    @property
    def scale(self) -> float:
        """Pixels to a grid unit."""
        return (self.size - self.align_corners) / 2

    def to_pixels(self, x: Floats) -> Floats:
        return x * self.scale + (self.size - 1) / 2

    def to_grid(self, pixel: Floats) -> Floats:
        return (pixel - (self.size - 1) / 2) / (self.scale or 0.5)

    def mirrored(self, pixel: Floats) -> tuple[Floats, Floats]:
        """Reflect about where the grid is −1 and 1; also return the direction of travel there."""
        if self.scale == 0:
            return np.zeros_like(pixel), np.zeros_like(pixel)
        start, span = (0.0 if self.align_corners else -0.5), 2 * self.scale
        offset = pixel - start
        offset -= 2 * span * np.rint(offset / (2 * span))
        return start + np.abs(offset), np.sign(offset)

    def padded(self, pixel: Floats) -> tuple[Floats, Floats]:
        """Where padding sends a coordinate, and the derivative of that, which is 0 on the border itself."""
        direction = np.ones_like(pixel)
        if self.padding == "zeros":
            return pixel, direction
        if self.padding == "reflection":
            pixel, direction = self.mirrored(pixel)
        inside = (pixel > 0) & (pixel < self.size - 1)
        return np.clip(pixel, 0, self.size - 1), direction * inside

    def index(self, tap: Floats) -> Array:
        """The pixel that a whole coordinate reads; `size` stands for the zero outside the image."""
        if self.padding == "zeros":
            return np.where((tap >= 0) & (tap < self.size), tap, self.size).astype(np.intp)
        return self.padded(tap)[0].astype(np.intp)


@dataclass(frozen=True, eq=False)
class Coordinate:
    """One component of every point, shaped (batch, 1, points) to broadcast over channels."""

    axis: Axis
    x: Bounded
    pads_taps: bool  # bicubic keeps the coordinate and pads each tap; the other modes pad the coordinate

    @cached_property
    def specified(self) -> Mask:
        clamped = self.axis.padding == "border" and not self.pads_taps
        farthest = min(FARTHEST_CLAMPED if clamped else FARTHEST_PIXEL, self.x.profile.storage.max / 4)
        near = np.abs(self.axis.to_pixels(self.x.value)) < farthest
        if self.axis.padding == "reflection" and self.axis.scale:
            near &= self.x.magnitude <= FARTHEST_REFLECTED
        return near & np.isfinite(self.x.radius)

    @property
    def numbers_every_pixel(self) -> bool:
        """Otherwise the size itself is rounded, and the last pixels have no index."""
        return bool(self.axis.size <= 2**self.x.profile.storage.bits)

    @cached_property
    def pixel(self) -> Floats:
        """The coordinate before padding; 0 stands in where it is unspecified."""
        return np.where(self.specified, self.axis.to_pixels(self.x.value), 0.0)

    @cached_property
    def error(self) -> Floats:
        """How far any formula's rounding can move `pixel`."""
        # Always the worst case: it decides which pixels may be read.
        axis, growth = self.axis, replace(self.x.profile.storage, is_typical=False).growth
        if axis.scale == 0:
            return np.zeros(self.x.shape)
        magnitude = (self.x.magnitude + self.x.radius + 1) * axis.scale + 0.5
        roundings = _SCALING_ROUNDINGS + (not self.numbers_every_pixel)
        error = self.x.radius * axis.scale + growth(roundings) * magnitude
        if axis.padding == "reflection":
            error += growth(_MIRRORING_ROUNDINGS) * (magnitude + 2 * axis.size)
        return np.where(self.specified, error, 0.0)

    @cached_property
    def exact(self) -> Mask:
        """Where x is so coarse that no sum or product of x, 1, ½ and the size can round."""
        largest = (self.x.magnitude + 5) * self.axis.size  # a mirror's period adds 4 to |x| + 1
        spacing = self.x.profile.storage.spacing(largest)
        steps = self.x.value / spacing
        return (steps == np.rint(steps)) & (spacing <= 1) & (self.x.radius == 0)

    @cached_property
    def position(self) -> Floats:
        """Where the sample is taken."""
        return self._placed(self.pixel)

    @cached_property
    def radius(self) -> Floats:
        """How far rounding can move `position`: not at all, well past a clamp."""
        if self.axis.padding == "reflection":
            return self.error
        below, above = self._placed(self.pixel - self.error), self._placed(self.pixel + self.error)
        return np.maximum(self.position - below, above - self.position)

    @property
    def unspecified(self) -> Mask:
        """Where the cell is not known: too far out, not finite, or uncertain by half a pixel."""
        return ~self.specified | (self.radius >= 0.5) | (not self.numbers_every_pixel)

    @property
    def has_window(self) -> Mask:
        """Where, in a 16-bit format, the taps at least have indices that the format holds."""
        storage = self.x.profile.storage
        is_numbered = self.numbers_every_pixel or self.window(_OUT_OF_REACH)[1] < 2**storage.bits
        is_narrow = storage.bits < SINGLE.bits
        return self.specified & is_numbered & (is_narrow and self.axis.size < storage.max / 4)

    def window(self, reach: float) -> Floats:
        """The first and last pixel within `reach` of where the sample may be. Zeros lie at −1 and `size`."""
        axis, centre, radius = self.axis, self.position, self.radius + reach
        if self.pads_taps and axis.padding != "zeros":
            # Each tap is rounded as well. Padding brings no two points farther apart.
            centre, radius = axis.padded(centre)[0], radius + self.x.profile.storage.unit * np.abs(centre)
        frame = axis.padding == "zeros"
        ends = np.stack([np.ceil(centre - radius), np.floor(centre + radius)])
        return ends.clip(-frame, axis.size - 1 + frame)

    def _placed(self, pixel: Floats) -> Floats:
        if not self.pads_taps and self.axis.padding != "zeros":
            pixel, _ = self.axis.padded(pixel)
        if self.axis.padding == "reflection":
            return pixel
        return pixel.clip(-_OUT_OF_REACH, self.axis.size - 1 + _OUT_OF_REACH)
