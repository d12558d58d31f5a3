"""ONNX's own node tests, from the installed package. Their expected values are judged as a runtime's dump."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx

from conformance.bounds import FLOAT32
from conformance.frameworks.onnx.graph import to_graph
from conformance.frameworks.onnx.model import model_of
from conformance.frameworks.onnx.operators import OPERATORS
from conformance.frameworks.onnx.types import working_type
from conformance.judge.judge import judge
from conformance.spec import Outcome, Port

PORT = Port("expected values", profile=FLOAT32.flushing().without_overflow())
# Their expected values are written out with four decimals.
ROUNDED_LITERALS = {
    "averagepool_2d_ceil_last_window_starts_on_pad",
    "gridsample_bicubic",
    "roialign_aligned_false",
    "roialign_aligned_true",
}
# Of operators with a reference: random, at a tie, too small to tell from zero, or a mode that it lacks.
UNJUDGED = "training_dropout|iou_threshold_boundary|expm1_special|e8m0|roialign_mode_max|scatter.*_mean"


def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return [case for case in collect_testcases(None) if "_expanded" not in case.name]


def tensors(names, values):
    """None if any is a sequence, an optional or text."""
    arrays = [onnx.numpy_helper.to_array(one) if isinstance(one, onnx.TensorProto) else one for one in values]
    if all(isinstance(one, np.ndarray | np.generic) and one.dtype.kind not in "OUc" for one in arrays):
        return {name.name: np.asarray(one) for name, one in zip(names, arrays, strict=True)}
    return None


def prepared(case):
    inputs, outputs = map(tensors, (case.model.graph.input, case.model.graph.output), case.data_sets[0])
    if inputs is None or outputs is None:
        return None
    graph = to_graph(model_of(case.model, path=Path(case.name)), inputs)
    return graph, {name: one.astype(working_type(one.dtype)) for name, one in outputs.items()}


def rows(graph, outputs, *only):
    return list(judge("", graph, PORT, Outcome("ran", outputs), only=only or None))


def bent(output, expected):
    """By a hundredth of the largest element, in that element; by a tenth in the narrowest floats."""
    is_due = np.isfinite(expected.bound) & np.isfinite(expected.value)
    if not is_due.any():
        return None
    place, result = np.argmax(np.where(is_due, np.abs(expected.value.astype(float)), -1)), output.copy()
    value = result.flat[place]
    if output.dtype.kind in "biu":
        result.flat[place] = (
            not value if output.dtype == bool else value // 2 if abs(int(value)) > 2 else value + 2
        )
    else:
        result.flat[place] = value * (0.99 if output.itemsize > 2 else 0.9) if abs(value) > 1e-3 else 0.1
    return result


def test_they_pass_and_fail_when_one_element_is_bent():
    passed, failed, unjudged, unbent = set(), set(), set(), set()
    for case in node_tests():
        if not (both := prepared(case)):
            continue
        graph, outputs = both
        name, judged = case.name.removeprefix("test_"), rows(*both)
        if any(row.is_failure for row, _ in judged):
            failed.add(name)
        elif any(row.status != "pass" for row, _ in judged):
            unjudged |= {name} if all(node.op in OPERATORS for node in graph.nodes) else set()
        else:
            passed.add(name)
            for row, found in judged:
                wrong = bent(outputs[row.output], found.expected)
                if (
                    wrong is not None
                    and not rows(graph, outputs | {row.output: wrong}, row.output)[0][0].wrong
                ):
                    unbent.add(name)
    assert failed <= ROUNDED_LITERALS
    assert not unbent
    assert not [name for name in unjudged if not re.search(UNJUDGED, name)]
    assert len(passed) > 1000


def test_the_manual_lists_the_operators():
    page = (Path(__file__).parents[2] / "docs/reference/onnx.md").read_text("utf-8")
    assert page.partition("## Operators")[2].split("```")[1].split()[1:] == sorted(OPERATORS)
