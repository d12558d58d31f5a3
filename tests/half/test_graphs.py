"""What `half` says of ONNX graphs, held to runs in torch's real 16-bit arithmetic."""

import numpy as np
import pytest

from conformance.errors import InputError

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
from onnx_models import normal, parsed  # noqa: E402
from real_half import real_change  # noqa: E402

CLOSE, FAR = 0.02, 0.1
f32 = np.float32


def graph(body, outputs="float[] y", inputs="float[] x", **weights):
    """Each node is named after its output."""
    model = parsed(f"g ({inputs}) => ({outputs}) {{ {body} }}", **weights)
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def layer_norm(epsilon=1e-5):
    body = """h = MatMul(x, w)  mean = ReduceMean(h, last)  centred = Sub(h, mean)  square = Pow(centred, two)
        variance = ReduceMean(square, last)  softened = Add(variance, epsilon)  deviation = Sqrt(softened)
        normed = Div(centred, deviation)  y = MatMul(normed, w)"""
    return graph(body, w=normal(32, 32) / 6, last=[-1], two=f32(2), epsilon=f32(epsilon))


def with_row(x, factor):
    x[3] *= factor
    return x


SOFTMAX = graph("h = MatMul(x, w) e = Exp(h) s = ReduceSum(e, last) y = Div(e, s)", w=normal(8, 8), last=[-1])
POOL = graph("r = Relu(x) s = ReduceSum(r, plane) m = Div(s, n) y = Sqrt(m)", plane=[2, 3], n=f32(256 * 200))
PLANE = 3 + normal(1, 2, 256, 200)
LOWEST = np.finfo(f32).min
MASK = np.tile(f32([1, 1, 1, 0]), (4, 2))
BREAKING = {
    "layer norm": (layer_norm(), 600 * normal(6, 32), ["square"]),
    "layer norm whose variance fits": (layer_norm(), 110 * normal(6, 32), ["square"]),
    "layer norm of a row of zeros": (layer_norm(1e-12), with_row(normal(6, 32), 0), []),
    "softmax without its maximum": (SOFTMAX, 4 * normal(5, 8), ["e"]),
    "pool over a large plane": (POOL, PLANE, ["s"]),
    "input": (graph("h = Mul(x, c) y = Neg(h)", c=f32(2**-14)), 1e5 * normal(8), ["h"]),
    "weight": (graph("h = MatMul(x, w) y = Relu(h)", w=4e4 * normal(8, 8)), normal(4, 8) / 64, ["h"]),
    "mask times zero": (
        graph(
            "hidden = Sub(one, m) bias = Mul(hidden, low) h = Add(x, bias) y = Softmax(h)",
            one=f32(1),
            m=MASK,
            low=LOWEST,
        ),
        normal(4, 8),
        ["bias"],
    ),
    "underflow": (
        graph("a = Mul(x, c) b = Mul(a, c) d = Div(b, c) y = Div(d, c)", c=f32(2**-14)),
        normal(64),
        [],
    ),
    "cancellation": (
        graph("r = Tanh(x) a = Add(r, c) b = Sub(a, c) y = Tanh(b)", c=f32(2000)),
        normal(64),
        [],
    ),
}
HARMLESS = {
    "mask": (graph("h = Where(m, x, low) y = Softmax(h)", m=MASK > 0, low=LOWEST), normal(4, 8)),
    "added mask": (graph("h = Add(x, m) y = Softmax(h)", m=(MASK - 1) * 1e9), normal(4, 8)),
    "masked logits": (graph("h = Tanh(x) y = Where(m, h, low)", m=MASK > 0, low=LOWEST), normal(4, 8)),
    "sigmoid": (graph("n = Neg(x) e = Exp(n) d = Add(e, c) y = Div(c, d)", c=f32(1)), 20 * normal(64)),
    "tanh": (graph("c = Pow(x, three) y = Tanh(c)", three=f32(3)), 50 * normal(64)),
    "relu": (graph("h = Mul(x, c) y = Relu(h)", c=f32(300)), np.minimum(200 * normal(64), 100)),
}


@pytest.mark.parametrize("name", BREAKING)
def test_the_named_nodes_are_enough_and_each_is_needed(half_of, name):
    model, x, first = BREAKING[name]
    found = half_of(model, {"x": x})
    assert (found["verdict"], found["overflow"]) == ("fails", first)
    kept = set(found["keep_float32"])
    assert len(found["causes"]) == 1 and found["causes"][0]["name"] in kept
    assert ("clamps constants" in found["text"]) == (name == "mask times zero")
    assert real_change(model, {"x": x}) > FAR
    assert real_change(model, {"x": x}, kept) < CLOSE
    assert [node for node in kept if real_change(model, {"x": x}, kept - {node}) < CLOSE] == []


@pytest.mark.parametrize("name", HARMLESS)
def test_an_overflow_that_the_outputs_survive_passes(half_of, name):
    model, x = HARMLESS[name]
    found = half_of(model, {"x": x})
    assert (found["verdict"], found["overflow"], found["keep_float32"]) == ("conforms", [], [])
    assert "overflows without harm" in found["text"]
    assert name == "masked logits" or real_change(model, {"x": x}) < CLOSE


