"""The allowance of `+winograd` and `+fft`, whose errors follow the size of a whole tile or plane."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded
from conformance.bounds.transforms import WINOGRAD_TAPS, Loss, fourier_loss, winograd_gains, winograd_loss
from conformance.primitives.windows import Axes, Windows

Product = Literal["output", "input gradient", "weight gradient"]
_SMALLEST_FOURIER_TILE = 8 * 8

# Over batch item, group, channel, filter and position.
_CONTRACTIONS: dict[Product, str] = {
    "output": "ngcyx,gfc->ngfyx",
    "input gradient": "ngfyx,gfc->ngcyx",
    "weight gradient": "ngcyx,ngfyx->gfc",
}


def allow_fast_methods(
    sums: Bounded, product: Product, data: Bounded, other: Bounded, windows: Windows, groups: int
) -> Bounded:
    """Widen the direct `sums` of `data` with `other`: the weights or, for their gradient, the deltas."""
    profile = sums.profile
    if not (profile.winograd_tile or profile.fourier) or len(windows.plane) != 2:
        return sums
    is_plain = windows.kernel == (WINOGRAD_TAPS,) * 2 and windows.strides == windows.dilations == (1, 1)
    if profile.winograd_tile and is_plain:
        sums = _allow_winograd(sums, product, _reach(data), _reach(other), windows, groups)
    if profile.fourier and windows.taps > 1:
        sums = _allow_fourier(sums, product, _reach(data), _reach(other), windows, groups)
    return sums


def _allow_winograd(
    sums: Bounded, product: Product, data: Floats, other: Floats, windows: Windows, groups: int
) -> Bounded:
    tile = sums.profile.winograd_tile
    power = 2 if sums.profile.is_typical else 1
    gains, loss = winograd_gains(tile, power), winograd_loss(tile)
    before, counts = np.array(windows.before), windows.counts
    if product == "input gradient":
        before, counts = WINOGRAD_TAPS - 1 - before, windows.plane
    sizes, other = (
        _tile_sizes(data**power, tile, before, counts, np.max if power == 1 else np.mean),
        other**power,
    )
    if product == "weight gradient":
        return _allow(sums, product, sizes, other, groups, loss, gains.ravel())
    return _allow(sums, product, sizes, (other * gains).sum(axis=(2, 3)), groups, loss, np.ones(1))


def _allow_fourier(
    sums: Bounded, product: Product, data: Floats, other: Floats, windows: Windows, groups: int
) -> Bounded:
    margins = 2 * np.array(windows.before) + np.multiply(windows.kernel, windows.dilations)
    loss = fourier_loss(tuple((margins + windows.plane).tolist()))
    data, other = (np.linalg.norm(planes, axis=(2, 3), keepdims=True) for planes in (data, other))
    if sums.profile.is_typical:
        # A transform shares its error among its points.
        data, other = data**2 / min(math.prod(windows.counts), _SMALLEST_FOURIER_TILE), other**2
    if product == "weight gradient":
        return _allow(sums, product, data, other, groups, loss, np.ones(windows.taps))
    return _allow(sums, product, data, other[..., 0, 0], groups, loss, np.ones(1))


def _allow(
    sums: Bounded, product: Product, data: Floats, other: Floats, groups: int, loss: Loss, taps: Floats
) -> Bounded:
    """For a typical error, `data`, `other` and `taps` are squares."""
    profile = sums.profile
    power = 2 if profile.is_typical else 1

    def contract(first: Floats, second: Floats) -> Floats:
        total = np.einsum(
            _CONTRACTIONS[product], _grouped(first, groups), _grouped(second, groups), optimize=True
        )
        if product == "weight gradient":
            return (total[..., None] * taps).reshape(sums.shape)
        return total.reshape(len(total), -1, *total.shape[3:])

    data, other = (
        np.where((size * loss.swell) ** (1 / power) <= profile.largest, size, np.inf)
        for size in (data, other)
    )
    size = contract(data, other)
    # The transformed products are one to a channel, not one to a tap; complex ones count double.
    addends = sums.terms if product == "weight gradient" else 2 * data.shape[1] // groups
    underflows = loss.roundings * loss.leverage * profile.underflow
    exposed = contract(data + 1, other + 1) - size
    if profile.is_typical:
        size, exposed, underflows = np.sqrt(size), np.sqrt(np.abs(exposed)), profile.underflow * loss.swell
    error = loss.relative(profile, addends) * size + underflows * exposed
    # A bias may be added before the last transform, and pass through its roundings.
    widened = replace(sums.widened(error), grain=0.0, terms=sums.terms + round(loss.roundings / 2))
    return widened.unspecified(~(size * (1 if profile.is_typical else loss.swell) <= profile.largest))


def _reach(operand: Bounded) -> Floats:
    """Infinite for NaN too: a transform spreads either over its whole tile."""
    return np.where(np.isfinite(operand.value), operand.magnitude + operand.radius, np.inf)


def _grouped(array: Floats, groups: int) -> Floats:
    if array.ndim == 2:
        return array.reshape(groups, -1, array.shape[1])
    return array.reshape(len(array), groups, -1, *array.shape[2:])


def _tile_sizes(
    planes: Floats, tile: int, before: Array, counts: Axes, pool: Callable[..., Floats]
) -> Floats:
    """For each output, the largest `pool` of the inputs of any tile that could hold it."""
    after = (np.add(counts, 2 * tile + np.abs(before)) - planes.shape[2:]).clip(0)
    sizes = np.pad(planes, [(0, 0), (0, 0), *zip((before + tile - 1).clip(0), after, strict=True)])
    for length, reduce in ((tile + WINOGRAD_TAPS - 1, pool), (tile, np.max)):
        for axis in (2, 3):
            sizes = reduce(sliding_window_view(sizes, length, axis=axis), axis=-1)
    top, left = (1 - tile - before).clip(0)
    return sizes[..., top : top + counts[0], left : left + counts[1]]
