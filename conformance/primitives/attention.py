"""softmax(scale · q·kᵀ + mask) · v, whole or online, a block of queries at a time."""

import math
from collections.abc import Iterator

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, Profile
from conformance.bounds.profile import SINGLE
from conformance.bounds.sums import DIVISION_ROUNDINGS, summation_error
from conformance.primitives.softmax import EXP_ROUNDINGS, GAP_ROUNDINGS, flushed

_BLOCK_SCORES = 1 << 16
_LEAST_ROWS = 32
_LARGEST_TERM = 1e100  # so that the square of a mask's lowest number is finite
_LOST = 10.0  # a weight that may rise by e to this has lost its row
# The scale's rounding, its root's, and the products with q, with k and with log₂e.
_SCALINGS = 6


def attention(
    query: Bounded,
    key: Bounded,
    value: Bounded,
    scale: float,
    mask: Array | None = None,
    reach: int | None = None,
) -> Bounded:
    """The leading axes broadcast. A boolean `mask` says which keys count, and any other is added.

    With `reach`, query i sees the keys up to i + reach, so 0 is causal. A query that sees none gives zeros.
    """
    rows, keys = query.shape[-2], key.shape[-2]
    batch = np.broadcast_shapes(*(one.shape[:-2] for one in (query, key, value, mask) if one is not None))
    result = np.zeros((2, math.prod(batch), rows, value.shape[-1]))
    masks = None if mask is None else np.broadcast_to(mask, (*(batch or (1,)), rows, keys))
    step = max(_BLOCK_SCORES // max(keys, 1), _LEAST_ROWS)
    for heads, index in _head_groups(batch or (1,), step // max(rows, 1)) if result.size and keys else ():
        q, k, v = (_heads(one, batch or (1,), index) for one in (query, key, value))
        # A kernel may skip what is masked, so a NaN or an infinity there may or may not show.
        is_open = _is_lost(q, -1) | _is_lost(k, (-2, -1)) | _is_lost(v, -2)
        q, k, v = (_finite(one) for one in (q, k, v))
        operands = _Keys(k, v)
        for top in range(0, rows, step):
            block = slice(top, min(top + step, rows))
            seen = keys if reach is None else min(max(block.stop + reach, 1), keys)
            bias = None if masks is None else _bias(masks[..., block, :seen][index])
            if reach is not None:
                is_ahead = np.arange(seen) > np.arange(block.start, block.stop)[:, None] + reach
                bias = np.where(is_ahead, -np.inf, 0.0 if bias is None else bias)
            result[:, heads, block] = operands.attend(q[:, block], scale, bias, seen)
        result[1, heads] = np.where(is_open | np.isnan(result[:, heads]).any(0), np.inf, result[1, heads])
    output, radius = result.reshape(2, *batch, rows, value.shape[-1])
    return Bounded(output, radius, np.nan_to_num(np.abs(output)), query.profile)


def _head_groups(batch: tuple[int, ...], count: int) -> Iterator[tuple[slice, tuple[Array, ...]]]:
    heads, step = math.prod(batch), max(count, 1)
    for start in range(0, heads, step):
        yield slice(start, start + step), np.unravel_index(np.arange(start, min(start + step, heads)), batch)


def _heads(x: Bounded, batch: tuple[int, ...], index: tuple[Array, ...]) -> Bounded:
    return x.moved(lambda array: np.broadcast_to(array, batch + array.shape[-2:])[index]).settled()


def _is_lost(x: Bounded, axes: int | tuple[int, ...]) -> Array:
    return np.asarray((~np.isfinite(x.value) | np.isinf(x.radius)).any(axes, keepdims=True))


def _finite(x: Bounded) -> Bounded:
    return x.moved(lambda array: np.where(np.isfinite(array), array, 0.0))


def _bias(mask: Array) -> Floats:
    return np.where(mask, 0.0, -np.inf) if mask.dtype == bool else mask.astype(np.float64)


def _narrow(profile: Profile, roundings: float) -> float:
    """Scores and weights may be rounded to the format that matrix products take."""
    return profile.multiplicand.growth(roundings) if profile.multiplicand.bits < SINGLE.bits else 0.0


class _Keys:
    """The keys and values of a few heads, as [heads, keys, features], and what every block needs of them."""

    def __init__(self, key: Bounded, value: Bounded) -> None:
        self.profile, self.power = key.profile, 2 if key.profile.is_typical else 1
        self.key, self.value = key, value
        self.key_sizes = ((key.magnitude + key.radius) ** self.power).mT
        self.key_errors = None if key.is_exact else (key.radius**self.power).mT
        self.is_value_exact = value.is_exact
        self.sizes, self.squares = value.magnitude + value.radius, value.value**2
        self.highest = self.sizes.max(1, keepdims=True)
        underflow = max(
            self.profile.multiplicand.min_subnormal, self.profile.underflow, flushed(self.profile)
        )
        lost = self.sizes.sum(1, keepdims=True)
        if self.profile.is_typical:
            lost = np.sqrt(self.squares.sum(1, keepdims=True) + value.value.sum(1, keepdims=True) ** 2) / 2
        self.underflow, self.lost_weights = underflow, underflow * lost

    def attend(self, query: Bounded, scale: float, bias: Floats | None, seen: int) -> tuple[Floats, Floats]:
        scores = (query.value * scale) @ self.key.value[:, :seen].mT
        gap = scores.copy() if bias is None else scores + bias
        top = gap.max(-1, keepdims=True)
        is_blind = top == -np.inf
        gap -= np.where(is_blind, 0.0, top)
        weights = np.exp(gap)
        total = np.where(is_blind, 1.0, weights.sum(-1, keepdims=True))
        output = weights @ self.value.value[:, :seen] / total
        shift = self._shift(query, scale, scores, gap, bias)
        moved = self._moved(weights, total, gap, shift, output)
        # Whatever the weights are, the output stays among the values.
        moved = np.fmin(moved, self.highest + np.abs(output))
        radius = self.profile.joint(moved, self._own(weights, total, output)) + self.profile.underflow
        return output, np.where(is_blind, 0.0, radius)

    def _shift(
        self, query: Bounded, scale: float, scores: Floats, gap: Floats, bias: Floats | None
    ) -> Floats:
        """How far the logarithm of each weight may be off. Typical errors add up as squares."""
        profile, power, seen = self.profile, self.power, scores.shape[-1]
        summed = profile.accumulator.growth(query.shape[-1]) ** power
        products = summed + profile.working.growth(_SCALINGS) ** power + _narrow(profile, 2) ** power
        sizes = (abs(scale) * query.magnitude) ** power
        # The scaled query may underflow in 16 bits.
        errors = (abs(scale) * query.radius + profile.underflow) ** power
        shift = (products * sizes + errors) @ self.key_sizes[..., :seen]
        if self.key_errors is not None:
            shift += sizes @ self.key_errors[..., :seen]
        # The score may be stored as the product, scaled, and masked.
        stored = (
            profile.working.growth(3) ** power + _narrow(profile, 2 if profile.is_typical else 4) ** power
        )
        terms = [(scores, stored + summed * profile.is_typical)]
        if bias is not None:
            terms.append((np.where(bias == -np.inf, 0.0, bias.clip(-_LARGEST_TERM, _LARGEST_TERM)), stored))
        subtracted = profile.steps(GAP_ROUNDINGS, 0.25 if profile.is_typical else 1) ** power
        for term, factor in [*terms, (gap.clip(-1000, 0), subtracted)]:
            shift += factor * (term * term if profile.is_typical else np.abs(term))
        # An online softmax takes an exponential for the weight, and one for each later maximum.
        shift += profile.working.growth(EXP_ROUNDINGS * (2 if profile.is_typical else seen)) ** power
        return np.sqrt(shift, out=shift) if profile.is_typical else shift

    def _moved(self, weights: Floats, total: Floats, gap: Floats, shift: Floats, output: Floats) -> Floats:
        """A weight's error moves the output by its share of the way to that weight's value."""
        is_typical = self.profile.is_typical
        if not is_typical and shift.max() > 0.1:
            # A common factor cancels, so the largest weight may be taken for exact.
            top = gap.argmax(-1, keepdims=True)
            shift = shift + np.take_along_axis(shift, top, -1)
            np.put_along_axis(shift, top, 0.0, -1)
        if (largest := shift.max()) <= 0.1:
            change = weights * shift * math.exp(largest)
        else:
            times = 2 if is_typical else 1  # twice the typical error is still common
            raised = np.exp(np.minimum(gap + times * shift, _LOST)) / times
            change = np.where(shift < 1, weights * np.expm1(times * shift) / times, raised)
        if is_typical:
            change *= change
        seen, changed = gap.shape[-1], change.sum(-1, keepdims=True)
        spread = change @ self.squares[:, :seen] - 2 * output * (change @ self.value.value[:, :seen])
        spread = np.maximum(spread + changed * output**2, 0)
        if is_typical:
            return np.sqrt(spread) / total
        # Σ a·|v − o| by the Cauchy–Schwarz inequality, over the least that the weights may add up to.
        return np.sqrt(changed * spread) / np.maximum(total - changed, math.exp(-0.1))

    def _own(self, weights: Floats, total: Floats, output: Floats) -> Floats:
        """Of the second product, with its weights rounded, and of the sum that it is divided by."""
        profile, seen, size = self.profile, weights.shape[-1], np.abs(output)
        mass = weights @ self.sizes[:, :seen] / total
        # Each key may also rescale both sums.
        summed = 2 * summation_error(weights, total, -1, profile) / total
        summed = profile.joint(summed, profile.working.growth(DIVISION_ROUNDINGS + 2))
        # A weight as the exponential, as a share and in a partial sum; the sum, its reciprocal, the result.
        rounded = _narrow(profile, 2) * mass + profile.steps(0, 1) * mass
        carried: Floats | float = (
            0.0 if self.is_value_exact else weights @ self.value.radius[:, :seen] / total
        )
        if profile.is_typical:
            independent = np.sqrt((weights * weights) @ self.squares[:, :seen]) / total
            rounded = _narrow(profile, 2) * independent
            carried = carried * np.hypot(independent, size) / np.maximum(mass, profile.underflow)
        # Equal weights round alike, and then their error is the whole row's.
        shared = profile.joint(_narrow(profile, 1), profile.steps(0, 3), seen * self.underflow / 2) * size
        return profile.joint(summed * profile.joint(mass, size), rounded, shared, carried, self.lost_weights)


def repeat_heads(x: Bounded, heads: int) -> Bounded:
    """For grouped queries: each head of [..., heads, keys, features] serves a run of the queries' heads."""
    return x.moved(lambda array: array.repeat(heads // x.shape[-3], -3))
