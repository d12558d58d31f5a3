import numpy as np
import pytest

from conformance.bounds import Expected
from conformance.judge.compare import Heading, agreement, verdict

SINGLE = np.dtype(np.float32)
NAN, INF = np.nan, np.inf


def expect(value, bound, other_side=None):
    value = np.array(value, np.float64)
    bound = np.broadcast_to(np.float64(bound), value.shape)
    return Expected(value, bound, SINGLE, () if other_side is None else ((np.float64(other_side), bound),))


def judge(got, expected):
    return verdict(Heading("case", "op", "backend", output="output"), np.array(got, expected.dtype), expected)


@pytest.mark.parametrize(
    ("got", "value", "bound", "status"),
    [
        (1.5, 1, 0.5, "pass"),
        (1.5000001, 1, 0.5, "fail"),
        (1e-45, 0, 0, "fail"),
        (-0.0, 0, 0, "pass"),
        (NAN, NAN, 0, "pass"),
        (INF, INF, 0, "pass"),
        (-INF, INF, 0, "fail"),
        (INF, NAN, 0, "fail"),
        (NAN, 1, 1e30, "fail"),
        (1, NAN, 0, "fail"),
        (NAN, 1, INF, "unspecified"),
    ],
)
def test_one_element(got, value, bound, status):
    assert judge([got], expect([value], bound)).status == status


def test_either_side_of_a_jump_and_nothing_between():
    expected = expect([10], 0, other_side=[20])
    assert [judge([got], expected).status for got in (10, 20, 15)] == ["pass", "pass", "fail"]


def test_two_implementations_may_sit_on_opposite_sides_of_a_jump():
    expected = expect([10], 0, other_side=[20])
    assert judge([10], agreement(expected, np.float32([20]), expected)).status == "pass"
    assert judge([10], agreement(expected, np.float32([15]), expected)).status == "fail"


def test_bit_exact_outputs_tell_the_zeros_apart():
    assert judge([0.0], Expected.exactly(np.float16([-0.0]))).status == "fail"


def test_figures_cover_every_chunk_and_leave_out_the_unspecified():
    got, bound = np.ones(100_000), np.full(100_000, 2.0**-23)
    got[-1], got[5], bound[5] = 1 + 3 * 2.0**-23, NAN, INF
    row = judge(got, expect(np.ones(100_000), bound))
    assert (row.wrong, row.unspecified, row.max_ulp, row.max_error_over_bound) == (1, 1, 3, 3)
    assert row.evidence.worst[0].index == (99_999,)
