"""The gate on ports of `grid_sample`: wrong ones fail where they are wrong, and correct ones pass."""

from pathlib import Path

import numpy as np
import pytest

from conformance.jobs.run.gate import run_gate
from conformance.jobs.run.plan import Plan
from conformance.jobs.strength.alternatives.grid_sample_variants import CORRECT
from conformance.judge.measure import wrong_elements
from conformance.spec.suite import load_cases

PORTS = Path(__file__).parents[1] / "ports"
ALIGNED_BORDER = "grid_sample/bilinear+border+align_corners/points:{}+2x2x5x7"


def rows_of(port, selection):
    results = run_gate(Plan(backends=[str(PORTS / f"grid_sample_{port}.py")], selection=selection))
    return results, [
        row for row in results.rows if row.backend.endswith(".py") and row.against == "reference"
    ]


def test_flooring_by_truncation_fails_in_its_band_alone():
    results, rows = rows_of(
        "floors_by_trunc", "grid_sample/bilinear+zeros+align_corners and 2x2x5x7 and (outside-band or inside)"
    )
    inside, band = rows
    assert not results.conforms
    assert (inside.status, band.status) == ("pass", "fail")
    pixels = (np.array(band.evidence.wrong_locations) + 1) / 2 * [6, 4]
    assert ((pixels > -2) & (pixels < -1)).any(axis=1).all()


def test_an_index_past_the_last_pixel_is_an_error():
    results, rows = rows_of("indexes_past_end", " or ".join(map(ALIGNED_BORDER.format, ["inside", "edges"])))
    assert not results.conforms
    assert [row.status for row in rows] == ["pass", "error"]
    assert "IndexError" in rows[1].diagnosis


def test_a_read_past_the_last_pixel_fails_under_a_zero_weight():
    results, (inside, edges) = rows_of(
        "reads_past_end", " or ".join(map(ALIGNED_BORDER.format, ["inside", "edges"]))
    )
    assert not results.conforms
    assert (inside.status, edges.status) == ("pass", "fail")
    assert all(np.isnan(element.got) and element.location[0] > 0.999 for element in edges.evidence.worst)


def test_a_port_written_another_way_passes_the_reference_and_the_goldens():
    results, rows = rows_of("by_lerps", "grid_sample and near-")
    assert results.conforms
    assert len(rows) > 50
    assert {row.status for row in results.rows if row.against == "golden:pytorch"} == {"pass"}


@pytest.fixture(scope="module")
def suite():
    calls = {case.id: case.call() for case in load_cases() if case.op.startswith("grid_sample")}
    return [(case_id, call, call.expect()) for case_id, call in calls.items()]


@pytest.mark.parametrize("variant", CORRECT)
def test_correct_ports_stay_within_the_bound_across_the_suite(suite, variant):
    share = list(CORRECT).index(variant) % 2  # half the cases each keeps this quick
    for case_id, call, expected in suite[share::2]:
        returned = getattr(CORRECT[variant], call.name)(*call.inputs, **call.keywords)
        for name, output in call.named(returned).items():
            assert not wrong_elements(output, expected[name]).any(), (case_id, name)


def test_ordinary_cases_hold_only_ordinary_numbers_and_leave_nothing_unspecified(suite):
    for case_id, call, expected in suite:
        if not any(word in case_id for word in ("nonfinite", "huge", "far", "large")):
            assert all((np.abs(tensor) < 1e5).all() for tensor in call.inputs), case_id
            assert all(np.isfinite(output.bound).all() for output in expected.values()), case_id
