"""Compiled kernels, kept in the user's cache folder under a hash of all that went into them."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from conformance.files import replacing


def built(name: str, ingredients: object, build: Callable[[Path], object]) -> Path:
    """Workers that race each write a file of their own and rename it, so none sees half of one."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nn-conformance"
    path = folder / f"{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:24]}-{name}"
    if not path.exists():
        with replacing(path) as partial:
            build(partial)
    return path
