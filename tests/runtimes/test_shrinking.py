import ast
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.jobs.shrink.failure import failures
from conformance.jobs.shrink.order import complexity
from conformance.jobs.shrink.run import reduce, shrink_case
from conformance.jobs.shrink.scripts import scripts_for
from conformance.jobs.shrink.scripts.literals import tensor_lines, text_literal
from conformance.jobs.shrink.search import Search
from conformance.spec.case import Case
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import attempt, loaded
from conformance.workers.pool import WorkerSettings

SCALED = "upsample/stride:3+scale:0.3/2x3x4x6+normal"
UPSAMPLE = "def upsample(x, *, stride, scale):\n    return x.repeat(stride, 2).repeat(stride, 3){}\n"


@cache
def built_in_cases():
    return {case.id: case for case in load_cases()}


def searched(source, case, budget=500):
    """Shrink in this process, which the backends used here survive."""
    spec = BackendSpec(str(source))
    backend = loaded(spec)
    call = case.call()
    first = next(failures(call, attempt(backend, spec, call), backend.profile))
    search = Search(lambda call: attempt(backend, spec, call), backend.profile, first, budget)
    reduce(search, case, loads_files=backend.run_network is not None)
    return search, scripts_for(spec, search.best, "title")[0]


def exit_of(script):
    with pytest.raises(SystemExit) as stopped:
        exec(compile(script.text, "shrunk.py", "exec", dont_inherit=True), {"__name__": "__main__"})
    return stopped.value.code


