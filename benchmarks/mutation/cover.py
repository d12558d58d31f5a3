"""`python -m benchmarks.mutation.cover`: a few crossed cases that catch the surviving branch faults.

It prints lines for cases/crossings.toml, and on standard error the cases that real darknet contradicts.
"""

import argparse
import heapq
import json
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.mutation.branch_faults import BranchFaults
from benchmarks.mutation.crossing import crossed
from benchmarks.mutation.subjects import SUBJECTS
from benchmarks.mutation.trial import Probe
from conformance.spec.case import Case
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import backend_pool
from conformance.workers.pool import WorkerSettings

_OVERHEAD = 2000  # a case costs the gate about as much as so many more elements


def cover(faults: BranchFaults, is_sound: Callable[[Probe], bool]) -> Iterator[Case]:
    """Greedily, the case that catches most for its size. A gain only falls, so it is checked when on top."""

    def catches(probe: Probe, key: str) -> bool:
        return bool(faults.result_on(probe, faults.bitten[key][probe]).case)

    def rank(probe: Probe) -> float:
        return -len(hopes[probe]) / (_OVERHEAD + sum(x.size for x in probe.call.tensors.values()))

    hopes: dict[Probe, set[str]] = defaultdict(set)
    for key, probes in faults.bitten.items():
        committed = sorted((probe for probe in probes if not probe.is_spare), key=lambda probe: probe.cost)
        if not any(catches(probe, key) for probe in committed):
            for probe in probes.keys() - committed:
                hopes[probe].add(key)
    queue = sorted((rank(probe), probe.case.id, probe) for probe in hopes)
    caught: set[str] = set()
    while queue:
        promised, name, probe = heapq.heappop(queue)
        hopes[probe] = {key for key in hopes[probe] - caught if catches(probe, key)}
        if hopes[probe] and rank(probe) > promised:
            heapq.heappush(queue, (rank(probe), name, probe))
        elif hopes[probe] and is_sound(probe):
            caught |= hopes[probe]
            yield probe.case


def as_line(case: Case) -> str:
    settings = ", ".join(f"{name} = {json.dumps(value)}" for name, value in sorted(case.settings.items()))
    return f'    {{ op = "{case.op}", {settings} }},'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", type=int)
    parser.add_argument("--fork", type=Path, required=True, help="the AlexeyAB fork's libdarknet.so")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = load_cases()
    bred = {case.id: case for seed in arguments.seeds for case in crossed(cases, seed)}
    with ExitStack() as stack, threadpool_limits(1):
        darknets = {
            dialect: stack.enter_context(
                backend_pool(BackendSpec("darknet", library, dialect), WorkerSettings(jobs=1))
            )
            for dialect, library in (("pjreddie", None), ("alexeyab", arguments.fork))
        }

        def is_sound(probe: Probe) -> bool:
            if probe.case.source != "darknet" or probe.case.dialect not in darknets:
                return True
            outcome = darknets[probe.case.dialect].run(Case(probe.case.op, probe.case.settings).call)
            if not (agrees := probe.fate(outcome) == "survived"):
                print(probe.case.id, outcome.reason or "other values", sep="\t", file=sys.stderr)
            return agrees

        chosen = cover(SUBJECTS["branches"]([*cases, *bred.values()]), is_sound)
        print(*sorted(map(as_line, chosen)), sep="\n")


if __name__ == "__main__":
    main()
