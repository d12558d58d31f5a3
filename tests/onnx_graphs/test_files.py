"""Reading .onnx files, and running them in a worker."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_models import normal, parsed, saved

from conformance.errors import InputError
from conformance.frameworks.onnx import wire
from conformance.frameworks.onnx.model import read_model
from conformance.frameworks.onnx.parts import write_part
from conformance.frameworks.onnx.running import onnx_runtime
from conformance.workers.backend import BackendSpec
from conformance.workers.pool import WorkerSettings

LINEAR = "g (float[2, 40] x) => (float[2, 40] y) { h = MatMul(x, w)\n y = Relu(h) }"
X, W = normal(2, 40), normal(40, 40)
FUNCTION = '<domain: "own", opset_import: ["": 18, "own": 1]> {} (a) => (b) {{ {} }}'
CALLER = "g (float[2] x) => (float[2] y) { y = own.f0(x) }"


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    pytest.importorskip("onnxruntime")
    with onnx_runtime(BackendSpec("onnxruntime"), WorkerSettings(), tmp_path_factory.mktemp("runs")) as one:
        yield one


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a = Add(x, y)\n y = Relu(a)", "has a cycle"),
        ("y = Add(x, z)", "reads 'z', which nothing defines"),
        ("y = Relu(x)\n y = Abs(x)", "defined twice"),
        ("z = Relu(x)", "nothing defines its output"),
        ("s = Constant<value = int64[2] {65536, 65536}>()\n y = Expand(x, s)", "past the limit"),
    ],
)
def test_a_graph_that_cannot_run_is_refused(tmp_path, body, cause):
    with pytest.raises(InputError, match=cause):
        read_model(saved(tmp_path / "a.onnx", f"g (float[1] x) => (float[1] y) {{ {body} }}"))


def test_functions_that_never_end_or_multiply_are_refused(tmp_path):
    doubling = [FUNCTION.format(f"f{n}", f"c = own.f{n + 1}(a)\n b = own.f{n + 1}(c)") for n in range(40)]
    for functions, cause in (
        (doubling, "100,000 nodes"),
        ([FUNCTION.format("f0", "b = own.f0(a)")], "cycle"),
    ):
        with pytest.raises(InputError, match=cause):
            read_model(saved(tmp_path / "a.onnx", "\n".join([CALLER, *functions]), domains=', "own": 1'))


def test_a_damaged_file_is_read_or_refused(tmp_path):
    whole, random = parsed(LINEAR, w=W[:8]).SerializeToString(), np.random.default_rng(0)
    for length in range(0, len(whole), 7):
        (tmp_path / "a.onnx").write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_model(tmp_path / "a.onnx")
    refused = 0
    for place in [*range(100), *range(-100, 0)]:
        damaged = bytearray(whole)
        damaged[place] = random.integers(256)
        (tmp_path / "a.onnx").write_bytes(damaged)
        try:
            dict(read_model(tmp_path / "a.onnx").weights)
        except InputError:
            refused += 1
    assert refused > 50


def test_external_data_stays_inside_the_folder(tmp_path):
    (tmp_path / "model").mkdir()
    model, path = parsed(LINEAR, w=W), tmp_path / "model" / "a.onnx"
    onnx.save(model, path, save_as_external_data=True, location="a.data")
    assert np.array_equal(read_model(path).weights["w"], W)
    (tmp_path / "links").mkdir()
    for name in ("a.onnx", "a.data"):  # as in a download cache
        (tmp_path / "links" / name).symlink_to(path.with_name(name))
    assert np.array_equal(read_model(tmp_path / "links" / "a.onnx").weights["w"], W)
    outside = path.with_name("a.data").rename(tmp_path / "a.data")
    path.with_name("link").symlink_to(outside)
    causes = dict.fromkeys(["../a.data", str(outside), "link"], "outside the model's folder")
    for location, cause in (causes | {"a.data": "No such file"}).items():
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match=cause):
            read_model(path)


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['onnx'] = None; import conformance.frameworks.onnx.model"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith(
        "InputError: reading an .onnx file takes onnx; install nn-conformance[onnxruntime]\n"
    )


@pytest.mark.parametrize("most_embedded", [1 << 30, 0])
def test_a_part_is_a_model_with_the_same_weights(tmp_path, monkeypatch, most_embedded):
    monkeypatch.setattr(wire, "_MOST_EMBEDDED", most_embedded)
    model = read_model(saved(tmp_path / "a.onnx", LINEAR, w=W))
    assert write_part(tmp_path / "b.onnx", model, ["h"], {}) == ["x"]
    graph = onnx.load(tmp_path / "b.onnx").graph
    assert [node.op_type for node in graph.node] == ["MatMul"]
    assert np.array_equal(onnx.numpy_helper.to_array(graph.initializer[0]), W)


def test_every_tensor_of_a_deep_unsorted_graph_is_exposed_in_order(tmp_path, runtime):
    body = "\n".join(f"t{n + 1} = Add(t{n}, t0)" for n in reversed(range(120)))
    model = read_model(saved(tmp_path / "a.onnx", f"g (float[1] t0) => (float[1] t120) {{ {body} }}"))
    shown = runtime.exposed(model, {"t0": np.ones(1, "f")}).outputs
    assert [(name, *x) for name, x in shown.items()] == [(f"t{n}", n + 1) for n in range(1, 121)]


def test_a_node_that_the_runtime_refuses_costs_only_what_reads_it(tmp_path, runtime):
    text = "g (float[2] x) => (float[2] y, float[2] z) { a = own.F(x)\n y = Relu(a)\n z = Neg(x) }"
    model = read_model(saved(tmp_path / "a.onnx", text, domains=', "own": 1'))
    outcome = runtime.exposed(model, {"x": np.ones(2, "f")})
    assert (list(outcome.outputs), list(outcome.troubles)) == (["z"], ["a", "y"])


def test_a_newer_stamp_is_lowered_only_where_that_is_harmless(tmp_path, runtime):
    newest = onnx.defs.onnx_opset_version()
    model = read_model(saved(tmp_path / "a.onnx", LINEAR, newest, onnx.IR_VERSION + 9, w=W))
    assert runtime.shipped(model, {"x": X}).status == "skip"
    outputs = runtime.part(runtime.restamped(model), ["y"], {"x": X}, optimised=True).outputs
    np.testing.assert_allclose(outputs["y"], np.maximum(X @ W, 0), atol=1e-4)
    assert runtime.restamped(read_model(saved(tmp_path / "a.onnx", LINEAR, newest + 9, w=W))) is None
