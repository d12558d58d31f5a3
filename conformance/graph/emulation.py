"""Emulated runs across missing layers: how far apart correct runs end up, channel by channel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Profile
from conformance.bounds.profile import FORMATS, SINGLE

RUNS = 4
RMS_OF_TYPICAL = 0.42  # one rounding's RMS over its worst case, u·|x|
# A typical radius counts every rounding that a layer may make, and the weights' are drawn apart.
_NOISE = 0.22


def perturbed(value: Floats, radius: Floats, dtype: np.dtype[Any], random: np.random.Generator) -> Array:
    """An output that a correct implementation might have given, from its typical radius."""
    with np.errstate(all="ignore"):
        if dtype.name not in FORMATS:
            return value.astype(dtype)
        # Equal values round alike, as in a letterbox's bars, so the noise is a hash of the value.
        mixed = value.astype(np.float32).view(np.uint32) ^ random.integers(1 << 32, dtype=np.uint32)
        for _ in range(2):
            mixed = (mixed ^ mixed >> 16) * np.uint32(0x45D9F3B)
        noise = mixed.view(np.int32) * (_NOISE * math.sqrt(3) / 2**31)
        return np.asarray(value + np.where(np.isfinite(radius), radius, 0.0) * noise, dtype)


def rounded_at_random(
    constants: Mapping[str, Array], profile: Profile, random: np.random.Generator
) -> Mapping[str, Array]:
    """A weight's rounding is the same at every position, so later layers do not average it out."""
    if profile.multiplicand.bits >= SINGLE.bits:
        return constants
    spread = np.float32(RMS_OF_TYPICAL * profile.multiplicand.unit)
    return {
        name: np.asarray(tensor * (1 + spread * random.standard_normal(tensor.shape, np.float32)))
        if tensor.dtype == np.float32 and not profile.multiplicand.holds(tensor.astype(np.float64)).all()
        else tensor
        for name, tensor in constants.items()
    }


def calibrated(radius: Floats, central: Floats, runs: Sequence[Array]) -> Floats:
    """Scale a radius that takes all errors for independent to the deviations that the runs show."""
    with np.errstate(all="ignore"):
        shares = [np.nan_to_num((run - central) / radius, posinf=0.0, neginf=0.0) for run in runs]
        squares = np.mean(np.square(shares), axis=0)
        if not squares.size:
            return radius
        # A few runs say little of one element, so pool each channel; the whole layer backs up small ones.
        by_channel = squares.mean(
            axis=tuple(axis for axis in range(squares.ndim) if axis != 1), keepdims=True
        )
        factor = np.sqrt(np.maximum(by_channel, squares.mean() / 2)) / RMS_OF_TYPICAL
        return np.where(np.isfinite(radius), radius * factor, np.inf)
