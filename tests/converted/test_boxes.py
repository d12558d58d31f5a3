"""Every convention passes when right, and none explains away a mistake."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from ports.torch_boxes import CONVENTIONS, DECODING_MISTAKES, Decoder, corners, joined, rows, suppressed  # noqa: E402
from ports.torch_detector import Detector  # noqa: E402

HEADS = {"12", "18"}


def failing(results):
    return {row.output for row in results.rows if row.is_failure}


def layers_of(results):
    return {name.partition(".")[0] for name in failing(results)}


@pytest.fixture
def check(detector, dump):
    def run(convention, *, with_layers=True, x=detector.x, plan={}, **options):  # noqa: B006
        module = Decoder(*detector.files, convention, **options)
        layers = [
            one
            for index, one in enumerate(Detector.forward(module, torch.tensor(x)))
            if str(index) not in HEADS
        ]
        outputs = module(torch.tensor(x))
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return detector.check(dump(*layers * with_layers, *outputs), **plan)

    return run


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_right_port_conforms_with_its_boxes(check, convention):
    results = check(convention)
    assert results.conforms, results.claims
    assert "excludes" not in results.claims[0].sentence
    assert {row.output.partition(".")[0] for row in results.rows if row.op == "yolo_boxes"} == HEADS
    assert ("after suppression" in results.opening[0]) == convention.startswith("suppressed")
    counts = results.detections[0].counts
    assert counts.matched > 5 and counts.max_score_change < 0.2
    assert counts.agreement == 1 or convention.startswith(("suppressed", "best class"))


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_mistake_in_the_trunk_is_not_laid_to_the_boxes(check, convention):
    assert failing(check(convention, mistake="bilinear upsample")) == {"14"}


@pytest.mark.parametrize(("place", "convention"), list(enumerate(CONVENTIONS)))
def test_a_mistake_in_the_decoding_fails_at_the_heads(check, place, convention):
    for mistake in ("twice the size", DECODING_MISTAKES[1 + place % 5]):
        results = check(convention, mistake=mistake)
        assert layers_of(results) == HEADS, mistake
        assert all(row.diagnosis for row in results.rows if row.is_failure)


@pytest.mark.parametrize(
    ("mistake", "part", "words"),
    [
        ("twice the size", "sizes", "the sizes are 2 times darknet's"),
        ("scale_x_y ignored", "centres", "matches yolo-scale-ignored"),
        ("half a cell off", "centres", "shifted by 0.5 cells"),
        ("cells swapped", "centres", "matches boxes-cells-swapped"),
        ("anchors reversed", "sizes", "the anchors 17×12, 8×14, where the cfg has 8×14, 17×12"),
    ],
)
def test_the_cause_is_named_or_described(check, mistake, part, words):
    results = check("corners and scores", mistake=mistake)
    assert failing(results) == {f"12.{part}", f"18.{part}"}
    assert words in next(row.diagnosis for row in results.rows if row.is_failure)


def changed(name, change):
    """The convention "corners and scores", after a change to one of each head's tensors."""
    return lambda heads: CONVENTIONS["corners and scores"]([{**one, name: change(one)} for one in heads])


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("shares", lambda head: head["shares"][..., [1, 0, 2, 3]], "x and y are swapped"),
        ("shares", lambda head: head["shares"][..., [0, 1, 3, 2]], "the width and height are swapped"),
        ("shares", lambda head: head["shares"] + torch.tensor([0, 0, 1, 1]) / 32, "plus 1 pixels"),
        ("shares", lambda head: head["pixels"].round() / 32, "in whole pixels"),
        ("scores", lambda head: head["objectness"] * head["raw"][..., 5:], "boxes-classes-raw"),
        ("scores", lambda head: head["raw"][..., 4:5] * head["classes"], "boxes-objectness-raw"),
        ("scores", lambda head: head["objectness"] * head["raw"][..., 5:].softmax(-1), "boxes-class-softmax"),
        ("scores", lambda head: head["scores"] * torch.tensor([1, 1, 0]), "leaves out a box"),
    ],
)
def test_a_slip_after_the_decoding_is_put_in_words(check, name, change, words):
    diagnoses = [row.diagnosis for row in check(changed(name, change)).rows if row.is_failure]
    assert diagnoses and all(words in one for one in diagnoses)


