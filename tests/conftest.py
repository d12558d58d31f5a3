import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from conformance.jobs.run.explain import explain_failures
from conformance.jobs.run.gate import run_gate
from conformance.jobs.run.plan import Plan
from conformance.spec.selection import selection_of
from conformance.workers.pool import WorkerSettings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party models in ../shared/data are not beside this checkout")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Run the command in a scratch folder, as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "conformance", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)

    return run


@pytest.fixture(autouse=True)
def no_job_page(monkeypatch):
    """The failures that tests provoke do not belong on the page of the CI job that runs them."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def port(tmp_path):
    """Write a backend file, which can import the modules in tests/ports."""

    def write(source, name="port.py"):
        path = tmp_path / name
        preamble = (
            f"import sys\nsys.path.append({str(Path(__file__).parent / 'ports')!r})\nimport numpy as np\n"
        )
        path.write_text(preamble + textwrap.dedent(source))
        return path

    return write


def select_written(cases, expression):
    return selection_of([case for case in cases if not case.tier], expression)


@pytest.fixture
def gate(monkeypatch):
    """Run the main job in this process, with one worker, and on the suites alone unless `generated`.

    The search for causes changes no verdict, and takes most of a failing run's time.
    """

    def run(*backends, timeout=30, generated=False, causes=True, **plan):
        explain = explain_failures if causes else lambda *_: None
        monkeypatch.setattr("conformance.jobs.run.gate.explain_failures", explain)
        monkeypatch.setattr(
            "conformance.jobs.run.gate.selection_of", selection_of if generated else select_written
        )
        return run_gate(Plan([str(one) for one in backends], workers=WorkerSettings(1, timeout), **plan))

    return run
