"""The random weights that the factory makes when there is no model file."""

import itertools
from statistics import NormalDist
from typing import Annotated

import numpy as np
from msgspec import Meta

from conformance.arrays import Array, Floats, Outputs
from conformance.bounds import Expected, Profile
from conformance.bounds.profile import HALF, SINGLE
from conformance.errors import InputError
from conformance.frameworks.float16.order_statistics import Quantiles, bands
from conformance.frameworks.float16.rounding import FLOAT16, Rounding, WeightType, narrow
from conformance.spec import Call, Count, Draw
from conformance.spec.registry import op

Draws = Annotated[int, Meta(ge=0, le=1 << 20)]
# Far enough inside float16's range that no draw overflows.
Moderate = Annotated[float, Meta(ge=-4096, le=4096)]
Deviation = Annotated[float, Meta(gt=0, le=4096)]

_FORMATS = {"float32": SINGLE, "float16": HALF}
# Rounding the two parameters, then a difference, a product and a sum.
_SCALING_ROUNDINGS = 5
_MULTIPLIER, _MODULUS = 16807, 2**31 - 1  # minstd_rand0


def _check_interval(draw: Draw, *, low: float, high: float) -> dict[str, Array]:
    if low >= high:
        raise InputError(f"`low` = {low} is not below `high` = {high}")
    return {}


@op(draw=_check_interval, outputs=None)
def default_weights(
    *,
    counts: Annotated[tuple[Draws, ...], Meta(min_length=1, max_length=16)],
    low: Moderate = -0.01,
    high: Moderate = 0.01,
    dtype: WeightType = "float32",
    rounding: Rounding = "ieee",
) -> list[Expected]:
    """What a new factory returns to successive calls for `counts` values, when built with libstdc++."""
    steps = itertools.repeat(_MULTIPLIER, sum(counts))
    states = np.fromiter(itertools.accumulate(steps, lambda state, step: state * step % _MODULUS), np.int64)
    # Each step rounds to float32, with no FMA. A fraction that rounds up to 1 is moved below it.
    fractions = np.minimum((states - 1).astype(np.float32) / np.float32(2**31), np.float32(1 - 2**-24))
    weights = fractions * (np.float32(high) - np.float32(low)) + np.float32(low)
    if dtype == "float16":
        weights = narrow(weights, FLOAT16, rounding)
    return [Expected.exactly(part) for part in np.split(weights, np.cumsum(counts)[:-1])]


def _expect_uniform(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    low, high, dtype = (call.keywords[name] for name in ("low", "high", "dtype"))
    # A generator may draw from a grid no finer than the type, and scale in that type.
    slack = _FORMATS[dtype].unit * (2 * (high - low) + _SCALING_ROUNDINGS * max(abs(low), abs(high)))
    # The range is enforced more closely: float32's roundings, then the one to the stored type.
    margin = SINGLE.unit * _SCALING_ROUNDINGS * max(abs(low), abs(high))
    least, most = _stored(np.array([low - margin, high + margin]), dtype).astype(np.float64)

    def quantiles(tail: Floats) -> tuple[Floats, Floats]:
        inset = tail * (high - low) - slack - _FORMATS[dtype].min_subnormal
        return np.maximum(low + inset, least), np.minimum(high - inset, most)

    return _judged(call, own, (low + high) / 2, quantiles)


def _expect_normal(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    mean, deviation, dtype = (call.keywords[name] for name in ("mean", "deviation", "dtype"))

    def quantiles(tail: Floats) -> tuple[Floats, Floats]:
        reach = -deviation * _standard_quantiles(tail)
        slack = _FORMATS[dtype].unit * _SCALING_ROUNDINGS * (abs(mean) + np.abs(reach))
        reach += slack + _FORMATS[dtype].min_subnormal
        return mean - reach, mean + reach

    return _judged(call, own, mean, quantiles)


@op(draw=_check_interval, outputs=("weights",), expect_given=_expect_uniform)
def uniform_weights(
    *,
    count: Draws,
    low: Moderate = -0.01,
    high: Moderate = 0.01,
    dtype: WeightType = "float32",
    seed: Count = 1,
) -> Expected:
    return _any_sample(Draw(f"uniform {seed}").uniform([count], low, high), dtype)


@op(draw=lambda draw: {}, outputs=("weights",), expect_given=_expect_normal)
def normal_weights(
    *,
    count: Draws,
    mean: Moderate = 0.0,
    deviation: Deviation = 1.0,
    dtype: WeightType = "float32",
    seed: Count = 1,
) -> Expected:
    tails = Draw(f"normal {seed}").uniform([count], 2.0**-54, 1)
    return _any_sample(mean + deviation * _standard_quantiles(tails), dtype)


def _any_sample(sample: Floats, dtype: WeightType) -> Expected:
    """One right answer. Until an implementation's own draws are known, no element can be foretold."""
    return Expected(_stored(sample, dtype).astype(np.float64), np.full(sample.shape, np.inf), np.dtype(dtype))


def _judged(call: Call, own: Outputs, median: float, quantiles: Quantiles) -> dict[str, Expected]:
    count, dtype = call.keywords["count"], np.dtype(call.keywords["dtype"])
    sample = own.get("weights")
    if sample is None or sample.shape != (count,) or sample.dtype != dtype:
        return call.expect()  # against which the wrong shape or type is reported
    lower, upper = bands(sample.astype(np.float64), median, quantiles)
    center = (lower + upper) / 2
    return {"weights": Expected(center, np.maximum(upper - center, center - lower), dtype)}


def _standard_quantiles(tails: Floats) -> Floats:
    return np.fromiter(map(NormalDist().inv_cdf, tails.tolist()), np.float64)


def _stored(values: Floats, dtype: WeightType) -> Array:
    return narrow(values, FLOAT16) if dtype == "float16" else values.astype(np.float32)
