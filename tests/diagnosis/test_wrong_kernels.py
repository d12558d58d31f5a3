"""Ports with mistakes that no catalogue lists: fitted constants, fast paths, size limits and state."""

import shlex
from collections import Counter
from functools import cache

import numpy as np
import pytest
from judging import rows_of
from ports import plain_layers

import conformance
from conformance.bounds import FLOAT32
from conformance.judge.causes.conditions import condition_for
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.judge.causes.traits import Trait
from conformance.report.findings import FAILING, find
from conformance.spec import Case
from conformance.spec.suite import load_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@cache
def suite(op):
    return [case for case in load_cases() if case.op == op]


def diagnosed(cases, kernel, **limits):
    """One for each wrong output. `kernel` takes a call and its right output, and returns its own."""
    answers = []
    for case in cases:
        call = case.call()
        outputs = {"output": kernel(call, call.expect()["output"].rounded())}
        wrong = [name for name, row in rows_of(call, outputs).items() if row.is_failure]
        answers.append(Answer(case.op, lambda call=call: call, outputs, wrong, case))
    found = zip(answers, diagnose(answers, FLOAT32, **limits), strict=True)
    diagnoses = [by_output.get(name) for answer, by_output in found for name in answer.wrong]
    assert diagnoses
    return diagnoses


def texts(diagnoses):
    return {one.text if one else "" for one in diagnoses}


def with_options(call, **options):
    return conformance.reference(call.name, *call.inputs, **{**call.given, **options})


def convolutions(**settings):
    return [
        Case("convolutional", {"shape": (1, channels, 5, 6), "filters": 4, "size": size, **settings})
        for channels in (3, 4, 8, 11, 16, 19, 24, 32, 35, 40, 48, 64)
        for size in (1, 3)
    ]


def findings(results):
    return [one for one in find(results) if one.kind in FAILING]


def test_an_epsilon_is_fitted():
    def kernel(call, right):
        x, scales, mean, variance = call.inputs[0], *(one[:, None, None] for one in call.inputs[1:])
        return (x - mean) / np.sqrt(variance + np.float32(1e-4)) * scales

    cases = [Case("batchnorm", {"shape": (1, channels, 4, 5)}) for channels in (8, 16, 33)]
    assert texts(diagnosed(cases, kernel)) == {"computes as if batch norm divided by sqrt(variance + 0.0001)"}


@pytest.mark.parametrize("other", ["linear", "tanh"])
def test_an_activation_is_dropped_or_swapped(other):
    found = diagnosed(convolutions(activation="leaky"), lambda call, _: with_options(call, activation=other))
    assert texts(found) == {f"computes as if activation were {other}"}


def test_another_mode_is_found_from_one_call():
    random = np.random.default_rng(0)
    x, grid = (random.uniform(-1, 1, shape).astype("f") for shape in [(1, 3, 8, 8), (1, 8, 8, 2)])
    nearest = conformance.reference("grid_sample", x, grid, mode="nearest")
    with pytest.raises(AssertionError, match="computes as if mode were nearest"):
        conformance.assert_conforms("grid_sample", nearest, x, grid, mode="bilinear")


def test_a_mistake_on_a_fast_path_comes_with_the_path():
    def kernel(call, right):
        x, weights, biases = call.inputs
        return right - biases[:, None, None] * (weights.shape[-1] == 1 and x.shape[1] % 8 == 0)

    (text,) = texts(diagnosed(convolutions(activation="linear"), kernel))
    assert "`biases` were zero; only with size=1 and channels of `x` a multiple of 8" in text


def test_passing_cases_veto_a_cause():
    def kernel(call, right):
        return np.where(np.isposinf(call.inputs[0]), np.float32("nan"), right)

    found = diagnosed([case for case in suite("activation") if "mish" in case.id], kernel)
    assert not any(one and one.cause for one in found)


def test_two_mistakes_in_one_output_are_both_named():
    def kernel(call, right):
        x, weights, biases = call.inputs
        options = {**call.given, "activation": "linear"}
        y = conformance.reference(call.name, x, weights[..., ::-1, ::-1], biases, **options)
        return np.maximum(y, y * np.float32(0.01))

    causes = Counter(one.cause for one in diagnosed(convolutions(activation="leaky"), kernel))
    assert causes.keys() == {"leaky-slope-torch", "conv-kernel-flipped and leaky-slope-torch"}


@pytest.mark.parametrize(
    ("ending", "words"),
    [(np.abs, "its absolute value"), (lambda y: np.minimum(y, 1), "clamped to at most 1")],
)
def test_a_near_variant_of_a_catalogued_mistake_is_recognised(ending, words):
    def kernel(call, right):
        x, weights, biases = call.inputs
        return ending(conformance.reference(call.name, x, weights[..., ::-1, ::-1], biases, **call.given))

    found = diagnosed(convolutions(activation="linear")[1::2], kernel)
    assert all(one.cause == "conv-kernel-flipped" and words in one.text for one in found)


def test_a_flushing_exp_gets_its_profile():
    x = np.zeros((1, 6, 4, 4), "f")
    x[:, 2] = np.linspace(-100, -80, 16).reshape(4, 4)
    options = {"classes": 1, "anchors": (30, 40), "net_height": 32, "net_width": 32}
    boxes, *others = conformance.reference("yolo_boxes", x, **options)
    boxes[boxes < np.finfo("f").tiny] = 0
    with pytest.raises(AssertionError, match=r"passes under float32\+ftz"):
        conformance.assert_conforms("yolo_boxes", (boxes, *others), x, **options)


