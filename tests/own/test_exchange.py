import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.jobs.exchange.check import check_export
from conformance.jobs.exchange.export import export_cases
from conformance.jobs.exchange.manifest import read_manifest
from conformance.jobs.run.plan import Plan
from conformance.spec.selection import select
from conformance.spec.suite import load_cases
from conformance.workers.pool import WorkerSettings

EXAMPLE = Path(__file__).parents[2] / "examples" / "run_exported.c"


def answered(folder, cases):
    """Export the cases, and write the reference's outputs as a program would."""
    export_cases(folder, cases)
    entries = read_manifest(folder).cases
    for case, entry in zip(cases, entries, strict=True):
        for tensor, expected in zip(entry.outputs, case.call().expect().values(), strict=True):
            (folder / tensor.file).write_bytes(expected.rounded().tobytes())
    return entries


def check(folder):
    return check_export(folder, "mine", Plan(workers=WorkerSettings(1)))


@pytest.fixture
def small(tmp_path):
    return answered(tmp_path, select(load_cases(seed=5), "upsample/ and 1x2x1x5 and stride:2"))


def test_the_c_example_conforms(cli, tmp_path):
    built = subprocess.run(
        ["cc", "-O2", "-Wall", "-Werror", EXAMPLE, "-lcjson", "-o", tmp_path / "example"],
        capture_output=True,
        text=True,
    )
    if "cJSON.h" in built.stderr and "No such file" in built.stderr:
        pytest.skip("the C example needs cJSON (Debian: libcjson-dev)")
    assert built.returncode == 0, built.stderr
    assert (
        cli("export", "my export", "-k", "(upsample/ or maxpool/) and not (+crossed or +big)").returncode == 0
    )
    assert cli("check", "my export").returncode == 2
    subprocess.run([tmp_path / "example", tmp_path / "my export"], check=True)
    result = cli("check", "my export", "--json")
    assert result.returncode == 0
    assert json.loads(result.stdout)["counts"]["pass"] > 900


def test_every_op_survives_the_round_trip(tmp_path):
    cases = list({case.op: case for case in load_cases()}.values())
    entries = answered(tmp_path, cases)
    results = check(tmp_path)
    assert [(row.case, row.diagnosis) for row in results.rows if row.status in ("fail", "error")] == []
    assert {"reference", "golden:darknet", "golden:pytorch"} <= {row.against for row in results.rows}
    (pool,) = [entry for entry in entries if entry.op == "maxpool"]
    assert read_network(tmp_path / pool.darknet.cfg).layers[-1].type == "maxpool"


@pytest.mark.parametrize(
    ("damage", "status"),
    [
        (Path.unlink, "error"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4]), "error"),
        (lambda path: path.write_bytes(path.read_bytes() * 2), "error"),
        (lambda path: (np.fromfile(path, np.float32) * 2).tofile(path), "fail"),
    ],
)
def test_a_missing_short_long_or_wrong_output_is_never_a_pass(small, tmp_path, damage, status):
    damage(tmp_path / small[0].outputs[0].file)
    rows = check(tmp_path).rows
    assert [row.status for row in rows] == [status, "pass"]
    assert rows[0].rerun.startswith("conformance check ")


def test_changed_inputs_are_refused(small, tmp_path):
    path = tmp_path / small[0].inputs[0].file
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(InputError, match="changed after the export"):
        check(tmp_path)


def test_a_manifest_cannot_name_files_outside_its_folder(small, tmp_path):
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace("cases/00001/x.bin", "../x.bin"))
    with pytest.raises(InputError, match="file"):
        check(tmp_path)


def test_exporting_again_drops_old_outputs_but_never_a_stranger_s_folder(small, tmp_path):
    cases = select(load_cases(), "upsample/ and 1x2x1x5")
    export_cases(tmp_path, cases)
    assert not list(tmp_path.rglob("out.*"))
    (tmp_path / "manifest.json").unlink()
    with pytest.raises(InputError, match="not what this command wrote"):
        export_cases(tmp_path, cases)
