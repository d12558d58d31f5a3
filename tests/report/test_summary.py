import io
import sys

import pytest
from report.made_results import HOSTILE, failure, layer, row

from conformance.judge.results import Claim, Element, Results
from conformance.report.folder import write_reports
from conformance.report.progress_bar import progress
from conformance.report.summary import MAX_FAILURES, print_summary
from conformance.report.text import got_and_expected


@pytest.fixture
def summary(capsys):
    def lines(rows, folder=None, **fields):
        print_summary(Results(rows, **fields), folder)
        return capsys.readouterr().out.splitlines()

    return lines


def test_a_failure_says_what_where_why_and_how_to_rerun(summary, tmp_path):
    assert summary([failure("a"), failure("a", against="golden:pytorch"), failure("b")], tmp_path)[:-1] == [
        "FAIL a  port.py  (y)",
        "  3 of 96 elements; worst at [0, 0, 1, 2], grid (-2, 0): got 40, expected 0 (exactly)",
        "  cause: only at the border",
        "  rerun: conformance run -b port.py -k a",
        "  and 1 more output of grid_sample like it",
        "",
        f"report: {tmp_path / 'report.html'}",
    ]


def test_the_verdict_comes_last_and_counts_what_was_not_judged(summary):
    rows = [
        row("a", unspecified=2),
        row("b", "skip", diagnosis="no cubic"),
        row("c", "skip", diagnosis="no cubic"),
        row("d", "known"),
        row("d", "unspecified", output="dx", unspecified=5),
        row("e", warning="11 bits"),
    ]
    claims = [Claim("port.py", "conforms", "port.py conforms on 2 of 5 cases of grid_sample.")]
    assert summary(rows, notes=["no GPU"], warnings=["a stale entry"], claims=claims) == [
        "skipped: port.py, 2 cases of grid_sample: no cubic",
        "precision: port.py, 1 case of grid_sample: 11 bits",
        "warning: a stale entry",
        "note: no GPU",
        "Conforms. 5 cases, 6 comparisons: 2 passed, 0 failed, 0 errors, 2 skipped, 1 known, "
        "1 unspecified. Elements: 7 unspecified, 0 with a vacuous bound.",
        claims[0].sentence,
    ]
    assert summary(rows, no_skips=True)[-1].startswith("Does not conform under --no-skips.")
    assert summary(rows[1:3])[-1].startswith("Inconclusive.")


def test_weaker_checks_take_one_line_and_the_reports_keep_their_reasons(summary, tmp_path):
    rows = [row("a", elements=4, vacuous=3), row("a", backend="other.py", elements=4, vacuous=3)]
    lacking = {"no GPU path": 2, "reads out of bounds": 1}
    assert summary(rows, without_golden=lacking)[:-1] == [
        "note: 3 cases without a golden and 1 case with bounds too wide to tell most values from zero; "
        "see the report"
    ]
    write_reports(Results(rows, without_golden=lacking), tmp_path)
    for name in ("report.html", "results.json"):
        assert "no golden for 1 case: reads out of bounds" in (tmp_path / name).read_text("utf-8")


def test_a_failure_with_a_named_cause_gets_no_advice_on_precision(summary):
    lines = summary([failure(cause="bn-epsilon", warning="11 bits"), failure("b", warning="12 bits")])
    assert [line for line in lines if "bits" in line] == [
        "precision: port.py, 1 case of grid_sample: 12 bits"
    ]


def test_a_network_is_counted_in_layers(summary):
    rows = [row("net.cfg", **layer(at), warning="11 bits") for at in range(3)]
    assert summary(rows)[0] == "precision: port.py, 3 layers of grid_sample: 11 bits"


def test_many_causes_are_capped_and_the_rest_counted(summary):
    lines = summary([failure(str(number), diagnosis=str(number)) for number in range(MAX_FAILURES + 3)])
    assert sum(line.startswith("FAIL") for line in lines) == MAX_FAILURES
    assert "... and 3 more causes, in 3 outputs" in lines


def test_users_text_is_neither_markup_nor_an_escape_and_commands_are_not_wrapped(summary):
    command = "conformance run" + " -b port.py" * 30
    lines = summary([failure(diagnosis=HOSTILE, rerun=command)])
    assert "[bold]\\x1b[31m\\x00\\ud800" in lines[2]
    assert lines[3] == f"  rerun: {command}"


def test_a_terminal_without_unicode_gets_escapes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    print_summary(Results([failure("é")]))
    assert b"FAIL \\xe9" in sys.stdout.buffer.getvalue()


def test_close_values_get_the_digits_that_differ():
    assert got_and_expected(Element((), 1 + 2**-23, 1.0, 0.0)) == ("1.00000012", "1")
    assert got_and_expected(Element((), 1 + 2**-52, 1.0, 0.0)) == ("1.0000000000000002", "1")


def test_the_job_page_is_appended_to_and_text_cannot_leave_its_fence(summary, monkeypatch, tmp_path):
    page = tmp_path / "job.md"
    page.write_text("earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    summary([failure(diagnosis=HOSTILE), failure("b", diagnosis="```")])
    lines = page.read_text(encoding="utf-8").splitlines()
    assert lines[:2] == ["earlier", "### conformance: Does not conform"]
    assert [line for line in lines if line.lstrip().startswith(("`", "::"))] == ["```text", "```"]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(is_terminal, monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with progress() as advance:
        advance("[/checking]", 3, 7)
    output = capsys.readouterr()
    assert not output.out
    assert "[/checking]" in output.err and "3/7" in output.err if is_terminal else not output.err
