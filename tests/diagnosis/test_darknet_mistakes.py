"""The catalogue's entries for darknet foretell what float32 ports with those mistakes really return."""

import types
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from judging import rows_of

from conformance.backends.user import from_module
from conformance.bounds import FLOAT32
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.spec.suite import load_cases
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import attempt

SPEC = BackendSpec("port.py")
NETWORK_PORT = (Path(__file__).parents[1] / "ports" / "network_port.py").read_text()
PORT = """
import numpy as np

def sigmoid(x):
    return 1 / (1 + np.exp(-x))

def tf32(x):
    return ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)

def connected(x, weights, biases, *, activation):
    rows, count = x.reshape(len(x), -1), weights.shape[1]
    if activation not in ("linear", "leaky") or not np.isfinite(x).all():
        raise NotImplementedError(activation)
    y = rows[:, :count] @ weights[:, :count].T + biases
    return (y if activation == "linear" else np.maximum(y, y * np.float32(0.1)))[:, :, None, None]

def softmax(x, *, groups, temperature):
    logits = x.reshape(len(x), groups, -1) / np.float32(temperature)
    terms = np.exp(logits - logits.max(2, keepdims=True))
    return (terms / terms.sum(2, keepdims=True)).reshape(len(x), -1)

def gru(x, *, time_steps, tanh, wz_weights, wz_biases, wr_weights, wr_biases, wh_weights, wh_biases,
        uz_weights, uz_biases, ur_weights, ur_biases, uh_weights, uh_biases):
    steps = x.reshape(time_steps, len(x) // time_steps, -1)
    h, outputs = np.zeros((steps.shape[1], len(wz_biases)), np.float32), []
    for step in steps:
        z = sigmoid(step @ uz_weights.T + uz_biases + h @ wz_weights.T + wz_biases)
        r = sigmoid(step @ ur_weights.T + ur_biases + h @ wr_weights.T + wr_biases)
        fresh = step @ uh_weights.T + uh_biases + (r * h) @ wh_weights.T + wh_biases
        h = z * h + (1 - z) * (np.tanh(fresh) if tanh else sigmoid(fresh))
        outputs.append(h)
    return np.concatenate(outputs)

def nms_sort(boxes, scores, *, thresh):
    scores = scores.copy()
    for item, category in np.ndindex(len(scores), scores.shape[2]):
        low, high = (boxes[item, :, :2] + boxes[item, :, 2:] * half for half in (-0.5, 0.5))
        sides = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
        shared, areas = np.maximum(sides, 0).prod(2), (high - low).prod(1)
        iou, own = shared / (areas[:, None] + areas - shared), scores[item, :, category]
        order = [row for row in np.argsort(-own, kind="stable") if own[row]]
        for place, row in enumerate(order):
            later = np.array(order[place + 1 :], int)
            if own[row]:
                own[later[iou[row, later] > thresh]] = 0
    return scores
"""
PRODUCT = "rows[:, :count] @ weights[:, :count].T"
SHIFT = "logits.max(2, keepdims=True)"


@cache
def calls(op):
    cases = [case for case in load_cases() if case.op == op]
    # The port of whole networks knows only pjreddie's darknet.
    return [call for case in cases if (call := case.call()).dialect == "pjreddie"]


def causes(op, source, old="", new=""):
    """How often each cause is given for a wrong output; "" stands for none."""
    assert not old or source.count(old) == 1
    module = types.ModuleType("port")
    exec(source.replace(old, new), vars(module))
    backend, answers = from_module(module, SPEC), []
    for call in calls(op):
        with np.errstate(all="ignore"):
            outcome = attempt(backend, SPEC, call)
        if outcome.status == "ran":
            rows = rows_of(call, outcome.outputs)
            wrong = [name for name, row in rows.items() if row.is_failure]
            answers.append(Answer(op, lambda call=call: call, outcome.outputs, wrong))
    assert len(answers) >= 8
    found = zip(answers, diagnose(answers, FLOAT32), strict=True)
    return Counter(by[name].cause if name in by else "" for answer, by in found for name in answer.wrong)


@pytest.mark.parametrize("op", ["connected", "softmax", "gru", "nms_sort"])
def test_the_port_is_right(op):
    assert not causes(op, PORT)


@pytest.mark.parametrize(
    ("op", "old", "new", "name"),
    [
        ("connected", "weights.shape[1]", "weights.shape[1] // 8 * 8 or None", "kernel-sum-tail"),
        ("connected", PRODUCT, "rows @ weights.astype(np.float16).T", "kernel-half-weights"),
        ("connected", PRODUCT, "tf32(rows) @ tf32(weights).T", "kernel-tf32"),
        ("connected", PRODUCT, "rows @ weights.reshape(count, -1)", "connected-inputs-first"),
        ("softmax", SHIFT, "0", "softmax-unshifted"),
        ("softmax", SHIFT, "logits.max(2, keepdims=True, initial=0)", "softmax-maximum-from-zero"),
        ("gru", "z * h + (1 - z) *", "(1 - z) * h + z *", "gru-update-inverted"),
        (
            "gru",
            "(r * h) @ wh_weights.T + wh_biases",
            "r * (h @ wh_weights.T + wh_biases)",
            "gru-reset-after",
        ),
        ("nms_sort", "np.maximum(sides, 0)", "sides", "nms-unclamped-overlap"),
        ("nms_sort", "if own[row]:\n", "if True:\n", "nms-suppressed-suppress"),
        ("nms_sort", "> thresh", ">= thresh", "nms-at-threshold"),
        ("nms_sort", "(-0.5, 0.5)", "(0, 1)", "nms-corner-origin"),
        ("nms_sort", 'np.argsort(-own, kind="stable")', "range(len(own))", "nms-unsorted"),
    ],
)
def test_a_planted_mistake_is_named(op, old, new, name):
    found = causes(op, PORT, old, new)
    assert found.keys() <= {name, ""}
    assert found[name] > 0.8 * found.total()


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ('keys.get("stride"), 2)', 'keys.get("stride"), 1)', "cfg-default-upsample-stride"),
        ('"padding"), size - 1)', '"padding"), 0)', "pool-floor-size"),
    ],
)
def test_a_misreading_is_named_in_all_layers_that_it_gives_another_shape(old, new, name):
    found = causes("network", NETWORK_PORT, old, new)
    assert found.keys() == {name}
    assert found[name] > 1


def test_a_wrong_shape_from_an_op_is_not_put_down_to_a_misreading():
    found = causes(
        "network", NETWORK_PORT, "int((length + total - size)", "int((length + total // 2 * 2 - size)"
    )
    assert found.keys() <= {"pool-pad-symmetric", ""}
    assert found["pool-pad-symmetric"]
