"""What an error looks like, for when no suspect reproduces it."""

import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Expected
from conformance.bounds.profile import SINGLE
from conformance.judge.causes.displacement import displacements
from conformance.judge.causes.errors import is_telling
from conformance.judge.causes.pattern import Pattern, chosen
from conformance.judge.causes.regions import regions_of
from conformance.judge.causes.traits import Traits
from conformance.judge.compare import compare
from conformance.judge.measure import measure, wrong_elements

UNCHANGED = "comes back unchanged wherever it is wrong"

_LEAST_BITS = 6
_SAMPLE = 1 << 17
_FEW_VALUES = 0.05  # what a pattern is worth in an output with too few wrong values to prove it
# What is said of the wrong values, from the most to the least telling, in bits.
_REARRANGED, _ONE_VALUE, _UNCHANGED, _SCALED, _DISPLACED, _SCALED_THERE, _BY_SLICE, _VAGUE = range(48, 16, -4)


def patterns_of(
    actual: Array, expected: Expected, inputs: Mapping[str, Array] | None = None
) -> list[Pattern]:
    with np.errstate(all="ignore"):
        expected = compare(actual, expected).limits
        wrong = wrong_elements(actual, expected)
        if not wrong.any():
            return []
        got = actual.astype(np.float64)
        return [*_values(got, expected, wrong, inputs or {}), *regions_of(wrong, expected, inputs or {})]


def descriptions(outputs: Sequence[Sequence[Pattern]], traits: Sequence[Traits] = ()) -> list[str]:
    """For each output, what is wrong and where, as far as most of the outputs agree."""
    pairs = zip(chosen(outputs, "what", traits), chosen(outputs, "where"), strict=True)
    return ["; ".join(filter(None, pair)) for pair in pairs]


def _values(got: Floats, expected: Expected, wrong: Mask, inputs: Mapping[str, Array]) -> Iterator[Pattern]:
    places = np.flatnonzero(wrong)[:_SAMPLE]
    there, right = got.ravel()[places], expected.moved(np.ravel).moved(itemgetter(places))
    weight = 1 if is_telling(there) else _FEW_VALUES * bool(np.isfinite(there).all() and there.any())
    yield from (Pattern("what", text, _REARRANGED * weight) for text in _rearrangements(got, expected, wrong))
    yield from _one_value(got[wrong], right.value)
    for name, x in inputs.items():
        if x.size == got.size and np.array_equal(x.ravel()[wrong.ravel()], got[wrong], equal_nan=True):
            yield Pattern("what", f"`{name}` {UNCHANGED}", _UNCHANGED * weight)
    for kind, number in _scalings(got, expected):
        yield Pattern(
            "what", f"a constant {kind}{{}}", _SCALED * (weight == 1), number, partial(_constant, kind)
        )
    for kind, number in _scalings(there, right):
        text = f"a constant {kind}{{}} wherever it is wrong"
        yield Pattern("what", text, _SCALED_THERE * (weight == 1), number, partial(_constant, kind))
    for rank, text in enumerate(displacements(got, expected, places)):
        yield Pattern("what", text, (_DISPLACED - rank / 4) * weight)
    for rank, text in enumerate(_by_slice(there, right, np.unravel_index(places, got.shape or 1))):
        yield Pattern("what", text, (_BY_SLICE - rank / 4) * (weight == 1))
    yield from _neighbours(there, right)
    yield from _sides(there, right.value)
    yield from _precision(got, expected, wrong, weight)


def _is_right(actual: Array, expected: Expected) -> bool:
    """One channel first, which is enough to reject most guesses about a large layer."""
    parts = ((slice(1), slice(1)), ...)
    return not any(measure(actual[part], expected.moved(itemgetter(part))).wrong for part in parts)


