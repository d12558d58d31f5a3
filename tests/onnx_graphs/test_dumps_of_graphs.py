"""`model MODEL.onnx --against DUMP`."""

import numpy as np
import pytest
from onnx_models import normal, saved
from ports.onnx_runtime_with_bug import set_attribute

from conformance.errors import InputError

X = {"x": normal(2, 3, 12, 12)}


def wrong(results):
    return [row.place.name for row in results.rows if row.is_failure]


def steeper(graph):
    set_attribute(graph.node[4], "alpha", 0.101)


@pytest.fixture
def tensors(vision, dump):
    return dump(vision, X)


def test_a_whole_dump_conforms_also_flat_or_in_float64(vision, tensors, against):
    flat = {name: y.ravel() for name, y in tensors.items()} | X
    for kept in (tensors, flat, {name: y.astype(float) for name, y in tensors.items()}):
        assert (
            against(vision, kept).claims[0].sentence == "dump.npz conforms on 11 of 11 nodes of vision.onnx."
        )


def test_a_folder_of_npy_files_is_a_dump(vision, tensors, checked, tmp_path):
    for name, y in tensors.items():
        np.save(tmp_path / f"{name}.npy", y)
    assert checked(vision, dumps=[tmp_path]).conforms


def test_a_mistake_in_one_node_names_that_node_alone(vision, dump, against):
    assert wrong(against(vision, dump(vision, X, steeper))) == ["act2"]


@pytest.mark.parametrize("name", ["c1", "a1", "p", "u", "j", "f", "h", "y"])
def test_one_element_bent_afterwards_names_that_node_alone(vision, tensors, against, name):
    tensors[name].flat[tensors[name].argmax()] *= 1.01
    assert [row.output for row in against(vision, tensors).rows if row.is_failure] == [name]


def test_the_output_alone_is_judged_across_the_missing_nodes(vision, tensors, dump, against):
    assert against(vision, X | {"y": tensors["y"]}).conforms
    results = against(vision, X | {"y": dump(vision, X, steeper)["y"]})
    assert wrong(results) == ["scores"] and "a missing node that feeds it: conv1, act1," in results.opening[0]


def test_a_dump_without_the_output_is_inconclusive_unless_less_is_claimed(vision, tensors, against):
    del tensors["y"]
    assert against(vision, tensors).verdict == "inconclusive"
    assert against(vision, tensors, layers="!scores").conforms


@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_blank_dump_does_not_conform(vision, tensors, against, fill):
    blank = {name: np.full_like(y, fill) for name, y in tensors.items()}
    assert against(vision, blank | X).verdict == "fails"
    assert not against(vision, blank).conforms


def test_a_dump_of_other_inputs_or_other_names_is_refused(vision, tensors, against, tmp_path):
    np.save(tmp_path / "x.npy", X["x"] + 1)
    with pytest.raises(InputError, match="is not the input"):
        against(vision, tensors, inputs=[tmp_path / "x.npy"])
    with pytest.raises(InputError, match="give the --input that it was made from"):
        against(vision, {name: y[:1] for name, y in tensors.items() if name != "x"})
    with pytest.raises(InputError, match="none of its keys names"):
        against(vision, {"output0": tensors["y"]})


def test_a_key_may_be_a_name_made_fit_for_a_file(tmp_path, against):
    text = 'g (float[8] x) => (float[8] y) { "/a/Neg:0" = Neg(x)\n y = Abs("/a/Neg:0") }'
    x = normal(8)
    results = against(saved(tmp_path / "m.onnx", text), {"x": x, "_a_Neg_0": -x, "y": abs(x)})
    assert [row.output for row in results.rows] == ["/a/Neg:0", "y"] and results.conforms


def test_a_comparison_may_read_more_digits_than_a_float16_tensor_shows(tmp_path, against):
    text = "g (float16[64] x) => (bool[64] y) { h = Mul(x, x)\n r = Identity(h)\n y = Greater(r, one) }"
    x = normal(64, dtype=np.float16)
    x[0] = 1.001
    wide, path = x.astype("f") ** 2, saved(tmp_path / "m.onnx", text, one=x[0] * x[0])
    tensors = {"x": x, "h": wide.astype(x.dtype), "y": wide > np.float32(x[0] * x[0])}
    assert tensors["y"][0] and against(path, tensors).conforms
    assert against(path, tensors | {"y": ~tensors["y"]}).verdict == "fails"


def test_a_missing_copy_of_a_float16_input_has_no_more_digits(tmp_path, against):
    text = "g (float16[64] x) => (bool[64] y) { r = Identity(x)\n g = Greater(r, first)\n y = Identity(g) }"
    x = normal(64, dtype=np.float16)
    path = saved(tmp_path / "m.onnx", text, first=x[0])
    assert against(path, {"x": x, "y": x > x[0]}).conforms
    assert against(path, {"x": x, "y": x >= x[0]}).verdict == "fails"


@pytest.mark.parametrize("rounds", [True, False])
def test_a_missing_cast_to_float16_may_have_been_left_out(tmp_path, against, rounds):
    text = "g (float[n] x) => (float[n] y) { h = Cast<to = 10>(x)\n d = Sub(h, ten)\n y = Cast<to = 1>(d) }"
    x, path = 10 + normal(4096), saved(tmp_path / "m.onnx", text, ten=np.float16(10))
    y = (x.astype(np.float16) if rounds else x) - np.float32(10)
    assert against(path, {"x": x, "y": y}).conforms
    assert against(path, {"x": x, "y": y + np.float32(0.05)}).verdict == "fails"


def test_a_float16_zero_may_have_been_read_before_it_underflowed(tmp_path, against):
    text = "g (float16[64] x) => (float[64] y) { s = Mul(x, x)\n t = Identity(s)\n y = Cast<to = 1>(t) }"
    x, path = np.geomspace(1e-5, 1, 64).astype(np.float16), saved(tmp_path / "m.onnx", text)
    y = x.astype(np.float32) ** 2
    shown = {"x": x, "s": y.astype(x.dtype), "t": y.astype(x.dtype)}
    assert against(path, shown | {"y": y}).conforms
    assert against(path, shown | {"y": y + np.float32(1e-6)}).verdict == "fails"


@pytest.mark.parametrize(("node", "kind"), [("Greater(t, zero)", "bool"), ("Sign(t)", "float16")])
def test_the_zeros_of_a_rectifier_decide_exactly(tmp_path, against, node, kind):
    text = f"g (float16[64] x) => ({kind}[64] y) {{ r = Relu(x)\n t = Identity(r)\n y = {node} }}"
    x, path = normal(64, dtype=np.float16), saved(tmp_path / "m.onnx", text, zero=np.float16(0))
    shown = {"x": x, "r": x.clip(0), "t": x.clip(0)}
    assert against(path, shown | {"y": (x > 0).astype(kind)}).conforms
    assert against(path, shown | {"y": np.ones(64, kind)}).verdict == "fails"


def test_a_fused_dequantiser_may_scale_before_it_shifts(tmp_path, against):
    text = "g (uint8[4096] x) => (float[4096] y) { d = DequantizeLinear(x, scale, zero)\n y = Add(d, d) }"
    x, scale = np.random.default_rng(0).integers(120, 140, 4096, np.uint8), np.float32(0.0731)
    path = saved(tmp_path / "m.onnx", text, scale=scale, zero=np.uint8(131))
    shown, fused = {"x": x, "d": (x - np.float32(131)) * scale}, x * scale - np.float32(131) * scale
    assert against(path, shown | {"y": 2 * fused}).conforms
    assert against(path, shown | {"y": 2 * fused + scale / 1000}).verdict == "fails"
