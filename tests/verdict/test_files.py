"""No command loses a file that the product did not write, and each can be run twice."""

import os

import numpy as np
import pytest

from conformance import InputError
from conformance.cli import app
from conformance.jobs.exchange.check import check_export
from conformance.jobs.exchange.export import export_cases
from conformance.jobs.exchange.manifest import read_manifest
from conformance.jobs.run.plan import Plan
from conformance.spec.selection import select
from conformance.spec.suite import load_cases

CASES = "upsample/ and 1x2x1x5 and stride:2"
CASE = "upsample/stride:2+scale:0.5/1x2x1x5"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.cfg").write_text("[net]\nwidth=4\nheight=4\nchannels=1\n[convolutional]\n")
    (tmp_path / "port.py").write_text("def upsample(x, stride, scale): return x.repeat(2, 2).repeat(2, 3)")
    np.savez("w.npz", w=np.ones(2))
    return lambda line: app(line.split(), standalone_mode=False)


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("model net.cfg --save-inputs d", "d/model.weights"),
        ("model net.cfg --save d/dump.npz", "d/dump.npz"),
        (f"shrink {CASE} -b port.py --budget 0 --out d/bug.py", "d/bug.py"),
        (f"run -b port.py -j 1 -k {CASE} --out d", "d/junit.xml"),
        ("weights w.npz --out d", "d/weights.csv"),
        (f"export d -k {CASE}", "d/cases/00001/notes.txt"),
        (f"export d -k {CASE}", "d/manifest.json"),
        ("init upsample --out d/mine.py", "d/mine.py"),
    ],
)
def test_anothers_file_stays_unless_forced(command, tmp_path, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("mine")
    with pytest.raises(InputError, match="give --force"):
        command(line)
    assert [path.read_text() for path in tmp_path.glob("d/**/*") if path.is_file()] == ["mine"]
    assert command(f"{line} --force") == command(line)


def test_a_file_that_was_changed_since_is_the_users(command, tmp_path):
    command("model net.cfg --save-inputs d")
    command("model net.cfg --save-inputs d --seed 1")
    (tmp_path / "d/model.weights").write_bytes(b"trained")
    with pytest.raises(InputError, match=r"model\.weights exists"):
        command("model net.cfg --save-inputs d")


@pytest.mark.parametrize(
    "line",
    [
        "model net.cfg -b port.py --save port.py",
        f"shrink {CASE} -b port.py --out port.py",
        "model net.cfg --save net.cfg",
    ],
)
def test_no_force_replaces_an_input(command, line):
    with pytest.raises(InputError, match="this command reads it"):
        command(f"{line} --force")


def test_a_rerun_leaves_the_report_that_it_came_from(command, tmp_path):
    command(f"run -b port.py -j 1 -k {CASE}")
    report = (tmp_path / "reports/latest/results.csv").read_text()
    rerun = next(cell for cell in report.split(",") if cell.startswith("conformance run"))
    (tmp_path / "port.py").write_text("def upsample(x, stride, scale): return x")
    assert command(rerun.removeprefix("conformance ")) == 1
    assert (tmp_path / "reports/latest/results.csv").read_text() == report


@pytest.fixture
def exported(tmp_path):
    cases = select(load_cases(), CASES)
    export_cases(tmp_path, cases)
    files = [tmp_path / entry.outputs[0].file for entry in read_manifest(tmp_path).cases]
    for case, file in zip(cases, files, strict=True):
        case.call().expect()["output"].rounded().tofile(file)
    return files


def test_a_skip_file_beside_an_output_is_an_error(tmp_path, exported):
    exported[0].with_name("skip.txt").write_text("not yet")
    assert check_export(tmp_path, "program", Plan()).counts["error"] == 1


def test_a_program_named_like_the_reference_is_still_judged(tmp_path, exported):
    exported[0].unlink()
    assert check_export(tmp_path, "numpy", Plan()).counts["error"] == 1


def test_outputs_that_were_judged_before_are_said_to_be(tmp_path, exported):
    def claim():
        return check_export(tmp_path, "program", Plan()).claims[0]

    assert "judged before" not in claim().sentence
    assert "judged before" in claim().sentence
    os.utime(exported[0], (1, 1))
    assert claim().verdict == claim().verdict == "inconclusive"


def test_checking_one_case_does_not_make_the_others_old(tmp_path, exported):
    check_export(tmp_path, "program", Plan())
    for file in exported:
        os.utime(file, (1, 1))
    assert check_export(tmp_path, "program", Plan(selection=CASE)).conforms
    assert check_export(tmp_path, "program", Plan()).conforms
