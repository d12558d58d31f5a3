"""Short, odd and unaligned calls, which reach the scalar loops that long aligned ones pass by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from conformance.arrays import Array
from conformance.jobs.sweep.mismatches import Range, by_kind
from conformance.jobs.sweep.staircase import Staircase

_LINE = 16  # floats in a cache line, and in the widest vector
_HALF_OCTAVE = 1 << 22  # also where NaNs turn quiet
_RANDOM_VALUES = 4
# Lengths and offsets in which every value takes every place: alone, in a head, in a vector and in a tail.
_ROTATED = ((1, 0), (131, 0), (131, 1))
_LENGTHS = (*range(2, 66), 127, 128, 129, 255, 257, 1023, 1025, 4099, 65539)


@dataclass(frozen=True)
class Layout:
    length: int
    offset: int  # in elements, past a 64-byte boundary
    rotation: int  # which of the values comes first

    def __str__(self) -> str:
        return f"a call of length {self.length:,}, {4 * self.offset} bytes past a 64-byte boundary"

    def indices(self, values: int) -> Array:
        return np.arange(self.rotation, self.rotation + self.length) % values

    def placed(self, patterns: Array) -> Array:
        x = aligned(self.length, self.offset)
        x[:] = patterns
        return x.view(np.float32)


def aligned(length: int, offset: int = 0) -> Array:
    """Room for that many patterns, `offset` of them past a 64-byte boundary."""
    memory = np.empty(length + 3 * _LINE, np.uint32)
    start = -memory.ctypes.data // 4 % _LINE + offset
    return memory[start : start + length]


@dataclass(frozen=True)
class Misplaced:
    """Inputs that are converted rightly in a long call and wrongly in another."""

    count: int
    example: Range
    index: int
    layout: Layout
    patterns: range  # sweeping these makes the very same calls


def try_layouts(
    convert: Callable[[Layout, Array], Array | None], patterns: range, stairs: Staircase, *, thorough: bool
) -> dict[str, Misplaced]:
    """By kind. `convert` gives the halves' bits, or None to decline."""
    ends = np.array([patterns[0], patterns[-1]])
    values = _telling_values(patterns, stairs) if thorough else ends
    steps = stairs.steps_of(values)
    right = stairs.halves[steps]
    inputs: dict[str, set[int]] = {}
    first: dict[str, tuple[Range, int, Layout]] = {}
    for layout in _layouts(values.size, thorough):
        indices = layout.indices(values.size)
        got, expected = convert(layout, layout.placed(values[indices])), right[indices]
        if got is None or got.tobytes() == expected.tobytes():
            continue
        for kind, places in by_kind(got, expected, stairs.is_tie[steps[indices]]):
            inputs.setdefault(kind, set()).update(values[indices[places]].tolist())
            index, pattern = int(places[0]), int(values[indices[places[0]]])
            example = Range(pattern, pattern, 1, int(got[index]), int(expected[index]))
            first.setdefault(kind, (example, index, layout))
    return {kind: Misplaced(len(inputs[kind]), *first[kind], patterns) for kind in first}


def _telling_values(patterns: range, stairs: Staircase) -> Array:
    """The ends, and around every power of two the ties, odd and even, with their neighbours."""
    random, ends = np.random.default_rng(patterns.start), [patterns[0], patterns[-1]]
    marks = np.arange(patterns.start // _HALF_OCTAVE, patterns[-1] // _HALF_OCTAVE + 1) * _HALF_OCTAVE
    steps = stairs.steps_of(np.r_[ends, marks[marks % (2 * _HALF_OCTAVE) == 0]])
    starts = stairs.starts.take(steps[:, None] + np.arange(-1, 5), mode="clip")
    ties = starts[stairs.is_tie[stairs.steps_of(starts)]]
    drawn = random.integers(patterns.start, patterns.stop, _RANDOM_VALUES)
    chosen = np.unique(np.r_[ends, marks, drawn, ties - 1, ties, ties + 1])
    # Shuffled, so that an element that takes its neighbour's result shows.
    return random.permutation(chosen[(chosen >= patterns.start) & (chosen < patterns.stop)])


def _layouts(values: int, all_lengths: bool) -> Iterator[Layout]:
    for length, offset in _ROTATED:
        yield from (Layout(length, offset, rotation) for rotation in range(values))
    for length in _LENGTHS if all_lengths else ():
        yield from (Layout(length, offset, length + offset) for offset in (0, 1 + length % (_LINE - 1)))
