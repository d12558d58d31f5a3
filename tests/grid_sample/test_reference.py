"""The `grid_sample` reference at the edges. The values are those that torch 2.13 gives."""

import numpy as np
import pytest

from conformance.bounds.profile import parse_profile
from conformance.errors import InputError
from conformance.jobs.strength.alternatives.grid_sample_variants import CORRECT
from conformance.judge.measure import wrong_elements
from conformance.spec import Call
from conformance.spec.draw import Draw

ROW = (10, 20, 40, 80)
INF, NAN = np.inf, np.nan


def tensors(x, row, dtype=np.float32):
    return np.array(row, dtype).reshape(1, 1, 1, -1), np.array([x, 0], dtype).reshape(1, 1, 1, 2)


def sample(x, row=ROW, dtype=np.float32, **options):
    return Call("grid_sample", tensors(x, row, dtype), options).expect()["output"]


def slope(x, row=ROW, **options):
    inputs = (*tensors(x, row), np.ones((1, 1, 1, 1), np.float32))
    expected = Call("grid_sample_backward", inputs, options).expect()["grad_grid"]
    return expected.moved(lambda array: array[:, :, :, :1])


def accepted(expected, *candidates):
    outputs = {value: np.full(expected.value.shape, value, expected.dtype) for value in candidates}
    return [value for value, output in outputs.items() if not wrong_elements(output, expected).any()]


@pytest.mark.parametrize(
    ("mode", "padding_mode", "values"),
    [
        ("bilinear", "zeros", [5, 40, 20, 0, 0]),
        ("bilinear", "border", [10, 80, 80, 80, 80]),
        ("bilinear", "reflection", [10, 80, 80, 60, 30]),
        ("nearest", "zeros", [10, 0, 0, 0, 0]),
        ("bicubic", "zeros", [4.0625, 43.75, 19.53125, -7.5, 0]),
        ("bicubic", "border", [9.0625, 83.75, 81.40625, 80, 80]),
    ],
)
def test_values_at_and_past_the_edge(mode, padding_mode, values):
    for x, value in zip([-1, 1, 1.125, 1.5, 2], values, strict=True):
        expected = sample(x, mode=mode, padding_mode=padding_mode)
        assert accepted(expected, value - 0.01, value, value + 0.01) == [value]


@pytest.mark.parametrize(
    ("x", "row", "options", "value"),
    [
        (3.5, ROW, {"padding_mode": "reflection"}, 15),
        (-3.5, ROW, {"padding_mode": "reflection"}, 60),
        (1.5, ROW, {"padding_mode": "reflection", "mode": "nearest"}, 40),
        (-0.5, ROW, {"mode": "nearest"}, 10),
        (1, (10, 20, 40), {"mode": "nearest"}, 40),
        (0.5, (10,), {}, 7.5),
        (1e30, (10,), {"align_corners": True}, 10),
        (0, (10,), {"align_corners": True, "padding_mode": "reflection"}, 10),
        (-2, (80, 40, 20, 10), {"align_corners": True}, 0),
        (1e10, ROW, {"padding_mode": "border"}, 80),
        (-5, (INF, 2, 3), {}, 0),
    ],
)
def test_mirrors_ties_and_single_pixels(x, row, options, value):
    assert accepted(sample(x, row, **options), 0, 7.5, 10, 15, 20, 40, 60, 80, NAN) == [value]


def test_an_inexact_tie_takes_either_neighbour_and_nothing_between():
    assert accepted(sample(1 / 3, (10, 20, 40), mode="nearest"), 10, 20, 30, 40) == [20, 40]
    assert accepted(sample(0.99999994, mode="nearest"), 0, 40, 80) == [0, 80]
    assert accepted(sample(0.99999994, dtype=np.float64, mode="nearest"), 0, 40, 80) == [80]
    assert accepted(sample(0.99999, mode="nearest"), 0, 40, 80) == [80]


