"""Mistakes in softmax: what it sums over, its temperature, and its range."""

import math

import numpy as np

from conformance.bounds import Bounded, where
from conformance.bounds.profile import SINGLE
from conformance.frameworks.darknet.ops.softmax import Tree, probabilities
from conformance.judge.causes.catalogue import Result, Right, mistake

_OVERFLOWS = math.log(SINGLE.max)
_VANISHES = math.log(SINGLE.min_subnormal) - 1
# Within this of zero, neither the largest term nor the sum is near the end of float32's range.
_SAFE = 70


@mistake("softmax")
def softmax_per_pixel(x: Bounded, temperature: float, tree: Tree) -> Result:
    """Takes the softmax over the channels of each pixel.

    Flatten the sample, and take it over each of `groups` equal parts.
    """
    if tree or x.shape[1] * x.shape[0] == x.value.size:
        return None
    return probabilities(x, 1, temperature).reshape(x.shape[0], -1)


@mistake("softmax")
def softmax_groups_ignored(right: Right, groups: int, tree: Tree) -> Result:
    """Ignores `groups`, and takes one softmax over the whole sample.

    Take one over each of `groups` equal runs.
    """
    return right(groups=1) if groups > 1 and not tree else None


@mistake("softmax")
def softmax_temperature_ignored(right: Right, temperature: float) -> Result:
    """Ignores `temperature`.

    Divide the input by it.
    """
    return right(temperature=1.0) if temperature != 1 else None


@mistake("softmax")
def softmax_temperature_multiplies(right: Right, temperature: float) -> Result:
    """Multiplies the input by `temperature`.

    Divide by it.
    """
    return right(temperature=1 / temperature) if temperature != 1 else None


@mistake("softmax", "region")
def softmax_tree_ignored(right: Right, tree: Tree) -> Result:
    """Ignores `tree`.

    Take one softmax over each run of classes that have the same parent.
    """
    return right(tree=()) if tree else None


@mistake("softmax")
def softmax_unshifted(right: Right, x: Bounded, groups: int, temperature: float, tree: Tree) -> Result:
    """Takes exp of the input as it is, which gives NaN above 88.7, or where all are below -104.

    Subtract each group's maximum first.
    """
    return None if tree else _shifted_by_at_most(0.0, right, x, groups, temperature)


@mistake("softmax")
def softmax_maximum_from_zero(
    right: Right, x: Bounded, groups: int, temperature: float, tree: Tree
) -> Result:
    """Starts the search for the maximum at 0, which gives NaN where all inputs are below -104.

    Start at -FLT_MAX.
    """
    return None if tree else _shifted_by_at_most(np.inf, right, x, groups, temperature)


def _shifted_by_at_most(limit: float, right: Right, x: Bounded, groups: int, temperature: float) -> Result:
    """The port subtracts the maximum only as far as it lies between 0 and `limit`."""
    logits = x.value.reshape(x.shape[0], groups, -1) / temperature
    logits = logits - np.clip(logits.max(2, keepdims=True), 0, limit)
    top = logits.max(2, keepdims=True)
    if not (np.abs(top) > _SAFE).any():
        return None
    y = right().reshape(*logits.shape).unspecified(np.abs(top) > _SAFE)
    broken = np.where((logits > _OVERFLOWS) | (top < _VANISHES), np.nan, 0.0)
    return where(~((top > _OVERFLOWS) | (top < _VANISHES)), y, broken).reshape(x.shape[0], -1)
