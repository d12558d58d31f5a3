"""`--write-baseline`: accept today's failures, so that only new ones fail the gate."""

import datetime
import glob
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from conformance.compare.results import Row
from conformance.files import read_limited, write_atomically
from conformance.gate.baseline import Entry, subject_of


def accept_failures(path: Path, rows: Sequence[Row], versions: Mapping[tuple[str, str], str]) -> int:
    """Add an entry for each cause of failure, below what the file holds. Returns the number of cases."""
    failures: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if row.is_failure and (subject_of(row), row.case) in versions:
            failures[subject_of(row), row.case].append(row)
    causes: dict[tuple[str, str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (subject, case), found in failures.items():
        cause = next(
            (row.diagnosis for row in found if row.diagnosis), f"{found[0].op} fails, cause not known"
        )
        outputs = tuple(sorted({row.output for row in found}))
        causes[subject, versions[subject, case], cause, outputs].append(case)
    today = datetime.date.today().isoformat()
    entries = [
        Entry([subject], [glob.escape(version) or "*"], cases, f"Accepted on {today}: {cause}", list(outputs))
        for (subject, version, cause, outputs), cases in causes.items()
    ]
    kept = read_limited(path) if path.exists() else b"format = 1\n"
    write_atomically(path, b"\n".join([kept, *(_table(entry) for entry in entries)]))
    return len(failures)


def _table(entry: Entry) -> bytes:
    return b"[[known]]\n" + msgspec.toml.encode(entry)
