"""The six files of `--out`."""

import os
from collections.abc import Mapping
from pathlib import Path

from conformance.errors import InputError
from conformance.files import Overwriting, holds, write_atomically
from conformance.judge.results import Results
from conformance.report.html_report import write_html
from conformance.report.json_report import results_json
from conformance.report.junit import junit_xml
from conformance.report.spreadsheet import write_csv
from conformance.report.tolerances import tolerance_table

_PAGE = " · conformance</title>".encode()
_ROWS = b"case,op,backend,against,output,status,max_abs_error,max_ulp,"
# By name: what such a file of ours has near its start.
REPORT_FILES = {
    "report.html": _PAGE,
    "results.csv": _ROWS,
    "discrepancies.csv": _ROWS,
    "tolerances.csv": b"op,backend,comparisons,failed,max_abs_error,",
    "results.json": b'{"version":1,"command":"',
    "junit.xml": b' name="conformance"><testsuite tests="',
}
AUDIT_FILES = {"weights.html": _PAGE, "weights.csv": b"layer,name,folded,count,overflow,"}
HALF_FILES = {"half.html": _PAGE, "half.csv": b"name,op,status,keep_float32,"}


def clear_reports(folder: Path, overwriting: Overwriting, marks: Mapping[str, bytes] = REPORT_FILES) -> None:
    """Call before a run starts, so that an interrupted one leaves no report that looks like its own."""
    for name, mark in marks.items():
        overwriting.check(folder / name, holds(mark))
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):  # better now than after the run
        raise InputError(f"{folder}: cannot write the reports there")
    for name in marks:
        (folder / name).unlink(missing_ok=True)


def write_reports(results: Results, folder: Path) -> None:
    """All of them or none."""
    try:
        _write_each(results, folder)
    except BaseException:
        for name in REPORT_FILES:
            (folder / name).unlink(missing_ok=True)
        raise


def _write_each(results: Results, folder: Path) -> None:
    table = results.table
    tolerances = tolerance_table(results)
    write_csv(table, folder / "results.csv")
    write_csv(table[table["status"].isin(["fail", "error", "known"])], folder / "discrepancies.csv")
    write_csv(tolerances, folder / "tolerances.csv")
    write_atomically(folder / "results.json", results_json(results) + "\n")
    write_atomically(folder / "junit.xml", junit_xml(results))
    write_html(results, tolerances, folder / "report.html")
