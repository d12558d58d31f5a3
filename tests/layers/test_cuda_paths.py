"""Where `pjreddie-gpu` departs from `pjreddie`. The values are worked out from the CUDA source."""

import numpy as np
import pytest

from conformance.frameworks.darknet import parse_network
from conformance.spec import Call
from conformance.spec.case import Case

GPU = "pjreddie-gpu"


def floats(values, *shape):
    return np.array(values, np.float32).reshape(shape)


def on_both(op, *inputs, output="output", **options):
    calls = (Call(op, inputs, options, dialect) for dialect in ("pjreddie", GPU))
    return [call.expect()[output].value.ravel().tolist() for call in calls]


def last_layer(sections, dialect, channels=2):
    network = parse_network(f"[net]\nchannels={channels}\nheight=2\nwidth=3\n{sections}", dialect)
    return network.layers[-1], " ".join(message for _, message in network.warnings)


def test_l2norm_keeps_a_zero_vector():
    cpu, gpu = on_both("l2norm", floats([0, 3, 0, 4], 1, 2, 1, 2))
    assert np.isnan(cpu[::2]).all()
    assert gpu == pytest.approx([0, 0.6, 0, 0.8])


def test_connected_clamps_its_delta_before_the_activation():
    inputs = (
        floats([0], 1, 1),
        floats([1] * 4, 4, 1),
        floats([0] * 4, 4),
        floats([8, -8, 0.5, np.nan], 1, 4, 1, 1),
    )
    cpu, gpu = on_both("connected_backward", *inputs, output="bias_updates")
    assert cpu[:3] == [2, -2, 0.125]
    assert gpu == [0.25, -0.25, 0.125, -0.25]


def test_binary_binarises_the_weights_and_xnor_takes_zero_as_positive():
    inputs = floats([0, 10], 1, 2, 1, 1), floats([1, -3], 1, 2, 1, 1), floats([0], 1)
    assert on_both("convolutional", *inputs, activation="linear", binary=True) == [[-30], [-20]]
    assert on_both("convolutional", *inputs, activation="linear", xnor=True) == [[-4], [0]]
    (cpu, cpu_warning), (gpu, gpu_warning) = (
        last_layer("[conv]\nbinary=1", one) for one in ("pjreddie", GPU)
    )
    assert "binary" not in cpu.options and "no effect" in cpu_warning
    assert gpu.options["binary"] and not gpu_warning


@pytest.mark.parametrize(("op", "ignores"), [("rnn", True), ("crnn", False)])
def test_only_rnn_ignores_its_shortcut(op, ignores):
    call = Case(op, {"time_steps": 3, "shape": (1, 1, 2, 2)}).call()
    with_it, without = (on_both(op, *call.inputs, **call.given, shortcut=flag) for flag in (True, False))
    assert with_it[0] != without[0]
    assert (with_it[1] == without[1]) == ignores
    assert ("no effect" in last_layer(f"[{op}]\nshortcut=1", GPU)[1]) == ignores


def test_a_spatial_softmax_has_a_value_only_over_one_channel():
    section = "[softmax]\nspatial=1"
    assert last_layer(section, "pjreddie")[0].refusal is None
    assert "overwrite one another" in last_layer(section, GPU)[0].refusal
    alone, _ = last_layer(section, GPU, channels=1)
    assert (alone.refusal, alone.options["groups"]) == (None, 6)


@pytest.mark.parametrize(
    ("dialect", "verdict"), [("pjreddie", "conforms"), ("alexeyab", "conforms"), (GPU, "fails")]
)
def test_an_l2norm_that_divides_by_zero_fails_only_as_the_gpu_dialect(gate, port, dialect, verdict):
    source = f"DIALECT = {dialect!r}\ndef l2norm(x): return x / np.sqrt((x * x).sum(1, keepdims=True))"
    assert gate(port(source), selection="l2norm and zero_vector", causes=False).verdict == verdict
