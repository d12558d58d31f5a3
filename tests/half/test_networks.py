"""`half` on darknet networks, its files, and the arithmetic under it."""

import json

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

from conformance.bounds.profile import PROFILES
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.graph import to_graph
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.frameworks.darknet.weights import write_weights
from conformance.jobs.half.emulator import computed
from conformance.jobs.half.ranges import narrowed
from conformance.jobs.half.run import read_subject

NET = "[net]\nwidth=2\nheight=2\nchannels=1\n"
CONV = "[convolutional]\nfilters=1\nsize=1\nactivation={}\n"
LINEAR, NORMED = CONV.format("linear"), CONV.format("linear") + "batch_normalize=1\n"


@pytest.fixture
def network(tmp_path):
    """The cfg, the weights from their values in the file's order, and an input of ones."""

    def write(layers, *values):
        cfg, weights, x = (tmp_path / name for name in ("net.cfg", "net.weights", "x.npy"))
        cfg.write_text(NET + layers)
        weights.write_bytes(np.int32([0, 2, 0, 0, 0]).tobytes() + np.float32(values).tobytes())
        np.save(x, np.ones((1, 1, 2, 2), np.float32))
        return cfg, weights, [x]

    return write


def test_the_command_names_the_layer_and_writes_its_files(cli, network, tmp_path):
    cfg, weights, (x,) = network(LINEAR * 4, 0, 300, 0, 300, 0, 1, 0, 2**-10)
    result = cli("half", cfg, weights, "--input", x, "--out", "out")
    assert result.returncode == 1
    (failure,) = (line for line in result.stdout.splitlines() if line.startswith("FAIL"))
    assert failure.startswith("FAIL layer 1 ([convolutional], line 9): its output reaches 90,000")
    table = pd.read_csv(tmp_path / "out" / "half.csv")
    assert list(table["status"]) == ["in range", "breaks", "follows", "follows"]
    assert table["output_headroom"][1] == pytest.approx(65504 / 90000)
    page = (tmp_path / "out" / "half.html").read_text("utf-8")
    assert page.partition('id="nodes"')[2].partition('class="badge ')[2].startswith('fail">breaks')

    found = json.loads(cli("half", cfg, weights, "--input", x, "--out", "out", "--json").stdout)
    assert (found["overflow"], found["keep_float32"]) == (["1"], ["1", "2", "3"])
    assert cli("half", cfg, weights).returncode == 3
    assert "`conformance half`" in cli("weights", weights, "--cfg", cfg).stdout

    (tmp_path / "out" / "half.csv").write_text("mine")
    assert cli("half", cfg, weights, "--input", x, "--out", "out").returncode == 2
    assert (tmp_path / "out" / "half.csv").read_text() == "mine"


@pytest.mark.parametrize(("activation", "verdict"), [("leaky", "fails"), ("tanh", "conforms")])
def test_a_sum_is_stored_before_its_activation(half, network, activation, verdict):
    assert half(*network(LINEAR + CONV.format(activation), 0, 300, 0, -300))["verdict"] == verdict


def test_a_detector_that_overflows_finds_nothing(half, network):
    head = "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n[yolo]\nclasses=1\nnum=1\nanchors=1,1\n"
    found = half(*network(LINEAR * 2 + head, 0, 300, 0, 300, *[0] * 6, *[0] * 4, 1e-4, 1e-4))
    assert found["overflow"] == ["1"]
    assert (found["detections"]["reference"], found["detections"]["matched"]) == (4, 0)
    assert found["with_those_kept"]["detections"]["matched"] == 4


def test_a_cfg_without_weights_is_inconclusive(half, network):
    cfg, _, inputs = network(LINEAR, 0, 1)
    found = half(cfg, None, inputs)
    assert found["verdict"] == "inconclusive" and "give the .weights file" in found["summary"]


def test_batch_norm_is_folded_first(half, network):
    # The bias, scale, mean, variance and weight.
    large_variance = half(*network(NORMED, 0, 1, 0, 1e6, 500))
    assert large_variance["verdict"] == "conforms"
    assert "if batch norm is not folded" in large_variance["rows"]["0"]["finding"]
    cfg, weights, _ = network(NORMED, 0, 1, 0, 1e-6, 500)
    small_variance = half(cfg, weights)
    assert small_variance["overflow"] == ["0"] and "folded weights" in small_variance["text"]


def test_yolo_fastest_survives_and_keeps_its_detections(half, shared_data, tmp_path):
    folder = shared_data / "yolo-fastest"
    np.save(tmp_path / "dog.npy", np.load(folder / "dog_320_rgb_chw_uint8.npy") / np.float32(255))
    files = folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights"
    found = half(*files, [tmp_path / "dog.npy"])
    assert found["verdict"] == "conforms"
    detections = found["detections"]
    assert detections["matched"] == detections["reference"] == detections["port"] > 3
    assert 0 < detections["max_score_change"] < 0.01


LAYERS = {
    "convolutions": "".join(
        f"[convolutional]\nbatch_normalize=1\nfilters=4\nsize=3\npad=1\nactivation={name}\n"
        for name in ("mish", "leaky", "swish", "elu", "relu6", "plse", "gelu")
    )
    + "[shortcut]\nfrom=-2\n[maxpool]\nsize=2\n[local_avgpool]\nsize=2\n[batchnorm]\n[avgpool]\n[softmax]\n",
    "others": "[deconvolutional]\nbatch_normalize=1\nfilters=3\nsize=2\n[normalization]\n[l2norm]\n"
    "[connected]\nbatch_normalize=1\noutput=5\n[gru]\nbatch_normalize=1\noutput=4\n[lstm]\noutput=4\n",
}


@pytest.mark.parametrize("name", LAYERS)
def test_the_folded_network_without_bounds_gives_the_references_values(tmp_path, name):
    cfg, weights, x = (tmp_path / one for one in ("net.cfg", "net.weights", "x.npy"))
    cfg.write_text("[net]\nwidth=6\nheight=6\nchannels=2\n" + LAYERS[name])
    network = read_network(cfg)
    tensors, image = seeded_weights(network, "half"), seeded_input(network, 1, "half")
    write_weights(weights, network, tensors)
    np.save(x, image)
    graph = read_subject(cfg, weights, [x]).inputs[0]().graph
    values = dict(graph.walk(graph.inputs, lambda node, read: computed(graph, node, read)))
    for layer, expected in to_graph(network, tensors, image).reference_outputs():
        np.testing.assert_allclose(values[layer], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("profile", "dtype"), [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)])
def test_rounding_is_the_casts_on_every_value_and_tie(profile, dtype):
    patterns = np.arange(1 << 20, dtype=np.uint32) << 12
    x = np.concatenate([patterns, patterns + 1, patterns - 1]).view(np.float32)
    x = x[~(np.abs(x) < 2.0**-119) | (x == 0)]
    with np.errstate(all="ignore"):
        expected = x.astype(dtype).astype(np.float32)
    rounded, has_overflowed = narrowed(x, PROFILES[profile])
    assert has_overflowed and np.array_equal(rounded, expected, equal_nan=True)
