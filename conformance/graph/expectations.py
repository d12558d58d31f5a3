"""What each layer of a run should be, given that run's own earlier outputs.

A layer whose inputs are all at hand has its op's own bound. Where the run left layers out, their bounds are
carried along for as long as that says something, and the second test rests on emulated runs.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, Expected, Profile
from conformance.bounds.profile import FLOAT32, HALF, PEAK, SINGLE
from conformance.frameworks.darknet import NETWORK_INPUT, Layer, Network
from conformance.frameworks.darknet.graph import SHOW_THEIR_STATE, Weights, carried, expect_layer, sources_of, walk
from conformance.graph.emulation import RUNS, calibrated, perturbed, rounded_at_random

# A carried bound is used while its RMS is at most this part of the signal's. It grows tenfold or more with
# each convolution, so the next would already hide the other darknet's epsilon.
_USEFUL_BOUND = 1e-3
_JUMPING_ACTIVATIONS = ("stair",)

_SINGLE = np.dtype(np.float32)

Basis = Literal["own", "carried", "statistical"]


@dataclass(frozen=True)
class Expectation:
    layer: Layer
    actual: Array  # as float32
    expected: Expected | None  # None when there can be no verdict; `obstacle` says why
    basis: Basis
    obstacle: str = ""
    stored: np.dtype[np.generic] = _SINGLE  # the type that the run gave it in
    overflow: str = ""  # in a missing layer before it


@dataclass(frozen=True)
class _Known:
    """What is known of one layer's output in the run."""

    value: Array | Bounded  # an array is exact, unless `is_bounded` is off
    runs: tuple[Array, ...] = ()  # where it was left out: what other correct runs might have had
    is_bounded: bool = True
    obstacle: str = ""  # against a statistical verdict on what follows
    is_missing: bool = False
    typical: Floats | None = None  # the radius of those runs
    overflow: str = ""

    def typically(self, profile: Profile) -> Array | Bounded:
        if self.typical is None:
            return self.value
        return Bounded.of(0.0, profile).like(_estimate(self.value), self.typical)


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
        is_slack = profile.is_slack or any(one.runs for one in inputs) or stored.dtype == np.float16

        def expect(values: list[Array | Bounded]) -> Expected:
            return expect_layer(network, layer, values, weights[layer.index], profile, state)

        expected = expect(values)
        # The wider bound costs more, and most runs do not need it. Moving data commutes with rounding.
        if (is_slack or _exceeds(actual, expected)) and expected.bound.any():
            expected = expect(unrounded(layer, values))
        expected = replace(_allowing_storage(expected, stored), slack=is_slack)
        return Expectation(layer, actual, expected, "own", stored=stored.dtype)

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

        def expect(values: list[Array | Bounded], under: Profile = profile) -> Expected:
            return expect_layer(network, layer, values, weights[layer.index], under)

        def rerun(run: int) -> Floats:
            values = [one.runs[run] if one.runs else one.value for one in inputs]
            constants = rounded_at_random(weights[layer.index], profile, random)
            return expect_layer(network, layer, values, constants, FLOAT32.without_overflow()).value

        is_uncertain = any(one.runs or not one.is_bounded for one in inputs)
        values = [one.typically(profile) for one in inputs]
        central = estimate = expect(values, profile.typical())
        if is_bounded := all(one.is_bounded for one in inputs):
            central = expect([one.value for one in inputs])
            if layer.index not in own and not (is_uncertain or central.bound.any() or central.alternatives):
                return _Known(central.rounded())
            if central.bound.any() and not all(one.is_missing for one in inputs):
                central = expect(unrounded(layer, [one.value for one in inputs]))
            is_bounded = is_direct or _is_useful(central)
        obstacle = next((one.obstacle for one in inputs if one.obstacle), "")
        if is_uncertain or layer.index not in own:
            obstacle = obstacle or _obstacle(layer, estimate)
        # The runs carry what came before, so the layer's own error is taken on exact inputs.
        alone = expect([_estimate(one.value) for one in inputs], profile.typical()).bound
        runs = tuple(perturbed(rerun(run), alone, random) for run in range(RUNS))
        typical = calibrated(estimate.bound, central.value, runs)
        overflow = next((one.overflow for one in inputs if one.overflow), "")
        if layer.index not in own:
            largest = np.abs(central.value).max(where=np.isfinite(central.value), initial=0)
            if largest > profile.storage.max and not overflow:
                overflow = (
                    f"overflow: layer {layer.index} reaches {largest:,.6g}, beyond the range of the profile"
                )
            value = carried(central, profile) if is_bounded else central.rounded()
            return _Known(
                value, runs, is_bounded, obstacle, is_missing=True, typical=typical, overflow=overflow
            )
        stored = own[layer.index]
        actual, known = _as_stored(stored, profile)
        if obstacle and not is_bounded:
            found.append(partial(Expectation, layer, actual, None, "statistical", obstacle))
            return known
        typical = np.maximum(typical, alone)
        expected = replace(central, typical=None if obstacle else partial(np.asarray, typical), slack=True)
        if not is_bounded:
            expected = replace(
                expected, bound=PEAK * typical, alternatives=(), magnitude=None, profile=profile
            )
        basis: Basis = "carried" if is_bounded else "statistical"
        expected = _allowing_storage(expected, stored)
        found.append(partial(Expectation, layer, actual, expected, basis, "", stored.dtype, overflow))
        return known

    for _ in walk(network, _Known(x), step):
        yield from found
        found.clear()


def _estimate(value: Array | Bounded) -> Array:
    with np.errstate(all="ignore"):
        return value.value.astype(np.float32) if isinstance(value, Bounded) else value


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
    value = Bounded.of(shown, profile)
    half_ulp = np.where(value.magnitude > 0, profile.storage.spacing(value.magnitude) / 2, 0.0)
    return replace(value, radius=np.maximum(value.radius, half_ulp))


def _storage_error(size: Array, stored: Array) -> Array:
    kept = HALF if stored.dtype == np.float16 else SINGLE
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(size), kept.unit * size + kept.min_subnormal, 0.0)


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
    return (
        expected.widened(partial(_storage_error, stored=stored)) if stored.dtype == np.float16 else expected
    )
