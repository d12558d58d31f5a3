"""Faults of the project itself that crossed cases brought out."""

import numpy as np
import pytest

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.backends.darknet.overruns import decline_overrun
from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.cfg.forks import ALEXEYAB
from conformance.frameworks.darknet.cfg.hazards import loading_crash
from conformance.frameworks.darknet.run_network import stageable_ops
from conformance.frameworks.darknet.staging.stage import stage
from conformance.spec import Call
from conformance.spec.case import Case
from conformance.spec.suite import load_cases


def blurred(shape, size):
    settings = {"stride": 2, "antialiasing": 1, "dialect": "alexeyab", "shape": shape, "size": size}
    return Case("convolutional", settings).call()


def crnn(**settings):
    return Case("crnn", {"dialect": "alexeyab", "shape": (1, 2, 2, 3), "size": 1, **settings}).call()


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
        (crnn(xnor=True, hidden=2), crnn(xnor=True, hidden=1)),
        (crnn(stride=2, padding=1, dilation=2), crnn(stride=2, padding=1)),
        (pooled_back(-np.inf, -np.inf, 2, 3), pooled_back(-np.inf, 1, 2, 3)),
    ],
)
def test_darknet_is_spared_the_calls_that_corrupt_its_heap(overrunning, safe):
    decline_overrun(safe)
    with pytest.raises(NotImplementedError, match="out of bounds"):
        decline_overrun(overrunning)


def test_the_fork_can_load_the_cfg_of_every_case_of_one_row_or_column():
    layers = stageable_ops() - {"network"}
    calls = [case.call() for case in load_cases() if case.dialect == "alexeyab" and case.op in layers]
    thin = [call for call in calls if 1 in call.inputs[0].shape[2:] and np.isfinite(call.inputs[-1]).all()]
    assert len(thin) > 30
    for call in thin:
        assert not loading_crash(parse_network(stage(call).cfg, "alexeyab").layers, ALEXEYAB)


@pytest.mark.skipif(not DEBIAN_LIBRARY.exists(), reason="Debian's darknet is not installed")
def test_darknet_is_not_asked_for_the_delta_of_a_crop(gate, tmp_path):
    case = '{ op = "route_backward", shape = [1, 1, 2, 2], depths = [[2]], plane = [2, 3] }'
    (tmp_path / "suite.toml").write_text(f"format = 1\ncases = [{case}]")
    with pytest.raises(InputError, match=r"every case was skipped.*\[crop\]"):
        gate("darknet", suites=[tmp_path], selection="route_backward and 1x1x2x2 and plane:2x3")
