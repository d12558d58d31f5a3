"""Test data for activations and heads, whose behaviour changes at particular values."""

import math
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.spec.draw import Dims, Draw, Pattern

Logits = Literal[Pattern, "sweep", "edges", "beside", "saturating", "offset"]

_THRESHOLDS = np.array([1, 2, 3, 4, 6, 20], np.float32)
# Around where exp(x), or its square, overflows in float32 and in float64.
_OVERFLOWS = [17, 18, 30, 44, 45, 60, 87, 89, 104, 200, 354, 400, 709, 800]


def draw_logits(draw: Draw, values: Logits, shape: Dims) -> Array:
    match values:
        case "sweep":
            # One value from each of as many equal parts of the range; cubing crowds them near zero.
            count = math.prod(draw.bits(shape).shape)
            place = 2 * (draw.choice(shape, np.arange(count)) + draw.uniform(shape)) / count - 1
            drawn = place * (3 + 21 * place * place)
        case "edges":
            neighbours = [np.nextafter(_THRESHOLDS, np.float32(toward)) for toward in (0, np.inf)]
            sizes = np.concatenate([_THRESHOLDS, *neighbours, [0, 1e-30, 1e-8, 1e-4, 0.5]])
            drawn = draw.choice(shape, np.concatenate([sizes, -sizes]))
        case "beside":
            # On either side of each threshold, from half a unit away down to the last bit.
            marks = np.concatenate([[0, 0, 0.5], _THRESHOLDS])
            gaps = np.ldexp(draw.uniform(shape, -1, 1), -draw.integers(shape, 0, 24))
            drawn = draw.choice(shape, np.concatenate([marks, -marks])) + gaps
        case "saturating":
            drawn = draw.choice(shape, np.concatenate([_OVERFLOWS, np.negative(_OVERFLOWS)]))
        case "offset":
            # Each batch item far from zero and from the next: a softmax needs the item's own maximum.
            drawn = draw.normal(shape)
            drawn[::2] += 120
            drawn[1::2] -= 120
        case _:
            return draw.values(values, shape)
    return np.asarray(drawn, np.float32)
