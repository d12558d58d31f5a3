"""A run that is cut short leaves no process, no traceback, no half of a file and no earlier report."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from conformance.cli.weights import weights
from conformance.errors import InputError
from conformance.files import write_atomically
from conformance.judge.compare import Heading
from conformance.judge.results import Results
from conformance.judge.write_baseline import accept_failures
from conformance.report.folder import write_reports
from conformance.spec.goldens import Provenance, Recording, write_recording

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")

FAILURE = Heading("op/a", "op", "b").row("error", "crashed")
CASES = "upsample/ and 1x2x1x5 and scale:1.0"
# It starts a child, then hangs in native code that holds the interpreter's lock.
STUCK = """
    import ctypes, os, pathlib, subprocess

    def hang():
        subprocess.Popen(["sleep", "600"])
        pathlib.Path("worker").write_text(str(os.getpid()))
        pathlib.Path("started").touch()
        ctypes.PyDLL(None).sleep(600)

    def upsample(x, *, stride):
        if stride == 4:
            hang()
        return x.repeat(stride, 2).repeat(stride, 3)
"""
STOPS = {
    "ctrl-c": (os.killpg, signal.SIGINT, 130),
    "interrupt-the-parent": (os.kill, signal.SIGINT, 130),
    "terminate-the-group": (os.killpg, signal.SIGTERM, 143),
    "kill-the-parent": (os.kill, signal.SIGKILL, -9),
}


def processes_in(folder):
    found = []
    for link in (process / "cwd" for process in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):  # it has just ended, or is another user's
            if link.readlink() == folder:
                found.append(int(link.parent.name))
    return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def start(tmp_path, scratch):
    """Start a command above an earlier report. Whatever it started must be gone by the end of the test."""
    (tmp_path / "out").mkdir()
    write_reports(Results([FAILURE]), tmp_path / "out")

    def started(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "conformance", *map(str, arguments), "--out", "out"],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(scratch)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A job in the background inherits that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    yield started
    try:
        eventually(lambda: not processes_in(tmp_path))
    finally:
        for orphan in processes_in(tmp_path):
            os.kill(orphan, signal.SIGKILL)


@pytest.mark.parametrize(("send", "number", "code"), STOPS.values(), ids=STOPS)
def test_a_signal_ends_everything(start, port, tmp_path, scratch, send, number, code):
    run = start("run", "-b", port(STUCK), "-k", CASES, "-j", 1)
    eventually((tmp_path / "started").exists)
    send(run.pid, number)
    _, errors = run.communicate(timeout=20)
    assert run.returncode == code
    assert "Traceback" not in errors
    assert not list((tmp_path / "out").iterdir())
    if number != signal.SIGKILL:
        assert not errors
        assert not list(scratch.iterdir())


@pytest.mark.parametrize("command", [["run", "-k", CASES], ["model", "net.cfg"]], ids=["run", "model"])
def test_ctrl_c_does_not_wait_for_a_backend_that_is_loading(start, port, tmp_path, command):
    (tmp_path / "net.cfg").write_text("[net]\nwidth=2\nheight=2\nchannels=1\n[upsample]\n")
    run = start(*command, "-b", port(STUCK + "\n    hang()"))
    eventually((tmp_path / "started").exists)
    os.killpg(run.pid, signal.SIGINT)
    assert run.communicate(timeout=20) == ("", "")
    assert not list((tmp_path / "out").iterdir())


def test_ctrl_c_while_the_workers_start(start, port, tmp_path):
    run = start("run", "-b", port(STUCK), "-k", CASES)
    eventually(lambda: len(processes_in(tmp_path)) >= 3)
    time.sleep(0.1)
    os.killpg(run.pid, signal.SIGINT)
    assert run.communicate(timeout=20) == ("", "")


def test_a_killed_worker_costs_its_case_and_takes_its_children_along(start, port, tmp_path):
    run = start("run", "-b", port(STUCK), "-k", CASES, "-j", 1)
    eventually((tmp_path / "started").exists)
    os.kill(int((tmp_path / "worker").read_text()), signal.SIGKILL)
    assert not run.communicate(timeout=60)[1]
    assert run.returncode == 1
    assert (tmp_path / "out/results.csv").read_text().count("SIGKILL") == 1


@pytest.fixture
def without_bytecode(monkeypatch):
    """Under a limit on file sizes Python would cache half a module, and break every later import of it."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@pytest.mark.usefixtures("without_bytecode")
def test_a_full_disk_leaves_no_part_of_the_reports(cli, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    done = cli("run", "-b", "numpy", "-k", CASES, "-j", 1, "--out", "out", preexec_fn=limit)
    assert done.returncode == 2
    assert done.stderr.startswith("conformance: out/")
    assert done.stderr.endswith(": File too large\n")
    assert not list((tmp_path / "out").iterdir())


def write_golden(path):
    write_recording(path, Recording(Provenance("darknet", "1", "CPU", "", "float32"), {}, {}))


def write_baseline(path):
    accept_failures(path, [], [FAILURE], {("b", "op/a"): "1"}, None)


@pytest.mark.usefixtures("without_bytecode")
@pytest.mark.parametrize("write", [write_golden, write_baseline])
def test_a_full_disk_keeps_the_old_file(tmp_path, write):
    kept = tmp_path / "kept"
    kept.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"large: '.*/kept"):
            write(kept)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_writing_replaces_neither_a_link_nor_a_pipe(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "file").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        write_atomically(tmp_path / "pipe", "new")


def test_a_failed_audit_leaves_no_earlier_one(tmp_path):
    np.savez(tmp_path / "a.npz", w=np.ones(2))
    weights(tmp_path / "a.npz", out=tmp_path)
    (tmp_path / "a.npz").write_text("damaged")
    with pytest.raises(InputError, match="truncated"):
        weights(tmp_path / "a.npz", out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_a_closed_pipe_is_not_a_verdict(start):
    run = start("run", "-b", "numpy", "-k", CASES, "-j", 1)
    run.stdout.close()
    assert run.communicate(timeout=60)[1] == ""
    assert run.returncode == 141


def test_a_long_temporary_path_is_no_obstacle(cli, tmp_path):
    (deep := tmp_path / ("long" * 30)).mkdir()
    done = cli("run", "-b", "numpy", "-k", CASES, env=os.environ | {"TMPDIR": str(deep)})
    assert (done.returncode, done.stderr) == (0, "")
