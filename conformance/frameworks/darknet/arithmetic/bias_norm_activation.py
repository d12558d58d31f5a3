"""What follows the sums in every layer with weights: batch norm if it has one, the bias, the activation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.bounds.affine import affine
from conformance.dialects import DialectName
from conformance.frameworks.darknet.arithmetic.activations import (
    ActivationName,
    activate_in_blocks,
    back_through,
)
from conformance.frameworks.darknet.arithmetic.batch_statistics import (
    Normalizer,
    batch_statistics,
    channel_sums,
    normalize,
    normalize_backward,
)
from conformance.primitives.convolution import per_channel
from conformance.spec import Dims, Draw, Pattern, companion


def draw_weighted(draw: Draw, values: Pattern, x: Dims, weights: Dims, biases: Dims) -> dict[str, Array]:
    terms = math.prod(weights) // math.prod(biases)
    return {
        "x": draw.values(values, x),
        "weights": draw.weights(companion(values), weights, terms),
        # A bias of order 1 would hide the sum of tiny inputs.
        "biases": draw.values(values if values in ("tiny", "subnormal") else companion(values), biases),
    }


class Deltas(NamedTuple):
    sums: Bounded
    biases: Bounded
    scales: Bounded | None


@dataclass(frozen=True)
class Finish:
    activation: ActivationName
    dialect: DialectName
    biases: Bounded
    scales: Bounded | None = None
    rolling_mean: Bounded | None = None
    rolling_variance: Bounded | None = None

    def forward(self, sums: Bounded, train: bool = False) -> Bounded | OneOf:
        """Normalise by the rolling statistics, or under `train` by the batch's own."""
        normalizer = None
        if self.scales is not None and train:
            sums = sums.settled()
            normalizer = Normalizer.of(*batch_statistics(sums), self.scales, self.dialect)
        elif self.rolling_mean is not None and self.rolling_variance is not None:
            normalizer = Normalizer.of(self.rolling_mean, self.rolling_variance, self.scales, self.dialect)

        def biased(x: Bounded, channels: slice) -> Bounded:
            y = normalizer.apply(x, channels) if normalizer else x
            return y + per_channel(self.biases[channels], y)

        return activate_in_blocks(affine(biased, sums), sums.shape, self.activation)

    def backward(self, sums: Bounded, delta: Bounded) -> Deltas:
        """A training step, so batch norm takes the batch's statistics."""
        if self.scales is None:
            delta = self._before_activation(sums, delta)
            return Deltas(delta, channel_sums(delta), None)
        sums, scales = sums.settled(), per_channel(self.scales, sums)
        mean, variance = batch_statistics(sums)
        normalized = normalize(sums, mean, variance, None, self.dialect)
        delta = self._before_activation(normalized * scales, delta)
        sums_delta = normalize_backward(sums, delta * scales, mean, variance).settled()
        return Deltas(sums_delta, channel_sums(delta), channel_sums(delta * normalized))

    def _before_activation(self, y: Bounded, delta: Bounded) -> Bounded:
        return back_through(delta, y + per_channel(self.biases, y), self.activation).settled()


def summand(y: Bounded | OneOf) -> Bounded:
    """An activated result as the input of further sums."""
    return (y.hull() if isinstance(y, OneOf) else y).settled()