def test_a_cause_from_small_calls_is_tried_on_large_ones_whole():
    def kernel(call, right):
        return plain_layers.maxpool(*call.inputs, size=3, stride=1, padding=2, fill=0)

    shapes = [(1, 2, 9, 9), (2, 3, 7, 8), (1, 1, 520, 520), (1, 1, 1300, 1300)]
    cases = [Case("maxpool", {"shape": shape, "size": 3, "stride": 1}) for shape in shapes]
    *tried, too_large = diagnosed(cases, kernel)
    assert {one.cause for one in tried} == {"pool-zero-pad"}
    assert not too_large.cause
    assert too_large.text.startswith("in the op's smaller failing calls: matches pool-zero-pad")


def test_a_search_without_time_only_describes():
    found = diagnosed(convolutions(activation="linear"), lambda _, right: 2 * right, seconds=-1)
    assert texts(found) == {"a constant factor of 2"}


@pytest.mark.parametrize(
    ("failing", "passing", "is_offered"), [(20, 0, True), (20, 20, False), (2, 0, False)]
)
def test_a_shared_option_is_offered_only_if_the_failures_follow_it(failing, passing, is_offered):
    shared, other = ({Trait("classes", "size"): value} for value in (3, 20))
    condition = condition_for([shared] * failing, [shared] * passing + [other] * 10)
    assert bool(condition) == is_offered


def test_the_size_at_which_failures_begin_is_found(gate, port):
    source = """
    def upsample(x, *, stride):
        if stride < 1: raise NotImplementedError
        y = x.repeat(stride, 2).repeat(stride, 3)
        y[:, 13:] = 0
        return y
    """
    suite_file = port("").with_name("wide.toml")
    suite_file.write_text('[[cases]]\nop = "upsample"\nshape = [1, 37, 3, 5]\nstride = 2\n')
    (found,) = findings(gate(port(source), suites=[suite_file], selection="1x37x3x5"))
    assert "from channel 13 on" in found.reason
    assert "only with channels of `x` > 13" in found.reason


def test_a_cache_by_shape_depends_on_earlier_calls_and_its_rerun_fails(gate, port):
    backend = port("""
    scales = {}
    def upsample(x, *, stride, scale):
        if stride < 1: raise NotImplementedError
        return x.repeat(stride, 2).repeat(stride, 3) * np.float32(scales.setdefault(x.shape, scale))
    """)
    (found,) = findings(gate(backend, selection="upsample/ and not big and not crossed"))
    assert found.reason.startswith("depends on earlier calls: ")
    assert "`scale`" in found.reason
    assert not found.example.cause
    words = shlex.split(found.example.rerun)
    selection = words[words.index("-k") + 1]
    assert len(selection.split(" or ")) == 2
    assert gate(backend, selection=selection).verdict == "fails"


def test_a_height_scaled_by_the_width_is_named():
    answers = []
    for case in suite("region_boxes"):
        call = case.call()
        outputs = {name: one.rounded() for name, one in call.expect().items()}
        rows, columns = call.inputs[0].shape[2:]
        outputs["boxes"][..., 3] *= np.float32(rows / columns)
        wrong = [name for name, row in rows_of(call, outputs).items() if row.is_failure]
        answers.append(Answer(case.op, case.call, outputs, wrong))
    assert {one.cause for found in diagnose(answers, FLOAT32) for one in found.values()} == {"region-axes"}


def test_an_exception_names_the_line_that_raised_it(gate, port):
    port("def pool(x):\n    raise KeyError(7)\n", name="kernels.py")
    backend = port("from kernels import pool\ndef avgpool(x):\n    return pool(x)\n")
    (found,) = findings(gate(backend, selection=suite("avgpool")[0].id))
    assert found.reason == "KeyError: 7 (port.py, line 6; raised in kernels.py, line 5)"


def test_a_condition_copes_with_calls_of_another_rank():
    batch, channels, axis = (Trait(name, "size") for name in ("batch", "channels", "axis 0"))
    failing = [{batch: size, channels: size} for size in range(2, 22)]
    assert condition_for(failing, [{axis: 3}, {batch: 2, channels: 0}] * 10)


def test_a_suspect_whose_bound_admits_anything_is_not_the_cause():
    """A constant row has no variance, so its norm may be any small number."""

    def inflated_variance(call, right):
        x = call.inputs[0].astype(np.float32)
        mean = x.mean(-1, keepdims=True)
        return ((x - mean) / np.sqrt(x.var(-1, keepdims=True) + mean**2)).astype(right.dtype)

    settings = {"shape": (1,), "values": "shifted", "dtype": "float16"}
    cases = [Case("torch.layer_norm", {**settings, "normalized_shape": (n,)}) for n in (520, 600, 700)]
    (text,) = texts(diagnosed(cases, inflated_variance))
    assert text and "repeated its first entry" not in text


def test_a_cast_that_rounds_twice_takes_the_wrong_neighbour():
    def twice(call, right):
        bits = call.inputs[0].view(np.uint32)
        return ((bits + 0x20) & 0xFFFFFFC0).view(np.float32).astype(np.float16)

    cases = [case for case in suite("to_float16") if case.id == "to_float16/defaults/near-ties"]
    assert texts(diagnosed(cases, twice)) == {"rounded to the wrong neighbour wherever it is wrong"}
