"""`conformance shrink`: from a case's id to a script."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from conformance.errors import InputError
from conformance.jobs.shrink.confirm import confirm
from conformance.jobs.shrink.failure import Failure, failures
from conformance.jobs.shrink.networks import as_single_layer, shrink_network
from conformance.jobs.shrink.scripts import Script, scripts_for
from conformance.jobs.shrink.search import BudgetSpent, Search
from conformance.jobs.shrink.settings import shrink_settings
from conformance.jobs.shrink.values import flatten_large, shrink_points, shrink_values
from conformance.spec import OPS, Call, Case, Outcome
from conformance.spec.generated import all_cases
from conformance.spec.selection import select
from conformance.workers.backend import BackendSpec, Unavailable
from conformance.workers.execution import BackendPool, loading
from conformance.workers.pool import LOAD_TIMEOUT, WorkerSettings, workers


@dataclass(frozen=True)
class Shrunk:
    original: Failure
    smallest: Failure
    runs: int
    is_finished: bool  # or else the budget ran out
    script: Script
    shown: str | None  # what the script said when it was run; None if it did not show the failure


def find_case(name: str, suites: list[Path], seed: int | None) -> Case:
    try:
        first, *others = select(all_cases(suites, seed=seed), name)
    except InputError as error:
        raise InputError(str(error).replace("-k ", "", 1)) from error
    if others:
        raise InputError(f"{name!r} matches {len(others) + 1} cases; give one whole id, such as {first.id}")
    return first


def shrink_case(
    case: Case, spec: BackendSpec, budget: int, settings: WorkerSettings, output: str | None = None
) -> Shrunk | None:
    """The failure of `output`, or else of the first that fails. None if there is none."""
    with workers(replace(settings, jobs=1)) as pool:
        try:
            backend = loading(pool, spec)()
        except Unavailable as error:
            raise error.refusal(spec.name) from error
        if case.op not in backend.ops:
            raise InputError(f"{spec.name} has no {case.op}")

        worker = BackendPool(pool, spec, settings.timeout)

        def run(call: Call) -> Outcome:
            return worker.run(partial(replace, call))

        call = case.call()
        outcome = run(call)
        if outcome.status == "skip":
            raise InputError(f"{spec.name} skips {case.id}: {outcome.reason}")
        if output and outcome.status == "ran" and output not in outcome.outputs:
            raise InputError(f"there is no output {output!r}; {spec.name} gave {', '.join(outcome.outputs)}")
        found = failures(call, outcome, backend.profile)
        if not (original := next((one for one in found if not output or one.output in (output, "")), None)):
            return None
        search = Search(run, backend.profile, original, budget)
        is_finished = reduce(search, case, loads_files=backend.loads_files)
        scripts: list[tuple[Failure, Script]] = []
        # A read of unset memory can give the very zeros that shrunk values call for, in a fresh process.
        for failure in dict.fromkeys([search.best, search.with_own_values or search.best]):
            title = f"{spec.name} {backend.version}".strip() + f": {failure}. Shrunk from {case.id}."
            written = pool.result(pool.submit(scripts_for, spec, failure, title, timeout=LOAD_TIMEOUT))
            scripts += [(failure, script) for script in written]
    for failure, script in sorted(scripts, key=lambda pair: not pair[1].stands_alone):
        if shown := confirm(script.text, failure, settings.timeout):
            return Shrunk(original, failure, search.runs, is_finished, script, shown)
    return Shrunk(original, search.best, search.runs, is_finished, scripts[0][1], None)


def reduce(search: Search, case: Case, *, loads_files: bool) -> bool:
    """Whether it came to an end within the budget."""
    with suppress(BudgetSpent):
        flatten_large(search)
        if not OPS[case.op].graph:
            shrink_settings(search, case)
        else:
            shrink_network(search)
            if not loads_files:
                search.accepts_any(as_single_layer(search.best.call))
        shrink_points(search)
        search.with_own_values = search.best
        shrink_values(search)
        return True
    return False
