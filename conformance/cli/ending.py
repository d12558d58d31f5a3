"""How the commands that judge cases end."""

from pathlib import Path

from conformance.judge.results import EXIT_CODES, Results
from conformance.report.folder import write_reports
from conformance.report.json_report import results_json
from conformance.report.summary import print_summary


def report_and_exit_code(results: Results, out: Path, as_json: bool) -> int:
    write_reports(results, out)
    if as_json:
        print(results_json(results))
    else:
        print_summary(results, out)
    return EXIT_CODES[results.verdict]
