"""Reading users' files within a size limit, and writing files whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from conformance.errors import InputError

MAX_TEXT_BYTES = 4 << 20


def read_limited(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    with path.open("rb") as file:
        # A pipe has no size to go by, and reading reserves all that is asked for.
        room = os.fstat(file.fileno()).st_size or MAX_TEXT_BYTES
        if room <= limit and len(content := file.read(room + 1)) <= room:
            return content
    raise InputError(f"{path}: larger than the limit of {min(max(room, MAX_TEXT_BYTES), limit) >> 20} MiB")


def open_regular(path: Path) -> BinaryIO:
    """For a reader that goes by the file's size, which a pipe or a device does not have."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path}: not a regular file")
    return path.open("rb")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the place of `path` only if the block ends well."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: not a regular file")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{os.getpid()}.partial.{target.name[-50:]}")
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
