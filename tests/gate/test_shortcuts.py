"""Shortcuts that are right on everyday sizes and values, and that the suites must still expose."""

import numpy as np
import pytest

from conformance import reference
from conformance.compare.measure import wrong_elements
from conformance.generate.suite import load_cases
from conformance.strength.alternatives.grid_sample_variants import Port


def scale_taken_for(nearby):
    def upsample(x, *, stride, scale, **_):
        return reference("upsample", x, stride=stride, scale=nearby if abs(scale - nearby) < 1e-5 else scale)

    return upsample


def window_of_at_most_16(x, *, size, stride, padding, **_):
    margins = [(0, 0)] * 2 + [(padding // 2, padding - padding // 2)] * 2
    padded = np.pad(x, margins, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))
    return windows[:, :, ::stride, ::stride, :16, :16].max((4, 5))


def fixed_point_gradients(input, grid, grad_output, **options):
    return Port().grid_sample_backward(input, grid, np.rint(grad_output * 2**32) / 2**32, **options)


@pytest.fixture(scope="module")
def cases():
    return load_cases()


@pytest.mark.parametrize(
    ("op", "part", "port"),
    [
        ("upsample", "1x2x2x4", scale_taken_for(1.0)),
        ("upsample", "1x2x2x4", scale_taken_for(0.0)),
        ("maxpool", "1x2x37x40", window_of_at_most_16),
        ("grid_sample_backward", "gradients:", fixed_point_gradients),
    ],
)
def test_a_shortcut_is_exposed(cases, op, part, port):
    def is_wrong(call):
        outputs = call.named(port(*call.inputs, **call.keywords))
        return any(wrong_elements(outputs[name], one).any() for name, one in call.expect().items())

    assert any(is_wrong(case.call()) for case in cases if case.op == op and part in case.id)
