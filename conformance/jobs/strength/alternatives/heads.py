"""Softmax and the detection heads."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from conformance.arrays import Array
from conformance.jobs.strength.alternatives.activations import logistic
from conformance.jobs.strength.alternatives.style import LOWEST, Style, single


def probabilities(style: Style, x: Array, axis: int, temperature: float = 1.0) -> Array:
    x = np.moveaxis(x, axis, 0)
    if style.scale_first or temperature < 0:
        x, temperature = style.divide(x, temperature), 1

    def weight(logit: Array, top: Array) -> Array:
        return style.exp(style.divide(logit - top, temperature))

    top = x.max(0, initial=LOWEST)
    if style.running:
        tops = np.maximum.accumulate(np.concatenate([np.full((1, *top.shape), LOWEST, x.dtype), x]))
        total = np.zeros_like(top)
        for decay, fresh in zip(weight(tops[:-1], tops[1:]), weight(x, tops[1:]), strict=True):
            total = style.multiply_add(total, decay, fresh)
    else:
        total = style.sum(weight(x, top))
    return np.moveaxis(style.divide(weight(x, top), total), 0, axis)


def softmax(style: Style, x: Array, *, groups: int, temperature: float, tree: Sequence[int]) -> Array:
    flat = x.reshape(len(x), -1)
    if not tree:
        return probabilities(style, flat.reshape(len(x), groups, -1), 2, temperature).reshape(flat.shape)
    y = np.zeros_like(flat)
    for run in _runs(tree):
        y[:, run] = probabilities(style, flat[:, run], 1, temperature)
    return y


def stretched(style: Style, offsets: Array, scale: float) -> Array:
    if style.regrouped and scale != 1:
        return style.multiply_add(offsets - 0.5, scale, 0.5)
    return style.multiply_add(offsets, scale, -0.5 * (single(scale) - 1))


def yolo(style: Style, x: Array, *, classes: int, scale_x_y: float, new_coords: bool) -> Array:
    raw = _by_box(x, 5 + classes)
    y = raw.copy() if new_coords else logistic(style, raw)
    y[:, :2], y[:, 2:4] = stretched(style, y[:, :2], scale_x_y), raw[:, 2:4]
    return y.reshape(x.shape)


def Gaussian_yolo(style: Style, x: Array, *, classes: int, scale_x_y: float) -> Array:
    raw = _by_box(x, 9 + classes)
    y = logistic(style, raw)
    y[:, [0, 2]], y[:, [4, 6]] = stretched(style, y[:, [0, 2]], scale_x_y), raw[:, [4, 6]]
    return y.reshape(x.shape)


def region(
    style: Style,
    x: Array,
    *,
    classes: int,
    coords: int,
    softmax: bool,
    background: bool,
    tree: Sequence[int],
    dialect: str,
) -> Array:
    raw = _by_box(x, coords + 1 + classes)
    first, runs, squashed = 5, tree or [classes] * softmax, [4]
    if dialect != "alexeyab":
        first = coords + 1
        squashed = [0, 1, *([] if background else [coords]), *([] if runs else range(first, first + classes))]
        if background and softmax and not tree:
            first, runs = coords, [classes + 1]
    y = raw.copy()
    y[:, squashed] = logistic(style, raw[:, squashed])
    for run in _runs(runs, first):
        y[:, run] = probabilities(style, raw[:, run], 1)
    return (np.moveaxis(y.reshape(x.shape), 1, 3) if dialect == "alexeyab" else y).reshape(x.shape)


def detection(style: Style, x: Array, *, classes: int, side: int, softmax: bool) -> Array:
    scores, rest = np.split(x.reshape(len(x), -1), [side * side * classes], 1)
    if softmax and classes:
        scores = probabilities(style, scores.reshape(-1, classes), 1).reshape(scores.shape)
    return np.hstack([scores, rest])


def iseg(style: Style, x: Array, *, classes: int, ids: int) -> Array:
    return np.hstack([logistic(style, x[:, :classes]), x[:, classes:]])


def _by_box(x: Array, fields: int) -> Array:
    return x.reshape(-1, fields, *x.shape[2:])


def _runs(lengths: Sequence[int], first: int = 0) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=first)) if ends[0] < ends[1]]
