"""`model MODEL.onnx -b RUNTIME`."""

import json

import numpy as np
import onnx
import pytest
from onnx_models import normal, parsed, saved

from conformance.errors import InputError

ENCODER = """g (int64[batch, tokens] ids, int64[batch, tokens] mask) => ({0}[batch, tokens, 16] y) {{
    e = Gather(table, ids)
    n = LayerNormalization(e, gain, shift)
    q = MatMul(n, w)
    k = Transpose<perm = [0, 2, 1]>(n)
    s = MatMul(q, k)
    kept = Cast<to = 9>(mask)
    rows = Unsqueeze(kept, one)
    masked = Where(rows, s, lowest)
    p = Softmax(masked)
    o = MatMul(p, n)
    g = Erf(o)
    y = Add(g, e)
}}"""


def encoder(dtype):
    weights = {
        "table": normal(50, 16),
        "gain": normal(16),
        "shift": normal(16, seed=1),
        "w": normal(16, 16) / 8,
    }
    weights = {name: x.astype(dtype) for name, x in weights.items()}
    text = ENCODER.format("float" if dtype == np.float32 else "float16")
    return parsed(text, **weights, one=[1], lowest=np.finfo(dtype).min)


def wrong(results):
    return [row.place.name for row in results.rows if row.is_failure]


@pytest.mark.parametrize(
    ("backend", "module"), [("onnxruntime", "onnxruntime"), ("openvino", "openvino"), ("opencv", "cv2")]
)
def test_a_runtime_conforms_on_every_node_and_as_shipped(vision, checked, installed, backend, module):
    installed(module)
    results = checked(vision, backend)
    assert results.claims[0].sentence == (
        f"{backend} conforms on 11 of 11 nodes of vision.onnx, and as shipped; on a drawn input."
    )
    assert all(row.decisive for row in results.rows)


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_integer_inputs_open_axes_and_external_data(tmp_path, checked, installed, backend, dtype):
    installed(backend)
    onnx.save(encoder(dtype), path := tmp_path / "m.onnx", save_as_external_data=True, size_threshold=64)
    np.savez(tmp_path / "a.npz", ids=np.arange(14).reshape(2, 7), mask=[[1] * 7, [1] * 4 + [0] * 3])
    np.savez(tmp_path / "b.npz", ids=np.int32([[4, 49, 0]]), mask=[[True] * 3])
    results = checked(path, backend, inputs=[tmp_path / "a.npz", tmp_path / "b.npz"])
    assert results.conforms, results.claims
    assert {row.elements for row in results.rows if row.output == "y"} == {2 * 7 * 16, 3 * 16}


def test_a_drawn_index_stays_inside_its_table(tmp_path, checked):
    onnx.save(encoder(np.float32), path := tmp_path / "m.onnx")
    results = checked(path)
    assert results.conforms and "drew ids as int64[1, 16], mask as int64[1, 16]" in results.notes


def test_a_table_may_be_stored_in_another_type(tmp_path, checked):
    text = "g (int64[n] kinds) => (float[n, 4] y) { table = Cast<to = 1>(narrow)\n y = Gather(table, kinds) }"
    assert checked(saved(tmp_path / "m.onnx", text, narrow=normal(2, 4, dtype=np.float16))).conforms


def test_each_wrong_node_is_named_with_its_cause_and_no_other(vision, buggy, cli, tmp_path):
    runtime = buggy(
        "for node in graph.node:",
        "    if node.name == 'pool': set_attribute(node, 'count_include_pad', 1)",
        "    if node.name == 'up': set_attribute(node, 'coordinate_transformation_mode', 'asymmetric')",
    )
    done = cli("model", vision, "-b", runtime, "--json")
    report = json.loads(done.stdout)
    failed = {(row["op"], row["output"], row["cause"]) for row in report["rows"] if row["status"] != "pass"}
    assert (done.returncode, report["verdict"]) == (1, "fails")
    assert failed == {
        ("AveragePool", "p", "AveragePool with count_include_pad=1"),
        ("Resize", "u", "Resize with coordinate_transformation_mode=asymmetric"),
    }


def test_a_wrong_fusion_is_found_by_bisection(vision, buggy, checked):
    runtime = buggy(
        "for node in fused(graph, 'Conv', 'LeakyRelu'):",
        "    if optimised and node.name == 'act2': set_attribute(node, 'alpha', 0.11)",
    )
    results = checked(vision, runtime)
    (row,) = (row for row in results.rows if row.is_failure)
    assert row.diagnosis == "wrong only where the runtime fuses the nodes conv2 (Conv), act2 (LeakyRelu)"
    assert "no node of vision.onnx fails alone, but the model as shipped does" in results.claims[0].sentence


def test_a_runtime_that_fails_only_as_shipped_does_not_conform(vision, buggy, checked):
    assert checked(vision, buggy("assert not optimised")).verdict == "fails"
    assert checked(vision, buggy("if optimised: raise NotImplementedError")).verdict == "inconclusive"


