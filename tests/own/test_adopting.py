"""`init`, `list`, entry points and `--write-baseline`."""

import os

from conformance.backends.user import load
from conformance.jobs.init import write_backend
from conformance.spec import OPS
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import attempt

SELECTION = "upsample/ and 1x2x1x5"
IGNORES_SCALE = "def upsample(x, *, stride, scale):\n    return x.repeat(stride, 2).repeat(stride, 3)"


def test_init_writes_a_file_that_is_inconclusive_until_edited_and_is_never_overwritten(cli):
    assert cli("init", "upsample").returncode == 0
    result = cli("run", "-b", "my_backend.py", "-k", SELECTION, "-j", 1)
    assert result.returncode == 3
    assert "in upsample it calls conformance.reference" in result.stdout.splitlines()[-1]
    assert cli("init", "upsample").returncode == 0
    assert "give --force" in cli("init", "maxpool").stderr


def test_the_scaffold_of_every_op_runs(tmp_path):
    path = tmp_path / "everything.py"
    write_backend(path, list(OPS))
    assert "    padding_mode: zeros, border, reflection\n" in path.read_text("utf-8")
    spec = BackendSpec(str(path))
    backend = load(spec)
    for case in {case.op: case for case in reversed(load_cases())}.values():
        outcome = attempt(backend, spec, case.call())
        assert (case.id, outcome.status, outcome.reason) == (case.id, "ran", "")


def test_list(cli):
    listing = cli("list").stdout
    assert "upsample(x, *, stride=2, scale=1.0)" in listing
    assert "cupy-host" in listing
    assert len(cli("list", "cases", "-k", SELECTION).stdout.splitlines()) == 8


def test_an_entry_point_is_a_backend(cli, port, tmp_path):
    port(IGNORES_SCALE, "shiny_runtime.py")
    metadata = tmp_path / "shiny-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: shiny\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[conformance.backends]\nshiny = shiny_runtime\n")
    result = cli(
        "run", "-b", "shiny", "-k", SELECTION, "-j", 1, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert result.returncode == 1
    assert "scale:0.5/1x2x1x5  shiny" in result.stdout


def test_a_written_baseline_accepts_only_what_failed_and_keeps_what_it_held(gate, port, tmp_path):
    wrong, baseline = port(IGNORES_SCALE), tmp_path / "known.toml"
    baseline.write_text("# mine\n")
    assert gate(wrong, selection=f"{SELECTION} and stride:2", write_baseline=baseline).conforms
    assert gate(wrong, selection=f"{SELECTION} and stride:2", baselines=[baseline]).conforms
    assert not gate(wrong, selection=SELECTION, baselines=[baseline]).conforms
    assert gate(wrong, selection=SELECTION, write_baseline=baseline).conforms
    text = baseline.read_text()
    assert "\n# mine\n" in text
    assert text.count("upsample/stride:2+scale:0.5/1x2x1x5") == 2  # its entry, and what was seen


def test_the_help_cuts_no_sentence_off(cli):
    commands = cli("--help").stdout.partition("Options:")[2]
    assert "each other." in " ".join(commands.split())
    assert "..." not in commands
