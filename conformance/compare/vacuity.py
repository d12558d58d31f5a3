"""Bounds so wide that passing them says little: they cannot tell the right value from zero."""

from typing import NamedTuple

import numpy as np

from conformance.bounds import Expected
from conformance.bounds.profile import SINGLE
from conformance.compare.measure import CHUNK
from conformance.compare.results import REFERENCE, Row


class Vacuity(NamedTuple):
    elements: int
    is_total: bool  # an output of nothing but zeros would pass


def vacuity(expected: Expected) -> Vacuity:
    values, bounds = expected.value.reshape(-1), expected.bound.reshape(-1)
    elements, rejects_zeros = 0, False
    for start in range(0, values.size, CHUNK):
        size, bound = np.abs(values[start : start + CHUNK]), bounds[start : start + CHUNK]
        admits_zero, specified = size <= bound, np.isfinite(bound)
        rejects_zeros = rejects_zeros or bool((specified & ~admits_zero).any())
        # Where the value is zero or underflows, zero is simply the right answer.
        elements += int(np.count_nonzero(admits_zero & specified & (size >= SINGLE.min_normal)))
    return Vacuity(elements, elements > 0 and not rejects_zeros)


def is_mostly_vacuous(row: Row) -> bool:
    # Two implementations get the sum of their bounds, so each one's own row already tells.
    is_own = REFERENCE in (row.against, row.backend)
    return is_own and row.vacuous > 0 and (row.status == "unspecified" or 2 * row.vacuous > row.elements)
