"""The shortcuts for large tensors give what the plain rules give."""

import tracemalloc

import numpy as np
import pytest

from conformance.bounds import FLOAT32, Bounded, Expected, affine, blocks
from conformance.bounds.profile import SINGLE, parse_profile
from conformance.judge.compare import Heading, verdict
from conformance.judge.measure import CHUNK, measure
from conformance.primitives import convolution as patches
from conformance.spec import Call

FLOAT = np.dtype(np.float32)


def convolution(change):
    random = np.random.default_rng(0)
    shapes = {"x": (2, 3, 70, 75), "weights": (12, 3, 3, 3)}
    shapes |= dict.fromkeys(["biases", "scales", "rolling_mean", "rolling_variance"], (12,))
    tensors = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    tensors["rolling_variance"] = np.abs(tensors["rolling_variance"]) + 0.1
    for name, (index, value) in change.items():
        tensors[name][index] = value
    inputs = tuple(tensors.pop(name) for name in ("x", "weights", "biases"))
    return Call("convolutional", inputs, {**tensors, "padding": 1, "activation": "leaky"})


def assert_same(first, second):
    assert first.terms == second.terms
    for name in ("bound", "magnitude"):
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), rtol=1e-7)
    alike = (first.value == second.value) | (np.isnan(first.value) & np.isnan(second.value))
    with np.errstate(invalid="ignore"):
        assert (alike | (np.abs(first.value - second.value) <= 1e-7 * first.bound)).all()


@pytest.mark.parametrize("profile", ["float32", "ftz", "float16", "bfloat16", "tf32+winograd"])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"scales": (0, 0), "biases": (slice(0, 3), 0), "rolling_mean": (slice(2, 4), 0)},
        {"weights": (5, 0)},
        {"weights": (5, 1e37)},
        {"weights": ((5, 0, 0, 0), np.inf)},
        {"scales": (5, 1e38)},
        {"rolling_variance": (5, -1)},
    ],
    ids=["plain", "zero constants", "zero filter", "overflow", "infinity", "huge gain", "NaN gain"],
)
def test_a_large_convolution_is_bounded_as_a_small_one_is(monkeypatch, profile, change):
    call = convolution(change)
    quick = call.expect(parse_profile(profile))["output"]
    for module, limit in [
        (affine, "BLOCK_ELEMENTS"),
        (blocks, "BLOCK_ELEMENTS"),
        (patches, "_BAND_POSITIONS"),
    ]:
        monkeypatch.setattr(module, limit, 1 << 30)
    assert_same(quick, call.expect(parse_profile(profile))["output"])


def test_a_shortcut_in_blocks_meets_sources_with_fewer_and_more_channels(monkeypatch):
    random = np.random.default_rng(0)
    inputs = tuple(random.standard_normal((1, depth, 90, 90), np.float32) for depth in (12, 5, 20))
    call = Call("shortcut", inputs, {"alpha": 0.3, "activation": "leaky"})
    quick = call.expect()["output"]
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 1 << 30)
    assert_same(quick, call.expect()["output"])


def test_zeros_beside_normal_numbers_stay_exact_under_flush_to_zero():
    x = Bounded.of(np.float32([0, 1, 1e-40]), FLOAT32.flushing())
    assert (x.radius > 0).tolist() == [False, False, True]


@pytest.mark.parametrize("seed", range(5))
def test_the_largest_errors_are_found_in_whichever_chunk(seed):
    random = np.random.default_rng(seed)
    value = random.uniform(0.1, 4, 8 * CHUNK)
    actual = (value + 1e-5 * random.standard_normal(value.size)).astype(np.float32)
    error = np.abs(actual - value)
    found = measure(actual, Expected(value, 1e-3 * value, FLOAT))
    assert found.max_abs_error == error.max()
    assert found.max_rel_error == (error / value).max()
    assert found.max_mixed_error == (error / (value + 1)).max()
    assert found.max_ulp == (error / SINGLE.spacing(value)).max()


def test_one_element_in_any_chunk_keeps_a_bound_from_being_wholly_vacuous():
    value, bound = np.ones(3 * CHUNK), np.full(3 * CHUNK, 2.0)

    def judged():
        row = verdict(Heading("case", "op", "port"), value.astype(FLOAT), Expected(value, bound, FLOAT))
        return row.vacuous, row.status

    assert judged() == (3 * CHUNK, "unspecified")
    bound[CHUNK] = 0.5
    assert judged() == (3 * CHUNK - 1, "pass")


def test_a_verdict_takes_far_less_memory_than_its_tensor():
    value = np.random.default_rng(0).uniform(1, 2, 4_000_000)
    actual, expected = value.astype(np.float32), Expected(value, 1e-6 * value, FLOAT, magnitude=value)
    tracemalloc.start()
    row = verdict(Heading("case", "op", "backend"), actual, expected)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert row.status == "pass"
    assert peak < actual.nbytes / 4
