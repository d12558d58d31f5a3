import numpy as np
import pytest

from conformance.bounds import FLOAT32
from conformance.bounds.profile import parse_profile
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.weights import weights_bytes
from conformance.graph.expectations import allowing_slack
from conformance.jobs.shrink.failure import failures
from conformance.judge.measure import wrong_elements
from conformance.spec import Call
from conformance.spec.case import Case
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import attempt, loaded


def outcome_of(backend, module, call):
    pytest.importorskip(module)
    spec = BackendSpec(backend)
    return attempt(loaded(spec), spec, call)


def test_what_opencv_refuses_is_a_skip_with_its_message():
    call = Case("softmax", {"groups": 2, "shape": (1, 4, 1, 1)}).call()
    outcome = outcome_of("opencv", "cv2", call)
    assert outcome.status == "skip"
    assert "Softmax from Darknet with groups != 1" in outcome.reason


def test_opencv_gives_the_layer_that_it_fuses_with_a_dropout(tmp_path):
    pytest.importorskip("cv2")
    cfg = tmp_path / "fused.cfg"
    cfg.write_text(
        "[net]\nchannels=1\nheight=2\nwidth=2\n"
        "[convolutional]\nfilters=2\nsize=1\nbatch_normalize=1\nactivation=linear\n"
        "[dropout]\n[upsample]\nstride=2\n"
    )
    call = load_cases([cfg])[-1].call()
    outputs = outcome_of("opencv", "cv2", call).outputs
    assert np.array_equal(outputs["0"], outputs["1"])
    assert not wrong_elements(outputs["0"], call.expect(parse_profile("tf32"))["0"]).any()  # epsilon apart


LEAKY = "[convolutional]\nfilters=2\nsize=1\nactivation=leaky\n"
JOINED = LEAKY.join(
    ["[net]\nchannels=1\nheight=2\nwidth=2\n", "", "[route]\nlayers=0\n", "[route]\nlayers=-1,1\n", ""]
)


def failing_layers(text):
    pytest.importorskip("cv2")
    network = parse_network(text)
    random = np.random.default_rng(0)
    arrays = [{name: random.normal(size=shape) for name, shape in one.parameters} for one in network.layers]
    files = (np.frombuffer(content, np.uint8) for content in (text.encode(), weights_bytes(network, arrays)))
    call = Call("network", (random.normal(size=(1, 1, 2, 2)).astype(np.float32), *files))
    outputs = outcome_of("opencv", "cv2", call).outputs
    expected = call.expect(FLOAT32.flushing(), outputs)
    assert len(outputs) == len(network.layers)
    return [name for name, output in outputs.items() if wrong_elements(output, expected[name]).any()]


def test_opencv_gives_the_layers_that_it_writes_straight_into_a_route():
    assert failing_layers(JOINED) == []


def test_a_fault_of_opencvs_optimised_run_alone_is_not_hidden(monkeypatch):
    opencv = pytest.importorskip("conformance.backends.opencv")
    right = opencv.forward

    def wrong_as_given(cfg, *arguments):
        return [output + (cfg == JOINED) for output in right(cfg, *arguments)]

    monkeypatch.setattr(opencv, "forward", wrong_as_given)
    assert failing_layers(JOINED) == ["5"]


def test_every_field_of_a_decoded_head_is_still_judged():
    call = Case(
        "yolo", {"classes": 2, "scale_x_y": 1.2, "shape": (2, 14, 3, 5), "dialect": "alexeyab"}
    ).call()
    outcome = outcome_of("opencv", "cv2", call)
    expected = allowing_slack(call.expect(), outcome)["output"]
    assert not wrong_elements(outcome.outputs["output"], expected).any()
    assert wrong_elements(outcome.outputs["output"] + np.float32(1e-5), expected).all()


def test_opencv_gives_a_networks_layers_but_for_its_heads():
    call = Case("network", {"snippet": "two_heads"}).call()
    outcome = outcome_of("opencv", "cv2", call)
    sections = [line for line in call.inputs[1].tobytes().decode().split() if line.startswith("[")][1:]
    assert list(outcome.outputs) == [str(index) for index, name in enumerate(sections) if name != "[yolo]"]


@pytest.mark.parametrize("op", ["to_bfloat16", "from_bfloat16", "to_float16", "from_float16"])
def test_onnxruntime_casts_rightly(op):
    call = Case(op, {}).call()
    outcome = outcome_of("onnxruntime", "onnxruntime", call)
    assert outcome.status == "ran"
    assert not list(failures(call, outcome, FLOAT32))


@pytest.mark.parametrize(("rows", "value"), [(128, 1), (130, 9984)])
def test_torch_in_float16_reads_before_a_plane_of_more_than_32768_pixels(rows, value):
    image, corner = np.ones((1, 1, rows, 256), np.float32), np.ones((1, 1, 1, 2), np.float32)
    call = Call("grid_sample", (image, corner), {"mode": "nearest", "align_corners": True})
    assert outcome_of("torch-half", "torch", call).outputs["output"].item() == value


def test_under_flush_to_zero_any_subnormal_may_win_a_window():
    x = np.array([-3e-39, 2e-39, -1.0, 1e-39], np.float32).reshape(1, 1, 2, 2)
    call = Call("maxpool", (x,), {"stride": 2, "padding": 0})
    first = x[..., :1, :1]
    assert not wrong_elements(first, call.expect(FLOAT32.flushing())["output"]).any()
    assert wrong_elements(first, call.expect()["output"]).all()


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        (
            "convolutional",
            {"shape": (2, 8, 9, 7), "filters": 8, "size": 3, "batch_normalize": True, "groups": 2},
        ),
        ("deconvolutional", {"shape": (1, 2, 3, 4), "filters": 3, "size": 3, "stride": 2}),
        ("maxpool", {"shape": (2, 4, 5, 6), "size": 2, "values": "negative"}),
        ("from_bfloat16", {}),
    ],
)
def test_ncnn_computes_rightly(op, settings):
    call = Case(op, settings).call()
    outcome = outcome_of("ncnn", "ncnn", call)
    assert outcome.status == "ran"
    assert not list(failures(call, outcome, FLOAT32.flushing()))
