"""Files as people name and save them."""

import json
import shlex

import numpy as np
import pytest
from faults.targets import NET, cases_by_op, written
from PIL import Image

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.documents import read_toml
from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.jobs.exchange.check import check_export
from conformance.jobs.exchange.export import export_cases
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import load_baselines
from conformance.judge.compare import Heading
from conformance.judge.write_baseline import accept_failures
from conformance.spec.suite import _suite_files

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


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"scale":', '"scale":"N/A","x":', "`scale` = 'N/A': Expected `float`"),
        ('"name":"output"', '"name":"sortie"', "upsample has no output 'sortie'"),
        ('"dialect":', ',"dialect":', "line 2: JSON is malformed"),
    ],
)
def test_an_edited_manifest_is_blamed_and_not_the_program(folder, old, new, cause):
    export_cases(folder, [next(case for case in cases_by_op()["upsample"] if "scale" in case.settings)])
    text = (folder / "manifest.json").read_text()
    written(folder / "manifest.json", "\ufeff" + text.replace(old, new).replace("\n", "\r\n"))
    written(folder / json.loads(text)["cases"][0]["skip_file"], "")
    with pytest.raises(InputError, match=cause):
        check_export(folder, "program", Plan())


def test_a_baseline_saved_on_windows_can_be_added_to(folder):
    entry = '[[known]]\r\nbackends = ["b"]\r\nversions = ["*"]\r\ncases = ["op/a"]\r\nreason = "déjà vu"'
    path = written(folder / "my known.toml", f"\ufeff# écarts\r\n\t\r\n{entry} # à revoir")
    accept_failures(
        path, [], [Heading("op/b", "op", "b").row("error", "crashed")], {("b", "op/b"): "1"}, None
    )
    old, new = (known for known in load_baselines([path], {"op/a", "op/b"}) if not known.built_in)
    assert (old.entry.reason, old.case_ids, new.case_ids) == ("déjà vu", {"op/a"}, {"op/b"})


@pytest.mark.parametrize(
    ("rows", "sizes", "warning"),
    [
        ("\ufeffa\t-1 \r\nb -1\r\nhot\xa0dog 1", (2, 1), ""),
        ("a -1\nb\u2028c -1\nd 1 # the last\n", (2, 1), ""),
        ("a -1\nb -1\nhot dog 1\n", (3,), "line 3 is not one word and a number"),
        ("\ufeff\na -1\nb -1\nc 1\n", (2, 1), "line 1 is blank"),
    ],
)
def test_a_tree_as_typed(folder, rows, sizes, warning):
    written(folder / "a.tree", rows)
    network = read_network(written(folder / "a.cfg", "[net]\ninputs=3\n[softmax]\ntree=a.tree\n"))
    assert network.layers[0].options["tree"] == sizes
    assert [warning in found.message for found in network.warnings] == [True] * bool(warning)


def test_a_damaged_image_gets_one_line(cli, folder):
    Image.new("RGB", (2, 2)).save(folder / "a.tiff")
    samples_per_pixel = b"\x15\x01\x03\0\x01\0\0\0"
    content = (folder / "a.tiff").read_bytes()
    written(folder / "a.tiff", content.replace(samples_per_pixel + b"\x03", samples_per_pixel + b"\xff"))
    done = cli("model", written(folder / "a.cfg", NET), "--input", folder / "a.tiff", "-b", "darknet")
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert "a.tiff: not an image" in line
