import subprocess
import sys
from xml.etree import ElementTree

import pytest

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


def test_a_distributed_run_writes_the_same_report(run_pytest, tmp_path):
    run_pytest("--conformance-out=local")
    assert "2 failed, 4 passed" in run_pytest("--conformance-out=spread", "-n", "2").stdout
    for name in ("results.csv", "report.html"):
        assert (tmp_path / "local" / name).read_bytes() == (tmp_path / "spread" / name).read_bytes()
