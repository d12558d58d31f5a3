"""`shrink MODEL.onnx`."""

import subprocess
import sys

import onnx
import pytest

from conformance.errors import InputError
from conformance.jobs.onnx_model.plan import OnnxPlan
from conformance.jobs.shrink.onnx_nodes.run import shrink_node

pytest.importorskip("onnxruntime")

WRONG_POOL = (
    "for node in graph.node:",
    "    if node.op_type == 'AveragePool': set_attribute(node, 'count_include_pad', 1)",
)


def test_a_wrong_node_becomes_a_small_model_and_a_script_that_fails_until_it_is_mended(
    vision, buggy, cli, tmp_path
):
    done = cli("shrink", vision, "-b", buggy(*WRONG_POOL), "--out", "bug/pool.py")
    assert done.returncode == 1 and "pool.py shows it: expected 1.0 within" in done.stdout
    model = onnx.load(tmp_path / "bug/pool.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [node.name for node in model.graph.node] == ["pool"]
    assert [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim] == [1, 1, 1, 1]
    buggy("pass")
    assert not subprocess.run([sys.executable, tmp_path / "bug/pool.py"]).returncode


def test_a_wrong_fusion_keeps_its_nodes(vision, buggy, tmp_path):
    runtime = buggy("for node in fused(graph, 'Conv', 'LeakyRelu'): set_attribute(node, 'alpha', 0.2)")
    assert "shows it" in shrink_node(OnnxPlan(vision, backends=[str(runtime)]), None, 30, tmp_path / "a.py")
    assert [node.name for node in onnx.load(tmp_path / "a.onnx").graph.node] == ["conv1", "act1"]


def test_it_writes_nothing_for_a_node_that_passes_and_never_over_a_users_model(vision, buggy, tmp_path):
    plan = OnnxPlan(vision, backends=[str(buggy(*WRONG_POOL))])
    assert not shrink_node(plan, "conv2", 0, tmp_path / "a.py") and not list(tmp_path.glob("a.*"))
    (tmp_path / "a.onnx").write_bytes(b"mine")
    for out, why in (("a.py", "not what this command wrote"), ("vision.py", "this command reads it")):
        with pytest.raises(InputError, match=why):
            shrink_node(plan, None, 0, tmp_path / out)
