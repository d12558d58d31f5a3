"""What a run leaves behind: six files, and a summary in the terminal."""

from conformance.report.folder import REPORT_FILES, clear_reports, write_reports
from conformance.report.json_report import results_json
from conformance.report.pages import ENVIRONMENT, write_page
from conformance.report.progress import progress
from conformance.report.spreadsheet import write_csv
from conformance.report.summary import print_summary
from conformance.report.text import printable

__all__ = [
    "ENVIRONMENT",
    "REPORT_FILES",
    "clear_reports",
    "print_summary",
    "printable",
    "progress",
    "results_json",
    "write_csv",
    "write_page",
    "write_reports",
]
