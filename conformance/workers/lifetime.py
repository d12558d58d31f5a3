"""How worker processes start and end, so that none outlives the command and every death is noticed."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

EXITED_WITH_ZERO = 256  # no real exit code
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LAST_MESSAGE_SECONDS = 0.02
_LONGEST_SOCKET_FOLDER = 70  # the fork server's socket adds 32 bytes, and its path may have 103
_PRELOADED = ["conformance.workers.preloaded"]
_watchdog: "subprocess.Popen[bytes] | None" = None

# Never a plain fork: the caller may hold threads or a CUDA context.
_HAS_FORK_SERVER = (
    sys.platform != "win32" and len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER
)
if TYPE_CHECKING or not _HAS_FORK_SERVER:
    from multiprocessing.context import SpawnContext as _Context
    from multiprocessing.context import SpawnProcess as _Process
else:
    from multiprocessing.context import ForkServerContext as _Context
    from multiprocessing.context import ForkServerProcess as _Process


class _Worker(_Process):
    @property
    def exitcode(self) -> int | None:
        """The pool overlooks a worker that exits with 0, as darknet does on some errors."""
        # It also needs a moment to read which task the dead worker had taken.
        time.sleep(_LAST_MESSAGE_SECONDS)
        code = super().exitcode
        return EXITED_WITH_ZERO if code == 0 else code


@contextmanager
def worker_context() -> Iterator[Any]:
    """It holds the pool's locks: a pool drops them before its workers, and one still starting needs them."""
    context: Any = _Context()
    locks = []

    def held_lock() -> Any:
        locks.append(_Context.RLock(context))
        return locks[-1]

    context.Process, context.RLock = _Worker, held_lock
    if _HAS_FORK_SERVER:
        context.set_forkserver_preload(_PRELOADED)
    try:
        yield context
    finally:
        locks.clear()


def start_ahead() -> None:
    """Have the fork server load its modules on another core, while this process loads its own."""
    if _HAS_FORK_SERVER:
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(_PRELOADED)
        with uninterrupted():
            forkserver.ensure_running()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C while processes start: one that is cut short prints a traceback of its own."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # first, because starting it resets the mask
    arrived = []
    handlers = {one: signal.signal(one, lambda number, _: arrived.append(number)) for one in _STOP_SIGNALS}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # new processes inherit this
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


def tie_to_parent() -> None:
    """In a worker: it and all that it starts end when the parent ends, or lets go of the worker."""
    global _watchdog
    parent = multiprocessing.parent_process()
    assert parent
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a handler would wait for native code to return
    if sys.platform == "win32":
        threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    else:
        os.setsid()
        # Not a thread, which would die in a crash, and stall while native code holds the interpreter's lock.
        # The parent's end of the pipe closes, `read` returns, and the worker's whole group is killed.
        _watchdog = subprocess.Popen(["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=parent.sentinel)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _exit_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os._exit(1)
