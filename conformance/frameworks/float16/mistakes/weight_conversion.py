"""Mistakes in the weight factory's checked conversion."""

from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Mask
from conformance.bounds import Expected
from conformance.frameworks.float16.ops.weight_conversion import NO_FAILURE
from conformance.frameworks.float16.rounding import FLOAT16, Rounding, WeightType, narrow, widen
from conformance.judge.causes.catalogue import Result, mistake


@mistake("convert_weights")
def convert_unchecked(x: Array, dtype: WeightType, rounding: Rounding) -> Result:
    """Reports success even where a weight is out of range.

    Fail at the first weight that converts to an infinity.
    """
    return _reported(_converted(x, dtype, rounding), np.zeros(x.size, bool))


@mistake("convert_weights")
def convert_checks_source(x: Array, dtype: WeightType, rounding: Rounding) -> Result:
    """Tests the range before converting, so 65505 to 65519 fail.

    Test the converted value.
    """
    return None if x.dtype == dtype else _reported(_converted(x, dtype, rounding), np.abs(x) > 65504)


@mistake("convert_weights")
def convert_nan_rejected(x: Array, dtype: WeightType, rounding: Rounding) -> Result:
    """Fails on NaN as well as on an infinity.

    Let NaN pass, as a comparison with the limits does.
    """
    weights = _converted(x, dtype, rounding)
    return None if x.dtype == dtype else _reported(weights, ~np.isfinite(weights))


@mistake("convert_weights")
def convert_checks_same_type(x: Array, dtype: WeightType) -> Result:
    """Tests the range of weights that have the type already.

    Return those as they are, with success.
    """
    return _reported(x, np.isinf(x)) if x.dtype == dtype else None


@mistake("convert_weights")
def convert_last_failure(x: Array, dtype: WeightType, rounding: Rounding) -> Result:
    """Goes on after a failure, and reports the last one.

    Report the lowest index, also from a parallel search.
    """
    weights = _converted(x, dtype, rounding)
    failures = np.flatnonzero(np.isinf(weights))
    if x.dtype == dtype or not failures.size:
        return None
    return _reported(weights, np.arange(x.size) == failures[-1])


def _converted(x: Array, dtype: WeightType, rounding: Rounding) -> Array:
    if x.dtype == dtype:
        return x
    return narrow(x, FLOAT16, rounding) if dtype == "float16" else widen(x)


def _reported(weights: Array, fails: Mask) -> tuple[Expected, Expected, Expected]:
    first = np.argmax(fails) if fails.any() else NO_FAILURE
    return (
        replace(Expected.exactly(weights), bound=np.where(np.cumsum(fails), np.inf, 0.0)),
        Expected.exactly(np.array(not fails.any())),
        Expected.exactly(np.array(first, np.int64)),
    )