def test_a_convention_that_may_be_a_mistake_is_named_in_the_verdict(check):
    (claim,) = check(changed("shares", lambda head: head["shares"][..., [1, 0, 3, 2]])).claims
    assert "provided that its boxes are meant as corners with y first" in claim.sentence


def in_cells(heads):
    return rows([torch.cat([one["shares"] * one["shares"].shape[2], one["scores"]], -1) for one in heads])


NO_CONVENTION = {
    "no objectness": lambda heads: rows(joined(heads, "pixels", "classes")),
    "in cells": in_cells,
    "a unit for each head": lambda heads: (
        *joined(heads[:1], "pixels", "scores"),
        *joined(heads[1:], "shares", "scores"),
    ),
    "scores in another order": lambda heads: (
        rows(joined(heads, "pixels")),
        rows(joined(heads[::-1], "scores")),
    ),
    "classes reversed": lambda heads: (rows(joined(heads, "pixels")), rows(joined(heads, "scores")).flip(-1)),
    "reshaped, not transposed": lambda heads: tuple(
        one.permute(0, 1, 4, 2, 3).reshape(1, -1, 8)
        for one in joined(heads, "pixels", "objectness", "classes")
    ),
    "sizes for the far corner": lambda heads: (
        corners(corners(rows(joined(heads, "shares")))),
        rows(joined(heads, "scores")),
    ),
    "one head twice": lambda heads: rows(joined([heads[0]] * 5, "pixels", "scores")),
    "the best box lost": lambda heads: suppressed(heads)[1:],
    "too much suppressed": lambda heads: suppressed(heads, overlap=0.01),
    "wrong classes": lambda heads: suppressed(heads) * torch.tensor([1, 1, 1, 1, 1, 0]),
    "zeros": lambda heads: rows(joined(heads, "pixels", "scores")) * 0,
    "NaN": lambda heads: rows(joined(heads, "pixels", "scores")) * np.nan,
}


@pytest.mark.parametrize("name", NO_CONVENTION)
def test_what_is_no_convention_fails(check, name):
    results = check(NO_CONVENTION[name])
    assert results.verdict == "fails" and layers_of(results) <= HEADS


@pytest.mark.parametrize(
    "convention",
    [
        lambda heads: rows(joined(heads, "pixels")),
        lambda heads: rows(joined(heads, "pixels", "scores")) * torch.tensor([1, 1, 1, 1, 0, 0, 0]),
        lambda heads: (rows(joined(heads, "pixels", "scores")), torch.ones(1, 11, 13)),
        lambda heads: rows(joined(heads[:1], "pixels", "objectness", "classes")),
        lambda heads: suppressed(heads)[:1],
        lambda heads: suppressed(heads)[:0],
    ],
)
def test_outputs_that_show_too_little_never_conform(check, convention):
    assert not check(convention).conforms


def test_undecoded_rows_conform_without_the_boxes(check):
    results = check(lambda heads: rows(joined(heads[::-1], "raw")), with_layers=False)
    assert results.conforms and "excludes the boxes" in results.claims[0].sentence


def test_boxes_alone_are_judged_across_the_whole_network(check):
    assert check("corners and scores", with_layers=False).conforms
    assert layers_of(check("corners and scores", with_layers=False, mistake="bilinear upsample")) == {"18"}
    results = check("corners and scores", with_layers=False, mistake="scale_x_y ignored")
    assert {row.cause for row in results.rows if row.is_failure} == {"yolo-scale-ignored"}


@pytest.mark.parametrize("convention", ["centres in pixels", "corners and scores"])
def test_float16_tells_its_rounding_from_a_mistake(check, convention):
    assert check(convention, dtype=torch.float16, form="folded").conforms
    results = check(convention, dtype=torch.float16, form="folded", mistake="scale_x_y ignored")
    assert failing(results) == {"12.centres", "18.centres"}


def test_a_dump_of_a_batch_goes_with_as_many_images(check, detector):
    x = np.concatenate([detector.input_of(photo) for photo in sorted(detector.photos.iterdir())])
    results = check("corners and scores", x=x, plan={"input": detector.photos})
    assert results.conforms and results.detections[0].images == 3
    x[2] = x[1]
    assert not check("corners and scores", x=x, plan={"input": detector.photos}).conforms
