"""Running calls on a backend in worker processes, and saying what came of each."""

import sysconfig
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.errors import InputError
from conformance.graph.layout import misfit
from conformance.graph.nodes import Graph, Node, as_graph
from conformance.spec import OPS, Call, Outcome, Port
from conformance.workers.backend import (
    Backend,
    BackendSpec,
    PartlyJudged,
    Recovered,
    Unavailable,
    WorkerSpoiled,
)
from conformance.workers.guards import GuardedCall
from conformance.workers.journal import take_entries, write_entry
from conformance.workers.pool import (
    LOAD_TIMEOUT,
    WorkerHung,
    WorkerLost,
    Workers,
    WorkerSettings,
    retire_worker,
    workers,
)
from conformance.workers.registry import BUILT_IN, REFERENCE_BACKEND, load_backend
from conformance.workers.resources import memory_limit, own_seconds

MAX_OUTPUT_ELEMENTS = 1 << 26
_LARGE_OUTPUT = 1 << 18
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(np.__file__).parents[1]))
_USUAL_GROWTH = 16
CALLS_PER_TASK = 32
# A task starts no further call after this long, so that its time limit is in effect each call's.
_TASK_SECONDS = 0.25


def loading(pool: Workers, spec: BackendSpec) -> Callable[[], Port]:
    """Start loading the backend. What this returns waits for it, or raises `Unavailable`."""
    future = pool.submit(describe, spec, timeout=LOAD_TIMEOUT)

    def finish() -> Port:
        try:
            return pool.result(future)
        except WorkerLost as error:
            raise Unavailable(f"loading it {error}") from error

    return finish


@dataclass
class BackendPool:
    """One worker with a backend loaded. It makes the calls itself, so tensors travel one way only."""

    _workers: Workers
    _spec: BackendSpec
    timeout: float
    _is_loaded: bool = False

    def run(self, make: Callable[[], Call]) -> Outcome:
        return next(self.run_all([make]))

    def run_all(self, makers: Sequence[Callable[[], Call]]) -> Iterator[Outcome]:
        """An outcome for each call, in order."""
        done = 0
        while done < len(makers):
            outcomes, loss = self.run_some(makers[done : done + CALLS_PER_TASK], self.timeout)
            outcomes += [Outcome("error", reason=str(loss))] if loss else []
            done += len(outcomes)
            yield from outcomes

    def run_some(
        self,
        makers: Sequence[Callable[[], Call]],
        timeout: float,
        spool: Path | None = None,
        spare_bytes: int = 0,
    ) -> tuple[list[Outcome], WorkerLost | None]:
        """The outcomes of the first calls, and how the worker was lost on the next, if it was."""
        self._load()
        journal, loss = self._workers.scratch / "journal", None
        task = self._workers.submit(
            _attempt_some, self._spec, makers, journal, spool, spare_bytes, timeout=timeout + _TASK_SECONDS
        )
        try:
            self._workers.result(task)
        except WorkerLost as error:
            self._is_loaded = False
            loss = WorkerHung(f"did not finish in {timeout:g} s") if isinstance(error, WorkerHung) else error
        outcomes = take_entries(journal)
        return outcomes, loss if len(outcomes) < len(makers) else None

    def stop(self) -> None:
        self._workers.stop()

    def _load(self) -> None:
        """Outside any call's time limit."""
        try:
            self._is_loaded = self._is_loaded or bool(loading(self._workers, self._spec)())
        except Unavailable as error:
            raise InputError(f"the backend {self._spec.source} did not load again: {error}") from error


@contextmanager
def backend_pool(spec: BackendSpec, settings: WorkerSettings) -> Iterator[BackendPool]:
    with workers(replace(settings, jobs=1)) as pool:
        yield BackendPool(pool, spec, settings.timeout)


def run_calls(
    spec: BackendSpec, makers: Sequence[Callable[[], Call]], settings: WorkerSettings
) -> Iterator[Outcome]:
    with backend_pool(spec, settings) as pool:
        yield from pool.run_all(makers)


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
    if call.name not in backend.ops and (graph := as_graph(call)):
        return _by_nodes(backend, spec, graph)
    guarded = GuardedCall.of(call)
    try:
        returned = backend.run(guarded.call)
        if isinstance(returned, PartlyJudged):
            return Outcome("ran", returned.outputs, rows=returned.rows)
        slack = None
        if isinstance(returned, Recovered):
            slack, returned = returned.slack, returned.output
        outputs = {name: as_array(name, output) for name, output in call.named(returned).items()}
    except WorkerSpoiled:
        raise
    except (Exception, SystemExit) as error:
        return failed(error, spec)
    if damage := guarded.damage():
        return Outcome("error", reason=damage)
    return Outcome("ran", outputs, slack=slack)


