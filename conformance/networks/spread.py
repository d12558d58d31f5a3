"""The statistical tolerance: how far apart correct runs end up, from reruns with rounding-sized noise."""

import math
from collections.abc import Sequence

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Expected, Profile
from conformance.darknet import Layer

RUNS = 3
# The tolerance, in units of the largest deviation among the reruns. docs/models.md has the calibration.
_MARGIN = 4.0
# The roundings that a layer's bound is charged besides those of its sum: batch norm, bias and activation.
_OTHER_ROUNDINGS = 8


def perturbed(layer: Layer, expected: Expected, profile: Profile, random: np.random.Generator) -> Array:
    """An output that a correct implementation might have given."""
    roundings = max(expected.terms, _terms(layer)) + _OTHER_ROUNDINGS
    # The roundings of a sum shrink with its partial sums, to about one share of the bound in all.
    # Narrow operands instead err in every term, and add up as a random walk.
    shares = roundings if profile.multiplicand == profile.accumulator else math.sqrt(roundings)
    with np.errstate(all="ignore"):
        bound = np.where(np.isfinite(expected.bound), expected.bound, 0.0)
        deviation = np.fmin(bound, bound / shares + profile.storage.unit * np.abs(expected.value))
        noise = random.standard_normal(bound.shape, np.float32)
        return (expected.value + deviation * noise).astype(np.float32)


def statistical_tolerance(central: Floats, reruns: Sequence[tuple[Expected, Array]]) -> Floats:
    """Around `central`, from what each rerun expected of the layer and what it gave."""
    with np.errstate(invalid="ignore"):
        deviations = np.nan_to_num(np.abs(np.stack([output for _, output in reruns]) - central), posinf=0.0)
    # A few reruns say little of one element, so pool each channel; the layer's RMS backs up small ones.
    pooled = (0, 1, *range(3, deviations.ndim))
    spread = np.maximum(deviations.max(axis=pooled, keepdims=True)[0], 2 * np.sqrt(np.mean(deviations**2)))
    own_bound = reruns[0][0].bound
    return np.asarray(_MARGIN * spread + own_bound)


def _terms(layer: Layer) -> int:
    sizes = {tensor.name: tensor.size for tensor in layer.parameters}
    return sizes["weights"] // sizes["biases"] if {"weights", "biases"} <= sizes.keys() else 1
