"""Running calls on a backend in worker processes, and saying what came of each."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.workers.backend import Backend, BackendSpec, Recovered, Unavailable, WorkerSpoiled
from conformance.workers.guards import GuardedCall
from conformance.workers.give_up import Patience
from conformance.workers.registry import load_backend
from conformance.workers.pool import (
    LOAD_TIMEOUT,
    WorkerHung,
    WorkerLost,
    Workers,
    WorkerSettings,
    retire_worker,
    workers,
)
from conformance.bounds import Expected, Profile
from conformance.dialects import DialectName
from conformance.spec import Call

MAX_OUTPUT_ELEMENTS = 1 << 26
_LARGE_OUTPUT = 1 << 18
_CALLS_AHEAD = 32


@dataclass(frozen=True)
class BackendInfo:
    """What the parent process may know of a backend without loading it."""

    spec: BackendSpec
    ops: frozenset[str]
    version: str
    device: str
    profile: Profile
    remarks: Mapping[str, str]
    promised: frozenset[str] = frozenset()
    dialect: DialectName | None = None

    @property
    def name(self) -> str:
        return self.spec.name


@dataclass(frozen=True)
class Outcome:
    status: Literal["ran", "skip", "error"]
    outputs: Outputs = field(default_factory=dict)
    reason: str = ""
    slack: Array | None = None  # of a `Recovered` output

    def allowed(self, expected: Mapping[str, Expected]) -> Mapping[str, Expected]:
        slack = self.slack
        if slack is None:
            return expected
        return {name: one.widened(lambda _: slack) for name, one in expected.items()}


@contextmanager
def probing(spec: BackendSpec, settings: WorkerSettings) -> Iterator[Callable[[], BackendInfo]]:
    """Start loading the backend in a process of its own. What this yields waits, or raises `Unavailable`."""
    with workers(WorkerSettings(jobs=1, show_output=settings.show_output)) as pool:
        future = pool.submit(describe, spec, timeout=LOAD_TIMEOUT)

        def finish() -> BackendInfo:
            try:
                return pool.result(future)
            except WorkerLost as error:
                raise Unavailable(f"loading it {error}") from error

        yield finish


def probe(spec: BackendSpec, settings: WorkerSettings) -> BackendInfo:
    with probing(spec, settings) as finish:
        return finish()


@dataclass(frozen=True)
class BackendPool:
    """Workers with a backend loaded. They make the calls themselves, so tensors travel one way only."""

    _workers: Workers
    _spec: BackendSpec
    _timeout: float

    def run(self, make: Callable[[], Call]) -> Outcome:
        return next(self.run_all([make]))

    def run_all(self, makers: Sequence[Callable[[], Call]], ops: Sequence[str] = ()) -> Iterator[Outcome]:
        """An outcome for each call, in order. Given their `ops`, it gives up on those that keep failing."""
        patience = Patience()
        futures: dict[int, Future[Outcome]] = {}

        def refusal(index: int) -> str:
            return patience.refusal(ops[index]) if ops else ""

        for index in range(len(makers)):
            if reason := refusal(index):
                for ahead in [ahead for ahead in futures if refusal(ahead)]:
                    futures.pop(ahead).cancel()
                yield Outcome("error", reason=reason)
                continue
            for ahead in range(index, min(index + _CALLS_AHEAD, len(makers))):
                if ahead not in futures and not refusal(ahead):
                    futures[ahead] = self._workers.submit(
                        _attempt, self._spec, makers[ahead], timeout=self._timeout
                    )
            op = ops[index] if ops else ""
            try:
                outcome = self._workers.result(futures.pop(index))
            except WorkerLost as error:
                patience.lost(op, self._timeout if isinstance(error, WorkerHung) else None)
                outcome = Outcome("error", reason=str(error))
            if outcome.status == "ran":
                patience.answered(op)
            yield outcome


@contextmanager
def backend_pool(spec: BackendSpec, settings: WorkerSettings) -> Iterator[BackendPool]:
    with workers(settings, prepare=partial(_preload, spec)) as pool:
        yield BackendPool(pool, spec, settings.timeout)


def run_calls(
    spec: BackendSpec, makers: Sequence[Callable[[], Call]], settings: WorkerSettings, ops: Sequence[str] = ()
) -> Iterator[Outcome]:
    with backend_pool(spec, settings) as pool:
        yield from pool.run_all(makers, ops)


@cache
def loaded(spec: BackendSpec) -> Backend:
    """This process's one instance of the backend."""
    try:
        return load_backend(spec)
    except Unavailable:
        raise
    except (Exception, SystemExit) as error:
        raise Unavailable(explain(error, spec)) from None


