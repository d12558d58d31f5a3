"""The six files of `--out`."""

import os
from collections.abc import Sequence
from pathlib import Path

from conformance.compare.results import Results
from conformance.errors import InputError
from conformance.files import write_atomically
from conformance.report.html_report import write_html
from conformance.report.json_report import results_json
from conformance.report.junit import junit_xml
from conformance.report.spreadsheet import write_csv
from conformance.report.tolerances import tolerance_table

REPORT_FILES = (
    "report.html",
    "results.csv",
    "discrepancies.csv",
    "tolerances.csv",
    "results.json",
    "junit.xml",
)


def clear_reports(folder: Path, names: Sequence[str] = REPORT_FILES) -> None:
    """Call before a run starts, so that an interrupted one leaves no report that looks like its own."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):  # better now than after the run
        raise InputError(f"{folder}: cannot write the reports there")
    for name in names:
        (folder / name).unlink(missing_ok=True)


def write_reports(results: Results, folder: Path) -> None:
    """All of them or none."""
    try:
        _write_each(results, folder)
    except BaseException:
        clear_reports(folder)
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
