"""What an error looks like, for when no known mistake reproduces it."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from conformance.arrays import Array, Floats, Mask
from conformance.bounds import Expected
from conformance.bounds.profile import SINGLE
from conformance.judge.compare import compare
from conformance.judge.measure import measure, wrong_elements

# Fewer distinct wrong values fit some rearrangement or factor by chance.
_ENOUGH_VALUES = 4
# Errors are said to keep to a region if scattered ones would do so less often than this.
_CHANCE = 0.01
# A pattern that fewer of a port's wrong outputs show tells of their inputs, and not of the mistake.
_LEAST_SHARE = 0.25
_WIDEST_BORDER = 3
_WIDEST_VECTOR = 32
_LEAST_BITS = 6
_SAMPLE = 1 << 17
_TAILS = {0: "only after the first batch item", 1: "only in the last channels"}
_IMAGE_TAILS = {-1: "only in the last columns", -2: "only in the last rows"}


@dataclass(frozen=True)
class Pattern:
    """Something that is true of one output's errors."""

    text: str
    chance: float = 0.0  # that scattered errors would show it too
    bits: float | None = None  # for low precision, whose text has a place for it

    @property
    def kind(self) -> str:
        """A constant factor is one pattern, whatever its value in each output."""
        return self.text.partition(" of ")[0] if self.text.startswith("a constant") else self.text

    @property
    def least_share(self) -> float:
        """Any mistake looks like low precision in the few outputs where it hardly shows."""
        return _LEAST_SHARE if self.bits is None else 2 * _LEAST_SHARE


def patterns_of(actual: Array, expected: Expected) -> list[Pattern]:
    """The most telling first."""
    with np.errstate(all="ignore"):
        expected = compare(actual, expected).limits
        wrong = wrong_elements(actual, expected)
        if not wrong.any():
            return []
        got = actual.astype(np.float64)
        chance = 0.0 if _is_telling(got[wrong]) else 1.0
        exact = [*_rearrangements(actual, expected, wrong), *_scalings(got, expected)]
        exact = exact or list(_by_channel(got, expected, wrong))
        return [
            *(Pattern(text, chance) for text in exact),
            *_regions(wrong, expected),
            *map(Pattern, _kinds(got[wrong], expected.value[wrong])),
            *_precision(got, expected, wrong, chance),
        ]


def descriptions(outputs: Sequence[Sequence[Pattern]]) -> list[str]:
    """A text or none for each output. A pattern that large outputs prove also describes the small ones."""
    texts = [""] * len(outputs)
    while True:
        left = [found for found, text in zip(outputs, texts, strict=True) if not text]
        seen = [one for found in left for one in found]
        shown = Counter(one.kind for one in seen)
        proofs = Counter(
            one.kind
            for one in seen
            if one.chance * len(outputs) < _CHANCE and shown[one.kind] >= one.least_share * len(left)
        )
        if not proofs:
            return texts
        ((best, _),) = proofs.most_common(1)
        bits = statistics.median([one.bits or 0 for one in seen if one.kind == best])
        for place, found in enumerate(outputs):
            texts[place] = texts[place] or next(
                (one.text.format(bits) for one in found if one.kind == best), ""
            )


def _is_telling(wrong_values: Array) -> bool:
    return np.unique(wrong_values[np.isfinite(wrong_values)][:1000]).size >= _ENOUGH_VALUES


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
            is_telling = _is_telling(actual[here][wrong[here]])
            if is_telling and _is_right(actual[here], expected.moved(itemgetter(there))):
                yield f"a shift by one {unit}"


def _along(axes: tuple[int, ...], part: slice, dimensions: int) -> tuple[slice, ...]:
    chosen = {axis % dimensions for axis in axes}
    return tuple(part if axis in chosen else slice(None) for axis in range(dimensions))


def _scalings(got: Floats, expected: Expected) -> Iterator[str]:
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
        yield f"a constant factor of {factor:.4g}" if abs(factor - 1) > 1e-3 else _near_one(factor)
    best = np.argmin(bound + rounding)
    offset, doubt_of_offset = got[best] - value[best], bound[best] + rounding[best]
    if abs(offset) > 2 * doubt_of_offset and holds(value + offset, bound + doubt_of_offset):
        yield f"a constant offset of {offset:.3g}"


