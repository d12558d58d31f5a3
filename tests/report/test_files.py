import csv
import json
import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.made_results import HOSTILE, failure, row

from conformance.files import UNFORCED
from conformance.judge.results import COLUMNS, Results
from conformance.report.folder import REPORT_FILES, clear_reports, write_reports
from conformance.report.json_report import results_json
from conformance.report.junit import junit_xml
from conformance.report.spreadsheet import write_csv
from conformance.report.tolerances import tolerance_table
from conformance.spec.port import Port

EVERY_STATUS = [
    row("p"),
    failure("f"),
    row("e", "error", diagnosis="segmentation fault"),
    row("k", "known", diagnosis="upstream reads out of bounds"),
    row("s", "skip"),
    row("u", "unspecified", elements=4, unspecified=4),
]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def strict_json(text):
    return json.loads(text.encode(), parse_constant=pytest.fail)


@pytest.mark.parametrize("rows", [EVERY_STATUS, []])
def test_the_six_files_are_written_the_same_each_time(rows, tmp_path):
    for name in "ab":
        write_reports(Results(rows), tmp_path / name)
    assert {path.name for path in (tmp_path / "a").iterdir()} == set(REPORT_FILES)
    for name in REPORT_FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_clearing_removes_only_reports(tmp_path):
    out = tmp_path / "absent"
    clear_reports(out, UNFORCED)
    assert out.is_dir()
    write_reports(Results(EVERY_STATUS), out)
    (out / "notes.csv").write_text("mine")
    clear_reports(out, UNFORCED)
    assert [path.name for path in out.iterdir()] == ["notes.csv"]


def test_discrepancies_are_the_rows_that_fail_err_or_are_known(tmp_path):
    write_reports(Results(EVERY_STATUS), tmp_path)
    results = read_csv(tmp_path / "results.csv")
    assert tuple(results[0]) == COLUMNS
    assert [record["case"] for record in results] == list("pfeksu")
    assert read_csv(tmp_path / "discrepancies.csv") == results[1:4]
    assert (results[0]["max_error_over_bound"], results[1]["max_error_over_bound"]) == ("", "inf")


def test_formulas_are_disarmed_and_numbers_are_not(tmp_path):
    formulas = ["=A1", "+A1", "-2+3", "@SUM(A1)", " =A1"]
    table = pd.DataFrame({"text": [*formulas, "\t=A1", "-1.5e-3", 'a,"b"'], "number": -1.5})
    write_csv(table, tmp_path / "table.csv")
    records = read_csv(tmp_path / "table.csv")
    disarmed = [f"'{formula}" for formula in formulas]
    assert [record["text"] for record in records] == [*disarmed, "\\t=A1", "-1.5e-3", 'a,"b"']
    assert {record["number"] for record in records} == {"-1.5"}


def test_hostile_text_stays_text_in_every_file(tmp_path):
    texts = dict.fromkeys(["op", "backend", "output", "diagnosis", "warning", "rerun"], HOSTILE)
    participants = [Port(*[HOSTILE] * 3)]
    write_reports(Results([failure(HOSTILE, **texts)], HOSTILE, participants, [HOSTILE], [HOSTILE]), tmp_path)
    for name in REPORT_FILES:
        assert not set((tmp_path / name).read_text(encoding="utf-8")) & set("\x00\x1b\ufffe")
    assert read_csv(tmp_path / "results.csv")[0]["diagnosis"].startswith("'=1+1 </script>")
    assert read_csv(tmp_path / "tolerances.csv")[0]["backend"].startswith("'=1+1")
    assert "<img" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "</script><img" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").get("message")


@settings(max_examples=25)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_valid_xml_and_json(text):
    results = Results([failure(text, backend=text, diagnosis=text)])
    assert ElementTree.fromstring(junit_xml(results).encode()).get("failures") == "1"
    case = strict_json(results_json(results))["rows"][0]["case"]
    assert case == text if text.isprintable() else case.isprintable()


def test_json_tells_infinity_from_not_measured():
    document = strict_json(results_json(Results(EVERY_STATUS)))
    assert (document["version"], document["conforms"], document["cases"]) == (1, False, 6)
    assert set(document["counts"].values()) == {1}
    passed, failed = document["rows"][:2]
    assert (passed["max_error_over_bound"], failed["max_error_over_bound"]) == (None, "inf")
    assert [element["got"] for element in failed["worst"]] == [40.0, "nan"]


@pytest.mark.parametrize(("no_skips", "failures", "skipped"), [(False, 1, 3), (True, 2, 2)])
def test_junit_passes_only_what_passed(no_skips, failures, skipped):
    root = ElementTree.fromstring(junit_xml(Results(EVERY_STATUS, no_skips=no_skips)).encode())
    expected = {"failure": failures, "error": 1, "skipped": skipped}
    assert {tag: len(root.findall(f".//{tag}")) for tag in expected} == expected
    counts = {"tests": "6", "failures": str(failures), "errors": "1"}
    # These are among the attributes that Jenkins' xUnit schema, junit-10.xsd, allows on each.
    assert root.attrib == counts | {"name": "conformance"}
    assert root.find("testsuite").attrib == counts | {"name": "port.py", "skipped": str(skipped)}
    assert "rerun: conformance run -b port.py -k f" in root.find(".//failure").text


def test_tolerances_come_from_the_reference_or_for_numpy_from_goldens():
    rows = [
        row("a", max_abs_error=1.0),
        failure("b", max_abs_error=2.0),
        row("a", against="golden:pytorch", max_abs_error=50.0),
        row("k", "known", max_abs_error=60.0),
        row("a", backend="numpy", against="golden:pytorch", max_abs_error=3.0),
        row("a", backend="numpy", against="port.py", max_abs_error=70.0),
    ]
    table = tolerance_table(Results(rows))
    assert table[["backend", "comparisons", "failed", "max_abs_error"]].to_numpy().tolist() == [
        ["numpy", 1, 0, 3.0],
        ["port.py", 2, 1, 2.0],
    ]
    assert table["max_error_over_bound"].iloc[1] == math.inf


def test_the_suggested_tolerances_pass_and_slightly_smaller_ones_do_not():
    expected = np.array([0.01, 1.0, 300.0])
    got = expected + np.array([3e-7, 1.234e-6, 4.567e-5])
    error = np.abs(got - expected)
    measured = row(
        max_abs_error=error.max(),
        max_rel_error=(error / expected).max(),
        max_mixed_error=(error / (1 + expected)).max(),
    )
    found = tolerance_table(Results([measured])).iloc[0]
    for rtol, atol in [(found.rtol, found.atol), (found.rtol_alone, 0), (0, found.atol_alone)]:
        assert np.allclose(got, expected, rtol=rtol, atol=atol)
        assert not np.allclose(got, expected, rtol=0.98 * rtol, atol=0.98 * atol)
