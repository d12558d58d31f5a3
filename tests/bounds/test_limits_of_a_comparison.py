import math

import numpy as np
import pytest

from conformance.bounds import Expected
from conformance.judge.judge import judge
from conformance.judge.limits import tightness
from conformance.spec import Call, Outcome, Port


@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e28])
def test_tightness_has_no_scale_and_passes_over_outliers(scale):
    value = np.array([1, -2, 4, 8, 1e9, 0, np.inf, 3]) * scale
    bound = np.abs(value) * 2.0**-20
    bound[[4, 5, 6, 7]] = scale * 1e9, scale, 0, np.inf
    assert tightness(Expected(value, bound, np.dtype("f4"))) == pytest.approx((8, 20))


def test_an_exact_result_has_no_ulps_to_spare_and_zeros_tell_nothing():
    assert tightness(Expected.exactly(np.ones(3, "f4"))) == (0, math.inf)
    assert np.isnan(tightness(Expected.exactly(np.zeros(3, "f4")))).all()


@pytest.mark.parametrize(("slack", "reason"), [(None, "a NaN follows the maximum"), (np.inf, "worked back")])
def test_unspecified_elements_have_a_reason(slack, reason):
    call = Call("maxpool", (np.float32([[[[2, np.nan], [1, 1]]]]),), {"size": 2, "stride": 2})
    outcome = Outcome(
        "ran", {"output": np.ones((1, 1, 1, 1), "f4")}, slack=slack and np.full((1, 1, 1, 1), slack)
    )
    ((row, _),) = judge("case", call, Port("port"), outcome)
    assert row.status == "unspecified" and reason in row.why_unspecified
