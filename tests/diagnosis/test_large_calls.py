"""On a large call the suspects are tried on a part. The sizes that count as large are scaled down here."""

import numpy as np
import pytest

from conformance.bounds import FLOAT32
from conformance.judge.causes import observations, one_op, trimming
from conformance.judge.causes.catalogue import Mistake, catalogue
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.spec import Call
from conformance.spec.case import Case

WARP = Case("grid_sample", {"shape": (1, 2, 101, 101), "output": (101, 101)})


@pytest.fixture(autouse=True)
def tried(monkeypatch):
    """The number of elements in each prediction."""
    for module in (observations, one_op):
        monkeypatch.setattr(module, "LARGE", 1 << 12)
    monkeypatch.setattr(trimming, "PART_ELEMENTS", 1 << 9)
    sizes, predict = [], Mistake.predict

    def counted(*arguments):
        predicted = predict(*arguments)
        sizes.extend(one.value.size for one in (predicted or {}).values())
        return predicted

    monkeypatch.setattr(Mistake, "predict", counted)
    return sizes


def diagnosis(call, output):
    answer = Answer(call.name, lambda: call, {"output": output}, ["output"])
    return diagnose([answer], FLOAT32)[0]["output"]


@pytest.mark.parametrize(
    ("case", "mistake"),
    [
        (WARP, "gs-flat-bounds"),
        (WARP, "gs-point-tail"),
        (Case("maxpool", {"shape": (3, 2, 151, 163), "size": 3, "stride": 2}), "pool-zero-pad"),
    ],
)
def test_the_cause_is_found_on_a_part(tried, case, mistake):
    call = case.call()
    output = catalogue()[mistake].run(call)["output"]
    tried.clear()
    assert mistake in diagnosis(call, output).cause
    assert np.median(tried) < output.size / 4


def test_a_mistaken_option_is_found_on_a_part():
    call = Case("grid_sample", {**WARP.settings, "padding_mode": "reflection"}).call()
    found = diagnosis(call, Call(call.name, call.inputs).expect()["output"].rounded())
    assert "zeros" in found.text


def test_a_large_call_that_cannot_be_cut_gets_a_pattern_alone(tried, monkeypatch):
    monkeypatch.setattr(observations, "_TOO_LARGE", 1 << 12)
    call = Case("softmax", {"shape": (1, 2, 70, 70)}).call()
    assert "a constant factor of 2" in diagnosis(call, 2 * call.expect()["output"].rounded()).text
    assert not tried
