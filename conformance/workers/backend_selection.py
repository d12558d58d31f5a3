"""Which backends take part in a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.spec import Port
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.execution import BackendPool, loading
from conformance.workers.pool import WorkerSettings, workers
from conformance.workers.registry import BUILT_IN, REFERENCE_BACKEND


@contextmanager
def started_backends(
    specs: Sequence[BackendSpec], settings: WorkerSettings, *, required: bool = True
) -> Iterator[tuple[dict[Port, BackendPool], list[str]]]:
    """The backends that load, the reference's first, each in its worker; and a note on each that does not."""
    specs = sorted(dict.fromkeys(specs), key=lambda spec: spec.source != REFERENCE_BACKEND)
    if shared := [name for name, count in Counter(spec.name for spec in specs).items() if count > 1]:
        raise InputError(f"two backends are both called {shared[0]}; rename one of the files")
    backends, notes = {}, []
    with ExitStack() as stack:
        owners = [stack.enter_context(ExitStack()) for _ in specs]
        pools = [owner.enter_context(workers(replace(settings, jobs=1))) for owner in owners]
        probes = list(map(loading, pools, specs))
        for spec, owner, pool, finish in zip(specs, owners, pools, probes, strict=True):
            try:
                backends[finish()] = BackendPool(pool, spec, settings.timeout)
            except Unavailable as error:
                if required:
                    raise error.refusal(spec.source) from error
                notes.append(f"{spec.name} was not run: {error}")
                owner.close()
        yield backends, notes


def line_up(specs: Sequence[BackendSpec], settings: WorkerSettings) -> tuple[list[Port], list[str]]:
    with started_backends(specs, settings) as (backends, notes):
        return list(backends), notes


def declared_dialect(sources: Sequence[str]) -> DialectName | None:
    """The `DIALECT` of the backend files among them."""
    own = [BackendSpec(source) for source in sources if source not in BUILT_IN]
    declared = {one.dialect for one in line_up(own, WorkerSettings())[0]} - {None}
    if len(declared) > 1:
        raise InputError("the backends declare different dialects; check each alone, or give --dialect")
    return declared.pop() if declared else None
