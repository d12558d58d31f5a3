"""What the suite's small cases cannot show: on the host, and on a GPU if there is one."""

import numpy as np
import pandas as pd
import pytest

from conformance.backends.cupy import proven
from conformance.backends.cupy.channels import channel_sums, scale_and_shift
from conformance.backends.cupy.pooling import maxpool_backward
from conformance.backends.cupy.runtime import download, upload, using
from conformance.backends.cupy.runtime.host import Host
from conformance.backends.cupy.upsample import upsample
from conformance.workers.backend import BackendSpec, Unavailable

FAULTY_BACKEND = """
from dataclasses import replace
from conformance.backends.cupy import upsample as kernels
from conformance.backends.cupy.runtime import download, upload, using
from conformance.backends.cupy.runtime.gpu import Gpu

GPU = Gpu()

def upsample(x, *, stride, scale):
    with using(GPU):
        x = replace(upload(x), address=16) if stride == 3 else upload(x)
        return download(kernels.upsample(x, stride=stride, scale=scale))
"""


@pytest.fixture
def gpu():
    pytest.importorskip("cupy")
    from conformance.backends.cupy.runtime.gpu import Gpu

    try:
        return proven(Gpu())
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture(params=["host", "gpu"])
def device(request):
    with using(Host() if request.param == "host" else request.getfixturevalue("gpu")):
        yield


def floats(values):
    return upload(np.array(values, np.float32))


def test_products_keep_subnormals(device):
    product = scale_and_shift(floats([[2.0**-140]]), floats([0.5]), None)
    assert download(product).item() == 2.0**-141


@pytest.mark.parametrize("step", [2.0**-149, 2.0**-101, 2.0**-100, 1.0])
def test_scattered_additions_keep_subnormals_and_lose_nothing(device, step):
    x = np.zeros((1, 1, 15, 15))
    x[..., 7, 7] = 1  # wins all 64 windows
    delta = floats(np.full((1, 1, 8, 8), step))
    x_delta = maxpool_backward(floats(x), delta, previous_delta=None, stride=1, size=8, padding=0)
    np.testing.assert_array_equal(download(x_delta), x * 64 * step)


@pytest.mark.parametrize("shape", [(3, 2, 70_001), (1, 9001, 300), (2, 3, 1)])
def test_sums_longer_than_a_block_and_more_than_a_grid(device, shape):
    x = np.random.default_rng(0).integers(-9, 10, shape)
    np.testing.assert_array_equal(download(channel_sums(floats(x))), x.sum((0, 2)))


def test_offsets_past_32_bits(gpu):
    import cupy

    if cupy.cuda.Device().mem_info[0] < 20 << 30:
        pytest.skip("needs 20 GiB of device memory")
    x = np.arange(1, 18, dtype=np.float32).reshape(17, 1, 1, 1).repeat(16, axis=3)
    with using(gpu):
        output = upsample(upload(x), stride=4096, scale=1.0)
        assert output.size > 2**32
        assert (download(output[16][0][-1]) == 17).all()


def test_the_case_after_an_illegal_access_gets_a_fresh_worker(gpu, cli, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY_BACKEND)
    selection = "upsample/stride and 2x3x4x6"
    assert cli("run", "-b", "faulty.py", "-k", selection, "-j", 1, "--out", ".").returncode == 1
    rows = pd.read_csv(tmp_path / "results.csv").query("backend == 'faulty.py' and against == 'reference'")
    faulted = rows.case.str.contains("stride:3")
    assert set(rows.status[faulted]) == {"error"}
    assert set(rows.status[~faulted]) == {"pass"}
    assert "cudaErrorIllegalAddress" in (tmp_path / "results.json").read_text()
    assert rows.index[~faulted].max() > rows.index[faulted].min()


def test_a_device_that_cannot_launch_is_unavailable(monkeypatch):
    def refuse(*_):
        raise RuntimeError("invalid value for --gpu-architecture")

    device = proven(Host())
    monkeypatch.setattr(device, "launch", refuse)
    with pytest.raises(Unavailable, match=r"cannot run a kernel.*--gpu-architecture"):
        proven(device)


def test_a_gpu_that_torch_lists_but_cannot_use_is_unavailable(monkeypatch):
    torch = pytest.importorskip("torch")
    from conformance.backends.torch import load

    if torch.cuda.is_available():
        pytest.skip("this GPU works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(Unavailable, match="cannot run a kernel on this GPU"):
        load(BackendSpec("torch-cuda"))
