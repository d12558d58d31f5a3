"""What each layer of a run should be, given that run's own earlier outputs.

A layer whose inputs are all at hand has its op's own bound. Where the run left layers out, their bounds are
carried along for as long as that says something; beyond that the tolerance is statistical.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, Expected, Profile
from conformance.bounds.profile import HALF, SINGLE
from conformance.darknet import NETWORK_INPUT, Layer, Network
from conformance.networks.graph import SHOW_THEIR_STATE, Weights, carried, expect_layer, sources_of, walk
from conformance.networks.spread import RUNS, perturbed, statistical_tolerance

# A carried bound is used while its RMS is at most this part of the signal's. It grows tenfold or more with
# each convolution, so the next would already hide the other darknet's epsilon.
_USEFUL_BOUND = 1e-3
_JUMPING_ACTIVATIONS = ("stair",)

Basis = Literal["own", "carried", "statistical"]


@dataclass(frozen=True)
class Expectation:
    layer: Layer
    actual: Array  # as float32
    expected: Expected | None  # None when there can be no verdict; `obstacle` says why
    basis: Basis
    obstacle: str = ""


@dataclass(frozen=True)
class _Known:
    """What is known of one layer's output in the run."""

    value: Array | Bounded  # an array is exact, unless `is_bounded` is off
    runs: tuple[Array, ...] = ()  # where it was left out: what other correct runs might have had
    is_bounded: bool = True
    obstacle: str = ""  # against a statistical verdict on what follows
    is_missing: bool = False


def expectations(
    network: Network,
    weights: Weights,
    x: Array,
    profile: Profile,
    own: Mapping[int, Array],
    broken: Collection[int] = (),
) -> Iterator[Callable[[], Expectation]]:
    """One for each layer in `own`, which has their shapes. `broken` layers gave an output of no use.

    No later layer waits for these calls, so they may be made in any order, or side by side.
    """
    needed = _needed(network, own.keys())
    random = np.random.default_rng(0)
    found: list[Callable[[], Expectation]] = []

    def from_own_inputs(layer: Layer, inputs: list[_Known], actual: Array, stored: Array) -> Expectation:
        values = [one.value for one in inputs]
        state = stored if layer.type in SHOW_THEIR_STATE else None
        expected = expect_layer(network, layer, values, weights[layer.index], profile, state)
        # The wider bound costs more, and most runs do not need it. Moving data commutes with rounding.
        if _exceeds(actual, expected) and expected.bound.any():
            expected = expect_layer(
                network, layer, unrounded(layer, values), weights[layer.index], profile, state
            )
        return Expectation(layer, actual, _allowing_storage(expected, stored), "own")

    def unrounded(layer: Layer, values: list[Array | Bounded]) -> list[Array | Bounded]:
        """A run that works in float64, or fuses layers, may have read more digits than it showed."""
        return [
            value
            if source == NETWORK_INPUT or isinstance(value, Bounded)
            else _before_rounding(value, profile)
            for source, value in zip(sources_of(network, layer), values, strict=True)
        ]

    def step(layer: Layer, inputs: list[_Known]) -> _Known:
        if layer.index in broken or layer.index not in needed:
            unknown = np.zeros((len(x), *layer.result_shape), np.float32)
            return _Known(unknown, (), False, f"it depends on layer {layer.index}, whose output is unusable")

        is_direct = not any(one.is_missing for one in inputs)
        if layer.index in own and is_direct and all(one.is_bounded for one in inputs):
            stored = own[layer.index]
            actual, known = _as_stored(stored, profile)
            found.append(partial(from_own_inputs, layer, inputs, actual, stored))
            return known

        def expect(values: list[Array | Bounded]) -> Expected:
            return expect_layer(network, layer, values, weights[layer.index], profile)

        def reruns() -> Iterator[Expected]:
            for run in range(RUNS):
                yield expect([one.runs[run] if one.runs else one.value for one in inputs])

        central = expect([one.value for one in inputs])
        if central.bound.any() and not all(one.is_missing for one in inputs):
            central = expect(unrounded(layer, [one.value for one in inputs]))
        is_uncertain = any(one.runs or not one.is_bounded for one in inputs)
        is_bounded = all(one.is_bounded for one in inputs) and (is_direct or _is_useful(central))
        obstacle = next((one.obstacle for one in inputs if one.obstacle), "")
        if is_uncertain:
            obstacle = obstacle or _obstacle(layer, central)
        if layer.index not in own:
            if not is_uncertain and not central.bound.any() and not central.alternatives:
                return _Known(central.rounded())
            results = reruns() if is_uncertain else (central for _ in range(RUNS))
            runs = tuple(perturbed(layer, result, profile, random) for result in results)
            value = carried(central, profile) if is_bounded else central.rounded()
            return _Known(value, runs, is_bounded, obstacle or _obstacle(layer, central), is_missing=True)

        stored = own[layer.index]
        actual, known = _as_stored(stored, profile)
        if is_bounded:
            found.append(partial(Expectation, layer, actual, _allowing_storage(central, stored), "carried"))
        elif obstacle:
            found.append(partial(Expectation, layer, actual, None, "statistical", obstacle))
        else:
            tolerance = statistical_tolerance(
                central.value, [(result, perturbed(layer, result, profile, random)) for result in reruns()]
            )
            expected = _allowing_storage(Expected(central.value, tolerance, central.dtype), stored)
            found.append(partial(Expectation, layer, actual, expected, "statistical"))
        return known

    for _ in walk(network, _Known(x), step):
        yield from found
        found.clear()


