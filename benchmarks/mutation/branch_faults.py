"""Faults in one branch of a port: each kind of slip, under each condition that a port may test."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from benchmarks.mutation.crossing import can_vary
from benchmarks.mutation.traits import conditions, optional
from benchmarks.mutation.trial import Probe, Result, first_failure
from conformance.arrays import Array
from conformance.spec import Call
from conformance.spec.case import Case
from conformance.workers.backend import Backend

Slip = Callable[[Call], Call]


def _without(name: str, call: Call) -> Call:
    return replace(call, given={key: value for key, value in call.given.items() if key != name})


def _on_input(number: int, change: Callable[[Array], Array], call: Call) -> Call:
    return replace(
        call, inputs=tuple(change(x) if index == number else x for index, x in enumerate(call.inputs))
    )


def _first_along(axis: int, x: Array) -> Array:
    return x.take(np.zeros(x.shape[axis], int), axis)


def _by_columns(x: Array) -> Array:
    return x.mT.reshape(x.shape)


def slips(call: Call) -> Iterator[tuple[str, Slip]]:
    """Those that change this call."""
    for name in optional(call):
        if name in call.given:
            yield f"{name} is ignored", partial(_without, name)
    for number, x in enumerate(call.inputs[:2]):
        for axis, length in enumerate(x.shape[:2] if x.ndim > 1 else ()):
            if length > 1:
                change = partial(_first_along, axis)
                yield f"input {number} has no stride on axis {axis}", partial(_on_input, number, change)
        if x.ndim > 3 and min(x.shape[-2:]) > 1:
            yield f"input {number} is read by columns", partial(_on_input, number, _by_columns)


class BranchFaults:
    def __init__(self, backend: Backend, cases: Sequence[Case]) -> None:
        self._backend = backend
        self.result_on = cache(self._result_on)  # one slip on one case serves many conditions
        # By mutant: the cases that meet its condition and that its slip changes.
        self.bitten: dict[str, dict[Probe, Slip]] = defaultdict(dict)
        for probe in (Probe(case, backend) for case in cases if case.op in backend.ops and can_vary(case)):
            if probe.original.status == "ran":
                met = sorted(conditions(probe.case, probe.call))
                for (name, slip), condition in product(slips(probe.call), met):
                    self.bitten[f"{probe.case.op}: when {condition}, {name}"][probe] = slip

    def __iter__(self) -> Iterator[tuple[str, Callable[[], Result]]]:
        return ((key, partial(self._try, key)) for key in self.bitten)

    def _try(self, key: str) -> Result:
        """Unshown if no case shows it, not even a crossed one: darknet ignores many options itself."""
        probes = sorted(self.bitten[key], key=lambda probe: (probe.is_spare, probe.cost))
        results = (self.result_on(probe, self.bitten[key][probe]) for probe in probes)
        return next((result for result in results if result.case), Result("unshown"))

    def _result_on(self, probe: Probe, slip: Slip) -> Result:
        return first_failure(replace(self._backend, run=lambda call: self._backend.run(slip(call))), [probe])
