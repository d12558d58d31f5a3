"""Files as people name and save them."""

import json
import shlex

import numpy as np
import pytest
from faults.targets import cases_by_op, written

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.documents import read_toml
from conformance.errors import InputError
from conformance.exchange.check import check_export
from conformance.exchange.export import export_cases
from conformance.gate.plan import Plan
from conformance.generate.suite import _suite_files
from conformance.model.plan import ModelPlan
from conformance.model.run import run_model

TREE_CFG = (
    "\ufeff# Réseau\r\n[net]\r\nwidth=1\r\nheight=1\r\nchannels=3\r\n"
    "[convolutional]\r\nfilters=5\r\nactivation=leaky\r\n[softmax]\r\ntree=a.tree\r\n"
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mon dossier d'été").mkdir()
    return tmp_path / "mon dossier d'été"


@pytest.mark.skipif(not DEBIAN_LIBRARY.exists(), reason="Debian's darknet is not installed")
def test_a_model_with_spaces_in_every_path(folder):
    written(folder / "a.tree", "café -1\r\nb -1\r\nc 0\r\nd 0\r\ne 1\r\n")
    cfg, dump, saved = written(folder / "my net.cfg", TREE_CFG), folder / "a dump.npz", folder / "as used"
    results = run_model(ModelPlan(cfg, backends=["darknet"], save=dump, save_inputs=saved))
    assert [row.status for row in results.rows] == ["pass"] * 2

    (folder / "a.tree").unlink()
    np.save(folder / "my x.npy", np.asfortranarray(np.load(saved / "input.npy"), np.float64))
    plan = ModelPlan(saved / "model.cfg", saved / "model.weights", folder / "my x.npy", dumps=[dump])
    assert [row.status for row in run_model(plan).rows] == ["pass"] * 2


def test_a_rerun_command_keeps_paths_whole(gate, folder):
    port = written(folder / "my port.py", "\ufeff# écrit\r\ndef upsample(x):\r\n    return x\r\n")
    suite = written(folder / "my suite.toml", '[[cases]]\nop = "upsample"\nshape = [7, 1, 1, 7]')
    [row] = gate(port, suites=[suite], selection="upsample/defaults/7x1x1x7").rows
    assert {str(port), str(suite)} < set(shlex.split(row.rerun))


def test_a_folder_of_suites_may_hold_hidden_namesakes_and_capitals(folder):
    for name in ("a.toml", "._a.toml", ".#a.toml", "a.toml~", "B.CFG"):
        written(folder / name, "")
    assert {path.name for path in _suite_files(folder)} == {"a.toml", "B.CFG"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\r\nformat =\xa01\r\n", r"line 2, .*: 'format =\\xa01'$"),
        ("op = “upsample”", r"line 1, .*\\u201cupsample"),
        ("\n\n# été".encode("cp1252"), "line 3 is not UTF-8 text; save"),
    ],
)
def test_a_toml_error_shows_what_an_editor_hides(folder, content, cause):
    with pytest.raises(InputError, match=cause):
        read_toml(written(folder / "a.toml", content), dict)


def test_an_edited_manifest_names_the_option(folder):
    export_cases(folder, [next(case for case in cases_by_op()["upsample"] if "scale" in case.settings)])
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["cases"][0]["options"]["scale"] = "N/A"
    written(folder / "manifest.json", "\ufeff" + json.dumps(manifest, indent=2).replace("\n", "\r\n"))
    written(folder / manifest["cases"][0]["skip_file"], "")
    with pytest.raises(InputError, match="`scale`: Expected `float`"):
        check_export(folder, "program", Plan())
