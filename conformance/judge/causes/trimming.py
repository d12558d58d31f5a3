"""A small part of a large call, around its first wrong element, on which to try the suspects.

No op says how it may be cut. A cut is kept if the reference gives the same values for the part as for
the whole, away from the new edges.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats, Outputs
from conformance.bounds import Expected, Profile
from conformance.judge.measure import CHUNK, mismatch, wrong_elements
from conformance.spec import Call

PART_ELEMENTS = 1 << 13
# Lengths change by multiples of this, so that strides and vectors end as they do in the whole.
_ALIGNMENT = 24
_MARGIN = 8  # outputs beside a cut, which a window or a mistake may reach across
_LEAST_HALF_WIDTH = 12
_PROFILES_KEPT = 2


@dataclass(frozen=True, eq=False)
class _PreparedCall(Call):
    """Every suspect asks for the arguments, and an input that is not cut may be large."""

    _prepared: dict[Profile, dict[str, Any]] = field(default_factory=dict, init=False)

    def arguments(self, profile: Profile) -> dict[str, Any]:
        if profile not in self._prepared:
            if len(self._prepared) == _PROFILES_KEPT:
                del self._prepared[next(iter(self._prepared))]
            self._prepared[profile] = super().arguments(profile)
        return self._prepared[profile]


@dataclass(frozen=True, eq=False)
class Part:
    call: Call
    name: str  # of the output
    window: tuple[slice, ...]  # where the part lies in the whole output
    inner: tuple[slice, ...]  # what is judged of the part

    def of_whole(self, array: Array) -> Array:
        return array[self.window][self.inner]

    def judged(self, predicted: Mapping[str, Expected]) -> dict[str, Expected]:
        return {self.name: predicted[self.name].moved(itemgetter(self.inner))}


def part_of(call: Call, outputs: Outputs, expected: Mapping[str, Expected], profile: Profile) -> Part | None:
    """None if nothing is wrong, or no cut keeps the reference's values."""
    found = _first_wrong(outputs, expected)
    if found is None or call.op.expect_given:
        return None
    name, place = found
    value = expected[name].value
    whole = (slice(None),) * value.ndim
    part = Part(call, name, whole, whole)
    for axis in (0, *reversed(range(1, value.ndim))):
        if value[part.window].size > PART_ELEMENTS:
            cuts = (
                _cut(part, axes, axis, place, value, profile) for axes in _leaders(part.call, axis, value)
            )
            part = next(filter(None, cuts), part)
    if part.call is call:
        return None
    cut = part.call
    return replace(part, call=_PreparedCall(cut.name, cut.inputs, cut.given, cut.dialect, cut.built_for))


def _first_wrong(outputs: Outputs, expected: Mapping[str, Expected]) -> tuple[str, tuple[int, ...]] | None:
    for name, one in expected.items():
        if name in outputs and one.value.ndim and not mismatch(outputs[name], one):
            got, flat = outputs[name].reshape(-1), one.moved(np.ravel)
            for start in range(0, got.size, CHUNK):
                chunk = slice(start, start + CHUNK)
                if (wrong := wrong_elements(got[chunk], flat.moved(itemgetter(chunk)))).any():
                    return name, tuple(map(int, np.unravel_index(start + wrong.argmax(), one.value.shape)))
    return None


def _leaders(call: Call, axis: int, value: Floats) -> Iterator[dict[int, int]]:
    """Guesses at which axis of which inputs an output axis follows."""
    lengths = {index: x.shape[axis] for index, x in enumerate(call.inputs) if x.ndim == value.ndim}
    alike = {index: axis for index, length in lengths.items() if length == lengths.get(0)}
    if len(alike) > 1:
        yield alike
    for index, x in list(enumerate(call.inputs))[1:]:
        yield from ({index: own} for own, length in enumerate(x.shape) if length == value.shape[axis])
    if alike:
        yield {0: axis}


def _cut(
    part: Part, leaders: dict[int, int], axis: int, place: tuple[int, ...], value: Floats, profile: Profile
) -> Part | None:
    ((first, own), *_), outputs = leaders.items(), value.shape[axis]
    length = part.call.inputs[first].shape[own]
    is_batch = axis == 0 and value.ndim > 1
    alignment, margin, least = (1, 0, 1) if is_batch else (_ALIGNMENT, _MARGIN, _LEAST_HALF_WIDTH)
    half = max(outputs * PART_ELEMENTS // value[part.window].size // 2, least)
    before = max((place[axis] - half) * length // outputs // alignment * alignment, 0)
    after = max((outputs - place[axis] - half - 1) * length // outputs // alignment * alignment, 0)
    if not before + after:
        return None
    inputs = list(part.call.inputs)
    for index, own in leaders.items():
        inputs[index] = inputs[index].take(range(before, length - after), axis=own)
    call = replace(part.call, inputs=tuple(inputs))
    try:
        found = call.expect(profile)[part.name]
    except Exception:  # the guess made shapes that do not fit
        return None
    kept = found.value.shape[axis]
    start = before * (outputs - kept) // (before + after)
    inner = slice(margin if before else None, -margin if after and margin else None)
    window, inners = list(part.window), list(part.inner)
    window[axis], inners[axis] = slice(start, start + kept), inner
    cut = Part(call, part.name, tuple(window), tuple(inners))
    holds_the_error = kept < outputs and place[axis] in range(outputs)[window[axis]][inner]
    if not holds_the_error or found.value.shape != value[cut.window].shape:
        return None
    # The whole's values must be right for the part.
    return None if wrong_elements(cut.of_whole(value), found.moved(itemgetter(cut.inner))).any() else cut
