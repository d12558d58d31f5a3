"""`--save` and `--save-inputs`, which replace only what an earlier run of theirs wrote."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from conformance.files import Overwriting, checksum, holds, replacing, write_atomically

# Weights have no room for a mark, so the folder lists what was written there.
_LEDGER = ".conformance"
_LEDGER_MARK = "# SHA-256 of the files that conformance wrote here"


def check_copies(folder: Path, copies: Mapping[str, Path], overwriting: Overwriting) -> None:
    ledger = folder / _LEDGER
    overwriting.check(ledger, holds(_LEDGER_MARK.encode()))
    written = ledger.read_text("utf-8", "replace").split() if ledger.exists() else []
    for name, source in copies.items():
        overwriting.check(folder / name, lambda old, new=source: checksum(old) in [*written, checksum(new)])  # type: ignore[misc]


def save_copies(folder: Path, copies: Mapping[str, Path]) -> None:
    ledger = folder / _LEDGER
    old = ledger.read_text("utf-8", "replace").splitlines()[1:] if ledger.exists() else []
    new = [checksum(source) for source in copies.values()]
    # Both until the last copy is in place, so that an interrupted run leaves no file unaccounted for.
    write_atomically(ledger, "\n".join([_LEDGER_MARK, *old, *new, ""]))
    for name, source in copies.items():
        with replacing(folder / name) as partial:
            shutil.copyfile(source, partial)
    write_atomically(ledger, "\n".join([_LEDGER_MARK, *new, ""]))
