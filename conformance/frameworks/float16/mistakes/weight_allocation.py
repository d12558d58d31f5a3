"""Mistakes in the weights that the factory makes up."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.arrays import Outputs
from conformance.bounds import Expected, Profile
from conformance.frameworks.float16.rounding import FLOAT16, Rounding, WeightType, narrow
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.spec import Call


@mistake("null_weights", "default_weights", "uniform_weights", "normal_weights")
def factory_type_ignored(call: Call, profile: Profile, own: Outputs | None, dtype: WeightType) -> Result:
    """Makes float32 weights whatever the factory's type is.

    Give them the type `dtype`, even when there are none.
    """
    return _as_if(call, profile, own, dtype="float32") if dtype != "float32" else None


@mistake("default_weights")
def random_engine_restarts(right: Right, counts: tuple[int, ...]) -> Result:
    """Makes a new engine for each call, so every blob starts with the same values.

    Keep one engine in the factory.
    """
    return [right(counts=(count,))[0] for count in counts] if len(counts) > 1 else None


@mistake("default_weights")
def random_scaling_fused(
    right: Right, low: float, high: float, dtype: WeightType, rounding: Rounding
) -> Result:
    """Scales each fraction with an FMA, which changes the last bit.

    Round the product to float32 before adding `low`.
    """
    width, start = np.float32(high) - np.float32(low), np.float32(low)
    fractions = right(low=0.0, high=1.0, dtype="float32")
    parts = ((part.value * width + start).astype(np.float32) for part in fractions)
    return [
        Expected.exactly(part if dtype == "float32" else narrow(part, FLOAT16, rounding)) for part in parts
    ]


@mistake("default_weights", "uniform_weights")
def random_range_ignored(call: Call, profile: Profile, own: Outputs | None) -> Result:
    """Draws from 0 to 1, whatever `low` and `high` say.

    Return low + fraction × (high − low).
    """
    return _as_if(call, profile, own, low=0.0, high=1.0)


@mistake("uniform_weights")
def random_high_as_width(
    call: Call, profile: Profile, own: Outputs | None, low: float, high: float
) -> Result:
    """Returns low + fraction × high.

    Multiply by high − low.
    """
    return _as_if(call, profile, own, high=low + high) if high > 0 else None


@mistake("normal_weights")
def random_mean_ignored(call: Call, profile: Profile, own: Outputs | None, mean: float) -> Result:
    """Centres its normal draws on 0.

    Add `mean`.
    """
    return _as_if(call, profile, own, mean=0.0) if mean else None


@mistake("normal_weights")
def random_deviation_as_variance(
    call: Call, profile: Profile, own: Outputs | None, deviation: float
) -> Result:
    """Takes `deviation` for the variance.

    Multiply the standard draws by `deviation` itself, not by its root.
    """
    return _as_if(call, profile, own, deviation=math.sqrt(deviation)) if deviation != 1 else None


def _as_if(call: Call, profile: Profile, own: Outputs | None, **options: Any) -> Result:
    return replace(call, given={**call.given, **options}).expect(profile, own)
