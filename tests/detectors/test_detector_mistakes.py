"""Each mistake fails some built-in case; ties and rounding fail none."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from conformance.frameworks.darknet.run_network import stageable_ops
from conformance.judge.measure import wrong_elements
from conformance.spec import Call
from conformance.spec.suite import load_cases


@pytest.fixture(scope="module")
def calls_of():
    cases = load_cases()
    return lambda op: (case.call() for case in cases if case.op == op)


def answer(call):
    return {name: expected.rounded() for name, expected in call.expect().items()}


def fails(call, outputs):
    return any(wrong_elements(outputs[name], one).any() for name, one in call.expect(own=outputs).items())


def just_below(thresh):
    return max(thresh - 1e-7, 0)


MISREADINGS = {
    "scale ignored": ("yolo_boxes", lambda given: {"scale_x_y": 1.0}),
    "mask ignored": ("yolo_boxes", lambda given: {"mask": tuple(range(len(given["mask"])))}),
    "old coords": ("yolo_boxes", lambda given: {"new_coords": False}),
    "one side for both": ("yolo_boxes", lambda given: {"net_height": given["net_width"]}),
    "letterbox kept": ("yolo_boxes", lambda given: {"letter_box": False}),
    "corner as centre": ("Gaussian_yolo_boxes", lambda given: {"yolo_point": "center"}),
    "no softmax": ("region_boxes", lambda given: {"softmax": False}),
    "greedy as plain": ("nms_sort", lambda given: {"nms_kind": "default"}),
    "beta ignored": ("nms_sort", lambda given: {"beta_nms": 0.6}),
} | {
    f"{op} with >=": (op, lambda given: {"thresh": just_below(given["thresh"])})
    for op in ("yolo_boxes", "Gaussian_yolo_boxes", "region_boxes", "nms_sort", "nms_obj")
}


@pytest.mark.parametrize("mistake", MISREADINGS)
def test_a_misread_option_fails(calls_of, mistake):
    op, change = MISREADINGS[mistake]
    assert any(
        fails(call, answer(replace(call, given=call.given | change(call.keywords)))) for call in calls_of(op)
    )


def test_half_pixel_resizing_fails():
    call = Call("resize_image", (np.float32([[[[0, 3], [0, 3]]]]),), {"height": 2, "width": 4})
    assert not fails(call, {"output": np.float32([[[[0, 1, 2, 3]] * 2]])})
    assert fails(call, {"output": np.float32([[[[0, 0.75, 2.25, 3]] * 2]])})


@pytest.mark.parametrize(("height", "last", "is_wrong"), [(42, 0, 0), (42, 1, 0), (42, 0.5, 1), (5, 0, 1)])
def test_the_last_row_may_be_black_only_where_rounding_decides(height, last, is_wrong):
    call = Call("resize_image", (np.ones((1, 1, 3, 2), np.float32),), {"height": height, "width": 2})
    output = np.ones((1, 1, height, 2), np.float32)
    output[:, :, -1] = last
    assert fails(call, {"output": output}) == is_wrong


def passing_survivors(steps, scores, thresh):
    """Of a row of unit boxes that far apart: every set of survivors that is judged right."""
    boxes = np.float32([[[x, 0.5, 1, 1] for x in np.cumsum([0.1, *steps])]])
    scores = np.float32(scores).reshape(1, -1, 1)
    call = Call("nms_sort", (boxes, scores), {"thresh": thresh})
    passing = set()
    for kept in itertools.product([0, 1], repeat=scores.size):
        result = scores * np.float32(kept).reshape(scores.shape)
        if not fails(call, {"scores": result}):
            # What is right by its own survivors must also agree with any other implementation.
            assert not wrong_elements(result, call.expect()["scores"]).any()
            passing.add("".join(map(str, kept)))
    return passing


def test_a_suppressed_box_suppresses_nothing():
    assert passing_survivors([0.3, 0.3, 0.3], [0.9, 0.8, 0.7, 0.6], 0.5) == {"1010"}


def test_doubt_runs_down_a_chain_consistently():
    assert passing_survivors([1 / 3, 0.3, 0.3], [0.9, 0.8, 0.7, 0.6], 0.5) == {"1010", "1101"}


def test_ties_may_come_in_any_order():
    assert passing_survivors([0.3, 0.3], [0.5, 0.5, 0.5], 0.5) == {"101", "010"}


def test_no_end_is_taken_for_a_layer():
    assert not {"resize_image", "letterbox_image", "yolo_boxes", "nms_sort"} & stageable_ops()
