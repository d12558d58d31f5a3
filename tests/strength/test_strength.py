"""The score is honest: it can fail, and it covers what the manual says. `tox -e strength` runs it."""

import json
from pathlib import Path

import numpy as np
import pytest

from conformance.jobs.strength.alternatives import ALTERNATIVES, Alternative
from conformance.jobs.strength.run import Score
from conformance.jobs.strength.trials import GATE, USUAL, Trial, try_all, try_the_gate
from conformance.judge.causes.catalogue import Mistake, catalogue
from conformance.spec import OPS
from conformance.spec.suite import load_cases

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def cases():
    return [case for case in load_cases() if case.op == "avgpool"]


def score_of(cases, mistakes=(), alternatives=()):
    return Score(mistakes, alternatives, try_all(cases, cases[0], [*mistakes, *alternatives]), {})


def test_every_op_has_a_mistake():
    assert {op for one in catalogue().values() for op in one.ops} <= set(OPS)


def test_each_mistake_says_what_it_does_and_the_fix():
    assert [name for name, one in catalogue().items() if not one.does.endswith(".") or not one.fix] == []


@pytest.mark.parametrize("page", ["README.md", "docs/evidence/strength.md"])
def test_the_manual_has_the_counts(page):
    text = (ROOT / page).read_text("utf-8")
    assert f"mistakes caught, of {len(catalogue())} | false alarms, of {len(ALTERNATIVES)} |" in text


def test_a_mistake_that_no_case_shows_is_a_miss(cases, monkeypatch):
    monkeypatch.setitem(catalogue(), "unseen", Mistake("unseen", ("avgpool",), "", "", lambda right: right()))
    score = score_of(cases, mistakes=["unseen"])
    assert score.missed() == ["unseen"]
    assert not score.holds
    assert not Score(["unseen"], [], try_the_gate(cases, ["unseen"]), {}, gate_only=True).holds


def test_an_alternative_that_fails_is_a_false_alarm(cases, monkeypatch):
    def avgpool(x):
        return x.mean((2, 3), keepdims=True) * np.float32(1.001)

    monkeypatch.setitem(ALTERNATIVES, "skewed", Alternative("skewed", "", {"avgpool": avgpool}))
    score = score_of(cases, alternatives=["skewed", "pairwise"])
    assert score.false_alarms() == score.failing(USUAL, score.alternatives) == ["skewed"]
    assert not score.holds


def test_one_wrong_name_is_enough_to_fail():
    trial = Trial("a", "avgpool", {GATE: "case"}, ["a", "a or b", "a"])
    assert Score(["a"], [], [trial], {}).holds
    trial.causes.append("b")
    assert not Score(["a"], [], [trial], {}).holds


def test_the_command_scores_a_selection(cli):
    done = cli("strength", "-k", "up-scale-ignored or separable-maxpool", "--seed", 7, "--json", "-j", 1)
    score = json.loads(done.stdout)
    assert done.returncode == 0
    assert score["judges"]["gate"] == {"caught": ["up-scale-ignored"], "false_alarms": []}
    assert score["named"] == ["up-scale-ignored"]
    assert score["seeds"] == [{"seed": 7, "missed": [], "false_alarms": []}]
    quick = cli("strength", "-k", "up-scale-ignored", "--gate-only", "-j", 1)
    assert quick.stdout.splitlines()[2:] == ["| the suites | derived | 1 | 0 |", "", "Holds."]
    assert cli("strength", "-k", "nothing-of-the-kind").returncode == 2
