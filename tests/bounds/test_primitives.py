"""The parts of the shared primitives that no suite reaches, against other people's code."""

import itertools
import math

import numpy as np
import pytest

from conformance.bounds import FLOAT32, Bounded, Expected
from conformance.judge.compare import passes
from conformance.primitives import erf, resampling
from conformance.primitives.convolution import transposed_convolution
from conformance.primitives.softmax import log_softmax, softmax

RANDOM = np.random.default_rng(0)
ALIGNMENTS = ["half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]


@pytest.fixture(autouse=True)
def quietly():
    with np.errstate(all="ignore"):
        yield


def bounded(array):
    return Bounded.of(array, FLOAT32)


def conforms(actual, result):
    return passes(actual, Expected.of(result, actual.dtype))


def onnx_node(op, *inputs, **attributes):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    names = ["" if one is None else f"x{index}" for index, one in enumerate(inputs)]
    given = [onnx.numpy_helper.from_array(one, name) for name, one in zip(names, inputs, strict=True) if name]
    output = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, names, ["y"], **attributes)], "g", [], [output], given
    )
    model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 19)])
    return runtime.InferenceSession(model.SerializeToString()).run(None, {})[0]


def test_erf_is_the_standard_librarys():
    x = np.concatenate([RANDOM.uniform(-7, 7, 2000), [0, 1e-20, -1e-9, 26, 40, np.inf, -np.inf, np.nan]])
    np.testing.assert_allclose(erf.erf(x), list(map(math.erf, x)), rtol=1e-14, atol=0)
    np.testing.assert_allclose(erf.erf(x), list(map(math.erf, x)), rtol=0, atol=3e-16)
    np.testing.assert_allclose(erf.erfc(x), list(map(math.erfc, x)), rtol=1e-11)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize("cubic", [None, -0.5, -0.75])
def test_resampling_admits_onnx_runtimes(alignment, cubic):
    x = RANDOM.standard_normal((1, 2, 13, 301), np.float32)
    for scales, antialias in itertools.product([(2, 1.7), (0.6, 0.3)], [0, 1]):
        scales = np.float32([1, 1, *scales])
        excludes = int(cubic == -0.5 or antialias)
        options = {"mode": "cubic", "cubic_coeff_a": cubic} if cubic else {"mode": "linear"}
        options |= {"coordinate_transformation_mode": alignment, "exclude_outside": excludes}
        y = onnx_node("Resize", x, None, scales, antialias=antialias, **options)
        axes = {
            axis: (
                resampling.Samples.aligned(alignment, x.shape[axis], y.shape[axis], float(scales[axis])),
                resampling.Filter(cubic, max(antialias / float(scales[axis]), 1), bool(excludes)),
            )
            for axis in (2, 3)
        }
        expected = resampling.resample(bounded(x), axes)
        assert conforms(y, expected) and not conforms(y * np.float32(1.0001), expected)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_nearest_admits_onnx_runtimes(alignment, rounding):
    x = RANDOM.standard_normal((1, 1, 6, 14), np.float32)
    for size in [(12, 28), (9, 6), (3, 21)]:
        options = {"coordinate_transformation_mode": alignment, "nearest_mode": rounding}
        y = onnx_node("Resize", x, None, None, np.int64([1, 1, *size]), **options)
        axes = {axis: resampling.Samples.aligned(alignment, x.shape[axis], y.shape[axis]) for axis in (2, 3)}
        expected = resampling.nearest(bounded(x), axes, rounding)
        assert conforms(y, expected) and not conforms(y[..., ::-1], expected)


def test_a_transposed_convolution_takes_uneven_padding():
    x, w = (RANDOM.standard_normal(shape, np.float32) for shape in [(2, 4, 5, 3), (4, 3, 3, 2)])
    options = {"strides": (3, 2), "dilations": (1, 2), "pads": (2, 0, 0, 1), "output_padding": (2, 0)}
    expected = transposed_convolution(bounded(x), bounded(w), (3, 2), (1, 2), (2, 0), (-2, 1), 2)
    assert conforms(onnx_node("ConvTranspose", x, w, group=2, **options), expected)


@pytest.mark.parametrize("mask", [np.finfo(np.float32).min, -np.inf, -1e9])
def test_a_mask_leaves_softmax_tight(mask):
    x = RANDOM.standard_normal((4, 64), np.float32)
    x[:3, 40:] += np.float32(mask)
    x[3] += np.float32(max(mask, np.finfo(np.float32).min))
    expected = softmax(bounded(x), -1)
    assert (expected.radius <= [[1e-4], [1e-4], [1e-4], [1e-3]] * expected.value + 1e-37).all()
    assert conforms(onnx_node("Softmax", x), expected)
    assert conforms(onnx_node("LogSoftmax", x[:3]), log_softmax(bounded(x[:3]), -1))
