"""Sums of products: matrix products, convolutions and their gradients."""

from collections.abc import Callable

import numpy as np

from conformance.arrays import Floats
from conformance.bounds.bounded import Bounded


def sum_of_products(form: Callable[[Floats, Floats], Floats], a: Bounded, b: Bounded, terms: int) -> Bounded:
    """Apply a bilinear `form` that adds up at most `terms` products for each output."""
    a, b = _as_multiplicand(a), _as_multiplicand(b)
    value = form(a.value, b.value)
    magnitude = form(a.magnitude, b.magnitude)
    carried = np.broadcast_to(0.0, value.shape)
    if a.radius.any():
        carried = carried + _carry(lambda radius, size: form(radius, size), a.radius, b.magnitude + b.radius)
    if b.radius.any():
        carried = carried + _carry(lambda radius, size: form(size, radius), b.radius, a.magnitude)
    total = Bounded(value, carried, magnitude, a.profile, a.grain * b.grain, terms)
    return total.rounded(a.profile.accumulator.growth(terms) * (magnitude + carried), roundings=2 * terms)


def matmul(a: Bounded, b: Bounded) -> Bounded:
    return sum_of_products(np.matmul, a, b, terms=a.shape[-1])


def _carry(form: Callable[[Floats, Floats], Floats], radius: Floats, size: Floats) -> Floats:
    """Carry one operand's error through the form; an unspecified element taints the outputs that read it."""
    unspecified = np.isinf(radius)
    carried = form(np.where(unspecified, 0.0, radius), np.where(np.isinf(size), 0.0, size))
    if unspecified.any():
        carried = np.where(form(unspecified.astype(np.float64), np.ones_like(size)) > 0, np.inf, carried)
    return carried


def _as_multiplicand(operand: Bounded) -> Bounded:
    narrow = operand.profile.multiplicand
    if narrow == operand.profile.storage:
        return operand
    fits = narrow.holds(operand.magnitude) & (operand.radius == 0)
    error = narrow.unit * (operand.magnitude + operand.radius) + narrow.min_subnormal
    return operand.widened(np.where(fits, 0.0, error))
