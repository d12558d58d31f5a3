"""Wrong elements that hold the right values of other places, as a wrong index gives."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Expected
from conformance.judge.causes.traits import unit_of
from conformance.judge.measure import wrong_elements

_SAMPLE = 8
_MOST_TWINS = 64  # places with the same value, beyond which a value does not show where it came from
_MOST_TRIED = 4
_NEARLY_ALL = 0.9


def displacements(got: Floats, expected: Expected, places: Array) -> Iterator[str]:
    """`places` are wrong elements of the flattened output. The most exact statement comes first."""
    flat, there = expected.moved(np.ravel), got.ravel()[places]
    sample = np.unique(np.linspace(0, len(places) - 1, _SAMPLE).astype(int))
    sources = []
    for value in there[sample]:
        twins = np.flatnonzero(np.abs(flat.value - value) <= flat.bound + 2**-24 * abs(value))
        if not 0 < len(twins) <= _MOST_TWINS:
            return
        sources.append(twins)

    def holds(others: Array) -> bool:
        is_inside = (others >= 0) & (others < got.size)
        fits = ~wrong_elements(there, flat.moved(itemgetter(np.where(is_inside, others, 0))))
        return bool(np.mean(fits & is_inside) >= _NEARLY_ALL)

    indices = np.array(np.unravel_index(places, got.shape or 1))
    units = [unit_of(got.ndim, axis, axis + 1).format("") for axis in range(got.ndim)]
    strides = [int(np.prod(got.shape[axis + 1 :])) for axis in range(got.ndim)]
    distances = sorted(sources[0] - places[0], key=abs)[:_MOST_TRIED]
    for bits in range(7, int(places[-1]).bit_length()):
        if places[0] >= 1 << bits and holds(places % (1 << bits)):
            yield f"the values repeat every {1 << bits:,} elements, as from an index that wraps"
    for axis, (unit, stride) in enumerate(zip(units, strides, strict=True)):
        if indices[axis].all() and holds(places - indices[axis] * stride):
            yield f"the wrong elements hold the values of the first {unit}"
        for steps in (one // stride for one in distances if not one % stride):
            if abs(steps) < got.shape[axis] and holds(places + steps * stride):
                yield f"the wrong elements hold the values from {_away(steps)}, counting by {unit}"
    for distance in distances:
        if holds(places + distance):
            yield f"the wrong elements hold the values from {_away(distance)} in the flattened output"
    for axis, unit in enumerate(units):
        others = np.arange(got.ndim) != axis
        origins = (np.array(np.unravel_index(twins, got.shape))[others] for twins in sources)
        if all(
            (one == indices[others][:, [at]]).all(axis=0).any()
            for one, at in zip(origins, sample, strict=True)
        ):
            yield f"the wrong elements hold the values of another {unit}"


def _away(steps: int) -> str:
    return f"{abs(steps):,} {'further on' if steps > 0 else 'earlier'}"
