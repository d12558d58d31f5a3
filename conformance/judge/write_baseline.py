"""`--write-baseline`: record today's failures, so that only new and worse ones fail the gate."""

import datetime
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from conformance.files import read_limited, write_atomically
from conformance.judge.baselines import Entry, Known, excuse, is_own, subject_of
from conformance.judge.results import Row

_FORMAT = re.compile(rb"""^([ \t]*["']?format["']?[ \t]*=[ \t]*)[12]""", re.MULTILINE)


def accept_failures(
    path: Path,
    baselines: Sequence[Known],
    rows: Sequence[Row],
    versions: Mapping[tuple[str, str], str],
    seed: int | None,
) -> int:
    """Append an entry for each new cause, and what is not yet recorded. Returns the number of cases."""
    causes: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    records: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        subject = subject_of(row)
        if not (row.is_failure and is_own(row) and (subject, row.case) in versions):
            continue
        known, _ = excuse(row, baselines, versions[subject, row.case], seed)
        if known and (known.path != path.resolve() or not known.takes_records or known.recorded(row, seed)):
            continue
        if not any(one.path == path.resolve() and one.names(row) and one.takes_records for one in baselines):
            causes[subject, row.diagnosis or f"{row.op} fails, cause not known", row.output].append(row.case)
        records[subject, versions[subject, row.case]].append(row)
    today = datetime.date.today().isoformat()
    entries = (
        Entry(backends=[subject], cases=cases, outputs=[output], reason=f"Accepted on {today}: {cause}")
        for (subject, cause, output), cases in causes.items()
    )
    tables = [b"[[known]]\n" + msgspec.toml.encode(entry) for entry in entries]
    tables += [_seen(subject, version, seed, found) for (subject, version), found in records.items()]
    kept, is_numbered = _FORMAT.subn(
        rb"\g<1>2", read_limited(path).removeprefix(BOM_UTF8) if path.exists() else b""
    )
    if tables or not path.exists():
        write_atomically(path, b"\n".join([kept if is_numbered else b"format = 2\n" + kept, *tables]))
    return len({row.case for found in records.values() for row in found})


def _seen(subject: str, version: str, seed: int | None, rows: Sequence[Row]) -> bytes:
    """A failure to a line, which a TOML writer does only for short ones."""

    def line(values: Mapping[str, Any]) -> bytes:
        short = {key: float(f"{one:.4g}") if isinstance(one, float) else one for key, one in values.items()}
        return b", ".join(
            msgspec.toml.encode({key: one for key, one in short.items() if one != 0}).splitlines()
        )

    heading = {"backend": subject, "version": version} | ({} if seed is None else {"seed": seed})
    lines = (line({"case": row.case, "output": row.output, **vars(row.symptom)}) for row in rows)
    failures = b"".join(b"    { %s },\n" % one for one in lines)
    return b"[[seen]]\n%sfailures = [\n%s]\n" % (msgspec.toml.encode(heading), failures)
