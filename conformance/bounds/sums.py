"""Long sums along axes, whose one error is shared by all that is later divided by them."""

import math
from dataclasses import replace

import numpy as np

from conformance.arrays import Floats
from conformance.bounds.bounded import Bounded
from conformance.bounds.profile import Profile

Reduced = int | tuple[int, ...]

# One draw of an error that a whole row shares must pass the second test's limit on bias.
_SHARED = 1.5
_DRIFTS = 2.0  # and a drift may be all there, and is only estimated
_SHORT = 16  # up to this many terms, the drift is simply taken at its worst
# Of 1 / n by approximate reciprocal, and the product with it.
DIVISION_ROUNDINGS = 6


def count_of(shape: tuple[int, ...], axes: Reduced) -> int:
    return math.prod(shape[axis] for axis in ((axes,) if isinstance(axes, int) else axes))


def summation_error(terms: Floats, size: Floats, axes: Reduced, profile: Profile) -> Floats:
    """Of adding up `terms` in any order. `size` is the sum of their sizes, with `axes` kept."""
    count, unit = count_of(terms.shape, axes), profile.accumulator.unit
    worst = profile.accumulator.growth(max(count - 1, 0)) * size
    if not profile.is_typical:
        return worst
    if count <= _SHORT or count * unit < profile.storage.unit / 4:
        return np.hypot(_SHARED * worst, count / 2 * unit * size)
    return np.hypot(_SHARED * worst, _DRIFTS * _drift(terms, 2 * unit * size, axes))


def _drift(terms: Floats, spacing: Floats, axes: Reduced) -> Floats:
    """The error that does not average out, since terms that are alike, or too small to count, round alike.

    A term's rounding depends on where it falls between two values of the running sum, which is a phase.
    """
    drifts = []
    for step in (spacing, 0.6 * spacing):  # phases that cancel at one spacing do not at another
        turns = np.nan_to_num(terms / step, posinf=0.0, neginf=0.0)
        lost = np.minimum(np.abs(turns), 0.5).astype(np.float32)
        angle = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
        parts = ((lost * wave(angle)).sum(axes, np.float64, keepdims=True) for wave in (np.cos, np.sin))
        drifts.append(np.hypot(*parts) * step)
    return np.maximum(*drifts)


def total(x: Bounded, axes: Reduced, *, divisor: float = 1, keepdims: bool = True) -> Bounded:
    """The sum over `divisor`. It is kept in the accumulator until then, so only the quotient can overflow."""
    profile, count = x.profile, count_of(x.shape, axes)

    def add_up(array: Floats) -> Floats:
        return np.asarray(array.sum(axes, keepdims=True))

    if probe := profile.probe:
        sums = probe.total(add_up(x.value), lambda: add_up(np.abs(x.value)), count) / divisor
        return x.like(sums if keepdims else np.squeeze(sums, axes))
    value, size = add_up(x.value), add_up(x.magnitude)
    carried = 0.0 if x.is_exact else add_up(x.radius)
    reach = size + carried
    stored, regrouped = reach, profile.accumulator.growth(x.terms * count - count) * reach
    if profile.is_typical:
        # Terms that pull one way may be equal, and then so are their errors.
        squares = add_up(x.magnitude**2)
        aligned = np.where(squares > 0, value**2 / squares, 0.0)
        carried = np.sqrt(add_up(x.radius**2) * np.fmax(aligned, 1))
        stored, regrouped = np.sqrt(squares + value**2), profile.accumulator.growth(x.terms - 1) * reach
    divides = divisor != 1
    radius = profile.joint(
        carried,
        regrouped,
        summation_error(x.value, reach, axes, profile),
        profile.steps(DIVISION_ROUNDINGS * divides, 0) * reach,
        profile.steps(0, 1 + 2 * divides) * stored,
    )
    underflows = math.sqrt(count) if profile.is_typical else count
    radius = radius / abs(divisor) + (reach > 0) * (1 + underflows * divides) * profile.underflow
    result = x.like(value / divisor, np.where(np.isfinite(value), radius, 0.0))
    result = replace(result, magnitude=np.nan_to_num(size / abs(divisor)), terms=x.terms * max(count, 1))
    result = result.unspecified(np.isinf(reach) | (reach > profile.accumulator.max) & profile.overflows)
    return result if keepdims else result.moved(lambda array: np.squeeze(array, axes))


def average(x: Bounded, axes: Reduced, *, keepdims: bool = True) -> Bounded:
    """NaN where there is nothing to average."""
    return total(x, axes, divisor=count_of(x.shape, axes), keepdims=keepdims)
