"""Softmax, the normalising layers and the heads: known values, and ports that the suites must tell apart."""

import numpy as np
import pytest

from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.staging.stage import stage
from conformance.spec import Call

SOFTMAX = """
    def softmax(x, *, groups, temperature):
        z = x.reshape(len(x), groups, -1)
        weight = np.exp({exponent})
        return (weight / weight.sum(2, keepdims=True)).reshape(len(x), -1)
"""
YOLO = """
    def yolo(x, *, classes, scale_x_y, new_coords):
        boxes = x.reshape(len(x), -1, 5 + classes, *x.shape[2:]).copy()
        if {squashes}:
            for fields in (boxes[:, :, :2], boxes[:, :, 4:]):
                fields[...] = 1 / (1 + np.exp(-fields))
        boxes[:, :, :2] = boxes[:, :, :2] * scale_x_y - {offset}
        return boxes.reshape(x.shape)
"""
NORMALIZATION = """
    def normalization(x, *, size, alpha, beta, kappa):
        squares, y = x * x, np.empty_like(x)
        for k in range(x.shape[1]):
            window = squares[:, max(k - (size - 1) // 2, 0) : k + size // 2 + 1].sum(1)
            y[:, k] = x[:, k] / (kappa + alpha * (window - {forgotten})) ** beta
        return y
"""
L2NORM = """
    def l2norm(x):
        return x if x.ndim == 2 else x * (1 / np.sqrt((x * x).sum(1, keepdims=True) + {epsilon}))
"""


def output(name, x, dialect="pjreddie", **options):
    return Call(name, (np.float32(x),), options, dialect).expect()["output"]


@pytest.mark.parametrize(
    ("source", "shown_by"),
    [
        (SOFTMAX.format(exponent="z / temperature - z.max(2, keepdims=True) / temperature"), None),
        (SOFTMAX.format(exponent="z / temperature"), "offset"),
        (SOFTMAX.format(exponent="(z - z.max()) / temperature"), "offset"),
        (YOLO.format(squashes="not new_coords", offset="(scale_x_y - 1) / 2"), None),
        (YOLO.format(squashes="not new_coords", offset="0"), "scale_x_y"),
        (YOLO.format(squashes="True", offset="(scale_x_y - 1) / 2"), "new_coords"),
        (NORMALIZATION.format(forgotten="squares[:, size // 2 : size // 2 + 1].sum(1)"), None),
        (NORMALIZATION.format(forgotten="0"), "normalization/defaults"),
        (L2NORM.format(epsilon="0"), None),
        (L2NORM.format(epsilon="1e-12"), "tiny"),
    ],
    ids=lambda value: (value or "right").split("(")[0].split()[-1],
)
def test_a_port(gate, port, source, shown_by):
    results = gate(port(source), selection=source.split("(")[0].split()[-1] + "/")
    failed = {row.case for row in results.rows if row.status == "fail"}
    assert not results.counts["error"]
    assert any(shown_by in case for case in failed) if shown_by else results.conforms


def test_normalization_leaves_out_one_channel_everywhere():
    x = np.reshape([1, 2, 3, 4], (1, 4, 1, 1))
    y = output("normalization", x, size=3, alpha=1.0, beta=1.0, kappa=0.0)
    assert y.value.ravel() == pytest.approx([1 / 1, 2 / 10, 3 / 25, 4 / 21])


def test_normalization_allows_for_a_large_value_that_has_left_the_window():
    plain, after_large = (
        output("normalization", np.reshape([first, *[1] * 9], (1, 10, 1, 1))) for first in (1, 1e4)
    )
    assert after_large.value[0, -1] == pytest.approx(plain.value[0, -1])
    assert after_large.bound[0, -1] > 100 * plain.bound[0, -1]


def test_what_darknet_reads_out_of_bounds_is_unspecified():
    assert np.isinf(output("normalization", np.ones((1, 1, 2, 2))).bound).all()
    assert np.isinf(output("region", np.ones((1, 4, 2, 2)), "alexeyab", classes=1, coords=2).bound).all()


def test_l2norm_copies_shapeless_input_and_gives_nan_for_zeros():
    assert output("l2norm", [[3, 4]]).value.tolist() == [[3, 4]]
    assert np.isnan(output("l2norm", np.zeros((1, 2, 1, 1))).value).all()


def test_the_forks_region_puts_fields_last_and_leaves_x_and_y_raw():
    x = np.arange(12).reshape(1, 6, 1, 2)
    y = output("region", x, "alexeyab", classes=1)
    assert y.value.ravel()[:6] == pytest.approx([0, 2, 4, 6, 1 / (1 + np.exp(-8)), 10])


def test_a_staged_tree_reads_back_as_the_same_groups(tmp_path):
    call = Call("softmax", (np.ones((1, 6, 1, 1), np.float32),), {"tree": (2, 1, 3)})
    cfg, _ = stage(call).write(tmp_path)
    assert parse_network(cfg.read_text(), path=cfg).layers[0].options["tree"] == (2, 1, 3)