def imports_of(text):
    nodes = ast.walk(ast.parse(text))
    return {
        (getattr(node, "module", None) or node.names[0].name).split(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
    }


def test_the_script_fails_until_the_port_is_mended(cli, port, tmp_path):
    name = "it's\nimport os; os.abort() # coding: x.py"
    path = port(UPSAMPLE.format(""), name)
    done = cli("shrink", SCALED, "-b", path, "--out", "bug.py")
    assert done.returncode == 1
    assert "to 1 value in" in done.stdout
    assert "bug.py shows it: expected 2.0" in done.stdout
    assert imports_of((tmp_path / "bug.py").read_text()) == {"numpy", "runpy", "sys"}
    port(UPSAMPLE.format(" * np.float32(scale)"), name)
    assert subprocess.run([sys.executable, tmp_path / "bug.py"], capture_output=True).returncode == 0
    done = cli("shrink", SCALED, "-b", path, "--out", "none.py")
    assert (done.returncode, (tmp_path / "none.py").exists()) == (0, False)
    assert done.stdout.endswith("so there is nothing to shrink\n")


def test_a_crash_is_shrunk_as_a_crash(port):
    path = port("""
        import os, signal
        def upsample(x, *, stride, scale):
            if x.shape[3] > 2:
                os.kill(os.getpid(), signal.SIGSEGV)
            return x
    """)
    shrunk = shrink_case(built_in_cases()[SCALED], BackendSpec(str(path)), 500, WorkerSettings())
    assert shrunk.smallest.call.inputs[0].shape == (1, 1, 1, 3)
    assert shrunk.shown == "it crashes with SIGSEGV"


def test_values_are_kept_where_simple_ones_hide_the_failure_from_a_fresh_process(port):
    path = port("""
        calls = []
        def upsample(x, *, stride, scale):
            calls.append(x)
            unset_memory = 1 if len(calls) == 1 else 7
            return np.full_like(x.repeat(stride, 2).repeat(stride, 3), unset_memory)
    """)
    case = Case("upsample", {"stride": 3, "shape": (1, 2, 2, 2)})
    shrunk = shrink_case(case, BackendSpec(str(path)), 500, WorkerSettings())
    assert shrunk.smallest.call.inputs[0].size == 1
    assert shrunk.script.stands_alone and shrunk.shown.endswith("got 1.0")


def test_the_budget_is_kept(port):
    search, script = searched(port(UPSAMPLE.format("")), built_in_cases()[SCALED], budget=3)
    assert search.runs == 3
    assert search.best.call.inputs[0].size > 1
    assert exit_of(script)


def test_an_option_is_not_left_out_to_fail_on_its_default():
    pytest.importorskip("cv2")
    case = built_in_cases()["convolutional/linear+xnor/1x1x2x3+filters:3+exact"]
    search, _ = searched("opencv", case)
    assert search.best.call.given == {"activation": "linear", "xnor": True}


def test_a_network_loses_the_layers_that_do_not_matter():
    pytest.importorskip("cv2")
    search, script = searched("opencv", built_in_cases()["network/defaults/snippet:unused_keys"])
    assert complexity(search.best.call).layers == 1
    assert "[maxpool]\nactivation=relu" in script.text


def test_a_network_on_a_backend_of_layers_becomes_one_call(port):
    path = port("""
        import conformance
        def convolutional(*inputs, **options):
            return conformance.reference("convolutional", *inputs, **options)
        def maxpool(x, **options):
            return conformance.reference("maxpool", x, **options) + np.float32(1)
    """)
    search, script = searched(path, built_in_cases()["network/defaults/snippet:pool_defaults"])
    assert search.best.call.name == "maxpool"
    assert script.stands_alone and exit_of(script)


@pytest.mark.parametrize(
    ("backend", "module", "case"),
    [
        ("opencv", "cv2", "region/classes:3+softmax+background/2x24x2x3"),
        ("opencv", "cv2", "maxpool/size:3/2x2x6x7+normal"),
        ("onnxruntime", "onnxruntime", "grid_sample/nearest+reflection+no_align_corners/points:ties+2x2x4x8"),
        ("torch", "torch", "float64_to_float16/defaults/near-ties"),
        ("torch-half", "torch", "grid_sample/nearest+zeros+align_corners/points:edges+1x1x182x183"),
    ],
)
def test_each_runtime_has_a_short_script_of_its_own(backend, module, case):
    pytest.importorskip(module)
    _, script = searched(backend, built_in_cases()[case])
    assert module in imports_of(script.text) and "conformance" not in imports_of(script.text)
    assert len(script.text) < 2000
    assert exit_of(script)


@pytest.mark.parametrize(
    ("backend", "case"),
    [
        ("openvino", "torch.hardtanh/defaults/35+nonfinite"),
        ("opencv", "torch.softplus/defaults/35+saturating"),
    ],
)
def test_a_script_shows_a_fault_in_one_onnx_node(backend, case):
    pytest.importorskip(f"conformance.backends.{backend}")
    _, script = searched(backend, built_in_cases()[case], budget=10)
    assert "conformance" not in script.text and "parse_model" in script.text
    assert exit_of(script)


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino", "opencv"])
def test_the_script_of_one_onnx_node_passes_where_the_runtime_is_right(backend):
    pytest.importorskip(f"conformance.backends.{backend}")
    spec = BackendSpec(backend)
    call = Case("torch.conv2d", {"shape": (1, 3, 5, 6), "stride": 2, "biased": True}).call()
    outcome = attempt(loaded(spec), spec, call)
    outcome.outputs["output"][...] += 1
    script = scripts_for(spec, next(failures(call, outcome, loaded(spec).profile)), "title")[0]
    assert "conformance" not in script.text and "parse_model" in script.text
    assert not exit_of(script)


@pytest.mark.skipif(not DEBIAN_LIBRARY.exists(), reason="darknet is not installed")
def test_darknet_is_driven_through_ctypes():
    case = Case("activation", {"activation": "tanh", "shape": (1, 2, 3, 4), "values": "huge"})
    shrunk = shrink_case(case, BackendSpec("darknet"), 500, WorkerSettings())
    assert "ctypes" in imports_of(shrunk.script.text) and shrunk.script.stands_alone
    assert shrunk.shown.endswith("got nan")


@pytest.mark.parametrize("op", ["convolutional", "convolutional_backward", "route", "lstm"])
def test_torch_layers_are_copied_into_the_script_whole(op):
    pytest.importorskip("torch")
    spec, call = (
        BackendSpec("torch"),
        next(case for case in built_in_cases().values() if case.op == op).call(),
    )
    outcome = attempt(loaded(spec), spec, call)
    next(iter(outcome.outputs.values()))[...] += 1
    script = scripts_for(spec, next(failures(call, outcome, loaded(spec).profile)), "title")[0]
    assert "conformance" not in imports_of(script.text)
    assert not exit_of(script)  # torch itself is right


@given(arrays(st.sampled_from([np.float16, np.float32, np.float64]), array_shapes(min_dims=0, min_side=0)))
def test_a_tensor_is_written_to_the_bit(tensor):
    scope = {"np": np}
    exec("\n".join(tensor_lines({"x": tensor})), scope)
    assert (scope["x"].shape, scope["x"].tobytes()) == (tensor.shape, tensor.tobytes())


@given(st.text(alphabet="a=[]#\n\r\t\f\\\"'é"))
def test_text_stays_text(text):
    assert ast.literal_eval(text_literal(text)) == text


@pytest.mark.parametrize("case", ["upsample/stride:41/1x1x2x2", "to_float16/defaults/subnormal+3"])
def test_a_script_shows_a_fault_with_ncnn_alone(case):
    pytest.importorskip("ncnn")
    _, script = searched("ncnn", built_in_cases()[case], budget=30)
    assert "conformance" not in script.text
    assert exit_of(script)
