"""Choosing among bounded values and joining them: selections, kinks, jumps and maxima."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from conformance.arrays import Floats, Mask
from conformance.bounds.bounded import Bounded
from conformance.bounds.expected import OneOf
from conformance.bounds.grain import grain_of


def joined(parts: Sequence[Bounded], join: Callable[[list[Floats]], Floats]) -> Bounded:
    """Build one tensor from the elements of several."""
    if parts[0].profile.probe:
        return parts[0].like(join([part.value for part in parts]))
    return Bounded(
        join([part.value for part in parts]),
        join([part.radius for part in parts]),
        join([part.magnitude for part in parts]),
        parts[0].profile,
        min(part.grain for part in parts),
        max(part.terms for part in parts),
    )


def concatenate(parts: Sequence[Bounded], axis: int) -> Bounded:
    return joined(parts, lambda arrays: np.concatenate(arrays, axis))


def where(condition: Mask, chosen: Bounded, otherwise: Bounded | ArrayLike) -> Bounded:
    """Select by a condition that no rounding can change."""
    return joined([chosen, chosen.lift(otherwise)], lambda arrays: np.where(condition, arrays[0], arrays[1]))


def jump(x: Bounded, threshold: float, above: Bounded | ArrayLike, otherwise: Bounded | ArrayLike) -> OneOf:
    """`above` where x > threshold, else `otherwise`; either of them where x's rounding decides."""
    # Which way a comparison sends NaN depends on how it is phrased, and under -Ofast on the compiler.
    is_above, in_doubt = x.value > threshold, x.may_cross(threshold) | np.isnan(x.value)
    sides = (is_above, is_above ^ in_doubt) if in_doubt.any() else (is_above,)
    return OneOf(
        tuple(where(side, x.lift(above), otherwise).unspecified(np.isinf(x.radius)) for side in sides)
    )


def kink(x: Bounded, threshold: float, above: Bounded | ArrayLike, otherwise: Bounded | ArrayLike) -> Bounded:
    """As `jump`, for two pieces that meet at the threshold."""
    return jump(x, threshold, above, otherwise).hull()


def maximum(x: Bounded, floor: float) -> Bounded:
    return kink(x, floor, x, floor)


def largest(x: Bounded, axis: int | tuple[int, ...], *, keepdims: bool = False) -> Bounded:
    """The maximum, with NaN passed over as a C comparison does; −inf where there is nothing else."""
    value = np.where(np.isnan(x.value), -np.inf, x.value)
    top = value.max(axis=axis, keepdims=True)
    radius = np.zeros_like(top)
    if x.radius.any():
        contends = value + x.radius >= (value - x.radius).max(axis=axis, keepdims=True)
        radius = np.where(contends | np.isinf(x.radius), x.radius, 0.0).max(axis=axis, keepdims=True)
    if x.profile.flushes:
        # Subnormals compare as zeros, so any of them may be passed on as the largest, unflushed.
        smallest = x.profile.storage.min_normal
        lowest = np.where(np.abs(value) < smallest, value, top).min(axis=axis, keepdims=True)
        radius = np.maximum(radius, np.where(np.abs(top) < smallest, top - lowest, 0.0))
    if not keepdims:
        top, radius = top.squeeze(axis), radius.squeeze(axis)
    return replace(x.like(top, radius), grain=x.grain)


def difference(minuend: Bounded, subtrahend: Bounded) -> Bounded:
    """One correctly rounded subtraction: exact wherever the result fits, and never of the wrong sign."""
    profile = minuend.profile
    value = minuend.value - subtrahend.value
    carried = minuend.radius + subtrahend.radius
    # In float64 itself the subtraction may have rounded, which undoing it reveals.
    fits = profile.storage.holds(value) & (minuend.value - value == subtrahend.value)
    fits &= value + subtrahend.value == minuend.value
    own = np.where(
        (fits & (carried == 0)) | ~np.isfinite(value), 0.0, profile.storage.unit * (np.abs(value) + carried)
    )
    if profile.flushes:
        own = np.where(np.abs(value) < profile.storage.min_normal, np.abs(value) + carried, own)
    return replace(minuend.like(value, carried + own), grain=grain_of(value))