def failed(error: BaseException, spec: BackendSpec) -> Outcome:
    if isinstance(error, NotImplementedError):
        return Outcome("skip", reason=" ".join(str(error).split()) or "not implemented")
    return Outcome("error", reason=explain(error, spec))


def describe(spec: BackendSpec) -> Port:
    backend = loaded(spec)
    shared = {one.name: getattr(backend, one.name) for one in fields(Port) if hasattr(backend, one.name)}
    if spec.like and backend.run_network:
        shared["ops"] = frozenset(name for name in backend.ops if name in backend.promised or OPS[name].graph)
    if spec.source in BUILT_IN and spec.source != REFERENCE_BACKEND:
        shared["ops"] |= {name for name, op in OPS.items() if op.graph}
    return Port(spec.name, source=spec.source, loads_files=backend.run_network is not None, **shared)


def run_nodes(
    backend: Backend, spec: BackendSpec, graph: Graph
) -> Iterator[tuple[str, Array, Outcome | None]]:
    """Each value, and what went wrong with it. There the reference stands in, so that the rest still runs."""
    troubles: dict[str, Outcome] = {}

    def step(node: Node, values: dict[str, Array]) -> Outputs:
        if node.op in backend.ops:
            outcome = _as_node(attempt(backend, spec, graph.call(node, values)), graph, node)
        else:
            outcome = Outcome("skip", reason=f"it has no function {OPS[node.op].function}")
        if outcome.status == "ran":
            return outcome.outputs
        troubles.update(dict.fromkeys(node.outputs, outcome))
        return graph.reference_step(node, values)

    return ((name, value, troubles.pop(name, None)) for name, value in graph.walk(graph.inputs, step))


def _as_node(outcome: Outcome, graph: Graph, node: Node) -> Outcome:
    outputs = dict(zip(node.outputs, outcome.outputs.values(), strict=False))
    if outcome.status != "ran" or len(outputs) < len(node.outputs):
        return Outcome("error", reason="returned nothing") if outcome.status == "ran" else outcome
    for name, output in outputs.items():
        if output.dtype != (wanted := graph.types.get(name, np.dtype(np.float32))):
            return Outcome("error", reason=f"its output has the type {output.dtype}, not {wanted}")
        if problem := misfit(output.shape, graph.shapes.get(name, output.shape)):
            return Outcome("error", {name: output}, f"its output {problem}")
    return Outcome(
        "ran", {name: one.reshape(graph.shapes.get(name, one.shape)) for name, one in outputs.items()}
    )


def _by_nodes(backend: Backend, spec: BackendSpec, graph: Graph) -> Outcome:
    outputs = {}
    for name, value, trouble in run_nodes(backend, spec, graph):
        if trouble:
            place = f"{graph.unit} {name}: " if trouble.status == "error" else ""
            return Outcome(trouble.status, reason=place + trouble.reason)
        outputs[name] = value
    return Outcome("ran", outputs)


def _attempt_some(
    spec: BackendSpec,
    makers: Sequence[Callable[[], Call]],
    journal: Path,
    spool: Path | None,
    spare_bytes: int,
) -> None:
    deadline = time.monotonic() + _TASK_SECONDS
    with journal.open("wb") as file, memory_limit(spare_bytes):
        for make in makers:
            write_entry(file, _attempt(spec, make()), spool)
            if time.monotonic() > deadline:
                return


def _attempt(spec: BackendSpec, call: Call) -> Outcome:
    start = own_seconds()
    try:
        outcome = replace(attempt(loaded(spec), spec, call), seconds=own_seconds() - start)
    except WorkerSpoiled as error:
        retire_worker(str(error))
    return _unless_oversized(outcome, call)


def _unless_oversized(outcome: Outcome, call: Call) -> Outcome:
    """Wrong outputs are kept until the run ends, so a large one of the wrong size stays here."""
    for name, output in outcome.outputs.items():
        if output.size > _LARGE_OUTPUT + _USUAL_GROWTH * sum(tensor.size for tensor in call.tensors.values()):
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
    """One line, with the error's last place in the user's own file, and the place that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [index for index, frame in enumerate(frames) if Path(frame.filename).name == spec.name]
    places = [f"{spec.name}, line {frames[index].lineno}" for index in own[-1:]]
    # In a library the raising line says less than the user's line that called it.
    deeper = [
        frame for index in own[-1:] for frame in frames[index + 1 :] if not frame.filename.startswith("<")
    ]
    for frame in ([frame for frame in deeper if not frame.filename.startswith(_LIBRARIES)] or deeper)[-1:]:
        places.append(f"raised in {Path(frame.filename).name}, line {frame.lineno}")
    place = f" ({'; '.join(places)})" if places else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}{place}"
