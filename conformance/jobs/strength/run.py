"""The job of `strength`: what the gate and the usual practices make of mistaken and correct ports."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import InputError
from conformance.jobs.strength.alternatives import ALTERNATIVES
from conformance.jobs.strength.trials import GATE, PROFILES, Trial, try_all, try_the_gate
from conformance.judge.causes.catalogue import catalogue
from conformance.progress import Progress, no_progress
from conformance.spec import Case
from conformance.spec.selection import Names
from conformance.spec.suite import load_cases, read_suite
from conformance.workers.pool import WorkerLost, WorkerSettings, workers

NAMED_SHARE = 0.95
_NAMES_PER_TASK = 12


@dataclass(frozen=True)
class Score:
    mistakes: Sequence[str]
    alternatives: Sequence[str]
    trials: Sequence[Trial]  # on the committed cases
    by_seed: dict[int, list[Trial]]
    gate_only: bool = False  # no other judge was asked, and no cause looked for

    def failing(self, judge: str, names: Sequence[str], seed: int | None = None) -> list[str]:
        trials = self.trials if seed is None else self.by_seed[seed]
        failed = {trial.name for trial in trials if judge in trial.failed}
        return [name for name in names if name in failed]

    def missed(self, seed: int | None = None) -> list[str]:
        caught = self.failing(GATE, self.mistakes, seed)
        return [name for name in self.mistakes if name not in caught]

    def false_alarms(self, seed: int | None = None) -> list[str]:
        return self.failing(GATE, self.alternatives, seed)

    def causes(self, mistake: str) -> list[list[str]]:
        """For each of its wrong outputs, the names that the diagnosis gave."""
        given = (cause for trial in self.trials if trial.name == mistake for cause in trial.causes)
        return [cause.split(" or ") if cause else [] for cause in given]

    @property
    def named(self) -> list[str]:
        """Those named in most of their wrong outputs."""
        causes = {name: self.causes(name) for name in self.mistakes}
        return [name for name, given in causes.items() if 2 * sum(name in one for one in given) > len(given)]

    @property
    def named_alone(self) -> list[str]:
        return [name for name in self.named if [name] in self.causes(name)]

    @property
    def misnamed(self) -> list[str]:
        return [name for name in self.mistakes if any(one and name not in one for one in self.causes(name))]

    @property
    def holds(self) -> bool:
        is_exact = not any(self.missed(seed) or self.false_alarms(seed) for seed in (None, *self.by_seed))
        is_exact &= not any(self.failing(profile, self.alternatives) for profile in PROFILES)
        is_diagnosed = not self.misnamed and len(self.named) >= NAMED_SHARE * len(self.mistakes)
        return is_exact and (self.gate_only or is_diagnosed)


def measure_strength(
    selection: str | None,
    seeds: Sequence[int],
    settings: WorkerSettings,
    progress: Progress = no_progress,
    gate_only: bool = False,
) -> Score:
    ops_of = {name: one.ops for name, one in catalogue().items()}
    ops_of |= {name: tuple(one.functions) for name, one in ALTERNATIVES.items()}
    wanted = Names(ops_of).matching(selection) if selection else ops_of
    chosen = [name for name in ops_of if name in wanted]
    if not chosen:
        raise InputError(f"-k {selection!r} matches no mistake and no alternative; --list names them")
    names_for: defaultdict[str, list[str]] = defaultdict(list)
    for name in chosen:
        for op in ops_of[name]:
            names_for[op].append(name)
    usual = {op: Case(op, given) for op, given in read_suite(Path(__file__).with_name("usual.toml"))}
    trials: dict[int | None, list[Trial]] = {seed: [] for seed in (None, *seeds)}
    with workers(settings) as pool:
        futures: list[tuple[int | None, Future[list[Trial]]]] = []
        for seed in trials:
            for op, cases in _by_op(load_cases(seed=seed), names_for):
                if seed is None and not gate_only:
                    futures += [
                        (seed, pool.submit(try_all, cases, usual.get(op, cases[0]), names, timeout=None))
                        for names in _batches(names_for[op])
                    ]
                else:
                    futures.append((seed, pool.submit(try_the_gate, cases, names_for[op], timeout=None)))
        for done, (seed, future) in enumerate(futures, start=1):
            try:
                trials[seed] += pool.result(future)
            except WorkerLost as error:
                raise InputError(f"a worker {error}") from error
            progress("trying", done, len(futures))
    return Score(
        [name for name in chosen if name in catalogue()],
        [name for name in chosen if name in ALTERNATIVES],
        trials[None],
        {seed: trials[seed] for seed in seeds},
        gate_only,
    )


def _by_op(cases: Sequence[Case], ops: Iterable[str]) -> list[tuple[str, list[Case]]]:
    """The largest first, so that the workers finish together."""
    groups = [(op, [case for case in cases if case.op == op]) for op in ops]
    return sorted(groups, key=lambda group: -len(group[1]))


def _batches(names: list[str]) -> list[list[str]]:
    """The alternatives stay together, since they are also compared with each other."""
    mistakes = [name for name in names if name in catalogue()]
    batches = [
        mistakes[start : start + _NAMES_PER_TASK] for start in range(0, len(mistakes), _NAMES_PER_TASK)
    ]
    return [batch for batch in (*batches, [name for name in names if name in ALTERNATIVES]) if batch]
