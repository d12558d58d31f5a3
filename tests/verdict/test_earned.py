"""Exit 0 is earned: nothing that shows nothing gets it, and nothing right is refused."""

import os
import py_compile
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import InputError, assert_conforms, reference
from conformance.bounds.profile import parse_profile
from conformance.frameworks.goldens import built_in_references
from conformance.jobs.run.comparisons import judge_case
from conformance.jobs.run.gate import conclude
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import load_baselines
from conformance.spec.port import Outcome, Port
from conformance.spec.suite import load_cases

CASES = load_cases()
PROFILES = ["float32", "tf32", "float16", "float16-sums", "bfloat16", "float16+winograd", "bfloat16+ftz+fft"]
GARBAGE = {
    "zeros": np.zeros_like,
    "NaN": lambda y: np.full_like(y, np.nan if y.dtype.kind not in "iub" else 7),
    "noise": lambda y: (np.random.default_rng(y.size).standard_normal(y.shape) * 3 + 9).astype(y.dtype),
}
UPSAMPLE = """
def upsample(x, *, stride, scale):
    if stride < 0:
        raise NotImplementedError("no downsampling")
    return x.repeat(stride, 2).repeat(stride, 3) * np.float32(scale)
"""
FEW = "(1x2x1x5 or avgpool/defaults or logistic/defaults or l2norm/defaults) and not (+crossed or +big)"


def verdict_of(cases, profile, change, **fields):
    plan, profile = Plan(**fields), parse_profile(profile)
    port = Port("port.py", "1", profile=profile)
    judgements = {}
    for case in cases:
        with np.errstate(all="ignore"):
            outputs = {name: change(one.rounded()) for name, one in case.call().expect().items()}
        judgements[case.id] = judge_case(case, [(port, Outcome("ran", outputs))], built_in_references())
    baselines = load_baselines(plan.baseline_files(), {case.id for case in cases}, built_in=False)
    return conclude(plan, [port], judgements, cases, baselines, [])


@settings(max_examples=150)
@given(st.sampled_from(CASES), st.sampled_from(PROFILES), st.sampled_from(list(GARBAGE)))
def test_garbage_never_conforms(case, profile, garbage):
    if case.op not in (
        "null_weights",
        "find_weights",
    ):  # an empty array and a flag, which garbage leaves right
        assert not verdict_of([replace(case, has_golden=False)], profile, GARBAGE[garbage]).conforms


@settings(max_examples=60)
@given(
    st.sampled_from([case for case in CASES if case.op in ("convolutional", "upsample", "softmax", "yolo")]),
    st.sampled_from(PROFILES),
    st.sampled_from(list(GARBAGE)),
    st.sampled_from([1.001, 1.5, -1, 1e6]),
)
def test_garbage_never_conforms_under_a_recorded_baseline(tmp_path_factory, case, profile, garbage, factor):
    baseline, cases = tmp_path_factory.mktemp("baseline") / "known.toml", [replace(case, has_golden=False)]

    def wrong(y):
        return y * y.dtype.type(factor)

    assert verdict_of(cases, profile, wrong, write_baseline=baseline).verdict != "fails"
    assert verdict_of(cases, profile, wrong, baselines=[baseline]).verdict != "fails"
    assert not verdict_of(cases, profile, GARBAGE[garbage], baselines=[baseline]).conforms


def test_zeros_on_the_winograd_path_alone_fail_in_float16(gate, port):
    source = """
        import conformance as c
        PROFILE = "float16+winograd"
        def convolutional(x, weights, biases, *, padding, activation):
            y = c.reference("convolutional", x, weights, biases, padding=padding, activation=activation)
            return y * (weights.shape[2] != 3 or x.shape[1] < 64)
    """
    results = gate(port(source), selection="convolutional/padding:1+linear/ and normal", causes=False)
    assert results.verdict == "fails"
    assert all("statistical" in row.diagnosis for row in results.rows if row.status == "fail")


def test_an_op_that_is_only_declined_is_inconclusive_and_the_flag_settles_it(cli, port):
    source = port(UPSAMPLE + "def avgpool(x):\n    raise NotImplementedError('no forward')")
    done = cli("run", "-b", source, "-k", FEW, "-j", 1)
    assert done.returncode == 3
    (selection,) = re.findall(r'-k "(.*)"', done.stdout.splitlines()[-1])
    done = cli("run", "-b", source, "-k", selection, "-j", 1)
    assert done.returncode == 0
    assert re.fullmatch(r"port.py conforms on \d+ of \d+ cases of upsample.", done.stdout.splitlines()[-1])


def test_the_reference_beside_a_port_that_ran_nothing_is_no_evidence(gate, port):
    assert gate("numpy", port(UPSAMPLE), selection="avgpool/defaults").verdict == "inconclusive"


def test_any_callable_under_an_ops_name_runs(gate, port):
    source = (
        "from numpy import empty\n@np.vectorize\ndef logistic(x):\n    return x\nl2norm = np.zeros_like\n"
    )
    results = gate(port(source), selection=FEW + " or empty/", causes=False)
    assert {row.op for row in results.rows if row.status == "fail"} == {"logistic", "l2norm"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def max_pool(x): ...", "did you mean `maxpool`"),
        ("def convolution(x, weights, biases): ...", "did you mean `convolutional`"),
        ("def grid_sample(input, grid, *, padding='zeros'): ...", "did you mean `padding_mode`"),
        ("def activation(x, name): ...", "If it is a helper"),
        ("OPS = ['upsample', 'maxpool']", "OPS names `maxpool`, but the file has no such function"),
        ("OPS = {'max_pool': upsample}", "did you mean `maxpool`"),
    ],
)
def test_a_file_that_does_not_mean_what_it_says_is_refused(gate, port, source, message):
    with pytest.raises(InputError, match=message):
        gate(port(UPSAMPLE + source), selection=FEW)