def test_as_shipped_a_runtime_may_keep_what_float16_flushes(tmp_path, checked):
    text = """g (float[32, 32] x) => (float[32, 32] y) {
        a = Cast<to = 10>(x)\n b = Softmax(a)\n c = Mul(b, gain)\n d = Cast<to = 1>(c)
        y = Transpose(d) }"""
    results = checked(saved(tmp_path / "m.onnx", text, gain=np.float16([6e-8, *range(1, 32)])))
    assert results.conforms and "how far apart unoptimised runs end up" in results.rows[-1].diagnosis


def test_as_shipped_a_runtime_gets_the_random_numbers_that_it_drew_before(tmp_path, checked, buggy):
    text = """g (float[8, 8] x) => (float[8, 8] y) {
        [draw] r = RandomNormalLike(x)\n [mix] m = MatMul(x, r)\n [act] y = LeakyRelu<alpha = 0.1>(m) }"""
    path = saved(tmp_path / "m.onnx", text)
    runtime = buggy("if graph.node[0].name == 'draw': set_attribute(graph.node[0], 'seed', 1.0 + optimised)")
    assert (
        checked(path, runtime).verdict == "inconclusive" and checked(path, runtime, layers="!draw").conforms
    )
    runtime = buggy(
        "for node in fused(graph, 'MatMul', 'LeakyRelu') * optimised: set_attribute(node, 'alpha', 0.2)"
    )
    (row,) = (row for row in checked(path, runtime, layers="!draw").rows if row.is_failure)
    assert row.diagnosis == "wrong only where the runtime fuses the nodes mix (MatMul), act (LeakyRelu)"


def test_a_node_without_a_reference_is_named_and_its_successors_are_judged(tmp_path, checked, buggy):
    text = """g (float[4, 8] x) => (float[4, 8] y) {
        [first] a = Tanh(x)\n [own] b = com.microsoft.QuickGelu(a)\n [last] y = Elu(b) }"""
    path = saved(tmp_path / "m.onnx", text, domains=', "com.microsoft": 1')
    results = checked(path)
    assert results.verdict == "inconclusive" and "node own (QuickGelu)" in results.claims[0].sentence
    assert [row.status for row in results.rows[:3]] == ["pass", "unspecified", "pass"]
    assert checked(path, layers="!own").conforms
    assert wrong(checked(path, buggy("set_attribute(graph.node[-1], 'alpha', 1.01)"))) == ["last"]


def test_layers_takes_names_and_patterns(vision, checked, buggy):
    runtime = buggy(
        "for node in graph.node:", "    if node.name == 'act2': set_attribute(node, 'alpha', 0.2)"
    )
    results = checked(vision, runtime, layers="conv?,pool")
    assert results.conforms and [row.output for row in results.rows] == ["c1", "p", "c2"]
    assert wrong(checked(vision, runtime, layers="act*")) == ["act2"]
    with pytest.raises(InputError, match=r"no node is named 'pol'.*pool"):
        checked(vision, layers="pol")


@pytest.mark.parametrize("value", [np.nan, 0])
def test_values_that_show_nothing_are_inconclusive(tmp_path, checked, value):
    text = "g (float[2, 8] x) => (float[2, 8] y) { h = MatMul(x, w)\n y = Tanh(h) }"
    assert checked(saved(tmp_path / "m.onnx", text, w=np.full((8, 8), value, "f"))).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"X": normal(1, 3, 12, 12)}, "no input 'X'"),
        ({"x": normal(1, 12, 12, 3)}, r"has the shape \[1, 12, 12, 3\], not \[batch, 3, 12, 12\]"),
        ({"x": np.full((1, 3, 12, 12), 1e300)}, "values that float32 does not have"),
        ({"x": np.array(["text"])}, "no plain number"),
    ],
)
def test_an_input_that_does_not_fit_is_refused(vision, checked, tmp_path, inputs, cause):
    np.savez(tmp_path / "x.npz", **inputs)
    with pytest.raises(InputError, match=cause):
        checked(vision, inputs=[tmp_path / "x.npz"])


def test_a_refused_node_is_stood_in_for_even_if_it_reads_what_cannot_be_shown(tmp_path, checked, buggy):
    text = "g (float[4] x) => (float[4] y) { [fold] n = Neg(w)\n [add] a = Add(x, n)\n [last] y = Tanh(a) }"
    runtime = buggy("if any(node.name == 'fold' for node in graph.node): raise NotImplementedError")
    rows = checked(saved(tmp_path / "m.onnx", text, w=normal(4)), runtime).rows
    assert [(row.output, row.status) for row in rows if row.output] == [("a", "skip"), ("y", "pass")]


def test_the_verdict_says_when_runs_are_too_far_apart_to_show_a_wrong_fusion(tmp_path, checked, buggy):
    text = """g (float[64, 64] x) => (float[64, 64] y) { m = MatMul(x, w)\n a = HardSigmoid<alpha = 0.05>(m)
        q = QuantizeLinear(a, step)\n d = DequantizeLinear(q, step)\n y = MatMul(d, w) }"""
    path = saved(tmp_path / "m.onnx", text, w=normal(64, 64), step=np.float32(0.3))
    bug = "for node in fused(graph, 'MatMul', 'HardSigmoid') * optimised: set_attribute(node, 'alpha', {})"
    assert "that last check is rough" in checked(path, buggy(bug.format(0.05005))).claims[0].sentence
    assert checked(path, buggy(bug.format(0.1))).verdict == "fails"
