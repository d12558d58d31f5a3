"""Where in an output the wrong elements lie: past a limit, in a tail, at seams, or at certain values."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Expected
from conformance.judge.causes.pattern import Pattern
from conformance.judge.causes.traits import unit_of

_VECTOR_WIDTHS = tuple(1 << bits for bits in range(1, 17))
_WIDEST_BORDER = 3
_FEW = 3
# Errors come in runs and planes, so no number of them is taken for more than this many independent ones.
_MOST_TRIALS = 16
_LEAST_FILLED = 0.5
_BORDERS = {  # top, bottom, left, right
    "only at the left or right border": (0, 0, 1, 1),
    "only at the top or bottom border": (1, 1, 0, 0),
    "only at the right or bottom border": (0, 1, 0, 1),
    "only at the left or top border": (1, 0, 1, 0),
    "only at the border": (1, 1, 1, 1),
}


def regions_of(wrong: Mask, expected: Expected, inputs: Mapping[str, Array]) -> Iterator[Pattern]:
    # A wrong place tends to be wrong in every channel, so it counts once.
    places = int((wrong.any(axis=1) if wrong.ndim > 1 else wrong).sum())
    weight = 1 if wrong.sum() > 1 else 0.5  # any one element fits some statement
    for start, stop, unit in _spans(wrong.shape):
        others = (*range(start), *range(stop, wrong.ndim))
        indices, length = np.flatnonzero(wrong.any(axis=others)), math.prod(wrong.shape[start:stop])
        trials = int(wrong.any(axis=0).sum()) if start == 1 == stop - 1 else places
        for text, size, is_tight in _along(indices, length, unit):
            # Of two spans that say the same, the single axis is the plainer.
            bits = _bits(size / length, trials) * weight * (1 if stop == start + 1 else 0.98)
            yield Pattern("where", text, bits, is_tight=is_tight)
    yield from _at_borders(wrong, expected, places)
    keys = {f"`{name}`": x.reshape(wrong.shape) for name, x in inputs.items() if x.size == wrong.size}
    keys = dict(list(keys.items())[:1])
    if expected.locations is not None:
        keys |= {f"the grid's {axis}": expected.locations[..., at] for at, axis in enumerate("xy")}
    for name, key in [*keys.items(), ("the right value", expected.value)]:
        yield from _at_values(wrong, np.asarray(key, np.float64), name)


def _bits(share: float, trials: int) -> float:
    return -math.log2(min(max(share, 1e-9), 1)) * min(trials, _MOST_TRIALS)


def _spans(shape: tuple[int, ...]) -> Iterator[tuple[int, int, str]]:
    """The axes that a loop may run over, singly or flattened. A unit has a place for its index."""
    rank = len(shape)
    spans = [*((axis, axis + 1) for axis in range(rank)), (2, rank), (1, rank), (0, rank), (0, 2), (0, 3)]
    if rank == 1:  # in the words of larger ranks too, since a port's outputs must agree on a statement
        yield 0, 1, unit_of(2, 0, 2)
    yield from ((*span, unit_of(rank, *span)) for span in dict.fromkeys(spans) if span[0] < span[1] <= rank)


def _along(indices: Array, length: int, unit: str) -> Iterator[tuple[str, float, bool]]:
    """Each statement, the number of indices that it covers, and whether the errors reach its edge."""
    first, last, plain = int(indices[0]), int(indices[-1]), unit.format("")

    def at(*numbers: int) -> str:
        return unit.format(" " + " and ".join(f"{one:,}" for one in numbers))

    if first == length - 1:
        yield f"only in the last {plain}", 1, True
    elif last == 0:
        yield f"only in the first {plain}", 1, True
    if first == 0 == last == length - 1:
        yield f"only in the first {plain}", 1, True
    if len(indices) < _FEW:
        yield f"only in {at(*map(int, indices))}", len(indices) * 1.05, True
    for width in _VECTOR_WIDTHS:
        if length % width and first >= (end := length - length % width):
            text = f"only after the last whole block of {width:,}, counting by {plain}"
            yield text, (length - end) * 1.02, first - end <= width // 8
        elif width < length and not length % width and first >= length - width:
            yield (
                f"only in the last block of {width:,}, counting by {plain}",
                width * 1.04,
                first == length - width,
            )
        if width < length and last < length - (length - 1) % width - 1 and first < width:
            kept = length - (length - 1) % width - 1
            yield f"in all but the last block of {width:,}, counting by {plain}", kept, last == kept - 1
    if first:
        for start in {1 << first.bit_length() - 1, 1, first}:
            is_round = start & (start - 1) == 0
            text = f"only after the first {plain}" if start == 1 else f"only from {at(start)} on"
            # Errors hardly begin at a large power of two by chance.
            cost = 1.03 if not is_round else 0.8 if start >= 64 and first - start <= start // 64 else 0.99
            yield text, (length - start) * cost, first - start <= start // 16
    yield from _periodic(indices, length, plain)
    if 2 * first >= length:
        yield f"only toward the last {plain}", (length + 1) / 2 * 1.1, True


def _periodic(indices: Array, length: int, plain: str) -> Iterator[tuple[str, float, bool]]:
    inner = indices[(indices >= _FEW - 1) & (indices < length - 1)]
    if not inner.size:
        return
    near = range(max(int(inner[0]) - 1, 8), int(inner[0]) + _FEW)
    for period in sorted({*_VECTOR_WIDTHS, *near}):
        if period > length or inner.size > 2 * _FEW * (length // period + 1):
            continue
        offsets = np.flatnonzero(np.bincount((indices + period // 2) % period)) - period // 2
        cost = 1.1 if period in _VECTOR_WIDTHS else 1.6
        counting = f"of {period:,}, counting by {plain}"
        if offsets.size == 1 and offsets[0] in (0, -1):
            text = f"only at the {'end' if offsets[0] else 'start'} of each block {counting}"
            yield text, length / period * cost, True
        elif offsets.size == 1:
            text = f"only at place {offsets[0] % period} (from 0) of each block {counting}"
            yield text, length / period * cost * 1.2, True
        if period >= 8 and offsets[0] >= -_FEW and offsets[-1] < _FEW:
            size = (length / period + 1) * max(offsets[-1] - offsets[0] + 1, 2) * cost
            yield f"only at the seams between blocks {counting}", size, True


def _at_borders(wrong: Mask, expected: Expected, places: int) -> Iterator[Pattern]:
    if expected.locations is not None:
        reach = np.abs(expected.locations).max(axis=-1)
        nearest = np.nan_to_num(reach[wrong], nan=np.inf).min()
        if nearest > 1:
            yield Pattern("where", "only outside the image", _bits(np.mean(reach > 1), places))
        if nearest >= 0.8:
            yield Pattern(
                "where",
                "only near the border, or outside the image",
                _bits(np.mean(reach >= nearest), places) * 0.9,
            )
    elif wrong.ndim > 3:
        plane = np.asarray(wrong.reshape(-1, *wrong.shape[-2:]).any(axis=0))
        for text, (top, bottom, left, right) in _BORDERS.items():
            for width in range(1, _WIDEST_BORDER + 1):
                inner = plane[top * width : -bottom * width or None, left * width : -right * width or None]
                if not inner.any():
                    yield Pattern("where", text, _bits(1 - inner.size / plane.size, int(plane.sum())))
                    break


def _at_values(wrong: Mask, key: Floats, name: str) -> Iterator[Pattern]:
    """A range of values is given only if most elements in it are wrong."""
    at_errors = key[wrong]
    trials = len(np.unique(at_errors[: 4 * _MOST_TRIALS]))

    def pattern(
        text: str, inside: Mask, weight: float, *rest: Any, span: Mask | None = None
    ) -> Iterator[Pattern]:
        # Beyond the last error a mistake may hide again, as where a function saturates.
        if at_errors.size >= _LEAST_FILLED * (inside if span is None or trials < 8 else span).sum():
            bits = _bits(inside.mean(), max(trials, min(at_errors.size, 4))) * weight
            yield Pattern("where", f"only where {name} {text}", bits, *rest)

    if not np.isfinite(at_errors).any():
        yield from pattern("is NaN or infinite", ~np.isfinite(key), 2)
    if np.isnan(at_errors).all():
        return
    low, high, size = np.nanmin(at_errors), np.nanmax(at_errors), np.abs(key)
    least, most = np.nanmin(size[wrong]), np.nanmax(size[wrong])
    weight = 0.9 if not name.startswith("the right") else 0.85
    for text, inside in (("is negative", key < 0), ("is positive", key > 0), ("is zero", key == 0)):
        if (inside | np.isnan(key))[wrong].all() and at_errors.size >= 0.8 * inside.sum():
            yield from pattern(text, inside, weight * 1.1)
    if np.isfinite(least):
        lowest, highest = partial(_limit, min), partial(_limit, max)
        span = (key >= low) & (key <= high)
        yield from pattern("is {} or more", key >= low, weight, low, lowest, span=span)
        yield from pattern("is {} or less", key <= high, weight, high, highest, span=span)
        span = (size >= least) & (size <= most)
        yield from pattern(
            "has a magnitude of {} or more", size >= least, weight * 0.98, least, lowest, span=span
        )
        yield from pattern("has a magnitude of {} or less", size <= most, weight * 0.98, most, highest)


def _limit(extreme: Callable[[Sequence[float]], float], numbers: Sequence[float], _: object) -> str:
    limit, usual = extreme(numbers), statistics.median(numbers)
    if not math.isfinite(limit):
        return ""
    return f"about {limit:.3g}" if abs(usual - limit) <= max(abs(usual), abs(limit)) / 2 else ""
