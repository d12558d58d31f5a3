"""The main job: each backend over its cases, then the comparisons, then the baselines."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from conformance.workers.execution import BackendInfo, run_calls
from conformance.workers.registry import REFERENCE_BACKEND, require_known
from conformance.workers.backend_selection import line_up
from conformance.workers.pool import WorkerLost, workers
from conformance.judge.results import REFERENCE, RERUN_OUT, Participant, Results, Row
from conformance.errors import InputError
from conformance.judge.write_baseline import accept_failures
from conformance.judge.baselines import Known, apply_baselines, load_baselines
from conformance.jobs.run.claims import claims_of
from conformance.jobs.run.explain import explain_failures
from conformance.jobs.run.comparisons import Entrant, Judgement, judge_case
from conformance.jobs.run.plan import Plan
from conformance.spec.case import Case
from conformance.spec.selection import select
from conformance.spec.suite import load_cases
from conformance.frameworks.goldens import built_in_references
from conformance.progress import Progress, no_progress

_CASES_PER_TASK = 16


def run_gate(
    plan: Plan, progress: Progress = no_progress, on_start: Callable[[], None] | None = None
) -> Results:
    """`on_start` is called once the plan has proved sound, so that a mistyped call destroys nothing."""
    every_case = load_cases(plan.suites, seed=plan.seed)
    baselines = load_baselines(plan.baseline_files(), {case.id for case in every_case})
    selected = select(every_case, plan.selection)
    require_known(plan.backends)
    if on_start:
        on_start()
    backends, notes = line_up(plan.specs(), plan.workers, required=bool(plan.backends))
    entrants: dict[Case, list[Entrant]] = {}
    for backend in backends:
        cases = [case for case in selected if case.op in backend.ops]
        if not cases and not plan.backends:
            notes.append(f"{backend.name} has none of the selected ops")
        for done, (case, entrant) in enumerate(
            zip(cases, _entries(backend, cases, plan), strict=True), start=1
        ):
            entrants.setdefault(case, []).append(entrant)
            progress(backend.name, done, len(cases))
    if not plan.backends:  # a default backend that has nothing to run was not asked for
        backends = [one for one in backends if any(case.op in one.ops for case in selected)]
    work = [(case, entrants[case]) for case in selected if case in entrants]
    judgements = judge_all(work, plan, progress)
    explain_failures(work, judgements, backends, baselines, plan.workers, progress)
    return conclude(plan, backends, judgements, selected, baselines, notes)


def _entries(backend: BackendInfo, cases: Sequence[Case], plan: Plan) -> Iterator[Entrant]:
    if backend.name == REFERENCE_BACKEND:
        return (Entrant(backend.name, backend.profile, None) for _ in cases)
    outcomes = run_calls(
        backend.spec, [case.call for case in cases], plan.workers, [case.op for case in cases]
    )
    return (Entrant(backend.name, backend.profile, outcome) for outcome in outcomes)


def judge_all(
    work: Sequence[tuple[Case, list[Entrant]]], plan: Plan, progress: Progress
) -> dict[str, Judgement]:
    references = plan.references or built_in_references()
    batches = [work[start : start + _CASES_PER_TASK] for start in range(0, len(work), _CASES_PER_TASK)]
    judgements: dict[str, Judgement] = {}
    with workers(plan.workers) as pool:
        futures = [pool.submit(_judge_batch, batch, references, timeout=None) for batch in batches]
        for batch, future in zip(batches, futures, strict=True):
            try:
                judgements |= zip((case.id for case, _ in batch), pool.result(future), strict=True)
            except WorkerLost as error:
                raise InputError(
                    f"the worker comparing {batch[0][0].id} and its neighbours {error}"
                ) from error
            progress("comparing", len(judgements), len(work))
    return judgements


def _judge_batch(batch: Sequence[tuple[Case, list[Entrant]]], references: Path) -> list[Judgement]:
    return [judge_case(case, entrants, references) for case, entrants in batch]


def conclude(
    plan: Plan,
    backends: Sequence[BackendInfo],
    judgements: dict[str, Judgement],
    cases: Sequence[Case],
    baselines: Sequence[Known],
    notes: Sequence[str],
) -> Results:
    """Join the judgements, which are by case id, into the results of a run."""
    rows = [row for judgement in judgements.values() for row in judgement.rows]
    _require_comparisons(rows)
    if plan.strict:
        rows = [row.strictly() for row in rows]
    participants = [Participant(one.name, one.version, one.device, one.profile.name) for one in backends]
    goldens = dict.fromkeys(one for judgement in judgements.values() for one in judgement.goldens.values())
    versions = {
        (one.name, case): one.version
        for case, judgement in judgements.items()
        for one in itertools.chain(participants, judgement.goldens.values())
    }
    if plan.write_baseline:
        accepted = accept_failures(plan.write_baseline, baselines, rows, versions, plan.seed)
        baselines = [one for one in baselines if one.path != plan.write_baseline.resolve()]
        baselines += load_baselines([plan.write_baseline], {case.id for case in cases}, built_in=False)
        baselines = [replace(one, unmatched=()) for one in baselines]
        notes = [*notes, f"failing cases recorded in {plan.write_baseline}: {accepted:,}"]
    rows, warnings = apply_baselines(rows, baselines, versions, plan.seed)
    excused = [row for row in rows if row.status == "known"]
    for known in baselines:
        if known.takes_records and not (known.built_in or known.records) and any(map(known.names, excused)):
            notes = [*notes, f"{known.place} excuses a failure of any size; --write-baseline records today's"]
    sources = {backend.name: backend.spec.source for backend in backends} | {REFERENCE: REFERENCE_BACKEND}
    return Results(
        [_with_rerun(row, plan, sources) for row in rows],
        plan.command(plan.backends, plan.selection),
        [*participants, *goldens],
        notes,
        warnings,
        plan.no_skips,
        without_golden=Counter(one.lacks_golden for one in judgements.values() if one.lacks_golden),
        claims=list(claims_of(plan, backends, rows, {case.id: case for case in cases})),
    )


def _require_comparisons(rows: Sequence[Row]) -> None:
    if any(row.status != "skip" for row in rows):
        return
    if rows:
        raise InputError(f"nothing was compared: every case was skipped, the first for: {rows[0].diagnosis}")
    raise InputError(
        "nothing was compared: no backend has the selected ops, or numpy ran alone on cases without goldens"
    )


def _with_rerun(row: Row, plan: Plan, sources: dict[str, str]) -> Row:
    if not row.is_failure and row.status != "known":
        return row
    names = [row.backend] if row.against == REFERENCE else [row.backend, row.against]
    command = plan.command([sources[name] for name in names if name in sources], row.case)
    return replace(row, rerun=" ".join([command, *RERUN_OUT]))
