"""Adding a diagnosis to the failures that no baseline excuses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from conformance.workers.execution import BackendInfo
from conformance.workers.pool import WorkerLost, WorkerSettings, workers
from conformance.bounds import Profile
from conformance.judge.results import REFERENCE
from conformance.judge.causes.diagnose import Answer, Diagnosis, diagnose
from conformance.judge.baselines import Known, excuse
from conformance.jobs.run.comparisons import Entrant, Judgement
from conformance.spec.case import Case
from conformance.progress import Progress, no_progress

Work = Sequence[tuple[Case, Sequence[Entrant]]]


@dataclass
class _Inquiry:
    """One backend's answers to one op."""

    backend: str
    profile: Profile
    answers: dict[str, Answer] = field(default_factory=dict)  # by case


def explain_failures(
    work: Work,
    judgements: Mapping[str, Judgement],
    backends: Iterable[BackendInfo],
    baselines: Sequence[Known],
    settings: WorkerSettings | None = None,
    progress: Progress = no_progress,
) -> None:
    """Rewrite the judgements' failing rows. Without `settings` it works in this process."""
    inquiries = _inquiries(work, judgements, {one.name: one.version for one in backends}, baselines)
    for done, (inquiry, found) in enumerate(_diagnosed(inquiries, settings), start=1):
        for case, by_output in zip(inquiry.answers, found, strict=True):
            judgements[case].rows = [
                by_output[row.output].applied(row)
                if row.backend == inquiry.backend and row.output in by_output and row.is_failure
                else row
                for row in judgements[case].rows
            ]
        progress("diagnosing", done, len(inquiries))


def _inquiries(
    work: Work, judgements: Mapping[str, Judgement], versions: Mapping[str, str], baselines: Sequence[Known]
) -> list[_Inquiry]:
    inquiries: defaultdict[str, dict[str, _Inquiry]] = defaultdict(dict)
    for case, entrants in work:
        for entrant in entrants:
            if not entrant.outcome or entrant.outcome.status != "ran":
                continue
            own = (row for row in judgements[case.id].rows if row.backend == entrant.name)
            failures = [row for row in own if row.against == REFERENCE and row.is_failure]
            version = versions[entrant.name]
            wrong = [row.output for row in failures if not excuse(row, baselines, version, case.seed)[0]]
            if wrong or not failures:
                inquiry = inquiries[entrant.name].setdefault(case.op, _Inquiry(entrant.name, entrant.profile))
                inquiry.answers[case.id] = Answer(case.op, case.call, entrant.outcome.outputs, wrong)
    every = (inquiry for by_op in inquiries.values() for inquiry in by_op.values())
    return [inquiry for inquiry in every if any(answer.wrong for answer in inquiry.answers.values())]


def _diagnosed(
    inquiries: Sequence[_Inquiry], settings: WorkerSettings | None
) -> Iterator[tuple[_Inquiry, list[dict[str, Diagnosis]]]]:
    if settings is None or not inquiries:
        yield from ((one, diagnose(list(one.answers.values()), one.profile)) for one in inquiries)
        return
    with workers(settings) as pool:
        futures = [
            pool.submit(diagnose, list(one.answers.values()), one.profile, timeout=None) for one in inquiries
        ]
        for inquiry, future in zip(inquiries, futures, strict=True):
            with suppress(WorkerLost):  # the verdict stands without a cause
                yield inquiry, pool.result(future)
