"""The results so far, a line each, so that a later run tries only what is not yet caught."""

from pathlib import Path

import msgspec

from benchmarks.mutation.trial import Result

FORMAT = 1


def read_journal(path: Path, subject: str) -> dict[str, Result]:
    lines = msgspec.json.Decoder(tuple[int, str, str, Result]).decode_lines(path.read_bytes())
    return {key: result for version, name, key, result in lines if (version, name) == (FORMAT, subject)}


def append_to_journal(path: Path, subject: str, key: str, result: Result) -> None:
    with path.open("ab") as file:
        file.write(msgspec.json.encode([FORMAT, subject, key, result]) + b"\n")
