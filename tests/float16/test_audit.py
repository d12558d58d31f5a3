import csv
import hashlib
import io
import json
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.weights import write_weights
from conformance.frameworks.float16.caffe_messages import message
from conformance.frameworks.float16.caffemodel import iter_blobs
from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32, FLOAT64, narrow, ties
from conformance.jobs.audit import measure as measuring
from conformance.jobs.audit.summary import audit_text
from conformance.jobs.audit.weights import audit_weights

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_real_caffe_models_give_the_measured_counts_and_hashes(shared_data):
    for name, expected in json.loads((shared_data / "caffe" / "expected.json").read_text()).items():
        path = shared_data / "caffe" / name
        rows = [row.record() for row in audit_weights(path).rows]
        sizes = {}
        for row in rows:
            sizes.setdefault(row["layer"], []).append(row["count"])
        joined = np.concatenate([values for _, _, values in iter_blobs(path)]).astype(np.float32)
        forms = {
            "float32": joined,
            "half_ieee": narrow(joined, FLOAT16),
            "half_tensorrt": narrow(joined, FLOAT16, "tensorrt"),
        }
        counts = {
            "total_weights": "count",
            "exact_zeros": "zeros",
            "nonzero_to_zero": "flushed",
            "to_subnormal": "subnormal",
            "overflow": "overflow",
            "tensorrt_differs_from_ieee": "rules_differ",
        }
        found = {"layers": sizes, "max_abs": max(row["max_abs"] for row in rows)}
        found |= {key: sum(row[ours] for row in rows) for key, ours in counts.items()}
        found |= {f"sha256_{form}": hashlib.sha256(values).hexdigest() for form, values in forms.items()}
        assert found == {key: expected[key] for key in found}


@pytest.mark.parametrize("layout", [FLOAT32, FLOAT64])
@pytest.mark.parametrize("wild", [False, True])
def test_measures_agree_with_converting_every_value(monkeypatch, layout, wild):
    monkeypatch.setattr(measuring, "CHUNK", 1000)
    random = np.random.default_rng(0)
    edges = ties(layout, FLOAT16)[[*range(1100), *range(1100, 31743, 97), *([-1] if wild else [])]]
    codes = (edges[:, None] + [-1, 0, 1]).ravel()
    extremes = [0, 1, *(layout.infinity + np.array([-1, 0, 1, layout.min_normal - 1]))] if wild else [0]
    x = layout.values(np.append(codes, extremes), negative=True)
    x = random.permutation(np.append(x, random.normal(size=9000).astype(layout.dtype)))

    found = measuring.measure(np.array_split(x, 3), with_octaves=True)
    half = x.astype(np.float16)
    parsed = narrow(narrow(x, FLOAT32) if layout is FLOAT64 else x, FLOAT16, "tensorrt")
    masks = {
        "overflow": np.isinf(half),
        "nan": np.isnan(x),
        "flushed": (half == 0) & (x != 0),
        "subnormal": (half != 0) & (abs(half) < 2.0**-14),
        "rules_differ": (half != parsed) & ~np.isnan(parsed),
    }
    assert {name: getattr(found, name) for name in masks} == {
        name: mask.sum() for name, mask in masks.items()
    }
    assert found.first_rules_differ == masks["rules_differ"].argmax()
    assert found.first_overflow == (masks["overflow"].argmax() if wild else None)
    assert found.max_abs == abs(x[np.isfinite(x)]).max()
    assert found.octaves.sum() == np.count_nonzero(x[np.isfinite(x)])


def test_the_worst_relative_error(monkeypatch):
    monkeypatch.setattr(measuring, "CHUNK", 100)
    for scale in (1, 1e-4):
        x = (np.random.default_rng(0).uniform(0.1, 1, 5000) * scale).astype(np.float32)
        worst = abs(x.astype(np.float16).astype(np.float64) / x - 1).max()
        assert measuring.measure([x]).max_relative_error == pytest.approx(worst, rel=1e-6)


