import subprocess
import sys

import numpy as np
import pytest

from conformance import InputError, assert_conforms, reference

X = np.random.default_rng(0).standard_normal((2, 3, 4, 5)).astype(np.float32)
DOUBLED = X.repeat(2, 2).repeat(2, 3)


def test_a_right_result_passes_and_a_wrong_one_says_where():
    assert_conforms("upsample", DOUBLED * np.float32(0.3), X, scale=0.3, stride=np.int64(2))
    wrong = DOUBLED.copy()
    wrong[1, 2, 3, 4] = np.nextafter(wrong[1, 2, 3, 4], np.float32(9))
    with pytest.raises(AssertionError, match=r"1 of 480 elements; worst at \[1, 2, 3, 4\]"):
        assert_conforms("upsample", wrong, X)


def test_a_wrong_shape_or_a_missing_output_fails():
    with pytest.raises(AssertionError, match="has the shape"):
        assert_conforms("upsample", X, X)
    with pytest.raises(AssertionError, match="did not return `total`"):
        assert_conforms("cost", (X * X, -X), X, truth=np.zeros_like(X))


def test_torch_tensors_with_gradients_and_in_half_precision():
    torch = pytest.importorskip("torch")
    image, grid = torch.tensor(X, requires_grad=True), torch.tensor(X[:, :, :, :2] / 2)
    sampled = torch.nn.functional.grid_sample(image, grid, align_corners=True)
    assert_conforms("grid_sample", sampled, image, grid, align_corners=True)
    with pytest.raises(AssertionError):
        assert_conforms("grid_sample", sampled, image, grid)
    assert_conforms("upsample", torch.tensor(DOUBLED).half() * 0.3, image.half(), scale=0.3)


def test_unspecified_elements_never_pass_silently():
    grid = np.full((2, 1, 1, 2), np.nan, np.float32)
    with pytest.raises(AssertionError, match=r"inconclusive.*6 of its 6 elements are unspecified"):
        assert_conforms("grid_sample", np.zeros((2, 3, 1, 1), np.float32), X, grid)


@pytest.mark.parametrize(
    ("op", "x", "params", "cause"),
    [
        ("upsampel", X, {}, "did you mean upsample"),
        (X, X, {}, "first argument is the op's name"),
        ("activation", X, {"activation": "lkey"}, "give one of .*leaky"),
        ("maxpool", X[0], {}, "four axes"),
        ("upsample", X, {"strides": 2}, "strides"),
        ("upsample", X, {"stride": "two"}, "`stride` = 'two'"),
        ("upsample", X[0, 0], {}, r"cannot take x \(4, 5\)"),
        ("upsample", X.astype(int), {}, "floating-point"),
    ],
)
def test_a_wrong_call_is_no_verdict(op, x, params, cause):
    with pytest.raises(InputError, match=cause):
        assert_conforms(op, DOUBLED, x, **params)


def test_more_results_than_the_op_has_is_a_wrong_call():
    with pytest.raises(InputError, match="2 values"):
        assert_conforms("upsample", (DOUBLED, DOUBLED), X)


def test_reference():
    assert np.array_equal(reference("upsample", X), DOUBLED)


def test_the_package_and_its_plugin_load_nothing_heavy():
    script = "import sys, conformance.plugin; sys.exit(bool({'numpy', 'pandas', 'typer'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
