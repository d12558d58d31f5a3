"""Finding the causes of the failures that no baseline excuses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

from conformance.jobs.run.comparisons import Judgement, Outcomes
from conformance.jobs.run.earlier_calls import History
from conformance.jobs.run.live_port import is_exception, started
from conformance.jobs.run.plan import Plan
from conformance.judge.baselines import Known, excuse
from conformance.judge.causes.conditions import condition_for
from conformance.judge.causes.diagnose import SECONDS, Answer, Diagnosis, diagnose
from conformance.judge.causes.probes import Prober
from conformance.judge.causes.traits import traits_of
from conformance.judge.results import REFERENCE
from conformance.progress import Progress, no_progress
from conformance.spec import OPS, Case, Port
from conformance.workers.pool import WorkerLost, workers

Work = Sequence[tuple[Case, Outcomes]]
Diagnoses = dict[str, dict[str, Diagnosis]]  # by case and output

_SECONDS_FOR_ALL, _LEAST_SECONDS = 60, 4  # of each stage of the search, which the failing ops share
_INQUIRIES_PER_JOB = 2  # a worker has to load everything again
_RAISED = ""  # the output in the row of an exception


@dataclass(frozen=True)
class Inquiry:
    """One port's answers to one op."""

    port: Port
    answers: Mapping[Case, Answer]
    history: Sequence[Case]  # all that the port ran, of any op


def explain_failures(
    work: Work,
    judgements: Mapping[str, Judgement],
    baselines: Sequence[Known],
    plan: Plan,
    progress: Progress = no_progress,
) -> None:
    """Add them to the judgements' failing rows."""
    if not (asked := inquiries(work, judgements, baselines)):
        return
    for done, (inquiry, found) in enumerate(zip(asked, _all_answered(asked, plan), strict=True), start=1):
        for case, by_output in found.items():
            add_diagnoses(judgements[case], inquiry.port, by_output)
        progress("diagnosing", done, len(asked))


def _all_answered(asked: Sequence[Inquiry], plan: Plan) -> Iterator[Diagnoses]:
    seconds = min(max(_SECONDS_FOR_ALL / len(asked), _LEAST_SECONDS), SECONDS)
    if (jobs := min(plan.workers.jobs, len(asked) // _INQUIRIES_PER_JOB)) < 2:
        yield from (answered(inquiry, plan, seconds) for inquiry in asked)
        return
    with workers(replace(plan.workers, jobs=jobs)) as pool:
        for future in [pool.submit(answered, inquiry, plan, seconds, timeout=None) for inquiry in asked]:
            try:
                yield pool.result(future)
            except WorkerLost:  # the verdict stands without a cause
                yield {}


def add_diagnoses(judgement: Judgement, port: Port, by_output: Mapping[str, Diagnosis]) -> None:
    judgement.rows = [
        by_output[row.output].applied(row)
        if row.backend == port.name and row.output in by_output and row.is_failure
        else row
        for row in judgement.rows
    ]


def inquiries(work: Work, judgements: Mapping[str, Judgement], baselines: Sequence[Known]) -> list[Inquiry]:
    answers: defaultdict[tuple[Port, str], dict[Case, Answer]] = defaultdict(dict)
    history: defaultdict[Port, list[Case]] = defaultdict(list)
    for case, outcomes in work:
        for port, outcome in outcomes:
            if not outcome or not (outcome.status == "ran" or is_exception(outcome)):
                continue
            history[port].append(case)
            own = [
                row
                for row in judgements[case.id].rows
                if (row.backend, row.against) == (port.name, REFERENCE)
            ]
            failures = [row for row in own if row.wrong or row.status == "error"]
            wrong = [row.output for row in failures if not excuse(row, baselines, port.version, case.seed)[0]]
            if wrong or (not failures and any(row.status == "pass" for row in own)):
                answers[port, case.op][case] = Answer(
                    case.op, case.call, outcome.outputs, wrong, case, outcome.shapes
                )
    return [
        Inquiry(port, found, history[port])
        for (port, _), found in answers.items()
        if any(one.wrong for one in found.values())
    ]


def answered(inquiry: Inquiry, plan: Plan, seconds: float = SECONDS) -> Diagnoses:
    try:
        return dict(_diagnoses(inquiry, plan, seconds))
    except Exception as error:  # the verdict stands without a cause
        lost = Diagnosis(f"the search for a cause stopped at {type(error).__name__}: {error}", is_remark=True)
        return {case.id: dict.fromkeys(answer.wrong, lost) for case, answer in inquiry.answers.items()}


def _diagnoses(inquiry: Inquiry, plan: Plan, seconds: float) -> Iterator[tuple[str, dict[str, Diagnosis]]]:
    # Outputs in a file stay in memory once they are read, so these are read through a copy.
    answers = {case: replace(one, outputs=copy(one.outputs)) for case, one in inquiry.answers.items()}
    port = inquiry.port
    if not port.source:  # an exported program, which cannot be asked again
        yield from _of_answers(answers, port, None, seconds)
        return
    failing = [case for case, answer in answers.items() if answer.wrong]
    history = History(port, plan, inquiry.history)
    with started(port, plan) as live:
        if dependent := history.dependent(failing, live):
            diagnosis = history.diagnosis(dependent[0])
            yield from ((case.id, dict.fromkeys(answers.pop(case).wrong, diagnosis)) for case in dependent)
        can_probe = not dependent and not OPS[failing[0].op].graph
        yield from _of_answers(answers, port, Prober(live.observe) if can_probe else None, seconds)


def _of_answers(
    answers: Mapping[Case, Answer], port: Port, prober: Prober | None, seconds: float
) -> Iterator[tuple[str, dict[str, Diagnosis]]]:
    ran = {case: answer for case, answer in answers.items() if _RAISED not in answer.wrong}
    if any(answer.wrong for answer in ran.values()):
        yield from zip(
            (case.id for case in ran),
            diagnose(list(ran.values()), port.profile, prober, seconds),
            strict=True,
        )
    raised = [case for case in answers if case not in ran]
    if len(raised) > 1 and ran:
        failing, others = (
            [traits_of(case.call(), {}, case.settings) for case in side] for side in (raised, ran)
        )
        if condition := condition_for(failing, others):
            yield from ((case.id, {_RAISED: Diagnosis(condition.text, is_remark=True)}) for case in raised)
