"""The GPU's own reductions, with shuffles and barriers, on the host's coroutines."""

import shutil

import numpy as np
import pytest

from conformance.backends.cupy.batch_norm import batch_statistics
from conformance.backends.cupy.channels import channel_sums
from conformance.backends.cupy.runtime import download, signatures, upload, using
from conformance.backends.cupy.runtime.host import Host


@pytest.fixture(autouse=True)
def warps(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-DHOST_WARPS")


@pytest.mark.slow
def test_the_ops_that_reduce_or_scatter_pass(cli):
    selection = "avgpool/ or softmax/ or batchnorm/ or convert_weights/ or maxpool_backward/"
    selection = f"({selection}) and not (+again or +crossed or +big)"
    done = cli("run", "-b", "cupy-host", "-k", selection, "--no-skips", "-j", 1)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("dropped", "is_right"), [("", True), ("__syncthreads();\n", False), ("__syncthreads();  //", False)]
)
def test_a_missing_barrier_shows(tmp_path, monkeypatch, dropped, is_right):
    kernels = shutil.copytree(signatures.KERNELS, tmp_path / "kernels")
    header = kernels / "reduce.cuh"
    header.write_text(header.read_text().replace(dropped, dropped.removeprefix("__syncthreads();")))
    monkeypatch.setattr(signatures, "KERNELS", kernels)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    x = np.random.default_rng(0).integers(-9, 10, (2, 5, 128)).astype(np.float32)
    with using(Host()):
        # Every thread needs the mean for the variance; a block's sums follow each other in one buffer.
        variances, sums = download(batch_statistics(upload(x))[1]), download(channel_sums(upload(x)))
    assert (np.allclose(variances, x.var((0, 2), ddof=1)) and np.array_equal(sums, x.sum((0, 2)))) == is_right