def attempt(backend: Backend, spec: BackendSpec, call: Call) -> Outcome:
    """Run one call in this process."""
    guarded = GuardedCall.of(call)
    try:
        returned = backend.run(guarded.call)
        slack = None
        if isinstance(returned, Recovered):
            slack, returned = returned.slack, returned.output
        outputs = {name: as_array(name, output) for name, output in call.named(returned).items()}
    except NotImplementedError as error:
        return Outcome("skip", reason=" ".join(str(error).split()) or "not implemented")
    except WorkerSpoiled:
        raise
    except (Exception, SystemExit) as error:
        return Outcome("error", reason=explain(error, spec))
    if damage := guarded.damage():
        return Outcome("error", reason=damage)
    return Outcome("ran", outputs, slack=slack)


def _preload(spec: BackendSpec) -> None:
    try:
        loaded(spec)
    except Unavailable:
        return  # the first task tries again, and reports it


def describe(spec: BackendSpec) -> BackendInfo:
    backend = loaded(spec)
    return BackendInfo(spec, **{one.name: getattr(backend, one.name) for one in fields(BackendInfo)[1:]})


def _attempt(spec: BackendSpec, make: Callable[[], Call]) -> Outcome:
    try:
        call = make()
        return _unless_oversized(attempt(loaded(spec), spec, call), call)
    except Unavailable as error:
        return Outcome("error", reason=f"did not load again: {error}")
    except WorkerSpoiled as error:
        retire_worker(str(error))


def _unless_oversized(outcome: Outcome, call: Call) -> Outcome:
    """The parent holds all outputs at once, so a large one of the wrong size stays here."""
    for name, output in outcome.outputs.items():
        if output.size > _LARGE_OUTPUT + sum(tensor.size for tensor in call.tensors.values()):
            expected = call.expect().get(name)
            if expected is None or output.size > expected.value.size:
                wanted = f", not {expected.value.shape}" if expected else ""
                return Outcome("error", reason=f"`{name}` has the shape {output.shape}{wanted}")
    return outcome


def as_array(name: str, output: Any) -> Array:
    if type(output) is float:
        return np.asarray(output, np.float32)
    if not isinstance(output, np.ndarray | np.generic | int):
        kind = f"{type(output).__module__}.{type(output).__name__}".removeprefix("builtins.")
        raise TypeError(f"`{name}` is a {kind}, not a NumPy array")
    if np.size(output) > MAX_OUTPUT_ELEMENTS:
        raise TypeError(
            f"`{name}` has the shape {np.shape(output)}, past the limit of {MAX_OUTPUT_ELEMENTS:,} elements"
        )
    if type(output) is not np.ndarray and np.ma.is_masked(output):
        raise TypeError(f"`{name}` has masked elements, which have no value")
    array = np.array(output, order="C")  # a copy: the backend may use its buffer again
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise TypeError(f"`{name}` has the type {array.dtype}, which is no real number")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def explain(error: BaseException, spec: BackendSpec) -> str:
    """One line, with the last place in the user's own file that the error passed."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).name == spec.name
    ]
    place = f" ({spec.name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}{place}"
