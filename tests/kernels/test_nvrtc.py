"""Every kernel compiles for real GPUs. This needs CuPy and NVRTC, but no device."""

import os

import pytest

from conformance.backends.cupy.runtime.signatures import KERNELS, kernels_in

pytestmark = pytest.mark.skipif("CONFORMANCE_NVRTC" not in os.environ, reason="`tox -e nvrtc` runs these")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("file", sorted(KERNELS.glob("*.cu")), ids=lambda file: file.name)
def test_it_compiles_without_a_warning(file, architecture):
    from conformance.backends.cupy.runtime.nvrtc import compile_file

    binary = compile_file(file, architecture)
    assert binary.warnings == ""
    assert kernels_in(file)
    for name in kernels_in(file):
        assert f".text.{binary.symbols[name]}".encode() in binary.cubin


def test_code_that_only_the_host_accepts_is_refused(tmp_path):
    from conformance.backends.cupy.runtime.nvrtc import compile_file

    file = tmp_path / "host_only.cu"
    file.write_text('#include "prelude.cuh"\nKERNEL bad(Index count, float* x) { *x = same_bits<float>(1); }')
    with pytest.raises(RuntimeError, match="same_bits"):
        compile_file(file, "sm_80")
