"""Bounds so wide that passing them says little: they cannot tell the right value from zero."""

import numpy as np

from conformance.arrays import Floats
from conformance.bounds.profile import SINGLE
from conformance.compare.results import REFERENCE, Row


def count_vacuous(size: Floats, bound: Floats) -> int:
    """`size` is the absolute value of what is right."""
    admits_zero = size <= bound
    if not admits_zero.any():
        return 0
    # Where the value is zero or underflows, zero is simply the right answer.
    return int(np.count_nonzero(admits_zero & (bound < np.inf) & (size >= SINGLE.min_normal)))


def is_mostly_vacuous(row: Row) -> bool:
    # Two implementations get the sum of their bounds, so each one's own row already tells.
    is_own = REFERENCE in (row.against, row.backend)
    return is_own and row.vacuous > 0 and (row.status == "unspecified" or 2 * row.vacuous > row.elements)
