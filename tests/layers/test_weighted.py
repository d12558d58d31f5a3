"""The layers with weights: darknet's oddities, ports that must pass, and typical mistakes that must not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from conformance.judge.measure import wrong_elements
from conformance.spec import Call
from conformance.spec.case import Case
from conformance.spec.suite import load_cases

all_cases = cache(load_cases)


def floats(values, *shape):
    return np.array(values, np.float32).reshape(shape)


def convolution(x, weights, dialect="pjreddie", **options):
    inputs = (x, weights, np.zeros(len(weights), np.float32))
    return Call("convolutional", inputs, {"activation": "linear", **options}, dialect).expect()["output"]


def answer(call):
    return call.expect()["output"].rounded()


def fails(call, output):
    return wrong_elements(output, call.expect(own={"output": output})["output"]).any()


@pytest.mark.parametrize(
    ("dialect", "options", "expected"),
    [
        ("pjreddie", {"stride": 2}, [0, 1, 2, 3]),
        ("alexeyab", {"stride": 2}, [0, 2, 6, 8]),
        ("alexeyab", {"stride_y": 2}, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_a_pointwise_convolution_subsamples_only_by_the_forks_stride_across(dialect, options, expected):
    result = convolution(floats(range(9), 1, 1, 3, 3), floats([1], 1, 1, 1, 1), dialect, **options)
    assert result.value.ravel().tolist() == expected


def test_xnor_takes_zero_as_negative_and_the_forks_padding_is_unspecified():
    x, weights = floats([0, 5, 5, 5], 1, 1, 2, 2), floats([0, 2, 2, 4], 1, 1, 2, 2)
    original = convolution(x, weights, xnor=True, padding=1)
    assert (original.value[0, 0, 0, 0], original.value[0, 0, 1, 1]) == (-2, 8)
    assert np.isfinite(original.bound).all()
    assert np.isfinite(convolution(x, weights, "alexeyab", xnor=True, padding=1).bound).sum() == 1


def test_dilation_keeps_the_undilated_size_and_is_unspecified_without_matching_padding():
    x, weights = np.ones((1, 1, 10, 9), np.float32), np.ones((1, 1, 3, 3), np.float32)
    unpadded = convolution(x, weights, "alexeyab", dilation=2)
    assert unpadded.value.shape == (1, 1, 8, 7)
    assert np.isinf(unpadded.bound).all()
    assert convolution(x, weights, "alexeyab", dilation=2, padding=1).value[0, 0, 1, :3].tolist() == [4, 4, 6]


def folded(call):
    """The call with each batch norm folded into its weights and biases, in float32."""
    tensors = call.tensors
    for prefix in [name.removesuffix("scales") for name in tensors if name.endswith("scales")]:
        scales, mean, variance = (
            tensors.pop(prefix + part) for part in ("scales", "rolling_mean", "rolling_variance")
        )
        deviation = np.sqrt(variance) + 1e-6 if call.dialect == "pjreddie" else np.sqrt(variance + 1e-5)
        gain, weights = scales / deviation, tensors[prefix + "weights"]
        filters = 1 if call.name == "deconvolutional" else 0
        others = [axis for axis in range(weights.ndim) if axis != filters]
        tensors[prefix + "weights"] = weights * np.expand_dims(gain, others)
        tensors[prefix + "biases"] = tensors[prefix + "biases"] - mean * gain
    inputs = tuple(tensors.pop(name) for name in call.op.inputs)
    options = {name: value for name, value in call.given.items() if name in call.op.options}
    return replace(call, inputs=inputs, given=options | tensors)


@pytest.mark.parametrize(
    "op", ["convolutional", "deconvolutional", "connected", "rnn", "gru", "lstm", "crnn"]
)
def test_a_port_that_folds_batch_norm_passes(op):
    cases = [case for case in all_cases() if case.op == op and case.settings.get("batch_normalize")]
    # Folding a negative scale into a weight of exactly zero loses its sign under xnor.
    calls = [case.call() for case in cases if not {"train", "zeros"} & case.settings.keys()]
    assert calls
    assert not [call for call in calls if fails(call, answer(folded(call)))]


def sequence(op, **settings):
    shape = (2, 2, 3, 3) if op == "crnn" else (2, 5)
    return Case(op, {"time_steps": 3, "shape": shape, "output": 4, **settings}).call()


@pytest.mark.parametrize(
    ("op", "first", "second"),
    [("rnn", "self", "output"), ("gru", "wz", "wr"), ("lstm", "wi", "wf"), ("lstm", "uo", "ug")],
)
def test_swapped_sublayers_fail(op, first, second):
    call = sequence(op)
    names = (f"{first}_weights", f"{second}_weights")
    swapped = dict(zip(names, (call.given[name] for name in reversed(names)), strict=True))
    assert fails(call, answer(replace(call, given=call.given | swapped)))


@pytest.mark.parametrize("op", ["rnn", "gru", "lstm", "crnn"])
def test_a_lost_state_and_the_other_epsilon_fail(op):
    call = sequence(op, batch_normalize=True, variances="small")
    assert not fails(call, answer(call))
    assert fails(call, answer(replace(call, given=call.given | {"time_steps": 1})))
    assert fails(call, answer(replace(call, dialect="pjreddie-gpu")))


@pytest.mark.parametrize("op", ["gru", "lstm"])
def test_a_small_error_shows_at_the_end_of_a_long_sequence(op):
    call = sequence(op, time_steps=60, output=32)
    output = answer(call)
    assert not fails(call, output)
    output[-1, 0] += 1e-3
    assert fails(call, output)


def test_an_rnn_is_unspecified_once_its_bound_nears_the_signal():
    bound = sequence("rnn", time_steps=60, output=64, activation="leaky").expect()["output"].bound
    assert bound[:2].max() < 1e-3
    assert np.isinf(bound[-1]).all()
