"""Library functions: the input's error carried through, and an allowance for the function's own."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from conformance.arrays import Floats
from conformance.bounds.bounded import Bounded
from conformance.bounds.sums import average

# OpenCL's limits for single precision, which are wider than CUDA's and glibc's.
SQRT_ULPS = 3
EXP_ULPS = 3
LOG_ULPS = 3
TANH_ULPS = 5
POW_ULPS = 16
# exp as 2^(x·log₂e), like CUDA's `__expf`, loses this much more for each unit of |x|.
EXP_ULPS_PER_UNIT = 1.173


def monotone(function: Callable[[Floats], Floats], x: Bounded, ulps: ArrayLike) -> Bounded:
    value = function(x.value)
    if x.profile.probe:
        return x.like(value)
    carried = np.zeros_like(value)
    if x.radius.any():
        low, high = function(x.value - x.radius), function(x.value + x.radius)
        # Both ends outside the domain give NaN for certain; one end outside leaves the result open.
        settled = (x.radius == 0) | (np.isnan(low) & np.isnan(high))
        carried = np.where(settled, 0.0, np.maximum(np.abs(low - value), np.abs(high - value)))
    return x.approximated(value, carried, ulps)


def sqrt(x: Bounded) -> Bounded:
    """The root of a quantity that no rounding makes negative, such as a sum of squares."""
    x = x.with_epsilon("the argument of the square root")
    return monotone(lambda value: np.sqrt(np.where(x.value >= 0, np.maximum(value, 0), value)), x, SQRT_ULPS)


def exp_ulps(x: Bounded) -> Floats:
    # Beyond ±1000 the result is zero or infinite in every format.
    of_argument = EXP_ULPS_PER_UNIT * np.fmin(np.abs(x.value), 1000)
    # That is one rounding magnified, not many that would average out.
    return EXP_ULPS + of_argument ** (2 if x.profile.is_typical else 1)


def exp(x: Bounded) -> Bounded:
    return monotone(np.exp, x, exp_ulps(x))


def log(x: Bounded) -> Bounded:
    return monotone(np.log, x, LOG_ULPS)


def tanh(x: Bounded) -> Bounded:
    return monotone(np.tanh, x, TANH_ULPS)


def power(x: Bounded, exponent: float) -> Bounded:
    # Rounding the exponent changes the result by |exponent · log x| roundings.
    sensitivity = np.nan_to_num(np.abs(exponent * np.log(np.abs(x.value))), posinf=0.0)
    return monotone(lambda value: value**exponent, x, POW_ULPS + sensitivity)


def mean(x: Bounded, axis: int | tuple[int, ...], *, keepdims: bool = True) -> Bounded:
    """Dividing first rounds more often than adding first, so its bound covers both."""
    if x.profile.probe:  # kernels add first
        return average(x, axis, keepdims=keepdims)
    return (x / int(np.prod(np.take(x.shape, axis)))).sum(axis, keepdims=keepdims)
