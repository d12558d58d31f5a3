"""Many points, and images so wide that a 16-bit coordinate is uncertain by pixels."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest

from conformance import assert_conforms, reference
from conformance.bounds.profile import PROFILES
from conformance.jobs.strength.alternatives.grid_sample_variants import CORRECT
from conformance.judge.measure import wrong_elements
from conformance.primitives.grid_sample import blocks
from conformance.spec import Call
from conformance.spec.case import Case

MODES, PADDINGS = ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"]


@pytest.mark.parametrize("op", ["grid_sample", "grid_sample_backward"])
@pytest.mark.parametrize("profile", ["float32", "float16"])
@pytest.mark.parametrize("mode", MODES)
def test_blocks_change_no_value_and_no_bound(monkeypatch, op, profile, mode):
    settings = {"shape": (2, 2, 5, 300), "output": (9, 11), "points": "near-ties", "mode": mode}
    call = Case(op, settings).call()
    call.inputs[0][1, 1, 2, ::7] = np.inf
    call.inputs[1][:, :3] = 0.1234  # the first block has no tie
    whole = call.expect(PROFILES[profile])
    monkeypatch.setattr(blocks, "BLOCK_SAMPLES", 1)
    for name, pieced in call.expect(PROFILES[profile]).items():
        for field in ("value", "bound", "disputed"):
            np.testing.assert_allclose(getattr(pieced, field), getattr(whole[name], field), 1e-9, 1e-14)
        for one, other in ((pieced, whole[name]), (whole[name], pieced)):
            assert not any(wrong_elements(value, other).any() for value, _ in one.alternatives)


def test_memory_does_not_follow_the_taps(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SAMPLES", 1 << 10)
    call = Case("grid_sample", {"shape": (1, 8, 64, 64), "output": (128, 128)}).call()
    tracemalloc.start()
    output = call.expect()["output"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * output.value.nbytes


def wide_call(width, mode, padding_mode):
    """Slow waves above zero, sampled where a 16-bit coordinate is a pixel or more off."""
    image = 3 + np.sin(np.arange(width) / 50) + np.arange(6)[:, None] / 9
    grid = np.random.default_rng(0).uniform(-0.6, 1.05, (1, 1, 400, 2))
    inputs = image[None, None].astype(np.float32), grid.astype(np.float32)
    return Call("grid_sample", inputs, {"mode": mode, "padding_mode": padding_mode})


@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize("mode", MODES)
def test_a_point_that_is_uncertain_by_pixels_is_held_to_the_pixels_in_reach(mode, padding_mode):
    call = wide_call(1920, mode, padding_mode)
    expected = call.expect(PROFILES["float16"])["output"]
    assert np.isfinite(expected.bound).all()
    for port in CORRECT.values():
        output = port.grid_sample(*(x.astype(np.float16) for x in call.inputs), **call.keywords)
        assert not wrong_elements(output.astype(np.float32), expected).any()
    assert wrong_elements(np.zeros_like(expected.value), expected).mean() > 0.5
    assert wrong_elements(expected.value[..., ::-1], expected).mean() > 0.05


@pytest.mark.parametrize("profile", ["float16", "bfloat16"])
def test_an_axis_that_the_format_cannot_number_keeps_its_values_and_fails_zeros(profile):
    call = wide_call({"float16": 3840, "bfloat16": 480}[profile], "bilinear", "border")
    expected = call.expect(PROFILES[profile])["output"]
    np.testing.assert_allclose(expected.value, call.expect()["output"].value)
    assert wrong_elements(np.zeros_like(expected.value), expected).mean() > 0.2
    assert np.isinf(expected.bound[0, 0, call.inputs[1][0, ..., 0] > 0.1]).all()


def test_a_pixel_that_is_not_finite_leaves_only_the_points_in_its_reach_unspecified():
    call = wide_call(1920, "bilinear", "border")
    call.inputs[0][..., 1480:1521] = np.nan
    distance = abs((call.inputs[1][..., 0] + 1) * 960 - 1500.5).ravel() - 20
    is_open = np.isinf(call.expect(PROFILES["float16"])["output"].bound).ravel()
    assert is_open[distance < 3].all()
    assert 0 < is_open.sum() <= (distance < 6).sum()


@pytest.mark.parametrize("mode", MODES)
def test_a_point_has_the_same_bound_alone_as_among_many(mode):
    call = wide_call(1920, mode, "reflection")
    image, grid = call.inputs
    image += np.random.default_rng(0).random(image.shape, np.float32)
    few, many = (
        Call(call.name, (image, points), call.given).expect(PROFILES["float16"])["output"].bound
        for points in (grid[:, :, :20], grid.repeat(5, axis=1))
    )
    np.testing.assert_array_equal(few, many[:, :, :1, :20])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_results_have_the_inputs_type(dtype):
    x, grid = np.array([[[[10, 20], [40, 80]]]], dtype), np.array([[[[0, 0], [0.25, -0.5]]]], dtype)
    output = reference("grid_sample", x, grid)
    gradients = reference("grid_sample_backward", x, grid, output)
    assert {one.dtype for one in (output, *gradients)} == {np.dtype(dtype)}
    assert_conforms("grid_sample", output, x, grid)
