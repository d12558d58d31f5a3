"""Darknet's softmax: over equal groups of the flat input, or over the sibling groups of a class tree."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate, exp
from conformance.errors import InputError
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Draw, Nchw, Size
from conformance.spec.logits import Logits, draw_logits

Tree = tuple[Size, ...]  # the lengths of the runs of classes that have one parent

# Before the maximum is subtracted, a logit may be multiplied by 1 / temperature and by log₂e.
_SCALINGS = 2
# The temperature's own rounding and its reciprocal's, which scale all differences alike.
_TEMPERATURE_ROUNDINGS = 6


def probabilities(x: Bounded, axis: int, temperature: float = 1.0) -> Bounded:
    if not x.shape[axis]:
        return x
    growth = x.profile.storage.growth
    scaled = x.like(x.value / temperature)
    error = x.radius / abs(temperature) + growth(_SCALINGS) * scaled.magnitude
    # Any common shift cancels, so each logit is measured from the largest, which is then exact.
    top = np.argmax(scaled.value, axis, keepdims=True)
    gap = x.like(scaled.value - np.take_along_axis(scaled.value, top, axis))
    roundings = 1 if temperature == 1 else 1 + _TEMPERATURE_ROUNDINGS
    radius = error + np.take_along_axis(error, top, axis) + growth(roundings) * gap.magnitude
    np.put_along_axis(radius, top, 0.0, axis)
    weight = exp(replace(gap, radius=radius))
    return weight / weight.sum(axis, keepdims=True)


def tree_probabilities(x: Bounded, axis: int, tree: Tree, rest: Bounded, temperature: float = 1.0) -> Bounded:
    """A softmax within each group of siblings. Classes beyond the tree are taken from `rest`."""
    before = (slice(None),) * axis
    groups = (x[*before, start:stop] for start, stop in pairwise(accumulate(tree, initial=0)))
    parts = [probabilities(group, axis, temperature) for group in groups]
    return concatenate([*parts, rest[*before, sum(tree) :]], axis)


def check_tree(tree: Tree, classes: int) -> None:
    if sum(tree) > classes:
        raise InputError(f"the tree has {sum(tree)} classes, the layer only {classes}")


def _draw(draw: Draw, *, shape: Nchw, values: Logits = "normal", groups: int, tree: Tree) -> dict[str, Array]:
    inputs = math.prod(shape[1:])
    if inputs % groups:
        raise InputError(f"cannot split {inputs} values into {groups} groups")
    check_tree(tree, inputs)
    return {"x": draw_logits(draw, values, shape)}


@darknet_op(draw=_draw)
def softmax(x: Bounded, *, groups: Size = 1, temperature: float = 1.0, tree: Tree = ()) -> Bounded:
    """The output is flat, [N, inputs]. A `tree` replaces `groups`, and leaves zeros beyond its classes."""
    flat = x.reshape(x.shape[0], -1)
    if tree:
        return tree_probabilities(flat, 1, tree, flat.like(np.zeros(flat.shape)), temperature)
    return probabilities(flat.reshape(x.shape[0], groups, -1), 2, temperature).reshape(*flat.shape)
