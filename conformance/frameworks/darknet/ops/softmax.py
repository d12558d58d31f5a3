"""Darknet's softmax: over equal groups of the flat input, or over the sibling groups of a class tree."""

import math
from itertools import accumulate, pairwise

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate
from conformance.errors import InputError
from conformance.frameworks.darknet.designs.elementwise import SOFTMAX
from conformance.frameworks.darknet.ops import darknet_op
from conformance.primitives.softmax import softmax as plain_softmax
from conformance.spec import Draw, Nchw, Size
from conformance.spec.logits import Logits, draw_logits

Tree = tuple[Size, ...]  # the lengths of the runs of classes that have one parent

# The temperature's own rounding and its reciprocal's, which scale all differences alike.
_TEMPERATURE_ROUNDINGS = 6


def probabilities(x: Bounded, axis: int, temperature: float = 1.0) -> Bounded:
    if temperature == 1 or not x.shape[axis]:
        return plain_softmax(x, axis)
    # darknet divides each logit before it subtracts the maximum.
    growth, scaled = x.profile.storage.growth, x.like(x.value / temperature)
    gap = x.like(scaled.value - scaled.value.max(axis, keepdims=True))
    own = growth(1) * scaled.magnitude + growth(_TEMPERATURE_ROUNDINGS) * gap.magnitude
    return plain_softmax(scaled.widened(x.radius / abs(temperature) + own), axis)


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


@darknet_op(draw=_draw, design=SOFTMAX)
def softmax(x: Bounded, *, groups: Size = 1, temperature: float = 1.0, tree: Tree = ()) -> Bounded:
    """The output is flat, [N, inputs]. A `tree` replaces `groups`, and leaves zeros beyond its classes."""
    flat = x.reshape(x.shape[0], -1)
    if tree:
        return tree_probabilities(flat, 1, tree, flat.like(np.zeros(flat.shape)), temperature)
    return probabilities(flat.reshape(x.shape[0], groups, -1), 2, temperature).reshape(*flat.shape)
