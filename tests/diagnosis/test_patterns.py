import numpy as np
import pytest

import conformance
from conformance.judge.causes.patterns import descriptions, patterns_of
from conformance.spec import Call

RANDOM = np.random.default_rng(0)
INPUTS = tuple(RANDOM.standard_normal(shape).astype(np.float32) for shape in [(3, 2, 9, 11), (3, 2, 3, 3), 3])
OPTIONS = {"padding": 1, "activation": "linear"}
EXPECTED = Call("convolutional", INPUTS, OPTIONS).expect()["output"]
RIGHT = EXPECTED.rounded()
NOISE = RANDOM.standard_normal(RIGHT.shape).astype(np.float32)


def wrong_at(where, value=None):
    y = RIGHT.copy()
    y[where] = NOISE[where] if value is None else value
    return y


def wrong_at_the_border():
    y = NOISE.copy()
    y[..., 1:-1, 1:-1] = RIGHT[..., 1:-1, 1:-1]
    return y


@pytest.mark.parametrize(
    ("actual", "words"),
    [
        (wrong_at_the_border(), "only at the border"),
        (wrong_at(np.s_[1:]), "only after the first batch item"),
        (wrong_at(np.s_[:, 2:]), "only from channel 2 on"),
        (wrong_at(np.s_[:, 1:]), "only after the first channel"),
        (wrong_at(np.s_[:, 1]), "only in channel 1"),
        (RIGHT - INPUTS[2][:, None, None], "a constant offset in each channel"),
        (RIGHT * INPUTS[2][:, None, None], "a constant factor in each channel"),
        (wrong_at(np.s_[..., 8:]), "only from column 8 on"),
        (wrong_at(np.s_[..., 8:, :]), "only from row 8 on"),
        (RIGHT * np.float32(0.5), "a constant factor of 0.5"),
        (RIGHT * np.float32(1.0001), "a constant factor of 1 + 0.0001"),
        (RIGHT + np.float32(0.25), "a constant offset of 0.25"),
        (RIGHT.mT.reshape(RIGHT.shape), "a transposition"),
        (np.moveaxis(RIGHT, 1, -1).reshape(RIGHT.shape), "NHWC"),
        (RIGHT[:, ::-1], "RGB for BGR"),
        (np.roll(RIGHT, 1, -1), "a shift by one column"),
        (np.roll(RIGHT, -1, -2), "a shift by one row"),
        (np.roll(RIGHT, (1, 1), (-2, -1)), "a shift by one row and one column"),
        (RIGHT * (1 + NOISE * np.float32(2**-14)), "precision of about 14 bits"),
        (wrong_at(NOISE > 0, 0), "zero wherever"),
        (wrong_at(NOISE > 0, np.nan), "NaN wherever"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_pattern_is_described(actual, words):
    (text,) = descriptions([patterns_of(actual, EXPECTED)])
    assert words in text


@pytest.mark.parametrize("actual", [NOISE, wrong_at(NOISE > 1), wrong_at(np.s_[2, 2, 4, 3])])
def test_scattered_or_single_errors_have_no_pattern(actual):
    assert descriptions([patterns_of(actual, EXPECTED)]) == [""]


def test_a_pattern_that_one_output_proves_describes_the_others_too():
    outputs = [wrong_at(np.s_[1, 0, 4, 4]), wrong_at(np.s_[1:]), wrong_at(np.s_[0, 0, 4, 4])]
    text = "only after the first batch item"
    assert descriptions([patterns_of(actual, EXPECTED) for actual in outputs]) == [text, text, ""]


def test_a_pattern_that_few_of_the_wrong_outputs_show_is_not_given():
    outputs = [RIGHT + np.float32(0.25), *[NOISE] * 4]
    assert descriptions([patterns_of(actual, EXPECTED) for actual in outputs]) == [""] * 5


def test_assert_conforms_describes_the_pattern():
    with pytest.raises(AssertionError, match="cause: a shift by one column"):
        conformance.assert_conforms("convolutional", np.roll(RIGHT, 1, -1), *INPUTS, **OPTIONS)
