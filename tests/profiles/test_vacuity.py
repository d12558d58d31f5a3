import numpy as np
import pytest

from conformance import assert_conforms
from conformance.bounds import Expected
from conformance.judge.compare import Heading, verdict
from conformance.judge.results import Results
from conformance.report.summary import print_summary


def judged(got, value, bound):
    expected = Expected(np.array(value, float), np.array(bound, float), np.dtype(np.float32))
    return verdict(Heading("case", "connected", "port"), np.array(got, np.float32), expected)


@pytest.mark.parametrize(
    ("value", "bound", "status", "vacuous"),
    [
        ([1, -2], [0.5, 0.5], "pass", 0),
        ([1, -2], [0.5, 3], "pass", 1),
        ([1, -2], [1, 3], "unspecified", 2),
        ([0, -2], [0, 3], "unspecified", 1),
        ([1, -2], [np.inf, 3], "unspecified", 1),
        ([np.nan, -2], [0, 3], "unspecified", 1),
        ([0, 1e-60], [1e-7, 1e-45], "pass", 0),
    ],
)
def test_a_row_that_zeros_would_pass_is_no_pass(value, bound, status, vacuous):
    row = judged(value, value, bound)
    assert (row.status, row.vacuous) == (status, vacuous)


def test_a_vacuous_bound_still_fails_what_is_beyond_it():
    assert judged([9], [1], [2]).status == "fail"


def test_the_summary_says_so(capsys):
    results = Results([judged([0, 0], [1, -2], [1, 3]), judged([1], [1], [0])])
    print_summary(results)
    printed = capsys.readouterr().out
    assert "1 case with bounds too wide to tell most values from zero" in printed
    assert "2 with a vacuous bound" in printed


def test_assert_conforms_fails_zeros_for_a_long_sum_in_float16():
    random = np.random.default_rng(0)
    x, weights = (random.normal(size=(rows, 1000)).astype(np.float32) for rows in (1, 4))
    tensors = x, weights, np.zeros(4, np.float32)
    with pytest.raises(AssertionError, match="statistical"):
        assert_conforms(
            "connected",
            np.zeros((1, 4, 1, 1), np.float32),
            *tensors,
            activation="linear",
            profile="float16-sums",
        )
