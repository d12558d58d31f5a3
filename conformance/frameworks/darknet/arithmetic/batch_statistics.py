"""Batch normalisation as darknet's layers do it. Channels are on axis 1."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, power, sqrt
from conformance.dialects import DialectName
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.primitives.convolution import per_channel
from conformance.primitives.norms import moments
from conformance.spec import Draw

# `small` variances tell one epsilon from another; `zero` tells where it is added.
Variances = Literal["ordinary", "small", "zero"]
_BACKWARD_EPSILON = 1e-5


def draw_statistics(draw: Draw, channels: int, variances: Variances) -> dict[str, Array]:
    variance = draw.uniform([channels], 0.5, 2)
    if variances != "ordinary":
        variance = np.ldexp(variance, draw.integers([channels], -26, -14)) * (variances == "small")
    return {
        "scales": draw.values("normal", [channels]),
        "rolling_mean": draw.values("normal", [channels]),
        "rolling_variance": variance.astype(np.float32),
    }


def channel_sums(x: Bounded) -> Bounded:
    return x.sum((0, *range(2, len(x.shape))))


def batch_statistics(x: Bounded) -> tuple[Bounded, Bounded]:
    """Each channel's mean and its variance over N − 1, as in training."""
    mean, variance = moments(x, (0, *range(2, len(x.shape))), correction=1)
    return mean.reshape(-1), variance.reshape(-1)


@dataclass(frozen=True)
class Normalizer:
    mean: Bounded
    deviation: Bounded
    gain: Bounded

    @classmethod
    def of(
        cls, mean: Bounded, variance: Bounded, scales: Bounded | None, dialect: DialectName
    ) -> "Normalizer":
        rules = DIALECTS[dialect]
        deviation = sqrt(variance + rules.epsilon_inside) + rules.epsilon_outside
        return cls(mean, deviation, (1 if scales is None else scales) / deviation)

    def apply(self, x: Bounded, channels: slice = slice(None)) -> Bounded:
        centred = x - per_channel(self.mean[channels], x)
        result = centred * per_channel(self.gain[channels], x)
        # darknet divides before it scales, and the quotient may overflow where the result would not.
        limit = x.profile.largest * per_channel(self.deviation[channels], x).value / 2
        if centred.magnitude.max(initial=0) > limit.min():
            return result.unspecified((centred.magnitude > limit) & (limit > 0))
        return result


def normalize(
    x: Bounded, mean: Bounded, variance: Bounded, scales: Bounded | None, dialect: DialectName
) -> Bounded:
    return Normalizer.of(mean, variance, scales, dialect).apply(x)


def normalize_backward(x: Bounded, delta: Bounded, mean: Bounded, variance: Bounded) -> Bounded:
    """Darknet's formula, which is not quite its forward pass's gradient: it has another epsilon and N."""
    count = x.value.size // x.shape[1]
    centred = x - per_channel(mean, x)
    softened = variance + _BACKWARD_EPSILON
    mean_delta = -channel_sums(delta) / sqrt(softened)
    variance_delta = -channel_sums(delta * centred) * power(softened, -1.5)
    through_statistics = per_channel(variance_delta, x) * centred + per_channel(mean_delta, x)
    return delta / per_channel(sqrt(softened), x) + through_statistics / count
