import pytest

from conformance.errors import InputError
from conformance.judge.baselines import load_baselines
from conformance.spec.generated import all_cases

SELECTION = "upsample/ and 1x2x1x5"
IGNORES_SCALE = """
    VERSION = "1.2"
    def upsample(x, *, stride, scale):
        return x.repeat(stride, 2).repeat(stride, 3)
"""


@pytest.fixture
def run_with(gate, port, tmp_path):
    def run(cases="scale:0.5", versions="1.*", backend="port.py", reason="scale is ignored"):
        baseline = tmp_path / "known.toml"
        entry = f'backends = ["{backend}"]\nversions = ["{versions}"]\ncases = ["{cases}"]\n'
        baseline.write_text(f'[[known]]\n{entry}reason = "{reason}"')
        return gate(port(IGNORES_SCALE), selection=SELECTION, baselines=[baseline])

    return run


def test_a_known_failure_passes_the_gate_with_its_reason(run_with):
    results = run_with()
    assert results.conforms
    assert {row.diagnosis for row in results.rows if row.status == "known"} == {"scale is ignored"}
    assert not results.warnings


def test_only_the_named_cases_are_excused(run_with):
    results = run_with(cases="scale:0.5 and stride:2")
    assert results.counts["known"] and not results.conforms


def test_an_entry_for_another_version_excuses_nothing(run_with):
    results = run_with(versions="0.9")
    assert not results.conforms
    assert "port.py: its baseline holds for 0.9, not for '1.2'" in results.warnings[0]


def test_a_known_case_that_now_passes_is_reported(run_with):
    results = run_with(cases="upsample")
    assert results.conforms
    (fixed,) = results.warnings
    assert fixed.startswith(
        "port.py, since its baseline: fixed, now passes 4 cases: upsample/stride:2+scale:1.0/"
    )


@pytest.mark.parametrize(
    ("entry", "warning"), [({"cases": "nonesuch"}, "no case"), ({"backend": "x"}, "did not run")]
)
def test_an_entry_that_matches_nothing_is_reported(run_with, entry, warning):
    (reported,) = run_with(**entry).warnings
    assert warning in reported


def test_an_entry_needs_a_reason(run_with):
    with pytest.raises(InputError, match="reason"):
        run_with(reason=" ")


def test_every_built_in_entry_names_cases_that_exist():
    known = load_baselines([], {case.id for case in all_cases()})
    assert known and [(one.place, one.unmatched) for one in known if one.unmatched] == []
