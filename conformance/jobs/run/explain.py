"""Finding the causes of the failures that no baseline excuses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from conformance.jobs.run.comparisons import Judgement, Outcomes
from conformance.judge.baselines import Known, excuse
from conformance.judge.causes.diagnose import Answer, Diagnosis, diagnose
from conformance.judge.results import REFERENCE
from conformance.progress import Progress, no_progress
from conformance.spec import Case, Port
from conformance.workers.pool import WorkerLost, WorkerSettings, workers

Work = Sequence[tuple[Case, Outcomes]]
_Inquiry = tuple[Port, dict[str, Answer]]  # one port's answers to one op, by case


def explain_failures(
    work: Work,
    judgements: Mapping[str, Judgement],
    baselines: Sequence[Known],
    settings: WorkerSettings | None = None,
    progress: Progress = no_progress,
) -> None:
    """Add them to the judgements' failing rows. Without `settings` it works in this process."""
    inquiries = _inquiries(work, judgements, baselines)
    for done, ((port, answers), found) in enumerate(_diagnosed(inquiries, settings), start=1):
        for case, by_output in zip(answers, found, strict=True):
            judgements[case].rows = [
                by_output[row.output].applied(row)
                if row.backend == port.name and row.output in by_output and row.is_failure
                else row
                for row in judgements[case].rows
            ]
        progress("diagnosing", done, len(inquiries))


def _inquiries(work: Work, judgements: Mapping[str, Judgement], baselines: Sequence[Known]) -> list[_Inquiry]:
    answers: defaultdict[tuple[Port, str], dict[str, Answer]] = defaultdict(dict)
    for case, outcomes in work:
        for port, outcome in outcomes:
            if not outcome or outcome.status != "ran":
                continue
            own = (row for row in judgements[case.id].rows if row.backend == port.name)
            failures = [
                row for row in own if row.against == REFERENCE and (row.wrong or row.status == "error")
            ]
            wrong = [row.output for row in failures if not excuse(row, baselines, port.version, case.seed)[0]]
            if wrong or not failures:
                answers[port, case.op][case.id] = Answer(case.op, case.call, outcome.outputs, wrong)
    return [(port, found) for (port, _), found in answers.items() if any(one.wrong for one in found.values())]


def _diagnosed(
    inquiries: Sequence[_Inquiry], settings: WorkerSettings | None
) -> Iterator[tuple[_Inquiry, list[dict[str, Diagnosis]]]]:
    tasks = [(list(answers.values()), port.profile) for port, answers in inquiries]
    if settings is None or not inquiries:
        yield from zip(inquiries, (diagnose(*task) for task in tasks), strict=True)
        return
    with workers(settings) as pool:
        futures = [pool.submit(diagnose, *task, timeout=None) for task in tasks]
        for inquiry, future in zip(inquiries, futures, strict=True):
            with suppress(WorkerLost):  # the verdict stands without a cause
                yield inquiry, pool.result(future)
