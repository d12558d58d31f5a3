"""What a worker takes: its time on a busy machine, and a limit on its memory."""

import ctypes
import mmap
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DATA_FIELD = 5
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_SCHEDULING = Path("/proc/thread-self/schedstat")


def own_seconds() -> float:
    """A clock that stands still while this thread waits for a core, where the system tells."""
    waited = int(_SCHEDULING.read_bytes().split()[1]) if _SCHEDULING.exists() else 0
    return time.monotonic() - waited / 1e9


@contextmanager
def memory_limit(spare_bytes: int) -> Iterator[None]:
    """So that a table of all pairs of boxes fails, and not the machine.

    It counts from what the process has. It is on data, since CUDA reserves vast ranges of addresses.
    """
    if sys.platform != "linux" or not spare_bytes:
        yield
        return
    import resource

    limits = resource.getrlimit(resource.RLIMIT_DATA)
    held = int(Path("/proc/self/statm").read_text().split()[_DATA_FIELD]) * mmap.PAGESIZE
    if limits[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (held + spare_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def keep_freed_memory() -> None:
    """glibc gives each large temporary back to the system, and the next one faults every page in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)
