"""The largest and the mean of each window over the last axes."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, Expected, largest
from conformance.bounds.products import weighted_sum
from conformance.bounds.sums import DIVISION_ROUNDINGS, average
from conformance.primitives.windows import Axes, Windows


def window_cells(x: Bounded, windows: Windows) -> Bounded:
    """In `Windows.unfold`'s layout, with −∞ for the padding."""
    return replace(x.moved(windows.unfold), value=windows.unfold(x.value, fill=-np.inf))


def max_pool(x: Bounded, windows: Windows) -> Bounded:
    """A NaN wins its window, and a window of padding alone gives −∞."""
    value = windows.reduce(np.maximum, x.value, -np.inf)
    if x.is_exact:
        return replace(x.like(value), grain=x.grain)
    rank = len(windows.plane)
    return replace(largest(window_cells(x, windows), tuple(range(-2 * rank, -rank))), value=value)


def max_pool_indices(x: Bounded, windows: Windows) -> Expected:
    """Where in its flattened plane each window's first maximum is. Open where rounding or a NaN decides."""
    rank = len(windows.plane)

    def by_tap(array: Floats, fill: float) -> Floats:
        return windows.unfold(array, fill).reshape(*array.shape[:-rank], windows.taps, *windows.counts)

    axis = -rank - 1
    value, radius = by_tap(x.value, -np.inf), by_tap(x.radius, 0.0)
    places = by_tap(np.arange(math.prod(windows.plane), dtype=np.float64).reshape(windows.plane), -1)
    first = np.expand_dims(value.argmax(axis), axis)
    index = np.take_along_axis(np.broadcast_to(places, value.shape), first, axis).squeeze(axis)
    contends = value + radius >= (value - radius).max(axis, keepdims=True)
    in_doubt = (contends.sum(axis) > 1) & (contends & (radius > 0)).any(axis)
    is_open = in_doubt | (np.isnan(value).sum(axis) > 1) | (value.max(axis) == -np.inf)
    return Expected(index, np.where(is_open, np.inf, 0.0), np.dtype(np.int64))


def cell_counts(windows: Windows, after: Axes | None = None) -> Floats:
    """How many of each window's cells are in the input; given the padding `after` it, or in the padding."""
    if after is not None:
        plane = tuple(map(sum, zip(windows.before, windows.plane, after, strict=True)))
        windows = replace(windows, plane=plane, before=(0,) * len(plane))
    return windows.reduce(np.add, np.ones(windows.plane))


def average_pool(x: Bounded, windows: Windows, divisors: Floats | float) -> Bounded:
    """Each window's sum over its divisor, such as `cell_counts`. Unspecified where that is 0."""
    is_empty = np.asarray(divisors) == 0
    if x.profile.probe:
        return x.summed(partial(windows.reduce, np.add), windows.taps) / divisors
    shares = _shares(x, np.broadcast_to(np.where(is_empty, 1, divisors), windows.counts))
    means = weighted_sum(
        lambda a, share: windows.reduce(np.add, a) * share, x, shares, _terms(x, windows.taps)
    )
    return means.unspecified(is_empty) if is_empty.any() else means


def adaptive_average_pool(x: Bounded, counts: Axes) -> Bounded:
    """Window i of n, along an axis of length L, runs from ⌊i·L / n⌋ to ⌈(i + 1)·L / n⌉."""
    rank = len(counts)
    if math.prod(counts) == 1:
        return average(x, tuple(range(-rank, 0)))
    edges = [adaptive_edges(length, count) for length, count in zip(x.shape[-rank:], counts, strict=True)]
    return average_between(x, edges)


def adaptive_edges(length: int, count: int) -> tuple[Array, Array]:
    index = np.arange(count)
    return index * length // count, -(-(index + 1) * length // count)


def average_between(x: Bounded, edges: list[tuple[Array, Array]]) -> Bounded:
    """For each of the last axes, the windows' starts and stops."""

    def form(array: Floats, share: Floats) -> Floats:
        for axis, (starts, stops) in enumerate(edges, -len(edges)):
            # Every other sum runs from a start to its stop, which may be one past the end.
            longer = np.concatenate([array, array.take([0], axis)], axis)
            sums = np.add.reduceat(longer, np.stack([starts, stops], 1).ravel(), axis)
            array = sums.take(range(0, 2 * len(starts), 2), axis)
        return array * share

    sizes = math.prod(np.ix_(*(stops - starts for starts, stops in edges)), start=np.ones(()))
    return weighted_sum(form, x, _shares(x, sizes), _terms(x, int(sizes.max(initial=1))))


def _shares(x: Bounded, divisors: Floats) -> Bounded:
    """1 / n, which only a power of two gives exactly."""
    is_exact = np.abs(np.frexp(divisors)[0]) == 0.5
    error = x.profile.steps(DIVISION_ROUNDINGS, 2) / np.abs(divisors)
    return x.like(1 / divisors, np.where(is_exact, 0.0, error))


def _terms(x: Bounded, taps: int) -> int:
    """The pooling may be fused with the sum that gave `x`."""
    return taps * x.terms
