"""Layers side by side. NumPy lets go of the interpreter's lock, but only its matrix products use threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], most: int) -> Iterator[Result]:
    """Like `Executor.map`, which would take all the items at once and so hold every layer's output."""
    cores = available_cores()
    threads = min(cores, most)
    pending: deque[Future[Result]] = deque()
    with threadpool_limits(cores // threads), ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) == 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
