import ast
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

from benchmarks.mutation.branch_faults import BranchFaults
from benchmarks.mutation.choices import Settled
from benchmarks.mutation.cover import as_line, cover
from benchmarks.mutation.crossing import Crossed, crossed
from benchmarks.mutation.trial import SPEC, Result
from conformance.backends.user import from_module
from conformance.spec.case import Case
from conformance.spec.suite import read_suite
from tests.ports import plain_layers

ROOT = Path(__file__).parents[2]
PORT = from_module(SimpleNamespace(maxpool=plain_layers.maxpool), SPEC)
WIDE = Case("maxpool", {"size": 3, "padding": 1, "shape": (2, 2, 4, 5)})
SQUARE = Case("maxpool", {"size": 3, "shape": (1, 1, 4, 4)})
BOTH = Crossed("maxpool", {"size": 3, "padding": 1, "shape": (2, 2, 4, 4)})


def test_wrong_numbers_exceptions_and_equivalent_edits_are_told_apart():
    edits = r"= padding // 3|=> columns, rows = .*length \+ padding|=> for across, down in"
    command = [sys.executable, "-m", "benchmarks.mutation", "layers", "--match", edits]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.stdout == "layers: 3 mutants: 1 raised, 1 equivalent, 1 wrong, 0 survived; score 100.0%\n"
    assert finished.returncode == 0


def test_each_equivalent_is_listed_once():
    listed = tomllib.loads((ROOT / "benchmarks/mutation/equivalents.toml").read_text(encoding="utf-8"))
    keys = [key for group in listed["equivalent"] for key in group["mutants"]]
    assert len(keys) == len(set(keys))


def test_only_branches_that_the_flags_decide_are_dropped():
    source = "y = a if style.fused else b\nif x and style.fused:\n    y = c\nif x:\n    y = d"
    settled = Settled({"style": SimpleNamespace(fused=False)}).visit(ast.parse(source))
    assert ast.unparse(settled) == "y = b\nif x:\n    y = d"


def test_a_fault_that_only_a_crossed_case_shows_has_survived():
    mutants = dict(BranchFaults(PORT, [WIDE, SQUARE, BOTH]))
    fault = "maxpool: when it is {}, input 0 has no stride on axis 0"
    assert mutants[fault.format("wide")]() == Result("wrong", WIDE.id)
    assert mutants[fault.format("square")]() == Result("survived", BOTH.id)


def test_crossing_makes_new_valid_cases_and_the_same_each_time():
    children = [case.id for case in crossed([WIDE, SQUARE], seed=0)]
    assert children == [case.id for case in crossed([WIDE, SQUARE], seed=0)]
    assert Case("maxpool", {**SQUARE.settings, "padding": 1}).id in children
    assert not {WIDE.id, SQUARE.id} & set(children)


def test_the_cover_is_a_suite_of_the_sound_cases_that_add_something(tmp_path):
    needless = Crossed("maxpool", {**WIDE.settings, "shape": (2, 2, 4, 6)})
    faults = BranchFaults(PORT, [WIDE, SQUARE, needless, BOTH])
    suite = tmp_path / "suite.toml"
    suite.write_text("\n".join(["cases = [", *map(as_line, cover(faults, lambda probe: True)), "]"]))
    assert [Case(*entry).id for entry in read_suite(suite)] == [BOTH.id]
    assert not list(cover(faults, lambda probe: False))
