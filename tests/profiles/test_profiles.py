from functools import cache

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from profiles.emulations import EMULATIONS, TORCH, emulate, rows_under

from conformance.bounds.profile import parse_profile
from conformance.bounds.transforms import winograd_gains, winograd_matrices
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.judge.compare import passes
from conformance.spec import OPS, Call
from conformance.spec.selection import select
from conformance.spec.suite import load_cases

LONG_SUM = "convolutional/padding:1+linear/1x512x4x5+filters:8+size:3+normal"
SHORT_SUM = "convolutional/padding:1+linear/1x3x4x5+filters:8+size:3+normal"
EXACT_SUM = "convolutional/padding:1+linear/1x3x4x5+filters:8+size:3+exact"
CASES_PER_OP = 2
PRODUCTS = {"torch.conv1d", "torch.conv2d", "torch.conv_transpose2d", "torch.matmul"}


@cache
def all_cases():
    """PyTorch's ops have real 16-bit kernels, which tests/pytorch runs, so only their products are here."""
    others = {name for name, op in OPS.items() if op.follows_type} - PRODUCTS
    return [case for case in load_cases() if case.op in TORCH.ops - others]


def only_row(name, profile, case_id):
    (case,) = select(all_cases(), case_id)
    call = case.call()
    (row,) = rows_under(profile, case, call, emulate(name, call))
    return row


def some_of_each_op(name):
    """Each emulation gets other cases. Casts and weight factories are the same under every profile."""
    random = np.random.default_rng(list(name.encode()))
    for op in sorted({case.op for case in all_cases()}):
        if "float16" not in op and "weights" not in op:
            own = [case for case in all_cases() if case.op == op]
            yield from (own[index] for index in random.permutation(len(own))[:CASES_PER_OP])


def assert_conform(name, cases):
    rows = []
    for case in cases:
        call = case.call()
        try:
            rows += rows_under(EMULATIONS[name][0], case, call, emulate(name, call))
        except NotImplementedError:
            continue
    assert [(row.case, row.warning) for row in rows if row.status in ("fail", "error") or row.warning] == []
    assert sum(row.status == "pass" for row in rows) > len(rows) / 2


@pytest.mark.parametrize("name", ["tf32", "tf32-truncating", "float16", "float16-sums", "bfloat16", "ftz"])
def test_narrow_arithmetic_conforms_to_its_own_profile(name):
    assert_conform(name, some_of_each_op(name))


@pytest.mark.parametrize("name", ["sequential", "winograd2", "winograd4", "nnpack", "fft"])
def test_another_way_to_convolve_conforms_to_its_own_profile(name):
    if name == "nnpack" and not torch.backends.nnpack.is_available():
        pytest.skip("torch has no NNPACK for this processor")
    assert_conform(name, select(all_cases(), "convolutional and size:3 and not (deconv or 512)")[::4])


@pytest.mark.parametrize(
    ("name", "case_id", "status", "advised"),
    [
        ("tf32", LONG_SUM, "pass", "tf32"),
        ("tf32", SHORT_SUM, "fail", "tf32"),
        ("tf32-truncating", SHORT_SUM, "fail", "tf32"),
        ("float16", SHORT_SUM, "fail", "float16"),
        ("bfloat16", SHORT_SUM, "fail", "bfloat16"),
        ("float16-sums", LONG_SUM, "fail", "float16-sums"),
    ],
)
def test_float32_finds_it_out_and_names_its_profile(name, case_id, status, advised):
    row = only_row(name, "float32", case_id)
    assert row.status == status
    assert row.warning.endswith(f'PROFILE = "{advised}" or give --profile {advised}')


@pytest.mark.parametrize(("name", "advised"), [("winograd2", "+winograd2"), ("fft", "+")])
def test_a_fast_convolution_is_pointed_to_the_tightest_profile_that_passes(name, advised):
    calls = [case.call() for case in select(all_cases(), "convolutional/padding:1+linear/ and size:3")[:30]]
    answers = []
    for call in calls:
        outputs = emulate(name, call)
        outputs["output"] *= np.float32(1 + 2**-23)  # F(2, 3) is exact on small integers
        wrong = [] if passes(outputs["output"], call.expect()["output"]) else ["output"]
        answers.append(Answer(call.name, lambda call=call: call, outputs, wrong))
    (text,) = {one["output"].text for one in diagnose(answers, parse_profile("float32")) if one}
    assert text.startswith(f"passes under float32{advised}")


def test_sums_kept_in_float16_fail_where_float32_sums_are_declared():
    assert only_row("float16-sums", "float16", LONG_SUM.replace("normal", "constant")).status == "fail"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda y: y * 1.0005,
        lambda y: y + 0.003,
        lambda y: y * np.linspace(0.999, 1.001, 8).reshape(-1, 1, 1),
        lambda y: y + np.sin(y) * 0.003,
        lambda y: y + (np.arange(y.size) == 7).reshape(y.shape) * 0.03,
    ],
    ids=["factor", "offset", "factor by channel", "smooth", "one element"],
)
def test_a_small_mistake_is_not_taken_for_rounding(mistake):
    (case,) = select(all_cases(), SHORT_SUM)
    call = case.call()
    output = mistake(call.expect()["output"].value).astype(np.float32)
    (row,) = rows_under("float32", case, call, {"output": output})
    assert (row.status, row.warning) == ("fail", "")
    assert 9 < row.effective_bits < 13


@pytest.mark.parametrize("tile", [2, 4, 6])
def test_the_matrices_behind_the_winograd_bound_correlate(tile):
    result, kernel, data = winograd_matrices(tile)
    taps, signal = np.array([3.0, -5.0, 7.0]), np.random.default_rng(0).normal(size=tile + 2)
    np.testing.assert_allclose(result @ (kernel @ taps * (data @ signal)), np.correlate(signal, taps))


def convolution_bound(profile, x, size=3, **options):
    weights = np.ones((1, 1, size, size), np.float32)
    call = Call("convolutional", (x, weights, np.zeros(1, np.float32)), {"activation": "linear", **options})
    return call.expect(parse_profile(profile))["output"].bound[0, 0]


@pytest.mark.parametrize("options", [{"size": 1}, {"size": 5}, {"stride": 2}])
def test_winograd_leaves_other_convolutions_exact(options):
    x = np.ones((1, 1, 9, 9), np.float32)
    assert not convolution_bound("winograd", x, **options).any()
    assert convolution_bound("winograd", x).all()


@pytest.mark.parametrize(
    ("profile", "side"), [("float32", 0), ("winograd2", 5), ("winograd", 13), ("fft", 21)]
)
def test_nan_may_spread_over_every_tile_that_can_hold_it(profile, side):
    x = np.ones((1, 1, 21, 21), np.float32)
    x[..., 10, 10] = np.nan
    assert np.isinf(convolution_bound(profile, x, padding=1)).sum() == side**2


def test_a_larger_winograd_tile_covers_the_smaller_ones():
    assert (np.diff([winograd_gains(tile) for tile in (2, 4, 6)], axis=0) > 0).all()
