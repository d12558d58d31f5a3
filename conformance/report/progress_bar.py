"""A progress bar on standard error, for terminals only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from conformance.report.text import printable


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback that takes the stage, the work done and the total."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    stage_column = TextColumn("{task.description}", markup=False)
    columns = stage_column, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=printable(stage), completed=done, total=total
        )
