"""A baseline excuses the failure that it recorded, and no other."""

import pytest

from conformance.judge.symptoms import symptom_of_error

SELECTION = "activation/gelu and (sweep or edges)"
GELU = """
    import os
    VERSION, DIALECT = "{version}", "alexeyab"
    def activation(x, *, activation):
        rough = x / 2 * (1 + np.tanh(np.float32(0.7978) * x + np.float32(0.0357) * x**3))
        right = x / 2 * (1 + np.tanh(np.float32(0.797885) * x + np.float32(0.035677) * x**3))
        return {result}
"""


@pytest.fixture
def run(gate, port, tmp_path):
    baseline = tmp_path / "known.toml"

    def run(result, version="1", write=False, selection=SELECTION, **plan):
        source = port(GELU.format(result=result, version=version))
        files = {"write_baseline": baseline} if write else {"baselines": [baseline]}
        return gate(source, selection=selection, **files, **plan)

    run.baseline = baseline
    return run


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("np.full_like(x, 12345)", "worse than recorded"),
        ("rough + 3 * (rough - right)", "worse than recorded"),
        ("x * np.nan", "another way"),
        ("os.abort()", "another way"),
    ],
)
def test_a_known_case_that_changes_fails(run, result, words):
    assert run("rough", write=True).conforms
    results = run(result)
    assert results.verdict == "fails"
    assert all(
        words in row.diagnosis for row in results.rows if row.is_failure and row.against == "reference"
    )
    assert not any("now passes" in warning for warning in results.warnings)


def test_an_upgrade_lists_what_is_new_worse_and_fixed(run):
    run("rough", write=True)
    assert run("rough", version="2").conforms and run("rough", seed=1).conforms
    results = run(
        "right if (x == 6).any() else x + 1",
        version="2",
        selection=SELECTION + " or gelu+alexeyab/1x2x3x5+sat",
    )
    assert [warning.split(": ")[1].split(",")[0].split()[0] for warning in results.warnings] == [
        "new",
        "worse",
        "fixed",
    ]


def test_an_accepted_error_holds_for_any_case_up_to_that_error(run):
    run.baseline.write_text(
        '[[known]]\nbackends = ["port.py"]\ncases = ["activation/gelu"]\n'
        'accepted_error = 2e-4\nreason = "fast"'
    )
    assert run("rough").conforms and run("right + np.float32(1e-4)", seed=3).conforms
    assert run("right + np.float32(1e-3)").verdict == "fails"


def test_writing_records_the_failures_of_an_entry_that_had_none(run):
    entry = (
        '[[known]]\nbackends = ["port.py"]\nversions = ["1"]\ncases = ["activation/gelu"]\nreason = "fast"'
    )
    run.baseline.write_text(f"format = 1\n{entry}")
    assert "excuses a failure of any size" in run("rough").notes[-1]
    run("rough", write=True)
    written = run.baseline.read_text()
    assert written.count("[[known]]") == 1 and run("rough + 1").verdict == "fails"
    assert run("rough", write=True).conforms and run.baseline.read_text() == written


def test_a_case_that_passed_when_recorded_is_not_excused_by_its_neighbours(run):
    entry = '[[known]]\nbackends = ["port.py"]\ncases = ["activation/gelu"]\nreason = "wrong"'
    run.baseline.write_text(entry)
    assert run("right if (x == 6).any() else x + 9", write=True).conforms
    assert run("x + 9").verdict == run("x + 9", seed=1).verdict == "fails"


def test_a_wrong_shape_resembles_one_in_another_case_and_nothing_else():
    seen = symptom_of_error("`output` has the shape (1, 8), not (1, 4)")
    assert symptom_of_error("`output` has the shape (2, 6, 3), not (2, 3, 3)").resembles(seen)
    assert not symptom_of_error("IndexError: (1, 8)").resembles(seen)
