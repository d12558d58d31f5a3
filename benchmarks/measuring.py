"""What the benchmarks share: timing a function or a command, and the rows that they print. Linux only."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.megabytes:,.0f} MB"


class Contest(NamedTuple):
    work: str
    result: str
    peer: str
    ratio: str
    target: str
    is_met: bool

    def __str__(self) -> str:
        return f"| {' | '.join(self[:-1])} | {'yes' if self.is_met else 'no'} |"


class Growth(NamedTuple):
    work: str
    small: Cost
    large: Cost

    def __str__(self) -> str:
        time_factor, memory_factor = (large / small for small, large in zip(*self[1:], strict=True))
        return f"| {self.work} | {self.small} | {self.large} | {time_factor:.1f}× | {memory_factor:.1f}× |"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def cpu_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The best of `rounds`, with the numerical libraries on one thread."""
    with threadpool_limits(1):
        return min(timeit.repeat(work, timer=time.process_time, repeat=rounds, number=1))


def extra_megabytes(work: Callable[[], object]) -> float:
    """The most that `work` has allocated at one time, NumPy's arrays included."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def peak_megabytes() -> float:
    """This process's own; `getrusage` would start from its parent's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """So that neither peak memory nor the floating-point mode carries over."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def python(*words: str | Path, rounds: int = 1, by_cpu: bool = False) -> Cost:
    """The best of `rounds` on two cores, by the clock. Memory and CPU time would leave out its workers."""
    return in_fresh_process(_best_run, [sys.executable, *words], rounds, by_cpu)


def conformance(*words: str | Path, rounds: int = 1, by_cpu: bool = False) -> Cost:
    return python("-m", "conformance", *words, rounds=rounds, by_cpu=by_cpu)


def _best_run(command: list[str | Path], rounds: int, by_cpu: bool) -> Cost:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    return min(_run(command, by_cpu) for _ in range(rounds))


def _run(command: list[str | Path], by_cpu: bool) -> Cost:
    with tempfile.TemporaryDirectory() as folder:  # for the reports
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
        seconds = usage.ru_utime + usage.ru_stime if by_cpu else time.perf_counter() - start
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)
