"""Mistakes planted in a port that shares no code with the catalogue get their own name, or none."""

import csv
import subprocess
import sys
import types
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from judging import rows_of

import conformance
from conformance.backends.user import from_module
from conformance.bounds import FLOAT32
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.report.findings import find
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import attempt

pytest.importorskip("torch")

PORT = (Path(__file__).parents[1] / "ports" / "torch_port.py").read_text()
SPEC = BackendSpec("torch_port.py")
CONVOLUTION, DEVIATION, SAMPLING = "convolutional", "rolling_variance.sqrt() + 1e-6", "e(input, grid, mode"


def planted(old, new):
    assert PORT.count(old) == 1
    return PORT.replace(old, new)


@cache
def calls(op):
    return [case.call() for case in load_cases() if case.op == op]


def diagnoses(op, source):
    """One for each wrong output, or None where there is none."""
    module = types.ModuleType("torch_port")
    exec(source, vars(module))
    backend, answers = from_module(module, SPEC), []
    for call in calls(op):
        if (outcome := attempt(backend, SPEC, call)).status == "ran":
            rows = rows_of(call, outcome.outputs)
            wrong = [name for name, row in rows.items() if row.is_failure]
            answers.append(Answer(op, lambda call=call: call, outcome.outputs, wrong))
    assert len(answers) > 20
    found = zip(answers, diagnose(answers, FLOAT32), strict=True)
    return [by_output.get(name) for answer, by_output in found for name in answer.wrong]


@pytest.mark.parametrize("op", [CONVOLUTION, "maxpool", "upsample", "softmax", "yolo", "grid_sample"])
def test_the_port_is_right(op):
    assert diagnoses(op, PORT) == []


@pytest.mark.parametrize(
    ("op", "old", "new", "name"),
    [
        (CONVOLUTION, "leaky_relu(x, 0.1)", "leaky_relu(x)", "leaky-slope-torch"),
        (CONVOLUTION, DEVIATION, "(rolling_variance + 1e-3).sqrt()", "bn-epsilon-keras"),
        (CONVOLUTION, DEVIATION, "(rolling_variance + 1e-5).sqrt()", "the dialect alexeyab"),
        (CONVOLUTION, "conv2d(x, weights", "conv2d(x, weights.flip(2, 3)", "conv-kernel-flipped"),
        ("maxpool", "value=-torch.inf", "value=0", "pool-zero-pad"),
        ("maxpool", "(before, after, before, after)", "(after, before) * 2", "pool-pad-leading"),
        ("upsample", '"nearest-exact"', '"bilinear"', "up-bilinear"),
        ("grid_sample", SAMPLING, "e(input, grid.flip(-1), mode", "gs-xy-swapped"),
        ("grid_sample", SAMPLING, "e(input, grid.half().to(grid.dtype), mode", "gs-half-grid"),
    ],
)
def test_a_catalogued_mistake_is_named(op, old, new, name):
    found = diagnoses(op, planted(old, new))
    causes = [one.cause.split(" or ") for one in found if one and one.cause]
    assert len(causes) > 0.8 * len(found)
    assert all(name in cause for cause in causes)


@pytest.mark.parametrize(
    ("op", "old", "new", "words"),
    [
        (CONVOLUTION, "x, 0.1)", "x, 0.125)", "as if the activation's slope below zero were 0.125"),
        (CONVOLUTION, "(y - rolling", "(y + rolling", "as if `rolling_mean` were negated"),
        (
            CONVOLUTION,
            "conv2d(x,",
            "conv2d(x.bfloat16().float(),",
            "as if `x` were rounded to bfloat16",
        ),
        ("maxpool", "value=-torch.inf", "value=-100", "only at the border"),
        ("upsample", ") * scale\n", ") * abs(scale)\n", "as if scale were its absolute value"),
        ("grid_sample", SAMPLING, 'e(input, grid, "nearest"', "computes as if mode were nearest"),
    ],
)
def test_another_mistake_is_described_and_not_named(op, old, new, words):
    found = diagnoses(op, planted(old, new))
    assert not any(one and one.cause for one in found)
    assert sum(words in one.text for one in found if one) > 0.8 * len(found)


def test_two_mistakes_are_two_findings(gate, port):
    source = planted("value=-torch.inf", "value=0").replace("x, 0.1)", "x)")
    results = gate(port(source), selection="2x2x6x7 or convolutional/ and 2x2x5x6")
    failures = Counter(one.example.cause for one in find(results) if one.kind == "fail")
    assert failures == {"pool-zero-pad": 1, "leaky-slope-torch": 1}


def test_a_model_names_the_cause_in_every_report(cli, port, tmp_path):
    layers = "[convolutional]\nfilters=4\nsize=3\nactivation=linear\n[maxpool]\nsize=3\n[upsample]\n"
    (tmp_path / "net.cfg").write_text("[net]\nwidth=12\nheight=9\nchannels=3\n" + layers)
    done = cli("model", "net.cfg", "-b", port(planted("value=-torch.inf", "value=0")), "--out", "out")
    with (tmp_path / "out" / "results.csv").open(encoding="utf-8-sig") as file:
        (row,) = [row for row in csv.DictReader(file) if row["status"] != "pass"]
    assert (done.returncode, row["output"], row["cause"]) == (1, "1", "pool-zero-pad")
    for text in (done.stdout, row["diagnosis"], (tmp_path / "out" / "report.html").read_text()):
        assert "matches pool-zero-pad" in text


def test_assert_conforms_names_the_cause():
    x = np.linspace(-2, 2, 24, dtype=np.float32).reshape(1, 2, 3, 4)
    with pytest.raises(AssertionError, match="matches leaky-slope-torch"):
        conformance.assert_conforms("activation", np.maximum(x, x / 100), x, activation="leaky")


def test_a_passing_run_tries_no_mistake(gate, port, monkeypatch):
    monkeypatch.setattr("conformance.jobs.run.explain.diagnose", None)
    assert gate(port("from plain_layers import maxpool"), selection="2x2x6x7").conforms


def test_a_passing_assertion_does_not_load_the_catalogue():
    script = (
        "import sys, numpy, conformance; x = numpy.ones((1, 1, 2, 2), 'f');"
        "conformance.assert_conforms('upsample', x, x, stride=1);"
        "sys.exit('conformance.judge.causes.catalogue' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
