from dataclasses import dataclass
from types import MappingProxyType

from conformance.bounds import FLOAT32
from conformance.judge.causes.observations import Fit, Observation
from conformance.judge.causes.search import find_causes


@dataclass(eq=False, kw_only=True)
class Given(Observation):
    expected = outputs = predicted = None
    is_telling, errors = True, MappingProxyType({})
    fits: dict
    suspects = ("true", "near")
    code_path = ()

    def fit(self, suspect):
        return self.fits[suspect]


def wrong(true, near):
    return Given(op="convolutional", is_wrong=True, profile=FLOAT32, fits={"true": true, "near": near})


def test_the_cause_of_all_outputs_wins_whichever_is_tried_first():
    for place in range(4):
        outputs = [wrong(Fit.CONSISTENT, Fit.REPRODUCED) for _ in range(3)]
        outputs.insert(place, wrong(Fit.REPRODUCED, Fit.CONTRADICTED))
        assert [cause.suspects for cause in find_causes(outputs, tries=8).values()] == [("true",)] * 4


def test_a_suspect_that_could_always_be_right_is_never_named():
    outputs = [wrong(Fit.CONSISTENT, Fit.REPRODUCED), wrong(Fit.CONSISTENT, Fit.SILENT)]
    assert {one: cause.suspects for one, cause in find_causes(outputs, tries=8).items()} == {
        outputs[0]: ("near",)
    }
