"""The integer references against other people's casts, and the cases against the usual mistakes."""

import csv

import ml_dtypes
import numpy as np
import pytest

from conformance.frameworks.float16.rounding import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, narrow, ties, widen
from conformance.judge.measure import wrong_elements
from conformance.spec.suite import load_cases

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def same_bits(a, b):
    unsigned = f"u{a.itemsize}"
    return a.dtype == b.dtype and np.all((a.view(unsigned) == b.view(unsigned)) | (np.isnan(a) & np.isnan(b)))


@pytest.mark.parametrize(
    ("source", "target"), [(FLOAT32, FLOAT16), (FLOAT64, FLOAT16), (FLOAT32, BFLOAT16), (FLOAT64, FLOAT32)]
)
def test_narrowing_agrees_with_numpy_on_random_bits(source, target):
    x = np.frombuffer(np.random.default_rng(0).bytes(1 << 20), source.dtype)
    assert same_bits(narrow(x, target), x.astype(target.dtype))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_widening_agrees_with_numpy_everywhere(dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    assert same_bits(widen(x), x.astype(np.float32))


@pytest.mark.parametrize(("source", "target"), [(FLOAT32, FLOAT16), (FLOAT64, FLOAT16), (FLOAT32, BFLOAT16)])
def test_ties_are_the_midpoints(source, target):
    steps = target.values(np.arange(target.infinity)).astype(np.float64)
    above = np.append(steps[1:], 2.0 ** (target.bias + 1))
    assert np.array_equal(source.values(ties(source, target)), (steps + above) / 2)


def test_a_double_is_rounded_once():
    assert narrow(np.array([1 + 2.0**-11 + 2.0**-40]), FLOAT16).view(np.uint16) == 0x3C01


def half(x):
    return x.astype(np.float16)


def with_bits(x, change):
    return change(x.view(np.uint32)).view(np.float32)


MISTAKES = {
    "ties": lambda x: half(with_bits(x, lambda bits: bits | 1)),
    "subnormal": lambda x: half(np.where(abs(x) < 2.0**-14, 0 * x, x)),
    "near-ties": lambda x: half(with_bits(x, lambda bits: bits >> 1 << 1)),
    "largest": lambda x: half(np.where(abs(x) > 65504, x * np.inf, x)),
    "overflow": lambda x: half(x.clip(-65504, 65504)),
    "nan-low-payload": lambda x: half(with_bits(x, lambda bits: bits >> 13 << 13)),
    "zeros": lambda x: half(x + 0),
}


@pytest.fixture(scope="module")
def cases():
    return {case.id: case for case in load_cases()}


@pytest.mark.parametrize("values", MISTAKES)
def test_each_set_exposes_its_mistake(cases, values):
    call = cases[f"to_float16/defaults/{values}"].call()
    expected = call.expect()["output"]
    assert not wrong_elements(half(*call.inputs), expected).any()
    assert wrong_elements(MISTAKES[values](*call.inputs), expected).any()


@pytest.mark.parametrize("op", ["to_float16", "float64_to_float16", "to_bfloat16"])
def test_a_rounding_that_overlooks_any_one_bit_is_exposed(cases, op):
    call = cases[f"{op}/defaults/near-ties"].call()
    (x,), expected = call.inputs, call.expect()["output"]
    codes = x.view(f"u{x.itemsize}")
    for bit in range(np.finfo(x.dtype).nmant):
        cleared = (codes & ~codes.dtype.type(1 << bit)).view(x.dtype)
        assert wrong_elements(cleared.astype(expected.dtype), expected).any(), bit


def test_the_gate_fails_a_truncating_cast(cli, tmp_path):
    port = "def to_float16(x):\n    return (x.view('u4') & 0xFFFFE000).view('f4').astype('f2')\n"
    (tmp_path / "truncating.py").write_text(port)
    selection = "to_float16/defaults/random or to_float16/rounding:tensorrt/measured"
    done = cli("run", "-b", "numpy", "-b", "truncating.py", "-k", selection, "-j", 1, "--out", "out")
    assert done.returncode == 1
    with (tmp_path / "out" / "results.csv").open() as file:
        verdicts = {(row["backend"], row["against"], row["status"]) for row in csv.DictReader(file)}
    assert {("truncating.py", "reference", "fail"), ("truncating.py", "golden:pytorch", "fail")} <= verdicts
    # It takes no `rounding`, so TensorRT's cases are skipped.
    assert ("truncating.py", "reference", "skip") in verdicts
    assert ("reference", "golden:tensorrt", "pass") in verdicts