def _by_channel(got: Floats, expected: Expected, wrong: Mask) -> Iterator[str]:
    """The first channel that is wrong, and the last, must each show it."""
    if got.ndim < 3 or got[:, 0].size < _ENOUGH_VALUES:
        return
    parts = (np.s_[:, channel] for channel in np.flatnonzero(_wrong_channels(wrong))[[0, -1]])
    first, last = (
        {Pattern(text).kind for text in _scalings(got[part], expected.moved(itemgetter(part)))}
        for part in parts
    )
    yield from (f"{kind} in each channel" for kind in sorted(first & last))


def _wrong_channels(wrong: Mask) -> Mask:
    return np.asarray(wrong.any(axis=(0, *range(2, wrong.ndim))))


def _near_one(factor: float) -> str:
    return f"a constant factor of 1 {'+' if factor > 1 else '-'} {abs(factor - 1):.1g}"


def _regions(wrong: Mask, expected: Expected) -> Iterator[Pattern]:
    # A wrong place tends to be wrong in every channel, so it counts once.
    places = int((wrong.any(axis=1) if wrong.ndim > 1 else wrong).sum())
    tails = (_TAILS if wrong.ndim > 1 else {}) | (_IMAGE_TAILS if wrong.ndim > 3 else {})
    for axis, text in tails.items():
        others = tuple(other for other in range(wrong.ndim) if other != axis % wrong.ndim)
        size, first = wrong.shape[axis], int(wrong.any(axis=others).argmax())
        trials = int(wrong.any(axis=0).sum()) if axis == 1 else places
        if first and (axis == 0 or 2 * first >= size):
            yield Pattern(text, (1 - first / size) ** trials)
    if wrong.ndim > 2 and not (channels := _wrong_channels(wrong)).all():
        text = "only after the first channel" if channels[1:].all() else "only in some of the channels"
        yield Pattern(text, float(np.mean(channels)) ** places)
    tail = wrong.size - int(wrong.argmax())
    if tail < _WIDEST_VECTOR:
        yield Pattern("only in the last few elements, as from a vector's tail", (tail / wrong.size) ** places)
    if expected.locations is not None:
        reach = np.maximum(np.abs(expected.locations[..., 0]), np.abs(expected.locations[..., 1]))
        nearest = reach[wrong].min()
        if nearest > 1:
            yield Pattern("only outside the image", np.mean(reach > 1) ** places)
        if nearest >= 0.5:
            yield Pattern("only at the border, or outside the image", np.mean(reach >= nearest) ** places)
    elif wrong.ndim > 3:
        plane = np.asarray(wrong.reshape(-1, *wrong.shape[-2:]).any(axis=0))
        inners = (plane[width:-width, width:-width] for width in range(1, _WIDEST_BORDER + 1))
        if (inner := next((inner for inner in inners if not inner.any()), None)) is not None:
            yield Pattern("only at the border", (1 - inner.size / plane.size) ** plane.sum())


def _kinds(got: Floats, value: Floats) -> Iterator[str]:
    if not np.isfinite(value).any():
        yield "only where NaN or an infinity is expected"
    if not np.isfinite(got).any():
        yield "NaN or an infinity wherever it is wrong"
    if not got.any() and value.all():
        yield "zero wherever it is wrong"


def _precision(got: Floats, expected: Expected, wrong: Mask, chance: float) -> Iterator[Pattern]:
    kept = np.isfinite(expected.value) & np.isfinite(expected.bound)
    error, value = np.abs(got - expected.value)[kept], expected.value[kept]
    is_widespread = 4 * wrong.sum() >= np.count_nonzero(value)
    if not is_widespread or not error.max(initial=0) < np.abs(value).max(initial=0) * 2.0**-_LEAST_BITS:
        return
    bits = float(np.log2(np.linalg.norm(value) / np.linalg.norm(error)))
    yield Pattern("small errors throughout: precision of about {:.0f} bits", chance, bits)
