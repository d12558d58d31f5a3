"""Sums of products: matrix products, convolutions and their gradients."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds.bounded import Bounded
from conformance.bounds.profile import SINGLE

_LARGE = 1 << 16


def sum_of_products(form: Callable[[Floats, Floats], Floats], a: Bounded, b: Bounded, terms: int) -> Bounded:
    """Apply a bilinear `form` that adds up at most `terms` products for each output."""
    return weighted_sum(form, _as_multiplicand(a), _as_multiplicand(b), terms)


def weighted_sum(form: Callable[[Floats, Floats], Floats], a: Bounded, b: Bounded, terms: int) -> Bounded:
    """The same, for a sum that is no matrix product, so that its operands keep all their digits."""
    value = form(a.value, b.value)
    if probe := a.profile.probe:
        return a.like(probe.total(value, lambda: form(np.abs(a.value), np.abs(b.value)), terms, "products"))
    if a.profile.is_typical:
        return _typical(form, a, b, value, terms)
    magnitude = _magnitude(form, a, b, terms)
    carried = _carried(form, a, b, value.shape)
    total = Bounded(value, carried, magnitude, a.profile, a.grain * b.grain, terms)
    reach = magnitude if a.is_exact and b.is_exact else magnitude + carried
    return total.rounded(a.profile.accumulator.growth(terms) * reach, roundings=2 * terms)


def matmul(a: Bounded, b: Bounded) -> Bounded:
    """With NumPy's broadcasting, and its rules for vectors."""
    return sum_of_products(lambda x, y: np.asarray(x @ y), a, b, terms=max(a.shape[-1], 1))


def _typical(
    form: Callable[[Floats, Floats], Floats], a: Bounded, b: Bounded, value: Floats, terms: int
) -> Bounded:
    a, b = (replace(one, radius=one.radius**2, magnitude=one.magnitude**2) for one in (a, b))
    squares = form(a.magnitude, b.magnitude)
    total = Bounded(value, squares, squares, a.profile, terms=terms)
    return total.as_typical_sum(squares, _carried(form, a, b, value.shape), terms)


def _carried(
    form: Callable[[Floats, Floats], Floats], a: Bounded, b: Bounded, shape: tuple[int, ...]
) -> Floats:
    carried = np.broadcast_to(0.0, shape)
    if not a.is_exact:
        carried = carried + _carry(lambda radius, size: form(radius, size), a.radius, b.magnitude + b.radius)
    if not b.is_exact:
        carried = carried + _carry(lambda radius, size: form(size, radius), b.radius, a.magnitude)
    return carried


def _magnitude(form: Callable[[Array, Array], Array], a: Bounded, b: Bounded, terms: int) -> Floats:
    if a.value.size + b.value.size < _LARGE or a.profile.storage.bits > SINGLE.bits:
        return form(a.magnitude, b.magnitude)
    # An upper bound will do, so a large product runs in float32 and is raised by its own worst error.
    rough = form(a.magnitude.astype(np.float32), b.magnitude.astype(np.float32))
    magnitude = np.multiply(rough, 1 + 2 * SINGLE.growth(terms + 2), dtype=np.float64)
    magnitude += terms * SINGLE.min_subnormal
    return magnitude


def _carry(form: Callable[[Floats, Floats], Floats], radius: Floats, size: Floats) -> Floats:
    """Carry one operand's error through the form; an unspecified element taints the outputs that read it."""
    unspecified = np.isinf(radius)
    carried = form(np.where(unspecified, 0.0, radius), np.where(np.isinf(size), 0.0, size))
    if unspecified.any():
        # It may be infinite, which gives NaN even against padding.
        carried = np.where(
            np.isnan(form(np.where(unspecified, np.nan, 0.0), np.ones_like(size))), np.inf, carried
        )
    return carried


def _as_multiplicand(operand: Bounded) -> Bounded:
    narrow = operand.profile.multiplicand
    if narrow == operand.profile.storage:
        return operand
    fits = narrow.holds(operand.magnitude) & (operand.radius == 0)
    error = narrow.unit * (operand.magnitude + operand.radius) + narrow.min_subnormal
    return operand.widened(np.where(fits, 0.0, error))
