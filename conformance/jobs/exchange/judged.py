"""Which of an export's answers an earlier `check` has seen: a program that crashes leaves the old ones."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from conformance.files import holds, write_atomically
from conformance.jobs.exchange.manifest import ExportedCase

JUDGED = ".judged.json"
JUDGED_MARK = b'{"judged":'


class _Record(msgspec.Struct):
    judged: dict[str, int]  # by case: when its answer was written


def compare_with_last_check(
    folder: Path, cases: Sequence[ExportedCase], checked: Collection[str]
) -> tuple[int, int]:
    """How many answers are the very files that were judged before, and how many were written again."""
    path, seen = folder / JUDGED, {}
    with suppress(OSError, msgspec.DecodeError):
        seen = msgspec.json.decode(path.read_bytes(), type=_Record).judged
    written = {
        case.id: max(times)
        for case in cases
        if (
            times := [(folder / file).stat().st_mtime_ns for file in case.answers if (folder / file).exists()]
        )
    }
    kept = {case: time for case, time in seen.items() if written.get(case) == time}
    written = {case: written[case] for case in written.keys() & checked}
    old = len(kept.keys() & written.keys())
    renewed = len(seen.keys() & written.keys()) - old
    # A mix is not recorded, so that it stays one until the program has answered every case again.
    if not (old and renewed) and (not path.exists() or holds(JUDGED_MARK)(path)):
        with suppress(OSError):  # a read-only export can still be checked
            write_atomically(path, msgspec.json.encode(_Record(kept | written)))
    return old, renewed