def test_an_exact_kink_has_torchs_slope_and_an_inexact_one_either():
    assert accepted(slope(-1, align_corners=True), 0, 15) == [15]
    assert accepted(slope(1, align_corners=True), -120, 0, 60) == [-120]
    for padding_mode in ("border", "reflection"):
        assert accepted(slope(1, align_corners=True, padding_mode=padding_mode), -120, -60, 0, 60) == [0]
    assert accepted(slope(1 / 3, align_corners=True), 0, 30, 45, 60) == [30, 60]
    assert accepted(slope(0.3, mode="nearest"), 0, 1e-30) == [0]


def test_a_pixel_that_is_not_finite_reaches_only_the_points_that_read_it():
    row = (1, INF, 3, 4)
    assert accepted(sample(-0.5, row), 1, -INF, INF, NAN) == [INF, NAN]
    assert accepted(sample(-0.5, (1, NAN, 3, 4)), 1, INF, NAN) == [NAN]
    assert accepted(sample(0.5, row), 3.5, INF, NAN) == [3.5]
    assert np.isinf(sample(-0.75, row).bound).all()  # under a zero weight


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (NAN, {"padding_mode": "border"}),
        (INF, {"mode": "nearest"}),
        (1e10, {}),
        (1e10, {"padding_mode": "border", "mode": "bicubic"}),
        (3e38, {"padding_mode": "border"}),
        (100000.3, {"padding_mode": "reflection"}),
    ],
)
def test_unspecified_points(x, options):
    assert np.isinf(sample(x, **options).bound).all()
    assert np.isinf(slope(x, **options).bound).all()


def test_disputed_points():
    for options, disputed, agreed in [
        ({"mode": "nearest", "padding_mode": "reflection"}, 1.5, 1.6),
        ({"mode": "bicubic", "padding_mode": "border"}, 1.125, 1),
        ({"padding_mode": "border"}, 1e7, 1e5),
    ]:
        assert sample(disputed, **options).disputed.all()
        assert not sample(agreed, **options).disputed.any()
    assert slope(1, align_corners=True).disputed.all()
    assert not slope(0.9, align_corners=True).disputed.any()


def test_the_bound_grows_with_the_local_slope_and_not_with_the_width_alone():
    flat, striped = sample(0.7003, [1] * 1000), sample(0.7003, [1, -1] * 500)
    assert flat.bound.item() < 3e-6
    assert 1e-4 < striped.bound.item() < 1e-3


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("width", [7, 4099])
def test_half_arithmetic_passes_only_under_its_profile(mode, width):
    draw = Draw("half")
    inputs = draw.values("normal", (1, 2, 5, width)), draw.values("normal", (1, 8, 8, 2))
    call = Call("grid_sample", inputs, {"mode": mode, "padding_mode": "border"})
    output = CORRECT["lerps"].grid_sample(*(x.astype(np.float16) for x in inputs), **call.keywords)
    assert wrong_elements(output.astype(np.float32), call.expect()["output"]).any()
    in_half = call.expect(parse_profile("float16"))["output"]
    assert not wrong_elements(output.astype(np.float32), in_half).any()
    assert np.isfinite(in_half.bound).all() == (width == 7)


@pytest.mark.parametrize(
    ("image", "grid", "mode", "cause"),
    [
        ((1, 1, 0, 3), (1, 2, 2, 2), "bilinear", "empty spatial axis"),
        ((2, 1, 3, 3), (1, 2, 2, 2), "bilinear", "does not fit"),
        ((1, 1, 3, 3), (1, 2, 2, 3), "bilinear", "does not fit"),
        ((1, 1, 3, 3, 3), (1, 2, 2, 2, 3), "bicubic", "only 4-D"),
    ],
)
def test_shapes_that_torch_refuses_are_refused(image, grid, mode, cause):
    with pytest.raises(InputError, match=cause):
        Call(
            "grid_sample", (np.zeros(image, np.float32), np.zeros(grid, np.float32)), {"mode": mode}
        ).expect()
