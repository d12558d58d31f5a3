"""PyTorch's ops as users call them: through `assert_conforms`, and as a backend file's functions."""

from itertools import islice

import numpy as np
import pytest

from conformance import InputError, assert_conforms, reference
from conformance.bounds.profile import PROFILES
from conformance.frameworks.torch import parts
from conformance.judge.causes.catalogue import catalogue
from conformance.judge.judge import judge
from conformance.spec import OPS, Outcome, Port
from conformance.spec.suite import load_cases

torch = pytest.importorskip("torch")
F = torch.nn.functional

torch.manual_seed(0)
X, W, B = torch.randn(2, 4, 7, 9), torch.randn(6, 4, 3, 2), torch.randn(6)
GRID = torch.rand(2, 3, 3, 2) * 3 - 1.5
NAMES = {name for name in OPS if name.startswith("torch.")}

PORT = """
import numpy as np

def relu(x):
    raise AssertionError("a helper")

def torch_linear(x, w, b):
    return x.astype(np.float64) @ w.astype(np.float64).T + (0 if b is None else b.astype(np.float64))

def torch_relu(input, inplace=False):
    if input.dtype.name == "bfloat16":
        raise TypeError("can't convert np.ndarray of type ml_dtypes.bfloat16")
    return np.where(input < 0, 0, input)
"""


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("function", "inputs", "options"),
    [
        (F.conv2d, (X, W, B), {"stride": 2}),
        (F.conv2d, (X[0], W, None, [1], "same", (2, 1)), {}),
        (F.conv2d, (), {"input": X, "weight": torch.nn.Parameter(W), "padding": np.int64(1)}),
        (F.max_pool2d, (X, (3, 2), None, 1, 1, True, True), {}),
        (F.adaptive_avg_pool2d, (X, (None, 4)), {}),
        (F.layer_norm, (X, X.shape[2:], None, X[0, 0]), {}),
        (F.mse_loss, (X, X[0, 0] / 2, False), {}),
        (F.logsigmoid, (X,), {}),
        (F.threshold, (X, 0.5, -1), {}),
        (F.grid_sample, (X, GRID, "bicubic", "border", True), {}),
        (F.affine_grid, (W[:2, :2, :, 0], X.size()), {}),
        (torch.softmax, (X.half(), 1, torch.float32), {}),
        (torch.bmm, (X[0], X[1].mT), {}),
        (torch.Tensor.matmul, (X, X[0, 0, 0]), {}),
    ],
)
def test_a_function_takes_its_own_arguments(function, inputs, options):
    actual = function(*inputs, **options)
    assert_conforms(function, actual, *inputs, **options)
    first, *others = actual if isinstance(actual, tuple) else [actual]
    found = reference(function, *inputs, **options)
    np.testing.assert_allclose(found[0] if others else found, first.detach(), rtol=1e-4, atol=1e-4)
    with pytest.raises(AssertionError, match="does not conform"):
        assert_conforms(function, (first * 1.001, *others), *inputs, **options)


def test_a_name_does_too():
    assert_conforms("torch.conv2d", F.conv2d(X, W, B, 2).numpy(), X.numpy(), W.numpy(), B.numpy(), 2)
    assert_conforms("torch.grid_sample", F.grid_sample(X, GRID, align_corners=False), X, GRID)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "cause"),
    [
        ("conv2d", (X, W), {}, "did you mean torch.conv2d"),
        ("softmax", (X,), {"dim": 1}, "PyTorch's is torch.softmax"),
        (F.embedding, (X,), {}, "no reference for torch.embedding"),
        (torch.nn.ReLU(), (X,), {}, "not a ReLU"),
        (torch.batch_norm, (X,), {}, "orders them otherwise"),
        (F.conv2d, (X, W[:, :3]), {}, r"`weight` has the shape \[6, 3, 3, 2\]"),
        (F.conv2d, (X, W, B, 2), {"stride": 2}, "given twice"),
        (F.conv2d, (X, W), {"stride": (1, 2, 3)}, "one number, or 2"),
        (F.conv2d, (X, W), {"rtol": 1e-3}, "the tolerance is derived"),
        (F.conv2d, (X,), {}, "needs the tensor `weight`"),
        (F.relu, (X.to(torch.uint8),), {}, "floating-point"),
        (F.relu, (X,), {"inplace": True}, "overwritten"),
        (F.interpolate, (X,), {"scale_factor": 1e6}, "limit"),
        (F.pad, (X, (10**7,) * 4), {}, "limit"),
        (F.scaled_dot_product_attention, (X, X, X), {"dropout_p": 0.1}, "dropout_p"),
    ],
)
def test_a_wrong_call_is_no_verdict(op, inputs, options, cause):
    with pytest.raises(InputError, match=cause):
        assert_conforms(op, X, *inputs, **options)


