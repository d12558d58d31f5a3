"""Faults of the project itself that crossed cases brought out."""

import numpy as np
import pytest

from conformance.backends.darknet.overruns import decline_overrun
from conformance.errors import InputError
from conformance.generate.case import Case
from conformance.ops import Call


def blurred(shape, size):
    settings = {"stride": 2, "antialiasing": 1, "dialect": "alexeyab", "shape": shape, "size": size}
    return Case("convolutional", settings).call()


def pooled_back(*row):
    x = np.array(row, np.float32).reshape(1, 1, 1, -1)
    return Call("maxpool_backward", (x, np.ones((1, 1, 1, 2), np.float32)), {"stride": 2})


def test_a_window_that_fits_only_at_the_stride_that_the_blur_takes_is_refused():
    with pytest.raises(InputError, match="a window of 3 does not fit"):
        blurred((1, 1, 2, 5), 3).expect()


def test_a_nan_leaves_the_gradient_of_its_own_window_unspecified():
    gradient = pooled_back(np.nan, 1, 2, 3).expect()["x_delta"]
    assert np.isinf(gradient.bound).ravel().tolist() == [True, True, False, False]
    assert gradient.value.ravel()[2:].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("overrunning", "safe"),
    [
        (blurred((1, 1, 6, 6), 1), blurred((1, 3, 6, 6), 1)),
        (pooled_back(-np.inf, -np.inf, 2, 3), pooled_back(-np.inf, 1, 2, 3)),
    ],
)
def test_darknet_is_spared_the_calls_that_corrupt_its_heap(overrunning, safe):
    decline_overrun(safe)
    with pytest.raises(NotImplementedError, match="out of bounds"):
        decline_overrun(overrunning)