def delimited(number, payload):
    tag = number << 3 | 2
    return bytes([tag] if tag < 128 else [tag & 127 | 128, tag >> 7]) + bytes([len(payload)]) + payload


def test_every_storage_form_of_caffe(tmp_path):
    """Encoded by hand, so that the schema's field numbers are tested too."""
    blobs = [
        delimited(5, struct.pack("<f", 1)),
        b"\x2d" + struct.pack("<f", 2),  # not packed
        delimited(8, struct.pack("<d", 3)),
        b"\x50\x00" + delimited(12, struct.pack("<d", 4)),
        b"\x50\x01" + delimited(12, struct.pack("<f", 5)),
        b"\x50\x02" + delimited(12, struct.pack("<e", 6)),
    ]
    # A shape, and a gradient that must not be taken for the data.
    blobs[0] += delimited(7, delimited(1, b"\x01")) + delimited(6, struct.pack("<f", 9))
    layers = [
        delimited(100, delimited(1, b"new") + b"".join(delimited(7, blob) for blob in blobs)),
        delimited(2, delimited(4, b"legacy") + delimited(6, blobs[0])),
        delimited(2, delimited(1, delimited(1, b"oldest") + delimited(50, blobs[0]))),
    ]
    path = tmp_path / "net.caffemodel"
    path.write_bytes(delimited(1, b"name") + b"".join(layers))
    found = [(name, *values) for name, _, values in iter_blobs(path)]
    assert found == [*(("new", value) for value in range(1, 7)), ("legacy", 1), ("oldest", 1)]


def saved(suffix, tensors):
    if suffix == ".safetensors":
        return safetensors.numpy.save(tensors)
    if suffix == ".caffemodel":
        layers = [{"name": name.encode(), "blobs": [{"data": x.tolist()}]} for name, x in tensors.items()]
        return message("Net", layer=layers).SerializeToString()
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **tensors)
    return buffer.getvalue()


@pytest.mark.parametrize(("suffix", "odd"), [(".safetensors", ml_dtypes.bfloat16), (".npz", ">f4")])
def test_named_tensors_of_any_float_type(tmp_path, suffix, odd):
    values = np.array([[1, 1e-9], [1e-6, 1e5]])
    tensors = {f"block.{index}.weight": values.astype(kind) for index, kind in enumerate(["f8", "f4", odd])}
    path = tmp_path / f"net{suffix}"
    path.write_bytes(saved(suffix, tensors | {"steps": np.array(100000), "scalar": np.array(2, "f2")}))
    audit = audit_weights(path)
    found = {
        row.place.layer: [getattr(row.measures, key) for key in ("overflow", "flushed", "subnormal")]
        for row in audit.rows
    }
    assert found == {"block.0": [1, 1, 1], "block.1": [1, 1, 1], "block.2": [1, 1, 1], "scalar": [0, 0, 0]}
    assert audit.skipped == ("steps",)


@pytest.mark.parametrize("suffix", [".safetensors", ".npz", ".caffemodel"])
def test_damaged_and_foreign_files_are_refused(tmp_path, suffix):
    whole = saved(suffix, {"conv": np.linspace(0, 1, 12, dtype=np.float32)})
    path = tmp_path / f"net{suffix}"
    for content in [
        *(whole[:size] for size in range(len(whole))),
        b"<!doctype html>",
        b'name: "LeNet"\n',
        bytes(99),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=path.name):
            audit_weights(path)
    refused = 0
    for place in range(len(whole)):
        for flip in (0x0C, 0xFF):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
            try:
                audit_weights(path)
            except InputError:
                refused += 1
    assert refused


def test_an_npz_is_neither_unpickled_nor_trusted_for_its_sizes(tmp_path):
    path = tmp_path / "net.npz"
    np.savez(path, pickled=np.array([{}]), weight=np.ones(1))
    assert audit_weights(path).skipped == ("pickled",)
    with zipfile.ZipFile(path, "w") as archive, archive.open("huge.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (1 << 50,)}
        )
    with pytest.raises(InputError, match="truncated"):
        audit_weights(path)