def test_a_norm_that_gives_zeros_for_one_row_in_a_thousand_fails(half_of):
    found = half_of(layer_norm(), {"x": with_row(normal(1000, 32), 300)})
    (output,) = found["outputs"]
    assert output["not_finite"] == 0 and output["rms"] < 0.05
    assert (found["verdict"], found["overflow"]) == ("fails", ["square"])


def test_scores_that_are_lost_beside_large_boxes_fail(half_of):
    body = "q = Mul(x, x) r = Sqrt(q) s = Div(x, r) y = Concat<axis=0>(x, s)"
    assert half_of(graph(body), {"x": 500 + normal(8)})["overflow"] == ["q"]


def test_every_input_counts_and_the_set_serves_them_all(half_of):
    model = graph("a = Exp(x) b = Log(a) n = Neg(x) c = Mul(n, k) d = Div(c, k) y = Add(b, d)", k=f32(2e4))
    model.graph.node[-1].op_type = "Sub"
    fine, large, low = ({"x": f32([value, 1])} for value in (2, 3.25, -4))
    found = half_of(model, fine, large, low)
    assert found["broken_inputs"] == ["2.npz"] and found["keep_float32"] == ["c", "d"]
    found = half_of(model, fine, low, {"x": f32([12, 1])})
    assert found["overflow"] == ["a", "c"] and found["keep_float32"] == ["a", "b", "c", "d"]
    assert found["with_those_kept"]["broken_inputs"] == []


def test_a_pool_overflows_only_if_its_sum_is_kept_in_16_bits(half_of):
    model = graph("y = GlobalAveragePool(x)")
    wide, narrow = (half_of(model, {"x": PLANE}, profile=one) for one in ("float16", "float16-sums"))
    assert wide["verdict"] == "conforms" and wide["rows"]["y"]["status"] == "at risk"
    assert wide["rows"]["y"]["inside_largest"] == pytest.approx(PLANE.clip(0).sum((2, 3)).max(), 1e-4)
    assert real_change(model, {"x": PLANE}) < CLOSE
    assert (narrow["overflow"], narrow["keep_float32"]) == (["y"], ["y"])


def test_a_sum_that_overflows_only_in_some_order_is_told_and_passes(half_of):
    model = graph("y = MatMul(x, w)", w=f32([[200], [-200], [200], [-100]]))
    found = half_of(model, {"x": np.full((1, 4), 200, f32)}, profile="float16-sums")
    assert found["verdict"] == "conforms" and "unless the order of a sum" in found["summary"]
    assert found["rows"]["y"]["finding"] == "its partial sum can reach 80,000 in some order"


def test_the_inside_of_fused_operators_is_measured(half_of):
    model = graph("n = LayerNormalization<epsilon=1e-12>(x, g) y = Softmax(n)", g=np.full(4, 20, f32))
    x = f32([[300, -300, 300, -300]])
    rows = half_of(model, {"x": x})["rows"]
    assert (rows["n"]["inside"], rows["n"]["inside_largest"]) == ("sum of squares", 360_000)
    assert "epsilon, 1e-12, becomes zero" in rows["n"]["finding"]
    assert rows["y"]["inside_largest"] == pytest.approx(np.exp(20), 1e-4)
    assert half_of(model, {"x": x}, profile="float16-sums")["overflow"] == ["n"]


def test_bfloat16_has_the_range_and_lacks_the_digits(half_of):
    model, x, _ = BREAKING["layer norm"]
    found = half_of(model, {"x": x}, profile="bfloat16")
    assert found["verdict"] == "conforms"
    assert found["outputs"][0]["rms"] == pytest.approx(real_change(model, {"x": x}, (), torch.bfloat16), 0.2)
    model, x = graph("a = Add(x, c) y = Sub(a, c)", c=f32(100)), {"x": normal(64)}
    assert half_of(model, x)["verdict"] == "conforms"
    found = half_of(model, x, profile="bfloat16")
    assert (found["overflow"], found["keep_float32"]) == ([], ["a", "y"])


def test_flushing_loses_subnormals(half_of):
    model, x = graph("a = Mul(x, c) y = Div(a, c)", c=f32(2**-14)), {"x": normal(256) / 2}
    found = half_of(model, x)
    assert found["verdict"] == "conforms"
    size = np.abs(x["x"])
    assert found["rows"]["a"]["output_flushed"] == np.mean(size < 2**-11)
    assert found["rows"]["a"]["output_subnormal"] == np.mean((size >= 2**-11) & (size < 1))
    assert half_of(model, x, profile="float16+ftz")["verdict"] == "fails"


def test_the_node_that_loses_most_digits_is_ranked_first(half_of):
    body = "a = MatMul(x, w) b = Add(a, c) d = Sub(b, c) h = Add(d, m) s = Softmax(h) y = MatMul(s, w)"
    found = half_of(graph(body, w=normal(8, 8) / 3, c=f32(40), m=(MASK - 1) * 1e4), {"x": normal(4, 8)})
    assert found["rows"]["b"]["share_of_change"] > 0.9
    assert sum(row["share_of_change"] for row in found["nodes"]) == pytest.approx(1)


