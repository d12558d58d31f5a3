"""The kernels under AddressSanitizer. A stray read that is then multiplied by zero changes no output."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.backends.cupy.runtime.signatures import KERNELS


def run_sanitized(kernels, selection, **environment):
    found = subprocess.run(["g++", "-print-file-name=libasan.so"], capture_output=True, text=True)
    runtime = Path(found.stdout.strip())
    if not runtime.is_absolute():
        pytest.skip("g++ has no AddressSanitizer library")
    environment |= {
        "CXX": "g++",
        "CXXFLAGS": "-O0 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all",
        "LD_PRELOAD": str(runtime),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
    }
    command = [sys.executable, Path(__file__).with_name("run_cases.py"), kernels, selection]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.slow
def test_no_case_leaves_its_buffers():
    result = run_sanitized(KERNELS, "")
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 1500


def test_a_planted_read_past_the_border_is_found(tmp_path):
    kernels = shutil.copytree(KERNELS, tmp_path / "kernels")
    stencil = kernels / "stencil.cuh"
    # On the last pixel the right-hand tap has no weight, and is outside the image.
    planted = stencil.read_text().replace("index_of(left + 1, size)", "int(left) + 1")
    stencil.write_text(planted)
    result = run_sanitized(
        kernels, "grid_sample/bilinear+border and outside-band", XDG_CACHE_HOME=str(tmp_path)
    )
    assert result.returncode != 0
    assert "heap-buffer-overflow" in result.stderr
    assert "READ of size" in result.stderr
