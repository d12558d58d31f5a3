"""The launch layer, on the host."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from conformance.backends.cupy.channels import Channels
from conformance.backends.cupy.runtime import download, empty, launch, upload, using
from conformance.backends.cupy.runtime.host import Host
from conformance.backends.cupy.runtime.signatures import KERNELS, kernels_in
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.registry import load_backend

ONE_LAUNCH = """
from conformance.backends.cupy.runtime import download, using, zeros
from conformance.backends.cupy.runtime.host import Host
from conformance.backends.cupy.upsample import upsample

with using(Host()):
    assert not download(upsample(zeros([1, 1, 2, 2]), stride=2, scale=1.0)).any()
"""


class Swapped(NamedTuple):
    channels: int
    batch: int
    plane: int


@pytest.fixture
def host():
    device = Host()
    with using(device):
        yield device


@pytest.mark.parametrize(
    ("position", "make_wrong", "message"),
    [
        (0, lambda: empty([4], "float64"), "parameter x: expected float32, got float64"),
        (0, lambda: np.zeros(4, np.float32), "parameter x: expected a device array, got ndarray"),
        (3, lambda: Swapped(1, 1, 4), "parameter layout: expected a named tuple of batch, channels, plane"),
        (3, lambda: Channels(1, 1, 4.0), "parameter layout: 'float' object"),
        (3, lambda: Channels(1, 1, 2**31), "parameter layout: .*out of bounds"),
    ],
)
def test_a_wrong_argument_is_named(host, position, make_wrong, message):
    arguments = [empty([4]), None, empty([1]), Channels(1, 1, 4)]
    arguments[position] = make_wrong()
    with pytest.raises(TypeError, match=message):
        launch("channels.sum", 1, *arguments)


def test_a_missing_argument_lists_the_parameters(host):
    with pytest.raises(TypeError, match="takes count, x, y; got 2"):
        launch("casts.from_float16", 1, empty([1], "float16"))


def test_an_unknown_choice_declines_the_case(host):
    with pytest.raises(NotImplementedError, match="no 'upward'"):
        launch("casts.to_float16", 1, empty([1]), empty([1], "float16"), "upward")


def test_a_launch_writes_its_items_and_leaves_the_rest_poisoned(host):
    x, y = np.arange(30, dtype=np.float16).reshape(3, 10), empty([3, 10])
    launch("casts.from_float16", 20, upload(x)[1:], y[:2])
    np.testing.assert_array_equal(download(y[:2]), x[1:])
    assert np.isnan(download(y[-1])).all()


def test_every_kernel_is_found_and_counts_its_items():
    for file in KERNELS.glob("*.cu"):
        kernels = kernels_in(file)
        assert len({name.partition("<")[0] for name in kernels}) == file.read_text().count("KERNEL "), file
        assert {next(iter(kernel.parameters)) for kernel in kernels.values()} == {"count"}, file


def test_racing_builds_leave_one_library(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    racers = [subprocess.Popen([sys.executable, "-c", ONE_LAUNCH], env=environment) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    assert [path.name[-12:] for path in (tmp_path / "nn-conformance").iterdir()] == ["-upsample.so"]


@pytest.mark.parametrize("blocked", [".", ".cache/nn-conformance"])
def test_the_host_backend_runs_with_a_read_only_home(cli, tmp_path, blocked):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    (home / blocked).mkdir(parents=True)
    (home / blocked).chmod(0o555)
    if os.access(home / blocked, os.W_OK):  # root writes anywhere, but not below a file
        (home / blocked).rmdir()
        (home / blocked).touch()
    scratch.mkdir()
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": "", "TMPDIR": str(scratch)}
    result = cli("run", "-b", "cupy-host", "-k", "upsample/defaults", "-j", 1, env=environment)
    assert result.returncode == 0, result.stdout
    assert not [*home.rglob("*.so"), *scratch.rglob("*.so")]


def test_the_host_backend_is_not_passed_off_as_a_gpu():
    assert load_backend(BackendSpec("cupy-host")).device.startswith("host execution")


def test_without_a_compiler_the_host_backend_says_so(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(Unavailable, match="`no-such-compiler` does not run"):
        load_backend(BackendSpec("cupy-host"))


def test_without_a_gpu_cupy_exits_2_and_says_why(cli):
    result = cli("run", "-b", "cupy", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 2
    assert "cupy is not installed" in result.stderr or "CuPy finds no usable GPU" in result.stderr
    assert len(result.stderr.splitlines()) == 1
