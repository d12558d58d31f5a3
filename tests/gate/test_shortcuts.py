"""Shortcuts that are right on everyday sizes and values, and that the suites must still expose."""

import numpy as np
import pytest

from conformance import reference
from conformance.jobs.strength.alternatives.grid_sample_variants import Port
from conformance.judge.measure import wrong_elements
from conformance.spec.suite import load_cases


def scale_taken_for(nearby):
    def upsample(x, *, stride, scale, **_):
        return reference("upsample", x, stride=stride, scale=nearby if abs(scale - nearby) < 1e-5 else scale)

    return upsample


def windows_of(x, *, size, stride, padding, **_):
    margins = [(0, 0)] * 2 + [(padding // 2, padding - padding // 2)] * 2
    padded = np.pad(x, margins, constant_values=-np.inf)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def window_of_at_most_16(x, **options):
    return windows_of(x, **options)[..., :16, :16].max((4, 5))


def comparison_without_the_last_bit(x, **options):
    windows = windows_of(x, **options)
    cells = windows.reshape(*windows.shape[:4], -1).copy()
    keys = (cells.view(np.uint32) >> 1 << 1).view(np.float32)
    return np.take_along_axis(cells, keys.argmax(-1, keepdims=True), -1)[..., 0]


def index_by_reciprocal(x, *, stride, **_):
    columns = np.arange(x.shape[3] * stride, dtype=np.float32) * (1 / np.float32(stride))
    return x.repeat(stride, 2)[..., columns.astype(int)]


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
        ("maxpool", "close", comparison_without_the_last_bit),
        ("upsample", "stride:41", index_by_reciprocal),
        ("grid_sample_backward", "gradients:", fixed_point_gradients),
    ],
)
def test_a_shortcut_is_exposed(cases, op, part, port):
    def is_wrong(call):
        outputs = call.named(port(*call.inputs, **call.keywords))
        return any(wrong_elements(outputs[name], one).any() for name, one in call.expect().items())

    assert any(is_wrong(case.call()) for case in cases if case.op == op and part in case.id)
