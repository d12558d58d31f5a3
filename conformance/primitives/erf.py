"""The error function in float64, which NumPy lacks: the standard library's values, and Taylor's series."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from conformance.arrays import Floats

_NODES_PER_UNIT = 1024  # so the series' first neglected term is under 1e-17
_LAST = 28  # erfc underflows before this


def erf(x: Floats) -> Floats:
    at_node, rise = _from_nearest_node(math.erf, x)
    return np.copysign(at_node + rise, x)


def erfc(x: Floats) -> Floats:
    at_node, rise = _from_nearest_node(math.erfc, x)
    return np.where(x < 0, 2 - (at_node - rise), at_node - rise)


@cache
def _table(function: Callable[[float], float]) -> Floats:
    return np.array([function(node / _NODES_PER_UNIT) for node in range(_LAST * _NODES_PER_UNIT + 1)])


def _slope(x: float) -> float:
    return 2 / math.sqrt(math.pi) * math.exp(-x * x)


def _from_nearest_node(function: Callable[[float], float], x: Floats) -> tuple[Floats, Floats]:
    """The function at the node nearest to |x|, and how much erf rises from there."""
    size = np.minimum(np.abs(x), _LAST)
    index = np.rint(np.fmin(size, _LAST) * _NODES_PER_UNIT).astype(np.intp)
    node = index / _NODES_PER_UNIT
    step, twice_square = size - node, 2 * node * node
    series = 1 + step * (step * ((twice_square - 1) / 3 - step * node * (twice_square - 3) / 6) - node)
    return _table(function)[index], _table(_slope)[index] * step * series
