"""Every type in every kind of file, and files that are not what they seem."""

import json
import struct
import sys

import ml_dtypes
import numpy as np
import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network, read_network
from conformance.frameworks.darknet.weights import read_weights
from conformance.frameworks.float16.caffe_messages import message
from conformance.jobs.audit.summary import audit_text, headline
from conformance.jobs.audit.weights import audit_weights

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1384268\n"
LARGE, FINE = np.float32([1, 1e6]), np.float32([1, 2])


def overflowing(path):
    return [row.place.name for row in audit_weights(path).failures]


@pytest.mark.parametrize(
    ("kind", "count", "content", "largest"),
    [
        ("F8_E8M0", 1, b"\xfe", 2.0**127),
        ("F8_E4M3FNUZ", 1, b"\x7f", 240),
        ("F8_E5M2FNUZ", 1, b"\x7f", 57344),
        ("F6_E2M3", 4, b"\x00\x00\x7c", 7.5),
        ("F6_E3M2", 4, b"\x1f\x00\x00", 28),
        ("F4", 2, b"\x71", 6),
        ("C64", 1, LARGE.tobytes(), 1e6),
    ],
)
def test_every_float_type_of_safetensors(tmp_path, kind, count, content, largest):
    header = json.dumps({"w": {"dtype": kind, "shape": [count], "data_offsets": [0, len(content)]}}).encode()
    (tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + content)
    (row,) = audit_weights(tmp_path / "a.safetensors").rows
    assert (row.measures.max_abs, row.fails) == (largest, largest > 65504)


@pytest.mark.parametrize(
    "values", [LARGE.astype(ml_dtypes.bfloat16), LARGE * 1j, (LARGE * 1j).astype(">c16")]
)
def test_bfloat16_and_complex_overflow_in_an_npz(tmp_path, values):
    np.savez(tmp_path / "a.npz", fine=FINE, large=values)
    assert overflowing(tmp_path / "a.npz") == ["large"]


def test_a_tensor_that_cannot_be_read_is_inconclusive(cli, tmp_path):
    np.savez(tmp_path / "a.npz", fine=FINE, scale=LARGE.astype(ml_dtypes.float8_e8m0fnu), steps=np.arange(2))
    done = cli("weights", "a.npz")
    assert done.returncode == 3
    assert "a.npz is inconclusive: 1 tensor cannot be read: scale (raw V1)" in done.stdout
    assert "fits float16" not in done.stdout


def test_a_tensor_that_flushes_entirely_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", lost=np.float32([0, 1e-9]), some=np.float32([1, 1e-9]), zero=np.zeros(2))
    *_, named, last = audit_text(audit_weights(tmp_path / "a.npz")).splitlines()
    assert named == "Flushed entirely to zero: layer lost, lost."
    assert last.startswith("a.npz fits float16, but 1 tensor would be all zeros (the weights alone")


@pytest.mark.parametrize("suffix", [".weights", ".safetensors", ".onnx", ".pt"])
@pytest.mark.parametrize(
    ("content", "cause"), [(POINTER, "Git LFS pointer"), (b"\n<!DOCTYPE html>", "web page")]
)
def test_a_stand_in_for_the_file_is_named(tmp_path, suffix, content, cause):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        audit_weights(path)
    with pytest.raises(InputError, match=cause):
        read_weights(path, parse_network(detector(80)))


def test_nvcaffes_floats_in_the_network_are_passed_over(tmp_path):
    net = message("Net", layer=[{"name": b"conv", "blobs": [{"data": [1e6]}]}]).SerializeToString()
    (tmp_path / "a.caffemodel").write_bytes(b"\x7d" + struct.pack("<f", 1000) + net)
    assert overflowing(tmp_path / "a.caffemodel") == ["blob 0"]


def detector(classes, head="yolo", fields=5):
    scores = (
        f"[conv]\nfilters={3 * (classes + fields)}\nactivation=linear\n[{head}]\nnum=3\nclasses={classes}\n"
    )
    body = "[conv]\nfilters=7\nbatch_normalize=1\n[max]\n"
    return f"[net]\nwidth=4\nheight=4\nchannels=3\n{body}{scores}[route]\nlayers=0\n{body}{scores}"


def classifier(classes):
    return f"[net]\nwidth=4\nheight=4\nchannels=3\n[conv]\nfilters={classes}\n[avgpool]\n[softmax]\n"


def weights_for(cfg, path, layers=None):
    count = sum(tensor.size for layer in parse_network(cfg).layers[:layers] for tensor in layer.tensors)
    path.write_bytes(struct.pack("<3iq", 0, 2, 0, 0) + np.ones(count, "<f4").tobytes())
    return path


@pytest.mark.parametrize(("trained", "written"), [(2, 80), (80, 2)])
@pytest.mark.parametrize(
    ("cfg", "filters"),
    [
        (detector, lambda classes: 3 * (classes + 5)),
        (lambda classes: detector(classes, "region"), lambda classes: 3 * (classes + 5)),
        (lambda classes: detector(classes, "Gaussian_yolo", 9), lambda classes: 3 * (classes + 9)),
        (classifier, lambda classes: classes),
    ],
)
def test_the_number_of_classes_that_would_fit_is_named(tmp_path, cfg, filters, trained, written):
    path = weights_for(cfg(trained), tmp_path / "a.weights")
    (tmp_path / "a.cfg").write_text(cfg(written))
    cause = (
        f"would fit {trained} classes, where the cfg has {written}: that takes filters={filters(trained)} "
    )
    with pytest.raises(InputError, match=cause):
        audit_weights(path, tmp_path / "a.cfg")
    with pytest.raises(InputError, match=cause):
        read_weights(path, read_network(tmp_path / "a.cfg"))


