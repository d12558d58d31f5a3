"""Overflow as the cause of a failure on a user's own data."""

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.bounds.profile import FORMATS
from conformance.judge.measure import wrong_elements

OVERFLOW = "overflow"


def overflow_in(actual: Array, expected: Expected, stored: str) -> str:
    """If it is wrong only where it overflowed, say so. `stored` is the type that the port gave."""
    limit = min(expected.profile.storage.max, FORMATS[stored].max if stored in FORMATS else np.inf)
    name = next(name for name, one in FORMATS.items() if one.max == limit)
    with np.errstate(all="ignore"):
        wrong = wrong_elements(actual, expected) & np.isfinite(expected.value)
        size, is_lost = np.abs(expected.value[wrong]), ~np.isfinite(actual[wrong].astype(np.float64))
    if not wrong.any() or not (is_lost | (size > limit)).all():
        return ""
    beyond = f"beyond the range of {name} ({limit:,.6g})"
    if size.max() > limit:
        return f"overflow: the exact result reaches {size.max():,.6g}, {beyond}"
    if expected.magnitude is not None and (terms := expected.magnitude[wrong].max()) > limit:
        return f"overflow: the exact result is finite, but its terms add up to {terms:,.6g}, {beyond}"
    return ""
