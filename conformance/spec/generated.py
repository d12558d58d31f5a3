"""All the cases of a run: those of the suites, then those that each op's design generates."""

from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path

from conformance.spec.case import Case
from conformance.spec.covering import Maker, cases_of, completed
from conformance.spec.design import Design
from conformance.spec.inferred_design import inferred_design
from conformance.spec.op import Op
from conformance.spec.registry import OPS
from conformance.spec.suite import load_cases

_INFERRED: dict[str, Design] = {}  # by op, from the suites that were loaded last


def all_cases(
    paths: Sequence[Path] = (), *, seed: int | None = None, ops: Container[str] = OPS
) -> list[Case]:
    """Generating takes time, so it is done for `ops` alone."""
    cases = load_cases(paths, seed=seed)
    for op in [OPS[name] for name in dict.fromkeys(case.op for case in cases) if name in ops]:
        if not op.design:
            _INFERRED[op.name] = inferred_design(
                op, [case for case in cases if case.op == op.name and not case.tier]
            )
        cases += _declared_cases(op, seed) if op.design else cases_of(maker_of(op, seed))
    return cases


def maker_of(op: Op, seed: int | None) -> Maker:
    return Maker(op.name, completed(op, op.design or _INFERRED[op.name]), seed)


@cache
def _declared_cases(op: Op, seed: int | None) -> list[Case]:
    return cases_of(maker_of(op, seed))