def test_a_backbone_is_audited_as_far_as_it_goes(tmp_path):
    cfg = tmp_path / "a.cfg"
    cfg.write_text(detector(2))
    path = weights_for(detector(2), tmp_path / "a.conv.2", layers=2)
    audit = audit_weights(path, cfg)
    assert {row.place.layer for row in audit.rows} == {0}
    assert headline(audit).startswith("a.conv.2 fits float16 as far as it goes, to layer 1")
    with pytest.raises(InputError, match="too short"):
        read_weights(path, read_network(cfg))
    path.write_bytes(path.read_bytes() + bytes(4))
    with pytest.raises(InputError, match="ends in the biases of layer 2"):
        audit_weights(path, cfg)


@pytest.fixture
def onnx():
    return pytest.importorskip("onnx")


def test_every_place_where_onnx_keeps_a_tensor(tmp_path, onnx):
    make, tensor = onnx.helper, onnx.numpy_helper.from_array

    def constant(name, **value):
        return make.make_node("Constant", [], [name], **value)

    branch = make.make_graph([constant("deep", value=tensor(LARGE))], "b", [], [], [tensor(LARGE, "inner")])
    nodes = [
        make.make_node("Mul", ["x", "w"], ["y"], name="scale"),
        constant("float", value_float=1e6),
        constant("floats", value_floats=[1.0, 1e6]),
        constant("mask", value=tensor(np.float32("-inf"))),
        make.make_node("If", ["c"], ["z"], then_branch=branch),
    ]
    stored = {"w": LARGE.astype(ml_dtypes.bfloat16), "fine": FINE, "shape": np.int64([1 << 40])}
    sparse = make.make_sparse_tensor(tensor(LARGE, "sparse"), tensor(np.int64([0, 3])), [9])
    initializers = [tensor(values, name) for name, values in stored.items()]
    graph = make.make_graph(nodes, "g", [], [], initializers, sparse_initializer=[sparse])
    function = make.make_function("own", "f", [], [], [constant("local", value=tensor(LARGE))], [])
    onnx.save(make.make_model(graph, functions=[function]), tmp_path / "a.onnx")
    assert overflowing(tmp_path / "a.onnx") == ["w", "sparse", "float", "floats", "inner", "deep", "local"]
    assert audit_weights(tmp_path / "a.onnx").rows[0].place.layer == "scale"


def test_external_data_is_read_only_inside_the_models_folder(tmp_path, onnx):
    path = tmp_path / "model" / "a.onnx"
    path.parent.mkdir()
    stored = [onnx.numpy_helper.from_array(FINE, "fine"), onnx.numpy_helper.from_array(LARGE, "w")]
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], stored))
    onnx.save(model, path, save_as_external_data=True, location="a.data", size_threshold=0)
    assert overflowing(path) == ["w"]
    outside = path.with_name("a.data").rename(tmp_path / "a.data")
    path.with_name("link").symlink_to(outside)
    path.with_name("short").write_bytes(bytes(4))
    causes = dict.fromkeys(["../a.data", str(outside), "link"], "outside the model's folder")
    for location, cause in (causes | {"short": "ends before", "a.data": "No such file"}).items():
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match=cause):
            audit_weights(path)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "conformance.jobs.audit.onnx_tensors", raising=False)
    (tmp_path / "a.onnx").touch()
    with pytest.raises(InputError, match=r"takes onnx; install nn-conformance\["):
        audit_weights(tmp_path / "a.onnx")


@pytest.mark.parametrize(("name", "zipped"), [("a.pt", True), ("a.ckpt", False), ("a.bin", True)])
def test_a_checkpoint_is_audited_to_any_depth(tmp_path, name, zipped):
    torch = pytest.importorskip("torch")
    large = torch.from_numpy(LARGE)
    nested = [large.bfloat16(), large.to_sparse(), large.expand(1 << 40, 2), torch.nn.Parameter(large)]
    nested.append(nested)
    checkpoint = {
        "model": {"conv.weight": large, "fine": torch.ones(2, 3).T, "steps": torch.tensor(1 << 40)},
        "ema": nested,
        "optimizer": {"state": {0: {"step": large}}, "param_groups": []},
        "lazy": torch.empty(2, device="meta"),
    }
    torch.save(checkpoint, tmp_path / name, _use_new_zipfile_serialization=zipped)
    assert overflowing(tmp_path / name) == ["model.conv.weight", "ema.0", "ema.1", "ema.2", "ema.3"]
    assert audit_weights(tmp_path / name).unread == (("lazy", "no data"),)


def test_a_checkpoint_runs_no_code(tmp_path):
    torch = pytest.importorskip("torch")

    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"w": torch.ones(1), "extra": Touches()}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"more than tensors .*state_dict"):
        audit_weights(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
