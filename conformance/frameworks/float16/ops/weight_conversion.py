"""The weight factory's checked conversion between float and half."""

from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.errors import InputError
from conformance.frameworks.float16.cast_inputs import NarrowingSet, narrowing_inputs
from conformance.frameworks.float16.designs import CONVERT_WEIGHTS
from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32, Rounding, WeightType, narrow, widen
from conformance.spec import Count, Draw
from conformance.spec.registry import op

NO_FAILURE = -1
Place = Literal["first", "middle", "last", "several"]


def _draw(
    draw: Draw,
    *,
    stored: WeightType = "float32",
    count: Count = 37,
    values: NarrowingSet = "random",
    planted: NarrowingSet | None = None,
    at: Place = "middle",
) -> dict[str, Array]:
    """`count` of `values`, with the `planted` ones among them."""
    x = narrowing_inputs(draw, values, (count,), FLOAT32, FLOAT16)
    if planted:
        if not count:
            raise InputError("nothing can be planted among 0 values")
        several = [count // 3, count // 2, count - 1]
        places = {"first": [0], "middle": [count // 2], "last": [count - 1], "several": several}[at]
        x[places] = narrowing_inputs(draw, planted, (len(places),), FLOAT32, FLOAT16)
    return {"x": x if stored == "float32" else narrow(x, FLOAT16)}


@op(
    draw=_draw,
    outputs=("weights", "ok", "first_failure"),
    unspecified="from the first weight that fails to convert",
    design=CONVERT_WEIGHTS,
)
def convert_weights(
    x: Array, *, dtype: WeightType = "float16", rounding: Rounding = "ieee"
) -> tuple[Expected, Expected, Expected]:
    """The range test is on the converted value, so 65519 and NaN pass it. The first failure ends the work."""
    if x.dtype == dtype:
        converted, failures = x, []
    else:
        converted = narrow(x, FLOAT16, rounding) if dtype == "float16" else widen(x)
        failures = np.flatnonzero(np.isinf(converted)).tolist()
    written = np.arange(x.size) < min(failures, default=x.size)
    return (
        replace(Expected.exactly(converted), bound=np.where(written, 0.0, np.inf)),
        Expected.exactly(np.array(not failures)),
        Expected.exactly(np.array(min(failures, default=NO_FAILURE), np.int64)),
    )
