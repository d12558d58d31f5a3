"""Reading users' files within a size limit, and writing files whole or not at all."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from conformance.errors import InputError

MAX_TEXT_BYTES = 4 << 20
_MARK_BYTES = 4096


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


@dataclass(frozen=True)
class Overwriting:
    """What a command may replace: the product's own files, others only if forced, and never its inputs."""

    force: bool = False
    inputs: Iterable[Path | str | None] = ()

    def check(self, path: Path, is_ours: Callable[[Path], bool]) -> None:
        if not path.exists():
            return
        if any(one and Path(one).exists() and path.samefile(one) for one in self.inputs):
            raise InputError(f"{path}: this command reads it, and would overwrite it; write somewhere else")
        if not path.is_file():
            raise InputError(f"{path}: not a regular file")
        if not self.force and not is_ours(path):
            raise InputError(
                f"{path} exists, and is not what this command wrote; write somewhere else, or give --force"
            )


UNFORCED = Overwriting()


def holds(mark: bytes) -> Callable[[Path], bool]:
    """Recognises a file of ours by what stands near its start."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(_MARK_BYTES)

    return is_ours


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sealed(script: str) -> str:
    """With a last line by which `is_sealed` knows that nobody has edited it since."""
    return f"{script}# written by conformance, {hashlib.sha256(script.encode()).hexdigest()[:16]}\n"


def is_sealed(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        text = file.read(16 * MAX_TEXT_BYTES)
    return text == sealed("".join(text.splitlines(keepends=True)[:-1]))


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