def _needed(network: Network, given: Collection[int]) -> set[int]:
    needed = set(given)
    for layer in reversed(network.layers):
        if layer.index in needed:
            needed.update(sources_of(network, layer))
    return needed


def _is_useful(expected: Expected) -> bool:
    specified = np.isfinite(expected.bound) & np.isfinite(expected.value)
    if not specified.any():
        return bool(np.isfinite(expected.bound).any())
    bound, value = expected.bound[specified], expected.value[specified]
    return bool(np.linalg.norm(bound) <= _USEFUL_BOUND * np.linalg.norm(value))


def _obstacle(layer: Layer, expected: Expected) -> str:
    """A few reruns say nothing of a jump that rounding crosses once in a while."""
    if layer.options.get("xnor") or layer.options.get("activation") in _JUMPING_ACTIVATIONS:
        return f"layers are missing around layer {layer.index}, where a rounding can cause a jump"
    if np.isinf(expected.bound).any():
        return f"layers are missing around layer {layer.index}, which has unspecified elements"
    return ""


@np.errstate(all="ignore")
def _exceeds(actual: Array, expected: Expected) -> bool:
    error = actual - expected.value
    return bool((np.abs(error, out=error) > expected.bound).any())


@np.errstate(all="ignore")
def _before_rounding(shown: Array, profile: Profile) -> Bounded:
    half_ulp = np.spacing(np.abs(shown)).astype(np.float64) / 2
    return Bounded.of(shown, profile).widened(np.where(np.isfinite(half_ulp) & (shown != 0), half_ulp, 0.0))


def _storage_error(size: Array, stored: Array) -> Array:
    kept = HALF if stored.dtype == np.float16 else SINGLE
    with np.errstate(invalid="ignore"):
        error = np.where(size > kept.max, np.inf, kept.unit * size + kept.min_subnormal)
    return np.where(np.isfinite(size), error, 0.0)


@np.errstate(all="ignore")  # a dump may hold anything, signalling NaNs too
def _as_stored(stored: Array, profile: Profile) -> tuple[Array, _Known]:
    """An output kept in another type than float32 is not quite what the next layer read."""
    actual = stored.astype(np.float32, copy=False)
    if stored.dtype == np.float32 or (stored.dtype == np.float64 and np.array_equal(actual, stored, True)):
        return actual, _Known(actual)
    error = _storage_error(np.abs(actual, dtype=np.float64), stored)
    # An infinity in float16 may stand for any large number.
    value = Bounded.of(actual, profile).widened(error).unspecified(np.isinf(actual))
    signs = np.random.default_rng(0).uniform(-1, 1, (RUNS, *actual.shape))
    return actual, _Known(value, tuple((actual + signs * error).astype(np.float32)))


def _allowing_storage(expected: Expected, stored: Array) -> Expected:
    if stored.dtype != np.float16:
        return expected

    def widened(value: Array, bound: Array) -> Array:
        return bound + _storage_error(np.abs(value) + bound, stored)

    return replace(
        expected,
        bound=widened(expected.value, expected.bound),
        alternatives=tuple((value, widened(value, bound)) for value, bound in expected.alternatives),
        magnitude=None,
    )