def test_a_result_too_small_for_its_bound_passes_only_if_it_is_right():
    x = torch.full([4], -20.0)
    assert_conforms(F.softplus, F.softplus(x), x)
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_conforms(F.softplus, F.softplus(x) * 1.01, x)


def test_a_python_float_has_the_inputs_precision():
    for x in (X, X.double(), X.half()):
        assert_conforms(F.mse_loss, F.mse_loss(x, x / 3).item(), x, x / 3)


def test_a_result_from_autocast_is_pointed_to_its_profile():
    with torch.autocast("cpu", torch.bfloat16):
        actual = F.conv2d(X, W, B)
    with pytest.raises(AssertionError, match='give profile="bfloat16"'):
        assert_conforms(F.conv2d, actual, X, W, B)
    assert_conforms(F.conv2d, actual, X, W, B, profile="bfloat16")


def test_the_parts_of_a_call_give_the_parts_of_its_result(monkeypatch):
    monkeypatch.setattr(parts, "PART_ELEMENTS", 8)
    split = set()
    for case in load_cases():
        if case.op in NAMES and case.source and "dtype" not in case.settings:
            call = case.call()
            whole = {name: one.value for name, one in call.expect().items()}
            for _, part, shares in islice(parts.parts_of(call, whole), 1, 2):
                split.add(case.op)
                for name, one in part.expect().items():
                    np.testing.assert_allclose(one.value, shares[name], 1e-9, 1e-12, err_msg=case.id)
    whole = ("affine_grid", "scaled_dot_product_attention", "_loss")
    assert split == {name for name in NAMES if not name.endswith(whole)}


@pytest.mark.parametrize(
    ("most", "where"), [(10**4, r"worst at \[1, 3, 6, 8\]"), (10, r"(?s)\[1, 3, 6, 0\].*:, :, :, 8:9\]")]
)
def test_a_large_call_is_checked_to_its_last_part(most, where, monkeypatch):
    monkeypatch.setattr(parts, "PART_ELEMENTS", 56)
    monkeypatch.setattr("conformance.api._MOST_JUDGED_WHOLE", most)
    actual = F.silu(X)
    assert_conforms(F.silu, actual, X)
    actual[-1, -1, -1, -1] += 0.01
    with pytest.raises(AssertionError, match=where):
        assert_conforms(F.silu, actual, X)


def test_a_backend_file_defines_torch_names(gate, port):
    results = gate(port(PORT), selection="(torch.relu/ or torch.linear/) and not 4096")
    own = [row for row in results.rows if row.backend == "port.py"]
    assert {row.status for row in own} == {"pass", "skip"}
    assert all("torch.relu" in row.case and "bfloat16" in row.case for row in own if row.status == "skip")
    assert any("biased+bfloat16" in row.case and row.decisive for row in own)


def test_every_op_has_cases_in_every_type_and_a_mistake():
    types = {
        (case.op, case.settings.get("dtype")) for case in load_cases() if case.op in NAMES and case.source
    }
    assert types == {(name, dtype) for name in NAMES for dtype in (None, "float64", "float16", "bfloat16")}
    assert {op for one in catalogue().values() for op in one.ops} >= NAMES


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("profile", ["float16", "bfloat16"])
def test_a_16_bit_port_conforms_to_its_profile_on_float32_cases(profile):
    from conformance.backends.torch.functional import function_of

    def narrowed(value):
        if not isinstance(value, np.ndarray):
            return value
        return torch.from_numpy(value).to(torch.bool if value.dtype == bool else getattr(torch, profile))

    failing = []
    for case in load_cases():
        if case.op in NAMES and case.source and "dtype" not in case.settings:
            call = case.call()
            given = {name: narrowed(value) for name, value in call.given.items()}
            try:
                returned = call.named(function_of(case.op)(*map(narrowed, call.inputs), **given))
            except NotImplementedError:  # torch has no antialiasing in 16 bits
                continue
            outputs = {
                name: (y.float() if y.is_floating_point() else y).numpy() for name, y in returned.items()
            }
            rows = judge(case.id, call, Port("", profile=PROFILES[profile]), Outcome("ran", outputs))
            failing += [case.id for row, _ in rows if row.is_failure]
    assert failing == []
