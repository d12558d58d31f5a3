"""Trying mutants one by one in a forked process, which a crash or a hang only replaces."""

import multiprocessing
import resource
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pebble import ProcessExpired, ProcessPool

from benchmarks.mutation.trial import Result

_SPARE_MEMORY = 1 << 30
_inherited: dict[str, Callable[[], Result]] = {}


def try_all(mutants: Mapping[str, Callable[[], Result]]) -> Iterator[tuple[str, Result]]:
    _inherited.update(mutants)
    with ProcessPool(1, initializer=_limit_memory, context=multiprocessing.get_context("fork")) as pool:
        for key, future in [(key, pool.schedule(_try, [key])) for key in mutants]:
            try:
                yield key, future.result()
            except ProcessExpired:
                yield key, Result("raised")


def _try(key: str) -> Result:
    return _inherited[key]()


def _limit_memory() -> None:
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + _SPARE_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
