"""What is past a limit is refused before the memory for it is asked for."""

import io
import resource
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from faults.campaign import cap_memory
from faults.targets import NET, small_model, written
from PIL import Image

from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.graph import check_runnable
from conformance.frameworks.darknet.weights import read_weights
from conformance.jobs.audit.weights import audit_weights
from conformance.jobs.exchange.manifest import read_manifest
from conformance.jobs.model.dumps import open_dump
from conformance.jobs.model.inputs import read_input
from conformance.judge.baselines import load_baselines
from conformance.spec.case import Case
from conformance.spec.suite import read_suite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")


def suite(path):
    for op, settings in list(read_suite(path)):
        Case(op, settings).call().expect()


READERS = {
    "a.cfg": lambda path: check_runnable(read_network(path), 1),
    "a.weights": lambda path: read_weights(path, small_model()[0]),
    "a.toml": suite,
    "known.toml": lambda path: load_baselines([path], {"op/a"}),
    "dump.npz": lambda path: open_dump(path, small_model()[0], 1),
    "a.npy": lambda path: read_input(path, small_model()[0]),
    "a.image": lambda path: read_input(path, small_model()[0]),
    "manifest.json": lambda path: read_manifest(path.parent),
    "a.caffemodel": audit_weights,
    "a.safetensors": audit_weights,
    "a.npz": audit_weights,
}


def cfg(side, channels, layers):
    return f"[net]\nwidth={side}\nheight={side}\nchannels={channels}\n{layers}\n"


def table(op, *lines):
    return "\n".join(["[[cases]]", f'op = "{op}"', *lines, ""])


def npy_claiming(*shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return buffer.getvalue()


def npz_of(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("0.npy", member)
    return buffer.getvalue()


def bmp_claiming(side):
    buffer = io.BytesIO()
    Image.new("RGB", (1, 1)).save(buffer, "BMP")
    return buffer.getvalue()[:18] + struct.pack("<2i", side, side) + buffer.getvalue()[26:]


LONG_HEADER = b"\x93NUMPY\x02\x00\xff\xff\xff\xff"
WIDE = [
    table("upsample", "pick = 1", "shape = [1, 1, 1, 1]", f"scale = {[*range(1000)]}", f"stride = {strides}")
    for strides in (1, [*range(1, 101)])
]
BLURRED = ("size = 4", "stride = 4", "antialiasing = 1")  # fits only at the stride that the blur takes over
KNOWN = '[[known]]\nbackends = ["b"]\nversions = ["*"]\nreason = "r"\ncases = '
OVERSIZED = [
    ("a.cfg", NET + "\n" * 200_000, "200,000 lines"),
    ("a.cfg", NET + "[softmax]\n" * 10_000, "10,000 layers"),
    ("a.cfg", NET + "[route]\nlayers=" + "0," * 1000 + "0", "1,000"),
    ("a.cfg", cfg(9000, 1, "[softmax]"), "the input would take"),
    ("a.cfg", cfg(99, 1, "[upsample]\nstride=99"), "layer 0 .* would take"),
    ("a.cfg", cfg(999, 1, "[maxpool]\nsize=99"), "the windows"),
    ("a.cfg", cfg(99, 3, "[connected]\noutput=9999"), "the weights"),
    ("a.cfg", cfg(4000, 1, "[softmax]\n" * 99), "all layers' outputs"),
    ("a.cfg", "[net]\ninputs=1\ntime_steps=4097\n[rnn]", "time_steps=4097"),
    ("a.toml", table("softmax", "shape = [99, 99, 99, 99]"), "16,777,216 elements"),
    ("a.toml", table("upsample", "shape = [1, 1, 99, 99]", "stride = 999"), "oversized output"),
    ("a.toml", table("to_float16", f"shape = {[1] * 9}"), "length <= 8|got `int`"),
    ("a.toml", table("connected", "shape = [99999, 1]", "output = 99999"), "99999, 99999"),
    ("a.toml", table("convolutional", "shape = [1, 1, 999, 999]", "filters = 9999"), "the windows hold"),
    ("a.toml", table("local", "shape = [99999, 1, 1, 1]", "filters = 99999"), "the windows hold"),
    ("a.toml", table("crnn", "shape = [1, 1, 2, 2]", "dilation = 99999"), "padding is past"),
    ("a.toml", table("convolutional_backward", "shape = [1, 1, 2, 2]", "stride_y = 2"), "but not of"),
    ("a.toml", table("convolutional", "shape = [1, 1, 3, 3]", *BLURRED), "does not fit"),
    ("a.toml", table("grid_sample", "shape = [9, 999, 2, 2]", "output = [99, 99]"), "8,388,608 elements"),
    ("a.toml", WIDE[0] + WIDE[1], "table 2: .* 100,000 combinations"),
    ("a.toml", "a." * 1_000_000 + "a = 1", "nested too deeply"),
    ("a.toml", "format = " + "9" * 5000, "4300 digits"),
    ("known.toml", KNOWN + str(["a or b"] * 700), "2,000 words"),
    ("known.toml", KNOWN + str(["a or " * 100 + "b"]), "200 words"),
    ("dump.npz", npz_of(npy_claiming(1 << 20, 1 << 20)), "needs 12"),
    ("dump.npz", npz_of(LONG_HEADER), "header claims"),
    ("a.npy", npy_claiming(1 << 30, 3, 2, 3), "does not hold"),
    ("a.npy", LONG_HEADER, "header claims"),
    ("a.image", bmp_claiming(9000), "64,000,000 pixels"),
    ("a.npz", npz_of(npy_claiming(1 << 20, 1 << 20)), "truncated"),
    ("a.caffemodel", b"\xa2\x06\xff\xff\xff\xff\x7f", "lacks its last"),
    ("a.caffemodel", b"\x0a\x00" * 100_001, "100,000 records"),
    ("a.caffemodel", b"\xa2\x06\xc2\x9a\x0c" + b"\x3a\x00" * 100_001, "100,000 tensors"),
    ("a.safetensors", struct.pack("<Q", 1 << 40) + b"{}", "not a .safetensors"),
]


@pytest.fixture(autouse=True)
def capped():
    small_model()
    before = resource.getrlimit(resource.RLIMIT_AS)
    cap_memory()
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def test_the_cap_holds():
    with pytest.raises(MemoryError):
        np.empty(1 << 30, np.uint8)


@pytest.mark.parametrize(("name", "content", "cause"), OVERSIZED, ids=[row[2] for row in OVERSIZED])
def test_a_small_file_that_asks_for_too_much(name, content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        READERS[name](written(tmp_path / name, content))


def test_an_image_chunk_that_claims_gigabytes(tmp_path):
    path = tmp_path / "a.png"
    Image.new("RGB", (3, 2), "white").save(path)
    head, tail = path.read_bytes().split(b"IDAT")
    written(path, head[:-4] + b"\xff\xff\xff\xffIDAT" + tail)
    assert (READERS["a.image"](path) == 1).all()


@pytest.mark.parametrize("name", READERS)
def test_a_huge_or_endless_file(name, tmp_path):
    path = tmp_path / name
    with path.open("wb") as sparse:
        # The safetensors library maps the file, which counts toward the cap but takes no memory.
        sparse.truncate(1 << 27 if name == "a.safetensors" else 1 << 34)
    with pytest.raises(InputError, match=name):
        READERS[name](path)
    path.unlink()
    path.symlink_to(Path("/dev/zero"))
    with pytest.raises(InputError, match=r"not a regular file|larger than the limit"):
        READERS[name](path)
