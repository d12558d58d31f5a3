"""Naming the cause in the rows of a model's wrong layers."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from conformance.arrays import Array
from conformance.judge.results import Row
from conformance.judge.causes.diagnose import Diagnosis, diagnose_layers
from conformance.judge.causes.nodes import NetworkRun
from conformance.jobs.model.judge import Model
from conformance.jobs.model.port import Port

_OVERWRITTEN = Diagnosis(
    "it holds the same values as a layer next to it, as when the later one works in place or the "
    "two are fused. Copy each output as it is made, or leave out a layer that is fused away."
)


def with_causes(model: Model, port: Port, rows: Sequence[Row]) -> list[Row]:
    """Where a mistake reproduces a wrong layer, its name takes the place of the error's pattern."""
    weights_file = cache(model.weights_file.read_bytes)
    passing = {int(row.output): False for row in rows if row.status == "pass"}

    def diagnosed(wrong: set[int], outputs: Mapping[int, Array]) -> dict[int, Diagnosis]:
        run = NetworkRun(model.network, model.weights, weights_file, model.x, outputs)
        judged = dict(sorted((passing | dict.fromkeys(wrong, True)).items()))
        return diagnose_layers(run, judged, port.profile) if wrong else {}

    failing = {int(row.output) for row in rows if row.status == "fail" and not row.cause}
    found = dict.fromkeys(_overwritten(port.outputs, failing), _OVERWRITTEN)
    found |= diagnosed(failing - found.keys(), port.outputs)
    found |= diagnosed(set(port.misshapen), ChainMap(port.misshapen, port.outputs))  # type: ignore[arg-type]

    def explained(row: Row) -> Row:
        if not row.output or int(row.output) not in found:
            return row
        return found[int(row.output)].applied(replace(row, diagnosis="") if row.status == "fail" else row)

    return list(map(explained, rows))


def _overwritten(outputs: Mapping[int, Array], failing: set[int]) -> Iterator[int]:
    """Two wrong layers that hold the same values, with only copies between them, share a buffer."""
    for first in sorted(failing):
        values, last = outputs[first].ravel(), first + 1
        # Constant outputs, such as all zeros, are alike for other reasons.
        while last in outputs and np.array_equal(outputs[last].ravel(), values) and _varies(values):
            if last in failing:
                yield from (first, last)
                break
            last += 1


def _varies(values: Array) -> bool:
    return bool(values.min() < values.max())
