"""Correct float32 implementations that round differently. The gate must pass every one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.strength.alternatives import casts
from conformance.strength.alternatives.grid_sample_variants import CORRECT

__all__ = ["ALTERNATIVES", "Alternative"]


@dataclass(frozen=True)
class Alternative:
    name: str
    does: str
    functions: Mapping[str, Callable[..., Any]]  # by op, as in a backend file


def _plain(name: str, does: str, **functions: Callable[..., Any]) -> Alternative:
    quietly = np.errstate(all="ignore")
    return Alternative(name, does, {op: quietly(function) for op, function in functions.items()})


def _sampler(variant: str, does: str) -> Alternative:
    port = CORRECT[variant]
    return _plain(
        f"grid-sample-{variant}",
        does,
        grid_sample=port.grid_sample,
        grid_sample_backward=port.grid_sample_backward,
    )


_ALL = (
    _sampler("textbook", "Sums weighted corners, with cubics by Horner's rule."),
    _sampler("lerps", "Interpolates axis by axis, as a + (b − a)·t."),
    _sampler("backwards", "Uses texture coordinates, and sums and scatters from last to first."),
    _sampler("expanded", "Multiplies out the coordinate and the cubics."),
    _sampler("fused", "Finds the coordinate with one FMA."),
    _sampler("double", "Works in float64 and rounds once."),
    _plain(
        "casts-by-shifts",
        "Converts with integer shifts and masks.",
        to_float16=casts.narrow_by_shifts,
        float64_to_float16=casts.narrow_by_shifts,
        from_float16=casts.widen_by_shifts,
        to_bfloat16=casts.to_bfloat16,
        from_bfloat16=casts.from_bfloat16,
    ),
    _plain(
        "casts-by-magic-numbers",
        "Narrows by adding a power of two, and widens by multiplying with one.",
        to_float16=casts.narrow_by_addition,
        float64_to_float16=casts.narrow_by_addition,
        from_float16=casts.widen_by_product,
    ),
)
ALTERNATIVES = {alternative.name: alternative for alternative in _ALL}
