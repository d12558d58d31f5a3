from importlib.util import find_spec

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

from onnx_models import normal, saved  # noqa: E402

from conformance.jobs.onnx_model.plan import OnnxPlan  # noqa: E402
from conformance.jobs.onnx_model.run import run_onnx_model  # noqa: E402

VISION = """g (float[batch, 3, 12, 12] x) => (float[batch, 10] y) {
    [conv1] c1 = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
    [act1] a1 = LeakyRelu<alpha = 0.1>(c1)
    [pool] p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(a1)
    [conv2] c2 = Conv<pads = [1, 1, 1, 1]>(p, w2)
    [act2] a2 = LeakyRelu<alpha = 0.1>(c2)
    [up] u = Resize<mode = "linear", coordinate_transformation_mode = "half_pixel">(a2, "", scales)
    [join] j = Add(u, a1)
    [mean] m = GlobalAveragePool(j)
    [flat] f = Flatten(m)
    [head] h = Gemm<transB = 1>(f, w3, b3)
    [scores] y = Softmax(h)
}"""
VISION_WEIGHTS = {
    "w1": normal(8, 3, 3, 3) / 4,
    "b1": normal(8),
    "w2": normal(8, 8, 3, 3) / 8,
    "scales": np.float32([1, 1, 2, 2]),
    "w3": normal(10, 8) / 2,
    "b3": normal(10),
}


@pytest.fixture
def vision(tmp_path):
    return saved(tmp_path / "vision.onnx", VISION, **VISION_WEIGHTS)


@pytest.fixture
def checked():
    """Run `model` in this process."""
    pytest.importorskip("onnxruntime")

    def run(model, *backends, **plan):
        return run_onnx_model(OnnxPlan(model, backends=[str(one) for one in backends], timeout=60, **plan))

    return run


@pytest.fixture
def dump(tmp_path):
    """ONNX Runtime's every tensor, and the inputs, as a user would save them."""
    runtime = pytest.importorskip("onnxruntime")

    def run(path, inputs, edit=lambda graph: None):
        model = onnx.load(path)
        edit(model.graph)
        names = [name for node in model.graph.node for name in node.output]
        del model.graph.output[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        results = runtime.InferenceSession(model.SerializeToString()).run(names, inputs)
        return dict(zip(names, results, strict=True)) | inputs

    return run


@pytest.fixture
def against(tmp_path, checked):
    def run(model, tensors, **plan):
        np.savez(tmp_path / "dump.npz", **tensors)
        return checked(model, dumps=[tmp_path / "dump.npz"], **plan)

    return run


@pytest.fixture
def buggy(port):
    """A runtime that first applies these lines to the `graph`."""
    return lambda *lines: port(
        "from onnx_runtime_with_bug import *\n"
        "def _edit(graph, optimised):\n    " + "\n    ".join(lines) + "\n"
        "def run_onnx(path, inputs, optimised):\n    return run_edited(_edit, path, inputs, optimised)\n"
    )


@pytest.fixture
def installed():
    """Skips without importing: only the backends may import a runtime, with its telemetry off."""
    return lambda module: find_spec(module) or pytest.skip(f"{module} is not installed")