@pytest.mark.parametrize(
    "source",
    [
        "def max_pool(x): ...\nhelper = max_pool",
        "def activation(x, name): ...\nOPS = ['upsample']",
        "OPS = {'upsample': lambda x, stride, scale, dialect: upsample(x, stride=stride, scale=scale)}",
    ],
)
def test_helpers_are_left_alone(gate, port, source):
    assert gate(port(UPSAMPLE + source), selection=FEW, profile=parse_profile("+winograd")).conforms


X = np.random.default_rng(0).standard_normal((1, 64, 6, 6), np.float32)
WEIGHTS, BIASES = np.random.default_rng(1).standard_normal((8, 64, 3, 3), np.float32), np.ones(8, np.float32)


@pytest.mark.parametrize("profile", ["winograd", "float16", "bfloat16", "float16-sums", "tf32"])
def test_a_dropped_channel_fails_where_the_bound_is_slack(profile):
    tensors, options = (X, WEIGHTS, BIASES), {"activation": "linear"}
    assert_conforms(
        "convolutional", reference("convolutional", *tensors, **options), *tensors, profile=profile, **options
    )
    wrong = reference("convolutional", X[:, :-1], WEIGHTS[:, :-1], BIASES, **options)
    with pytest.raises(AssertionError, match="does not conform"):
        assert_conforms("convolutional", wrong, *tensors, profile=profile, **options)


def test_a_very_long_float32_sum_does_not_hide_a_mistake():
    x = np.random.default_rng(0).standard_normal((1, 2, 1024, 1024), np.float32)
    assert_conforms("avgpool", x.mean((2, 3), keepdims=True), x)
    with pytest.raises(AssertionError, match="statistical"):
        assert_conforms("avgpool", x.mean((2, 3), keepdims=True) * np.float32(0), x)


@pytest.mark.parametrize("lost", [np.inf, np.nan, 65504])
def test_an_overflow_on_ones_own_data_fails_and_is_named(lost):
    x = np.full((1, 1, 2, 2), 300, np.float16)
    with pytest.raises(AssertionError, match="overflow: the exact result reaches 90,000"):
        assert_conforms("upsample", np.full_like(x, lost), x, stride=1, scale=300.0)


def test_inputs_that_are_all_nan_show_nothing_and_a_right_zero_is_right():
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_conforms("logistic", X * np.nan, X * np.nan)
    assert_conforms("activation", X * 0, -abs(X), activation="relu")


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_half_kernel_may_return_half_or_wider(dtype):
    x, grid = np.float16([[[[10, 20], [40, 80]]]]), np.float16([[[[0, 0], [0.25, -0.5]]]])
    assert_conforms("grid_sample", reference("grid_sample", x, grid).astype(dtype), x, grid)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ((X, WEIGHTS[:, :, :1], BIASES), "`weights` must be"),
        ((X.transpose(0, 2, 3, 1), WEIGHTS, BIASES), "`x` has 6 channels.*NHWC"),
        ((X, WEIGHTS, None), "`biases`"),
    ],
)
def test_a_misfit_names_its_argument(tensors, message):
    with pytest.raises(InputError, match=message):
        assert_conforms("convolutional", X, *tensors)


def test_a_dead_run_network_is_inconclusive_beside_a_right_function(gate, port):
    source = UPSAMPLE + "def run_network(cfg, weights, x):\n    raise NotImplementedError"
    assert gate(port(source), selection=FEW).verdict == "inconclusive"


def test_a_tuning_parameter_is_no_typo_and_dialect_reaches_a_function_of_any_keywords(gate, port):
    source = "def route(*sources, dialect, group_size=128, **rest):\n    return np.concatenate(sources, 1)"
    assert gate(port(source), selection="route/defaults/2x2x2x3+depths:33+subnormal").conforms


def test_noise_within_the_doubt_of_half_coordinates_is_inconclusive():
    random = np.random.default_rng(0)
    x, grid = (
        random.random((1, 1, 8, 1024)).astype("f2"),
        random.uniform(-0.9, 0.9, (1, 9, 9, 2)).astype("f2"),
    )
    assert_conforms("grid_sample", reference("grid_sample", x, grid), x, grid)
    with pytest.raises(AssertionError):
        assert_conforms("grid_sample", np.full((1, 1, 9, 9), 0.5, "f2"), x, grid)


def test_an_edit_within_the_same_second_is_seen(gate, port):
    verdicts = []
    for factor in (1, 2):
        path = port(f"def avgpool(x):\n    return {factor} * x.mean((2, 3), keepdims=True)")
        os.utime(path, (1e9, 1e9))
        if factor == 1:
            py_compile.compile(path)
        verdicts.append(gate(path, selection="avgpool/ and normal", causes=False).verdict)
    assert verdicts == ["conforms", "fails"]