@pytest.fixture
def darknet(tmp_path):
    """Two channels in and out, every value 1 but those given."""

    def audit(section, dialect=None, **given):
        cfg, path = tmp_path / "net.cfg", tmp_path / "net.weights"
        keys = "filters=2\noutput=2\nbatch_normalize=1"
        cfg.write_text(f"[net]\nwidth=1\nheight=1\nchannels=2\n[{section}]\n{keys}\n")
        network = read_network(cfg, dialect)
        arrays = {
            name: np.resize(given.get(name.rpartition(".")[2], 1), shape)
            for name, shape in network.layers[0].parameters
        }
        write_weights(path, network, [arrays])
        return audit_weights(path, cfg, dialect)

    return audit


@pytest.mark.parametrize(
    ("section", "name", "first"),
    [
        ("convolutional", "folded weights", 2),
        ("deconvolutional", "folded weights", 1),
        ("connected", "folded weights", 2),
        ("rnn", "folded input.weights", 2),
        ("batchnorm", "folded scales", 1),
    ],
)
def test_folding_reveals_an_overflow_in_the_second_filter(darknet, section, name, first):
    failure = darknet(section, rolling_mean=0, rolling_variance=[1, 0]).failures[0]
    assert (failure.place.name, failure.measures.first_overflow, failure.measures.max_abs) == (
        name,
        first,
        1e6,
    )


def test_folding_follows_the_dialects_epsilon(darknet):
    audit = darknet("convolutional", "alexeyab", rolling_variance=0, scales=2, rolling_mean=3, biases=5)
    largest = {row.place.name: row.measures.max_abs for row in audit.rows if row.place.folded}
    factor = 2 / 1e-5**0.5
    assert largest == pytest.approx({"folded weights": factor, "folded biases": 3 * factor - 5})


def test_a_variance_that_only_overflows_as_stored_says_so(darknet):
    text = audit_text(darknet("convolutional", rolling_variance=1e6))
    assert "FAIL layer 0, rolling_variance: 2 overflows" in text
    assert "fits once batch norm is folded" in text


def test_the_command_fails_on_nan_and_keeps_names_inert(cli, tmp_path):
    name = "=1+1<script>"
    np.savez(tmp_path / "net.npz", **{name: np.float32([1e-9, np.nan]), "fine": np.ones(2)})
    done = cli("weights", "net.npz", "--json", "--out", "out")
    assert done.returncode == 1
    bad, _ = json.loads(done.stdout)["tensors"]
    contract = {"layer": name, "name": name, "count": 2, "overflow": 0, "flushed": 1, "subnormal": 0}
    assert contract.items() <= bad.items()
    with (tmp_path / "out" / "weights.csv").open() as file:
        assert [(row["layer"], row["first_nan"]) for row in csv.DictReader(file)] == [
            (f"'{name}", "1"),
            ("fine", ""),
        ]
    page = (tmp_path / "out" / "weights.html").read_text()
    assert "=1+1<script>" not in page
    assert "<b>=1+1&lt;script&gt;" in page
    assert '<path d="M-30 1v' in page


def test_darknet_weights_need_their_cfg(cli, tmp_path):
    (tmp_path / "net.weights").write_bytes(bytes(20))
    done = cli("weights", "net.weights")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "--cfg" in done.stderr


def test_the_terminal_shows_the_tensors_that_lose_most(tmp_path):
    tensors = {f"exact{index}": np.ones(2, np.float32) for index in range(100)}
    np.savez(tmp_path / "many.npz", **tensors, flushed=np.float32([1e-9]), huge=np.float32([1e9]))
    table, _ = audit_text(audit_weights(tmp_path / "many.npz")).split("\n\n")
    *_, flushed, huge, rest = table.splitlines()
    assert (flushed.split()[0], huge.split()[0]) == ("flushed", "huge")
    assert rest.startswith("and 62 that lose less")
