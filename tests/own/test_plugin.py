import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from conformance.report.folder import REPORT_FILES

BASELINE = """
[[known]]
backends = ["port.py"]
versions = ["*"]
cases = ["stride:2+scale:0.5"]
reason = "on the list"
"""


@pytest.fixture
def run_pytest(port, tmp_path):
    port("""
        def upsample(x, *, stride, scale):
            if stride == 8:
                raise NotImplementedError("too wide")
            return x.repeat(stride, 2).repeat(stride, 3)
    """)
    (tmp_path / "known.toml").write_text(BASELINE)
    (tmp_path / "test_mine.py").write_text("def test_1x2x1x5(): pass")

    def run(*arguments):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--conformance=port.py",
            "--conformance-baseline=known.toml",
        ]
        return subprocess.run(
            [*command, "-k", "1x2x1x5", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    return run


def test_cases_are_ordinary_items(run_pytest, tmp_path):
    first = run_pytest("--junitxml=junit.xml")
    assert "2 failed, 4 passed, 2 skipped" in first.stdout
    assert "1 xfailed" in first.stdout
    assert "rerun: conformance run -b port.py -k upsample/stride:4+scale:0.5/1x2x1x5" in first.stdout
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")) == 2

    last_failed = run_pytest("--lf").stdout.splitlines()[-1]
    assert "2 failed" in last_failed
    assert "passed" not in last_failed
    assert "1 failed" in run_pytest("-x").stdout


@pytest.mark.slow
def test_a_distributed_run_writes_the_same_report(run_pytest, tmp_path, monkeypatch):
    """The workers are separate interpreters, and only they can load the backend."""
    port = tmp_path / "port.py"
    port.write_text(port.read_text() + "import os\nVERSION = os.environ['DRIVER']\n")
    with monkeypatch.context() as patch:
        patch.setenv("DRIVER", "7")
        run_pytest("--conformance-out=local")
    spread = run_pytest("--conformance-out=spread", "--dist=load", "--tx=2*popen//env:DRIVER=7")
    assert "2 failed, 4 passed" in spread.stdout
    for name in REPORT_FILES:
        assert (tmp_path / "local" / name).read_bytes() == (tmp_path / "spread" / name).read_bytes()

    unloaded = run_pytest()
    assert unloaded.returncode == 2
    assert "conformance: cannot load the backend port.py: KeyError: 'DRIVER'" in unloaded.stdout


@pytest.mark.slow
def test_a_case_whose_worker_died_is_an_error_in_the_report(run_pytest, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "import os\ndef pytest_runtest_call(item):\n    if 'stride:4+scale:0.5' in item.name: os._exit(1)"
    )
    assert run_pytest("--conformance-out=out", "--dist=load", "--tx=popen").returncode == 1
    table = pd.read_csv(tmp_path / "out/results.csv")
    [lost] = table[table.status == "error"].itertuples()
    assert lost.case == "upsample/stride:4+scale:0.5/1x2x1x5"
    assert "crashed" in lost.diagnosis


def test_an_interrupted_session_leaves_no_report(run_pytest, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("<title>Conforms · conformance</title>", "utf-8")
    (tmp_path / "conftest.py").write_text(
        "def pytest_runtest_teardown(item):\n    if 'scale:1.0' in item.name: raise KeyboardInterrupt"
    )
    assert "no report: the session stopped early" in run_pytest("--conformance-out=out").stdout
    assert not list((tmp_path / "out").iterdir())
