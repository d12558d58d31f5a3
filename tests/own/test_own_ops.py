"""A user's op works wherever a built-in one does."""

import json
import subprocess
import sys

import numpy as np
import pytest

from conformance import Bounded, InputError, assert_conforms, op
from conformance.spec import registry

OWN = """
from conformance import Bounded, op

@op("acme.rescale")
def rescale(x: Bounded, *, gain: float = 1.0) -> Bounded:
    return x * gain
"""
SUITE = '[[cases]]\nop = "acme.rescale"\nshape = [2, 3]\nvalues = "normal"\ngain = [1.0, 0.3]'
FLAGS = ("--ops", "own.py", "--cases", "suite.toml")
WRITTEN = ("-k", "acme and 2x3+normal")  # the suite's own cases


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "REGISTERED", dict(registry.OPS))
    kept = list(registry.USER_FILES)
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "suite.toml").write_text(SUITE)
    (tmp_path / "wrong.py").write_text("import own\nOPS = {'acme.rescale': lambda x, gain: x.copy()}")
    yield
    registry.USER_FILES[:] = kept


def test_run_fails_a_wrong_kernel_and_shrink_writes_its_script(cli):
    (row,) = (
        row
        for row in json.loads(cli("run", "-b", "wrong.py", *FLAGS, *WRITTEN, "--json").stdout)["rows"]
        if row["wrong"]
    )
    assert "--ops own.py" in row["rerun"] and "gain were 1.0" in row["diagnosis"]
    assert "bug.py shows it" in cli("shrink", row["case"], "-b", "wrong.py", *FLAGS, "--out", "bug.py").stdout


def test_an_op_without_cases_is_inconclusive(cli, tmp_path):
    (tmp_path / "both.py").write_text("def acme_rescale(x): ...\ndef empty(x): return x.copy()")
    done = cli("run", "-b", "both.py", "--ops", "own.py")
    assert done.returncode == 3 and "no case of acme.rescale" in done.stdout


def test_export_and_check(cli, tmp_path):
    assert "check out --ops own.py" in cli("export", "out", *FLAGS, "-k", "acme and not +big").stdout
    for case in json.loads((tmp_path / "out/manifest.json").read_text())["cases"]:
        x = np.fromfile(tmp_path / "out" / case["inputs"][0]["file"], "f")
        (x * np.float32(case["options"]["gain"])).tofile(tmp_path / "out" / case["outputs"][0]["file"])
    assert cli("check", "out", "--ops", "own.py").returncode == 0


def test_the_plugin(tmp_path):
    flags = ["--conformance=wrong.py", "--conformance-ops=own.py", "--conformance-cases=suite.toml"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *flags, *WRITTEN], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in done.stdout


def test_assert_conforms():
    @op("acme.square")
    def square(x: Bounded) -> Bounded:
        return x * x

    x = np.float32([1.1, 2.2])
    assert_conforms("acme.square", x * x, x)
    with pytest.raises(AssertionError):
        assert_conforms("acme.square", x * x * np.float32(1.000001), x)


@pytest.mark.parametrize("name", ["upsample", "grid.sample", "run_network"])
def test_a_name_that_is_taken_is_refused(name):
    with pytest.raises(InputError, match="already an op"):

        @op(name)
        def mine(x: Bounded) -> Bounded:
            return x
