"""Files that earlier releases wrote still open. A new format gets a new folder; no sample is rewritten."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from conformance.errors import InputError
from conformance.jobs.exchange.check import check_export
from conformance.jobs.exchange.manifest import read_manifest
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import load_baselines
from conformance.report.folder import write_reports
from conformance.spec.case import Case
from conformance.spec.goldens import GoldenError, read_recording
from conformance.spec.suite import read_suite
from conformance.workers.pool import WorkerSettings

SAMPLES = Path(__file__).with_name("format_1")
CASE = "upsample/stride:2+scale:0.5/1x1x1x1"


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


def checked(samples, **plan):
    return check_export(samples / "export", "shiny", Plan(workers=WorkerSettings(1), **plan))


def ignore_the_scale(samples):
    folder = samples / "export" / "cases" / "00001"
    (folder / "out.output.bin").write_bytes((folder / "x.bin").read_bytes() * 4)


def test_a_suite_gives_the_same_cases():
    assert [Case(*case).id for case in read_suite(SAMPLES / "suite.toml")] == [
        "upsample/scale:0.25+alexeyab/1x2x3x2+negative",
        "upsample/scale:0.25+alexeyab/1x2x3x2+exact",
        "upsample/stride:7+scale:0.25+alexeyab/1x2x3x2+negative",
        "upsample/stride:7+scale:0.25+alexeyab/1x2x3x2+exact",
        "maxpool/size:5/1x1x9x11+built_for:4x4",
    ]


def test_a_golden_still_belongs_to_its_case():
    recording = read_recording(SAMPLES / "golden.safetensors")
    case = Case("upsample", {"stride": 2, "scale": 0.5, "shape": (1, 1, 1, 1)})
    assert recording.entries[CASE].digest == case.call().digest()
    assert recording.outputs[case.call().digest()]["output"].ravel().tolist() == [-0.6752870678901672] * 4


def test_an_export_is_judged_and_a_baseline_excuses_its_failure(samples):
    assert checked(samples).conforms
    ignore_the_scale(samples)
    assert not checked(samples).conforms
    assert checked(samples, baselines=[samples / "baseline.toml"]).conforms


def keys_and_types(value, place=""):
    if isinstance(value, dict):
        return {one for key, inner in value.items() for one in keys_and_types(inner, f"{place}.{key}")}
    if isinstance(value, list):
        return {(place, list)}.union(*(keys_and_types(inner, f"{place}[]") for inner in value))
    return {(place, type(value))}


def test_results_keep_every_key_and_column(samples, tmp_path):
    ignore_the_scale(samples)
    write_reports(checked(samples), tmp_path)
    old, new = (json.loads((folder / "results.json").read_bytes()) for folder in (SAMPLES, tmp_path))
    assert old["version"] == new["version"]
    assert keys_and_types(old) <= keys_and_types(new)
    old, new = (
        next(csv.reader((folder / "results.csv").read_text("utf-8").splitlines()))
        for folder in (SAMPLES, tmp_path)
    )
    assert new[: len(old)] == old


@pytest.mark.parametrize(
    ("name", "key", "read"),
    [
        ("suite.toml", b"format = ", lambda path: list(read_suite(path))),
        ("baseline.toml", b"format = ", lambda path: load_baselines([path], [CASE])),
        ("export/manifest.json", b'"format": ', lambda path: read_manifest(path.parent)),
        ("golden.safetensors", b'format\\":', read_recording),
    ],
)
def test_a_later_format_is_named_as_such(samples, name, key, read):
    path = samples / name
    path.write_bytes(path.read_bytes().replace(key + b"1", key + b"9"))
    with pytest.raises((InputError, GoldenError), match="its format is 9, which needs a later release"):
        read(path)
