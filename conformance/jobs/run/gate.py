"""The main job: the backends and the comparisons, then the causes, then the baselines."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from conformance.errors import InputError
from conformance.jobs.run.claims import claims_of
from conformance.jobs.run.comparisons import Judgement
from conformance.jobs.run.explain import Work, explain_failures
from conformance.jobs.run.like import like_model
from conformance.jobs.run.pipeline import judge_in_worker, run_and_judge
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import Known, apply_baselines, load_baselines
from conformance.judge.results import REFERENCE, Results, Row
from conformance.judge.write_baseline import accept_failures
from conformance.progress import Progress, no_progress
from conformance.spec import Case, Port
from conformance.spec.generated import all_cases
from conformance.spec.selection import select, selection_of
from conformance.spec.suite import load_cases
from conformance.workers.backend_selection import started_backends
from conformance.workers.pool import workers
from conformance.workers.registry import BUILT_IN, REFERENCE_BACKEND, require_known

_CASES_PER_TASK = 16


def run_gate(
    plan: Plan, progress: Progress = no_progress, on_start: Callable[[], None] | None = None
) -> Results:
    """`on_start` is called once the plan has proved sound, so that a mistyped call destroys nothing."""
    written = load_cases(plan.suites, seed=plan.seed)
    plan, like = like_model(plan) if plan.like else (plan, [])
    # Only to refuse a bad baseline or `-k` now. Both are applied once the backends have named their ops.
    load_baselines(plan.baseline_files(), (), built_in=False)
    if like or not selection_of(written, plan.selection):
        select(like or all_cases(plan.suites, seed=plan.seed), plan.selection)
    require_known(plan.backends)
    if on_start:
        on_start()
    with tempfile.TemporaryDirectory(prefix="conformance-", ignore_cleanup_errors=True) as spool:
        with started_backends(plan.specs(), plan.workers, required=bool(plan.backends)) as (pools, notes):
            ops = {op for port in pools for op in port.ops}
            every_case = [*all_cases(plan.suites, seed=plan.seed, ops=ops), *like]
            selected, left_out = _sampled(plan, selection_of(like or every_case, plan.selection))
            offered = [case for case in selected if any(case.op in port.ops for port in pools)]
            work, judgements = run_and_judge(offered, pools, plan, Path(spool), progress)
        baselines = load_baselines(plan.baseline_files(), {*judgements, *(case.id for case in every_case)})
        explain_failures(work, judgements, baselines, plan, progress)
    # A default backend that has nothing to run was not asked for.
    backends = [port for port in pools if plan.backends or any(case.op in port.ops for case in selected)]
    notes += [f"{port.name} has none of the selected ops" for port in pools if port not in backends]
    if left_out:
        notes.append(
            f"the built-in backends take a sample of the generated cases; -k / adds the other {left_out:,}"
        )
    cases = list({case.id: case for case in (*selected, *(case for case, _ in work))}.values())
    in_order = {case.id: judgements[case.id] for case in cases if case.id in judgements}
    return conclude(plan, backends, in_order, cases, baselines, notes)


def _sampled(plan: Plan, selected: list[Case]) -> tuple[list[Case], int]:
    """With the number that is left out."""
    if plan.selection or not set(plan.backends) <= set(BUILT_IN):
        return selected, 0
    sample = [case for case in selected if case.in_sample]
    return sample, len(selected) - len(sample)


def judge_all(work: Work, plan: Plan, baselines: Sequence[Known], progress: Progress) -> dict[str, Judgement]:
    """For outcomes that are there already."""
    batches = [work[start : start + _CASES_PER_TASK] for start in range(0, len(work), _CASES_PER_TASK)]
    judgements: dict[str, Judgement] = {}
    with ThreadPoolExecutor(plan.workers.jobs) as threads, workers(plan.workers) as judges:
        found = threads.map(lambda batch: judge_in_worker(judges, batch, plan), batches)
        for batch, judged in zip(batches, found, strict=True):
            judgements |= zip((case.id for case, _ in batch), judged, strict=True)
            progress("comparing", len(judgements), len(work))
    explain_failures(work, judgements, baselines, plan, progress)
    return judgements


def conclude(
    plan: Plan,
    backends: Sequence[Port],
    judgements: dict[str, Judgement],
    cases: Sequence[Case],
    baselines: Sequence[Known],
    notes: Sequence[str],
) -> Results:
    """Join the judgements, which are by case id, into the results of a run."""
    rows = [row for judgement in judgements.values() for row in judgement.rows]
    _require_comparisons(rows)
    goldens = dict.fromkeys(one for judgement in judgements.values() for one in judgement.goldens)
    versions = {
        (one.name, case): one.version
        for case, judgement in judgements.items()
        for one in itertools.chain(backends, judgement.goldens)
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
    sources = {backend.name: backend.source for backend in backends} | {REFERENCE: REFERENCE_BACKEND}
    return Results(
        [_with_rerun(row, plan, sources) for row in rows],
        plan.command(),
        [*backends, *goldens],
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
    if row.rerun or (not row.is_failure and row.status != "known"):
        return row
    names = [row.backend] if row.against == REFERENCE else [row.backend, row.against]
    return replace(row, rerun=plan.rerun([sources[name] for name in names if name in sources], row.case))
