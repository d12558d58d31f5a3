"""`report.html`: the overview is rendered here, and the findings by the page's script."""

from pathlib import Path

import pandas as pd

from conformance.compare.results import Results
from conformance.report.pages import write_page
from conformance.report.verdict import verdict_of


def write_html(results: Results, tolerances: pd.DataFrame, path: Path) -> None:
    write_page("report.html", path, results=results, verdict=verdict_of(results))
