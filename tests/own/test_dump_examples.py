"""The examples' dumps pass `conformance model`, and show a wrong epsilon."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.weights import read_weights

EXAMPLES = Path(__file__).parents[2] / "examples"
CFG = """
[net]
channels=3
height=8
width=10
[convolutional]
batch_normalize=1
filters=8
size=3
pad=1
activation=leaky
[maxpool]
size=2
stride=2
"""
STATISTICS = ("scales", "biases", "rolling_mean", "rolling_variance")


def from_torch(weights, x, epsilon, folder):
    torch = pytest.importorskip("torch")
    nn = torch.nn
    block = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8, epsilon), nn.LeakyReLU(0.1)
    )
    names = ("0.weight", "1.weight", "1.bias", "1.running_mean", "1.running_var")
    tensors = (torch.from_numpy(weights[name]) for name in ("weights", *STATISTICS))
    block.load_state_dict(dict(zip(names, tensors, strict=True)), strict=False)
    model = nn.Sequential(block, nn.MaxPool2d(2))
    runpy.run_path(EXAMPLES / "dump_torch.py")["dump_torch"](
        model, dict(enumerate(model)), x, folder / "dump.npz"
    )


def from_onnx(weights, x, epsilon, folder):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    helper = onnx.helper
    nodes = [
        helper.make_node("Conv", ["x", "weights"], ["sums"], pads=[1] * 4),
        helper.make_node("BatchNormalization", ["sums", *STATISTICS], ["normal"], epsilon=epsilon),
        helper.make_node("LeakyRelu", ["normal"], ["block"], alpha=0.1),
        helper.make_node("MaxPool", ["block"], ["y"], kernel_shape=[2, 2], strides=[2, 2]),
    ]
    first, last = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "tiny", [first], [last], constants)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / "m.onnx"
    )
    dump_onnx = runpy.run_path(EXAMPLES / "dump_onnx.py")["dump_onnx"]
    dump_onnx(folder / "m.onnx", {0: "block", 1: "y"}, x, folder / "dump.npz")


@pytest.mark.parametrize("write_dump", [from_torch, from_onnx])
def test_a_dump(cli, tmp_path, write_dump):
    (tmp_path / "tiny.cfg").write_text(CFG)
    assert cli("model", "tiny.cfg", "--save-inputs", ".").returncode == 0
    weights, _ = read_weights(tmp_path / "model.weights", read_network(tmp_path / "model.cfg"))
    check = ("model", "model.cfg", "model.weights", "--input", "input.npy", "--dialect", "alexeyab")
    for epsilon, exit_code in ((1e-5, 0), (1e-3, 1)):
        write_dump(weights, np.load(tmp_path / "input.npy"), epsilon, tmp_path)
        result = cli(*check, "--against", "dump.npz")
        assert result.returncode == exit_code, result.stdout + result.stderr
    assert "layer 0" in result.stdout.splitlines()[0]
