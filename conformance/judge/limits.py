"""How much a comparison can show: how tight its bound is, and why some elements have none."""

import math
from typing import NamedTuple

import numpy as np

from conformance.bounds import Expected
from conformance.spec import Op, Outcome

_SAMPLE = 256
_IN_ANY_OP = "where a step may overflow, or meets a NaN or an infinity that kernels treat differently"


class Tightness(NamedTuple):
    bound_ulps: float = math.nan
    bound_bits: float = math.nan


def tightness(expected: Expected) -> Tightness:
    """Of the median in a sample of the ordinary elements: specified, finite, and not near underflow."""
    step = (expected.value.size // _SAMPLE) | 1
    size, bound = np.abs(expected.value.flat[::step]), expected.bound.flat[::step]
    kept = (size >= expected.profile.storage.min_normal) & (size < math.inf) & (bound < math.inf)
    with np.errstate(over="ignore"):
        shares = np.sort(bound[kept] / size[kept])
    if not shares.size:
        return Tightness()
    share = float(shares[shares.size // 2])
    return Tightness(share / (2 * expected.profile.storage.unit), -math.log2(share) if share else math.inf)


def why_unspecified(op: Op | None, outcome: Outcome) -> str:
    if outcome.slack is not None and np.isinf(outcome.slack).any():
        return "The runtime gives only decoded boxes, from which these elements cannot be worked back."
    own = f"{op.unspecified}; or " if op and op.unspecified else ""
    return f"There is no one right value {own}{_IN_ANY_OP}."
