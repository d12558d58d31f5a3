"""Compiled kernels, kept in the user's cache folder under a hash of all that went into them."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from conformance.files import replacing


def built(name: str, ingredients: object, build: Callable[[Path], object]) -> Path:
    """Where the cache cannot be written, as in a read-only home, the file lasts as long as the process."""
    file = f"{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:24]}-{name}"
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nn-conformance"
        return _kept(folder / file, build)
    except (OSError, RuntimeError):  # no home, or no room in it; an error in the source is raised again
        return _kept(Path(_scratch().name) / file, build)


def _kept(path: Path, build: Callable[[Path], object]) -> Path:
    """Workers that race each write a file of their own and rename it, so none sees half of one."""
    if not path.exists():
        with replacing(path) as partial:
            partial.touch()  # so that a read-only folder shows before the compiler has run
            build(partial)
    return path


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="conformance-kernels-")
