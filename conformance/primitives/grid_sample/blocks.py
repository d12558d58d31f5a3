"""The points a block at a time, so that their taps stay in cache and time is linear in their number."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from conformance.bounds import Bounded, OneOf

BLOCK_SAMPLES = 1 << 15
_FEWEST_POINTS = 16


def point_blocks(planes: int, points: int) -> Iterator[slice]:
    """`planes` is the batch times the channels. There is a block even where there is no point."""
    step = max(BLOCK_SAMPLES // max(planes, 1), _FEWEST_POINTS)
    return (slice(start, start + step) for start in range(0, max(points, 1), step))


def assembled(parts: Iterable[tuple[slice, OneOf]], points: int) -> OneOf:
    """One result from those of the blocks, whose last axis is the points. It keeps no magnitudes."""
    options: list[Bounded] = []
    for block, part in parts:
        first = part.options[0]
        if first.shape[-1] == points:
            return part
        shape = (*first.shape[:-1], points)
        if not options:
            options = [replace(first, value=np.empty(shape), radius=np.empty(shape))]
        # A block without a jump has fewer options than one with, and repeats its first.
        options += [
            replace(first, value=options[0].value.copy(), radius=options[0].radius.copy())
            for _ in part.options[len(options) :]
        ]
        for index, whole in enumerate(options):
            option = part.options[index] if index < len(part.options) else first
            whole.value[..., block], whole.radius[..., block] = option.value, option.radius
    return OneOf(tuple(replace(option, magnitude=np.broadcast_to(0.0, shape)) for option in options))
