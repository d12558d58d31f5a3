"""Worker processes in which a crash or a hang costs one task, and leaves a reason."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import pebble
from threadpoolctl import threadpool_limits

from conformance.errors import InputError
from conformance.judge.threads import available_cores
from conformance.spec.registry import USER_FILES, load_op_files
from conformance.workers.lifetime import EXITED_WITH_ZERO, tie_to_parent, uninterrupted, worker_context

Result = TypeVar("Result")
LOAD_TIMEOUT = 180
LAST_PRINTED = "; last printed: "
_SPOILED_EXIT = 86
_LAST_WORDS_BYTES = 4096
_BROKEN = "a worker process died outside any case"


class WorkerLost(Exception):
    """The task's process died or ran out of time; the message says how."""


class WorkerHung(WorkerLost):
    """The task ran out of time."""


@dataclass(frozen=True)
class WorkerSettings:
    jobs: int = min(available_cores(), 8)
    timeout: float = 30  # seconds for one case
    threads: int = 1  # for each worker's numerical libraries
    show_output: bool = False  # otherwise what a backend prints is kept only to explain a crash


@dataclass(frozen=True)
class Workers:
    _pool: pebble.ProcessPool
    scratch: Path  # a folder that goes when the pool does

    def submit(self, task: Callable[..., Result], *arguments: Any, timeout: float | None) -> "Future[Result]":
        self._require_running()
        return self._pool.schedule(_start_task, args=[task, *arguments], timeout=timeout)

    def result(self, future: "Future[Result]") -> Result:
        while not wait([future], timeout=0.5).done:
            self._require_running()
        try:
            return future.result()
        except BrokenExecutor as error:
            raise InputError(_BROKEN) from error
        except TimeoutError as error:
            raise WorkerHung(f"did not finish in {error.args[-1]:g} s") from error
        except pebble.ProcessExpired as error:
            raise WorkerLost(_cause_of_death(error.exitcode, self.scratch / str(error.pid))) from error

    def stop(self) -> None:
        """A thread that waits for a result gets an error."""
        self._pool.stop()  # type: ignore[no-untyped-call]

    def _require_running(self) -> None:
        if not self._pool.active:
            raise InputError(_BROKEN)


@contextmanager
def workers(settings: WorkerSettings) -> Iterator[Workers]:
    with (
        worker_context() as context,
        tempfile.TemporaryDirectory(prefix="conformance-", ignore_cleanup_errors=True) as scratch,
    ):
        arguments = [Path(scratch), settings, USER_FILES]
        pool = pebble.ProcessPool(
            settings.jobs, initializer=_start_worker, initargs=arguments, context=context
        )
        try:
            with uninterrupted():
                if not pool.active:  # asking starts it
                    raise InputError(_BROKEN)
            yield Workers(pool, Path(scratch))
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()


def retire_worker(reason: str) -> NoReturn:
    """End this worker so that a fresh one takes its place; its task fails with `reason`."""
    print(" ".join(reason.split()), file=sys.stderr, flush=True)
    os._exit(_SPOILED_EXIT)


_log_descriptor: int | None = None


def _start_worker(scratch: Path, settings: WorkerSettings, ops: list[Path]) -> None:
    global _log_descriptor
    tie_to_parent()
    multiprocessing.set_start_method(None, force=True)  # a backend's own processes start as in a script
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A worker that crashes cannot clean up, so its temporary files go where the pool will.
    tempfile.tempdir = str(scratch)
    if settings.show_output:
        faulthandler.enable()
    else:
        _log_descriptor = os.open(scratch / str(os.getpid()), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(_log_descriptor, 2)
    os.dup2(2, 1)  # standard output belongs to the command
    sys.stdout = open(1, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    threadpool_limits(settings.threads)
    os.environ["OMP_NUM_THREADS"] = str(settings.threads)  # for the libraries that load later
    load_op_files(ops)


def _start_task(task: Callable[..., Result], *arguments: Any) -> Result:
    if _log_descriptor is not None:
        os.ftruncate(_log_descriptor, 0)
    try:
        return task(*arguments)
    except Exception:
        raise
    except BaseException as error:  # raised again in the parent, it would end the command
        raise WorkerLost(f"raised {error!r}") from None


def _cause_of_death(exit_code: int, log: Path) -> str:
    lines = []
    if log.exists():
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - _LAST_WORDS_BYTES, 0))
            lines = file.read().decode(errors="replace").strip().splitlines()
    last_words = lines[-1].strip()[-300:] if lines else ""
    if exit_code == _SPOILED_EXIT and last_words:
        return last_words
    cause = f"exited with code {0 if exit_code == EXITED_WITH_ZERO else exit_code}"
    if -exit_code in set(signal.Signals):
        cause = f"crashed with {signal.Signals(-exit_code).name} ({signal.strsignal(-exit_code)})"
    return f"{cause}{LAST_PRINTED}{last_words}" if last_words else cause
