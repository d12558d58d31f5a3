"""Elementwise formulas over large tensors, a few channels at a time so that the temporaries stay in cache."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from conformance.bounds.bounded import Bounded

BLOCK_ELEMENTS = 1 << 15


def elementwise(formula: Callable[[Bounded], Bounded], x: Bounded) -> Bounded:
    flat = x.reshape(1, x.value.size)
    return by_channel_blocks(lambda block: formula(flat[:, block]), flat.shape).reshape(*x.shape)


def by_rows(formula: Callable[[Bounded], Bounded], x: Bounded, axis: int) -> Bounded:
    """`formula` works along the last axis of what it is given, and keeps the shape."""
    last = x.moved(lambda array: np.moveaxis(array, axis, -1))
    rows = last.reshape(1, -1, last.shape[-1])
    result = by_channel_blocks(lambda block: formula(rows[:, block]), rows.shape)
    return result.moved(lambda array: np.moveaxis(array.reshape(last.shape), -1, axis))


def by_channel_blocks(formula: Callable[[slice], Bounded], shape: tuple[int, ...]) -> Bounded:
    """`formula` gives the result, of `shape`, for a slice of axis 1."""
    channels = shape[1]
    step = max(BLOCK_ELEMENTS * channels // max(int(np.prod(shape)), 1), 1)
    if step >= channels:
        return formula(slice(None))
    blocks = [slice(start, start + step) for start in range(0, channels, step)]
    first = formula(blocks[0])
    parts = chain([first], map(formula, blocks[1:]))
    if first.profile.probe:
        return first.like(np.concatenate([part.value for part in parts], 1))
    value, radius, magnitude = np.empty(shape), np.empty(shape), np.empty(shape)
    grain, terms = np.inf, 1
    for block, part in zip(blocks, parts, strict=True):
        value[:, block], radius[:, block], magnitude[:, block] = part.value, part.radius, part.magnitude
        grain, terms = min(grain, part.grain), max(terms, part.terms)
    return replace(part, value=value, radius=radius, magnitude=magnitude, grain=grain, terms=terms)