def _rearrangements(actual: Array, expected: Expected, wrong: Mask) -> Iterator[str]:
    if actual.ndim < 3:
        return
    batch, channels, *plane = actual.shape
    *leading, height, width = actual.shape
    reordered = {
        "the output is right if read as NHWC, but the order must be NCHW": np.moveaxis(
            actual.reshape(batch, *plane, channels), -1, 1
        ),
        "a transposition: rows and columns are swapped": actual.reshape(*leading, width, height).mT,
        "the channels are in reverse order" + ", as RGB for BGR" * (channels == 3): actual[:, ::-1],
        "the output is upside down": actual[..., ::-1, :],
        "the output is mirrored": actual[..., ::-1],
    }
    yield from (text for text, other in reordered.items() if _is_right(other, expected))
    shifts = {"column": (-1,), "row": (-2,), "row and one column": (-2, -1), "channel": (1,)}
    ends = (slice(1, None), slice(None, -1))
    for unit, axes in shifts.items():
        for ours, theirs in (ends, ends[::-1]):
            here, there = (_along(axes, part, actual.ndim) for part in (ours, theirs))
            if is_telling(actual[here][wrong[here]]) and _is_right(
                actual[here], expected.moved(itemgetter(there))
            ):
                yield f"a shift by one {unit}"


def _along(axes: tuple[int, ...], part: slice, dimensions: int) -> tuple[slice, ...]:
    chosen = {axis % dimensions for axis in axes}
    return tuple(part if axis in chosen else slice(None) for axis in range(dimensions))


