import csv
from pathlib import Path

import numpy as np
import pytest
from ports import network_port

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.errors import InputError
from conformance.report.folder import REPORT_FILES

PORT = Path(network_port.__file__).read_text()


@pytest.fixture
def port(tmp_path):
    def write(source):
        (tmp_path / "port.py").write_text(source)
        return str(tmp_path / "port.py")

    return write


def statuses(results):
    return {row.output: row.status for row in results.rows if row.status != "pass"}


def test_a_planted_mistake_is_named_alone(cli, saved, port, tmp_path):
    planted = PORT + (
        "\ndef skewed(x, keys, read, earlier):\n"
        "    return convolve(x, keys, read, earlier) * np.float32(1.001 if len(earlier) == 4 else 1)\n"
        "LAYERS['convolutional'] = skewed\n"
    )
    done = cli("model", saved / "small.cfg", "-b", port(planted), "--out", "out")
    assert done.returncode == 1, done.stderr
    assert "the first wrong layer is layer 4 ([convolutional], line 27)" in done.stdout.splitlines()[0]
    assert "dialect pjreddie" in done.stdout
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(REPORT_FILES)
    with (tmp_path / "out" / "results.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["output"], row["op"], row["status"]) for row in csv.DictReader(file)]
    assert len(rows) == 10
    assert [row for row in rows if row[2] != "pass"] == [("4", "convolutional", "fail")]


@pytest.mark.skipif(not DEBIAN_LIBRARY.exists(), reason="Debian's darknet is not installed")
def test_darknet_passes_with_the_inputs_batch_and_a_windows_cfg(check, saved, tmp_path):
    np.save(tmp_path / "three.npy", np.random.default_rng(0).normal(size=(3, 3, 10, 14)).astype(np.float32))
    (tmp_path / "windows.cfg").write_text((saved / "small.cfg").read_text(), "utf-8-sig", newline="\r\n")
    results = check(
        cfg=tmp_path / "windows.cfg", input=tmp_path / "three.npy", size=(14, 10), backends=["darknet"]
    )
    assert results.counts == {"pass": 10}
    assert results.rows[0].elements == 3 * 16 * 10 * 14


def test_layers_that_a_file_lacks_are_skipped_and_a_crash_is_a_row(check, port):
    source = (
        "import os\n"
        "def maxpool(x, *, size, stride):\n    return x[:, :, ::2, ::2].copy()\n"
        "def upsample(x, *, stride):\n    os.abort()\n"
    )
    results = check(backends=[port(source)])
    assert statuses(results) == dict.fromkeys("0123456789", "skip") | {"2": "fail", "7": "error"}
    assert "SIGABRT" in results.rows[7].diagnosis


def test_no_skips_fails_on_a_skipped_layer(cli, saved, port):
    source = port("def upsample(x, *, stride):\n    return x.repeat(stride, 2).repeat(stride, 3)\n")
    assert cli("model", saved / "small.cfg", "-b", source, "--layers", "0-7").returncode == 0
    done = cli("model", saved / "small.cfg", "-b", source, "--no-skips")
    assert done.returncode == 1, done.stderr
    assert "9 skipped" in done.stdout


def test_a_size_that_the_strides_do_not_divide_is_explained(check):
    with pytest.raises(
        InputError, match=r"differs in height or width \(layer 7 is 16x8x14, layer 1 is 16x8x13"
    ):
        check(input=None, size=(13, 8), backends=["numpy"])


def test_an_unusable_output_blames_no_later_layer(check, port):
    source = PORT + (
        "\nwhole = run_network\n"
        "def run_network(cfg, weights, x):\n"
        "    return dict(enumerate(whole(cfg, weights, x))) | {3: np.zeros(2, np.float32)}\n"
    )
    assert statuses(check(backends=[port(source)])) == {"3": "error", "4": "skip"}


@pytest.mark.parametrize(
    "source",
    [
        PORT + "\nLAYERS['maxpool'] = lambda x, *_: unpadded(x)\n",
        "from numpy.lib.stride_tricks import sliding_window_view\n"
        "def maxpool(x, *, size, stride):\n    return unpadded(x)\n",
    ],
    ids=["run_network", "function"],
)
def test_a_wrong_shape_is_explained_where_it_begins(check, port, tmp_path, source):
    source += "def unpadded(x):\n    return sliding_window_view(x, (2, 2), (2, 3)).max((4, 5))\n"
    sections = "[upsample]\n[maxpool]\nsize=2\n[upsample]\n[convolutional]\n"
    (tmp_path / "pool.cfg").write_text("[net]\nwidth=4\nheight=3\nchannels=2\n" + sections)
    results = check(cfg=tmp_path / "pool.cfg", weights=None, input=None, backends=[port(source)])
    (row,) = [row for row in results.rows if row.is_failure]
    assert (row.output, row.status) == ("1", "error")
    assert row.cause.startswith("pool-")
    assert "(1, 2, 5, 7)" in row.diagnosis
    assert ".;" not in row.diagnosis


def test_run_network_may_return_torch_tensors(check, port):
    pytest.importorskip("torch")
    source = PORT + (
        "\nimport torch\nwhole = run_network\n"
        "def run_network(cfg, weights, x):\n"
        "    return [torch.tensor(y, requires_grad=True) for y in whole(cfg, weights, x)]\n"
    )
    assert check(backends=[port(source)]).counts == {"pass": 10}


def test_a_list_of_the_wrong_length_is_one_error(check, port):
    (row,) = check(backends=[port("def run_network(cfg, weights, x):\n    return [x]\n")]).rows
    assert row.status == "error"
    assert "1 outputs for 10 layers" in row.diagnosis


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ("[convolutional]\n[history]\n", r"layer 1 \(\[history\], line 6\)"),
        ("[upsample]\nstride=3000\n", "the limit is"),
        ("[upsample]\n", "nothing to compare"),
    ],
)
def test_what_cannot_be_checked_is_refused(check, tmp_path, sections, message):
    (tmp_path / "odd.cfg").write_text("[net]\nwidth=4\nheight=4\nchannels=1\n" + sections)
    with pytest.raises(InputError, match=message):
        check(cfg=tmp_path / "odd.cfg", weights=None, input=None, backends=["numpy"])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((1, 3, 8, 12), np.uint8), "divides an image's bytes by 255"),
        (np.zeros((1, 8, 12, 3), np.float32), "NHWC"),
        (np.zeros((1, 3, 16, 20), np.float32), "--size 20x16"),
        (np.array([None]), "not a .npy file of numbers"),
    ],
)
def test_a_wrong_input_is_refused(check, tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=message):
        check(input=tmp_path / "x.npy", backends=["numpy"])