def test_an_error_that_is_cut_off_later_has_no_share(half_of):
    body = "a = Add(x, c) b = Mul(a, k) r = Relu(b) y = Tanh(r)"
    found = half_of(graph(body, c=f32([0, -3000]), k=f32(0.7)), {"x": np.float32(np.float16(normal(64, 2)))})
    assert found["rows"]["a"]["share_of_change"] == 0 < found["rows"]["b"]["share_of_change"]


def test_a_near_tie_is_no_break_and_an_overflow_before_a_decision_is(half_of):
    model = graph("h = Mul(x, c) y = ArgMax<axis=1>(h)", "int64[] y", c=f32(1000))
    found = half_of(model, {"x": f32([[0.3, 1.1, 1.10001]])})
    assert found["verdict"] == "conforms" and "1 near tie" in found["text"]
    assert half_of(model, {"x": f32([[0.3, 70.1, 90.1]])})["overflow"] == ["h"]


def test_positions_beyond_2048_break(half_of):
    model = graph("f = Cast<to=1>(x) y = Cast<to=7>(f)", "int64[] y", "int64[] x")
    assert half_of(model, {"x": np.arange(2000)})["verdict"] == "conforms"
    assert half_of(model, {"x": np.arange(4000)})["keep_float32"] == ["f", "y"]


def test_a_constant_node_is_listed_if_converters_would_lose_its_value(half_of):
    model = graph("n = Constant<value=float {102400}>() s = ReduceSum(x) y = Div(s, n)")
    found = half_of(model, {"x": PLANE})
    assert found["keep_float32"] == ["s", "n", "y"]
    assert found["onnxruntime"] == 'node_block_list=["s", "n", "y"]'
    assert "--layerPrecisions=s:fp32,y:fp32 " in found["trtexec"]


def test_the_list_pastes_into_onnx_runtimes_converter(half_of):
    onnxruntime = pytest.importorskip("onnxruntime")
    from onnxruntime.transformers.onnx_model import OnnxModel

    # `q` overflows too, and must pass from one kept node to the next.
    body = "h = MatMul(x, w) q = Mul(h, c) d = Div(q, c) y = Tanh(d)"
    model = graph(body, "float[4, 8] y", "float[4, 8] x", w=1e5 * normal(8, 8), c=np.full(8, 6e4, f32))
    x = normal(4, 8) * f32(2**-18)

    def change(**keywords):
        half = OnnxModel(type(model).FromString(model.SerializeToString()))
        half.convert_float_to_float16(use_symbolic_shape_infer=False, **keywords)
        (y,) = onnxruntime.InferenceSession(half.model.SerializeToString()).run(None, {"x": x})
        return np.abs(y - np.tanh(x @ (1e5 * normal(8, 8)))).max()

    assert change() > FAR
    assert eval(f"change({half_of(model, {'x': x})['onnxruntime']})") < CLOSE


def test_folding_that_would_overflow_is_told(half_of):
    one = np.ones(1, f32)
    weights = {"w": f32([[[[300]]]]), "g": one, "b": one, "m": 0 * one, "v": 0 * one}
    model = graph("c = Conv(x, w) y = BatchNormalization(c, g, b, m, v)", **weights)
    row = half_of(model, {"x": normal(1, 1, 4, 4) / 100})["rows"]["c"]
    assert row["folded_largest"] == pytest.approx(300 / 1e-5**0.5) and row["weights_largest"] == 300
    assert row["status"] == "at risk" and "if batch norm is folded" in row["finding"]


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("weight", "fails"), ("mask times zero", "inconclusive"), ("layer norm", "inconclusive")],
)
def test_without_inputs_only_a_weight_decides(half_of, name, verdict):
    assert half_of(BREAKING[name][0])["verdict"] == verdict


@pytest.mark.parametrize("value", [0, np.nan])
def test_inputs_that_show_nothing_are_inconclusive(half_of, value):
    assert half_of(SOFTMAX, {"x": np.full((5, 8), value, f32)})["verdict"] == "inconclusive"


def test_a_model_in_float64_is_inconclusive(half_of):
    assert (
        half_of(graph("y = Exp(x)", "double[] y", "double[] x"), {"x": np.ones(4)})["verdict"]
        == "inconclusive"
    )


def test_a_node_without_a_reference_is_inconclusive(half_of):
    found = half_of(graph("h = Tanh(x) u = acme.Blur(h) y = Relu(u)"), {"x": normal(4)})
    assert found["verdict"] == "inconclusive" and "acme.Blur" in found["summary"]
    assert [row["status"] for row in found["nodes"]] == ["in range", "not run", "not run"]


def test_a_converted_model_and_a_wide_profile_are_refused(half_of):
    with pytest.raises(InputError, match="in float16 already"):
        half_of(graph("h = Cast<to=10>(x) y = Cast<to=1>(h)"), {"x": normal(4)})
    with pytest.raises(InputError, match="give one of float16, float16-sums, bfloat16"):
        half_of(SOFTMAX, profile="tf32")
