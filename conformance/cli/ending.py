"""How the commands that judge cases start and end."""

from collections.abc import Callable
from pathlib import Path

from conformance.files import Overwriting
from conformance.judge.results import EXIT_CODES, Results
from conformance.progress import Progress
from conformance.report.folder import clear_reports, write_reports
from conformance.report.json_report import results_json
from conformance.report.progress_bar import progress
from conformance.report.summary import print_summary


def started(
    job: Callable[[Progress, Callable[[], None]], Results], out: Path, overwriting: Overwriting
) -> Results:
    with progress() as advance:
        return job(advance, lambda: clear_reports(out, overwriting))


def report_and_exit_code(results: Results, out: Path, as_json: bool) -> int:
    write_reports(results, out)
    if as_json:
        print(results_json(results))
    else:
        print_summary(results, out)
    return EXIT_CODES[results.verdict]