def _scalings(got: Floats, expected: Expected) -> Iterator[tuple[str, float]]:
    """Each constant is read off the element that shows it best, and must then hold for all."""
    if got.size > 2 * _SAMPLE:  # a sample is enough to reject most guesses about a large output
        sample = np.unravel_index(np.arange(0, got.size, got.size // _SAMPLE | 1), got.shape)
        if not any(_scalings(got[sample], expected.moved(itemgetter(sample)))):
            return
    kept = np.isfinite(expected.value) & np.isfinite(expected.bound)
    if not kept.any() or not np.isfinite(got[kept]).all():
        return
    got, value = got[kept], expected.value[kept]
    rounding = 2 * SINGLE.unit * np.abs(got) + SINGLE.min_normal
    bound = expected.bound[kept]

    def holds(predicted: Floats, slack: Floats) -> bool:
        alike = replace(expected, value=predicted, bound=slack + rounding, alternatives=(), disputed=None)
        return not measure(got, replace(alike, magnitude=None, signed_zero=False)).wrong

    doubt = np.where(got != 0, bound / np.abs(value) + rounding / np.abs(got), np.inf)
    best = np.argmin(np.nan_to_num(doubt, nan=np.inf))
    factor = got[best] / value[best]
    if abs(factor - 1) > 2 * doubt[best] and holds(
        factor * value, abs(factor) * (bound + doubt[best] * np.abs(value))
    ):
        yield "factor", factor
    best = np.argmin(bound + rounding)
    offset, doubt_of_offset = got[best] - value[best], bound[best] + rounding[best]
    if abs(offset) > 2 * doubt_of_offset and holds(value + offset, bound + doubt_of_offset):
        yield "offset", offset


def _constant(kind: str, numbers: Sequence[float], traits: Sequence[Traits]) -> str:
    middle = statistics.median(numbers)
    neutral = kind == "factor"
    if 4 * sum(abs(one - middle) > 0.02 * abs(middle - neutral) for one in numbers) <= len(numbers):
        if neutral and abs(middle - 1) < 1e-3:
            return f" of 1 {'+' if middle > 1 else '-'} {abs(middle - 1):.1g}"
        return f" of {middle:.4g}"
    if neutral and len({f"{one:.3g}" for one in numbers}) > 2 and (ratio := _ratio(numbers, traits)):
        return f" of {ratio}"
    return f" (from {min(numbers):.4g} to {max(numbers):.4g}, by the call)"


def _ratio(numbers: Sequence[float], traits: Sequence[Traits]) -> str:
    """The sizes or options whose quotient the factor is in every call."""
    shared = [key for key in traits[0] if all(key in one for one in traits)] if traits else []
    columns = {"1": np.ones(len(numbers))} | {
        key.name: np.array([one[key] for one in traits], float)
        for key in shared
        if key.kind in ("size", "option", "total")
    }
    with np.errstate(all="ignore"):
        for (above, top), (below, bottom) in itertools.permutations(columns.items(), 2):
            if np.mean(np.isclose(top / bottom, numbers, rtol=1e-3, atol=0)) > 0.9:
                return above if below == "1" else f"{above} / {below}"
        for name, column in list(columns.items())[1:]:
            for form, parts in (("{0} / {1:.4g}", column / numbers), ("{1:.4g} / {0}", column * numbers)):
                if np.mean(np.isclose(parts, np.median(parts), rtol=1e-3, atol=0)) > 0.9:
                    return form.format(name, np.median(parts))
    return ""


def _by_slice(got: Floats, right: Expected, indices: tuple[Array, ...]) -> Iterator[str]:
    """A factor or an offset of its own for each channel, say, fitted to the wrong elements."""
    rank = len(indices)
    slices = {(0,): "batch item", (1,): "channel", (0, 1): "plane", (0, *range(2, rank)): "pixel"}
    slices = (slices if rank > 3 else dict(list(slices.items())[: rank - 1])) | {
        tuple(range(rank - 1)): "row" if rank > 2 else "batch item"
    }
    error = got - right.value
    if rank < 2 or not np.isfinite(error).all():
        return
    slack = right.bound + SINGLE.unit * np.abs(got) + SINGLE.min_normal
    for axes, name in slices.items():
        coordinates = [indices[axis] for axis in axes]
        flat = np.ravel_multi_index(coordinates, [one.max() + 1 for one in coordinates])
        _, owner = np.unique(flat, return_inverse=True)
        if len(np.unique(right.value)) < 2 * (owner.max() + 1) + 2:
            continue
        for kind, basis in (("factor", right.value), ("offset", np.ones(got.shape))):
            fitted = np.bincount(owner, error * basis / slack**2) / np.bincount(owner, (basis / slack) ** 2)
            if np.mean(np.abs(error - fitted[owner] * basis) <= np.abs(error) / 50) > 0.95:
                yield f"a constant {kind} in each {name}"


def _one_value(got: Floats, value: Floats) -> Iterator[Pattern]:
    if not np.isfinite(got).any():
        kind = "NaN" if np.isnan(got).all() else "an infinity" if np.isinf(got).all() else ""
        yield Pattern("what", "NaN or an infinity wherever it is wrong", _ONE_VALUE - 1)
        yield from [Pattern("what", f"{kind} wherever it is wrong", _ONE_VALUE)] * bool(kind)
    elif not got.any():
        yield Pattern("what", "zero wherever it is wrong", _ONE_VALUE)
    elif (got == got[0]).all():
        yield Pattern("what", f"{got[0]:.7g} wherever it is wrong", _ONE_VALUE * (got.size > 1))
    if not np.isfinite(value).any():
        yield Pattern(
            "what", "a number where NaN or an infinity is right", _VAGUE * bool(np.isfinite(got).all())
        )


def _neighbours(got: Floats, right: Expected) -> Iterator[Pattern]:
    """Of a result that must be exact, as a cast's."""
    given, value = got.astype(right.dtype), right.value.astype(right.dtype)
    if right.bound.any() or value.dtype.kind in "biu" or (np.nextafter(value, given) != given).any():
        return
    yield Pattern("what", "rounded to the wrong neighbour wherever it is wrong", _SCALED)
    for side, holds in (("toward", abs(got) < abs(right.value)), ("away from", abs(got) > abs(right.value))):
        if holds.all():
            yield Pattern("what", f"rounded {side} zero wherever it is wrong", _SCALED + 1)


def _sides(got: Floats, value: Floats) -> Iterator[Pattern]:
    bits = min(len(np.unique(value[:64])), _VAGUE) / 2
    for text, holds in (("too low", got < value), ("too high", got > value)):
        if holds.all():
            yield Pattern("what", f"{text} wherever it is wrong", bits)


def _precision(got: Floats, expected: Expected, wrong: Mask, weight: float) -> Iterator[Pattern]:
    kept = np.isfinite(expected.value) & np.isfinite(expected.bound)
    error, value = np.abs(got - expected.value)[kept], expected.value[kept]
    is_widespread = 4 * wrong.sum() >= np.count_nonzero(value)
    if not is_widespread or not error.max(initial=0) < np.abs(value).max(initial=0) * 2.0**-_LEAST_BITS:
        return
    bits = float(np.log2(np.linalg.norm(value) / np.linalg.norm(error)))
    text = "small errors throughout: precision of about {} bits"
    yield Pattern("what", text, _VAGUE * weight, bits, lambda numbers, _: f"{statistics.median(numbers):.0f}")
