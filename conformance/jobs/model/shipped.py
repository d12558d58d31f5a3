"""The outputs of a model as shipped. Exposing its tensors turns off optimisations, and so their bugs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.frameworks.darknet.boxes.heads import Decoded
from conformance.frameworks.darknet.interpretation import Interpretation
from conformance.graph import Graph
from conformance.jobs.model.examining import Examiner
from conformance.judge.results import Row

# A run whose errors are within these multiples of those of a run that was judged right needs no emulation.
_RMS_LIMIT, _PEAK_LIMIT = 2, 3


def judge_shipped(
    examiner: Examiner, graph: Graph, exposed: Interpretation, shipped: Interpretation, reference: Outputs
) -> list[Row]:
    """The rows that do not pass, for a port whose exposed run is right."""
    if _is_as_near(exposed, shipped, reference):
        return []
    alone = replace(shipped, layers={name: shipped.layers[name] for name in shipped.ends}, troubles={})
    remark = "only in the model as shipped, where the runtime optimises it"
    return [
        replace(row, diagnosis="; ".join(filter(None, [remark, row.diagnosis])))
        for row in examiner.rows(graph, alone, alone.outcome)
        if row.status != "pass"
    ]


@np.errstate(all="ignore")
def _is_as_near(exposed: Interpretation, shipped: Interpretation, reference: Outputs) -> bool:
    if not shipped.ends.keys() == exposed.ends.keys() <= reference.keys():
        return False
    ours, theirs = (list(_errors(one, reference)) for one in (exposed, shipped))
    return len(ours) == len(theirs) and all(
        np.sqrt(np.mean(own**2)) <= _RMS_LIMIT * np.sqrt(np.mean(right**2))
        and np.abs(own).max() <= _PEAK_LIMIT * np.abs(right).max()
        for right, own in zip(ours, theirs, strict=True)
    )


def _errors(run: Interpretation, reference: Outputs) -> Iterator[Array]:
    yield from (run.layers[name].astype(np.float64) - reference[name] for name in sorted(run.ends))
    for reading in (one for one in run.readings if len(one.rows)):
        table, at = Decoded.of(reading.table.heads, reference), (reading.items, reading.rows)
        yield reading.boxes[:, :2] - table.boxes[at][:, :2]
        yield reading.boxes[:, 2:] / table.boxes[at][:, 2:] - 1
        yield np.where(reading.scores != 0, reading.scores - table.scores[at], 0)
        if reading.objectness is not None:
            yield np.where(reading.objectness != 0, reading.objectness - table.objectness[at], 0)
