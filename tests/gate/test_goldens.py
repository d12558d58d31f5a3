import shutil
from dataclasses import replace

import msgspec
import pytest

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.frameworks.goldens import built_in_references
from conformance.spec.goldens import read_recording, write_recording

CASE = "upsample/defaults/2x3x4x6+normal"
RIGHT = "def upsample(x):\n    return x.repeat(2, 2).repeat(2, 3)"
needs_darknet = pytest.mark.skipif(not DEBIAN_LIBRARY.exists(), reason="Debian's darknet is not installed")


@pytest.fixture
def golden(tmp_path):
    path = tmp_path / "references" / "darknet" / "upsample.safetensors"
    path.parent.mkdir(parents=True)
    shutil.copy(built_in_references() / "darknet" / path.name, path)
    return path


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def forget_the_case(path):
    recording = read_recording(path)
    del recording.entries[CASE]
    write_recording(path, recording)


def record_other_inputs(path):
    recording = read_recording(path)
    entries = recording.entries | {CASE: msgspec.structs.replace(recording.entries[CASE], digest="0")}
    write_recording(path, replace(recording, entries=entries))


def plant_a_defect(path):
    recording = read_recording(path)
    recording.outputs[recording.entries[CASE].digest]["output"][0, 0, 0, 0] += 1
    write_recording(path, recording)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:100]), "is corrupt"),
        (flip_a_bit, "checksum does not match"),
        (forget_the_case, "the golden is missing"),
        (record_other_inputs, "the golden is stale"),
    ],
)
def test_an_unusable_golden_is_an_error(gate, golden, damage, reason):
    damage(golden)
    (row,) = gate("numpy", selection=CASE, references=golden.parents[1]).rows
    assert (row.status, row.against) == ("error", "golden:darknet")
    assert reason in row.diagnosis


def test_a_right_port_does_not_inherit_a_defect_of_upstream(gate, port, golden):
    plant_a_defect(golden)
    rows = gate(port(RIGHT), selection=CASE, references=golden.parents[1], causes=False).rows
    assert {(row.backend, row.against): row.status for row in rows} == {
        ("port.py", "reference"): "pass",
        ("reference", "golden:darknet"): "fail",
        ("port.py", "golden:darknet"): "pass",
    }


def test_fresh_seeds_use_no_goldens(gate, port):
    assert [row.against for row in gate(port(RIGHT), selection=CASE, seed=1).rows] == ["reference"]


def test_the_gpu_cost_path_is_said_to_follow_the_source(gate):
    results = gate("numpy", selection="cost/ and wgan and edges")
    assert any("follows its CUDA source" in reason for reason in results.without_golden)


@needs_darknet
@pytest.mark.slow
def test_recording_again_finds_a_planted_defect_and_mends_it(cli, golden):
    plant_a_defect(golden)
    record = ("record", "darknet", "--op", "upsample", "--references", golden.parents[1], "-j", 1)
    checked = cli(*record, "--check")
    assert checked.returncode == 1
    assert f"{CASE}: `output` differs in 1 of its elements" in checked.stdout
    assert cli(*record).returncode == 0
    assert cli(*record, "--check").returncode == 0


def test_the_goldens_stay_under_15_megabytes():
    assert sum(path.stat().st_size for path in built_in_references().rglob("*") if path.is_file()) < 15e6
