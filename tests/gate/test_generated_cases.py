"""What the generated cases cover, read off their settings."""

import itertools
import math
import shlex
from collections import defaultdict
from contextlib import suppress
from typing import Literal

import numpy as np
import pytest

from conformance import Bounded, InputError, op
from conformance.bounds import mean
from conformance.frameworks.darknet.designs import other_activations
from conformance.spec import OPS, Case, registry
from conformance.spec.case import case_named
from conformance.spec.covering import named_values
from conformance.spec.design import NO_DESIGN
from conformance.spec.generated import all_cases
from conformance.spec.selection import select

FORK_ONLY = {("activation", one["activation"]) for one in other_activations([]) if "dialect" in one}


@pytest.fixture(scope="module")
def by_op():
    found = defaultdict(list)
    for case in all_cases():
        found[case.op].append(case)
    return found


def is_valid(case, **settings):
    for dialect in (
        [{"dialect": one} for one in ("pjreddie", "alexeyab")] if OPS[case.op].has_dialects else [{}]
    ):
        with suppress(InputError):
            return bool(Case(case.op, {**case.settings, **settings, **dialect}).call().expect())
    return False


def without_a_case(op, cases):
    """The valid named values that no case takes, and the other options that never leave their default."""
    missing = []
    for name, option in op.options.items():
        taken = {case.settings.get(name, option.default) for case in cases}
        if values := named_values(op).get(name):
            missing += [
                (name, one) for one in values if one not in taken and is_valid(cases[0], **{name: one})
            ]
        elif name != "dialect" and taken == {option.default}:
            missing.append(name)
    return missing


def test_every_value_of_every_option_has_a_case(by_op):
    missing = {name: without_a_case(OPS[name], cases) for name, cases in by_op.items()}
    # The fork has no such layer, and pjreddie's darknet lacks the fork's activations.
    missing["deconvolutional"] = set(missing["deconvolutional"]) - FORK_ONLY
    missing["torch.scaled_dot_product_attention"].remove("dropout_p")  # which can only be 0
    assert {name: found for name, found in missing.items() if found} == {}


def test_a_value_without_a_case_is_noticed(by_op):
    cases = [case for case in by_op["grid_sample"] if case.settings.get("mode") != "bicubic"]
    assert without_a_case(OPS["grid_sample"], cases) == [("mode", "bicubic")]
    unscaled = [case for case in by_op["upsample"] if "scale" not in case.settings]
    assert without_a_case(OPS["upsample"], unscaled) == ["scale"]


def test_every_op_with_a_design_has_each_tier(by_op):
    for name, cases in by_op.items():
        if OPS[name].design not in (None, NO_DESIGN):
            assert {case.tier for case in cases} >= {"again", "crossed", "big"}, name


def test_an_id_is_all_that_a_generated_case_needs(by_op):
    for case in itertools.chain(*by_op.values()):
        assert shlex.quote(case.id) == case.id
        if case.tier:
            assert case_named(case.id).settings == case.settings
    unlisted = "upsample/stride:2/1x3x5x700+big"
    (case,) = select(by_op["upsample"], unlisted)
    assert case.call().inputs[0].shape == (1, 3, 5, 700)


@pytest.mark.parametrize(
    "name",
    ["activation", "batchnorm", "convolutional", "maxpool", "upsample", "route", "shortcut", "grid_sample"],
)
def test_each_axis_passes_16_bits_and_the_whole_20(by_op, name):
    shapes = np.array([shape for case in by_op[name] if len(shape := case.settings.get("shape", ())) == 4])
    assert (shapes.max(axis=0) > 2**16).all()
    assert shapes.prod(axis=1).max() > 2**20


def test_each_usual_window_meets_aligned_channels_and_tails_with_each_option(by_op):
    met = defaultdict(set)
    for case in (case for case in by_op["convolutional"] if case.tier):
        one, channels = case.settings, case.settings["shape"][1]
        window = one["size"], one["stride"], one.get("groups") == channels
        met[window] |= {channels % 16 == 0, one.get("activation"), f"norm {'batch_normalize' in one}"}
    wanted = {True, False, "leaky", "linear", "relu", "mish", "swish", "norm True", "norm False"}
    dense = [(1, 1), (1, 2), (3, 1), (3, 2), (5, 1), (7, 2)]
    for window in [*((*one, False) for one in dense), *itertools.product([3, 5], [1, 2], [True])]:
        assert met[window] >= wanted, window


@pytest.mark.parametrize("name", ["convolutional", "maxpool", "upsample", "route", "shortcut", "grid_sample"])
def test_the_most_common_path_meets_every_large_size(by_op, name):
    design = OPS[name].design
    met = {case.extent for case in by_op[name] if case.is_big and case.choice[0] == 0}
    assert met >= {*design.large, *design.largest}


def test_a_step_on_one_shape_changes_the_far_half_of_one_tensor():
    name = "convolutional/stride:1+padding:1+leaky/1x4x6x6+filters:4+size:3+again:{}"
    calls = [case_named(name.format(step)).call().tensors for step in range(1, 5)]
    changed = []
    for before, after in itertools.pairwise(calls):
        (tensor,) = (key for key in before if not np.array_equal(before[key], after[key]))
        assert before[tensor].flat[0] == after[tensor].flat[0]
        changed.append(tensor)
    assert sorted(changed) == ["biases", "weights", "x"]


def test_a_new_op_gets_its_cases_from_its_signature_and_one_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "REGISTERED", dict(OPS))
    monkeypatch.setattr(registry, "USER_FILES", [])

    @op("acme.centre")
    def centre(
        x: Bounded, weight: Bounded, *, by: Literal["mean", "half"] = "mean", flip: bool = False
    ) -> Bounded:
        centred = (x - (mean(x, axis=-1) if by == "mean" else 0.5)) * weight
        return -centred if flip else centred

    suite = tmp_path / "suite.toml"
    suite.write_text('[[cases]]\nop = "acme.centre"\nshape = [2, 6]\nweight_shape = [6]')
    cases = [case for case in all_cases([suite]) if case.op == "acme.centre"]
    assert not without_a_case(OPS["acme.centre"], cases)
    shapes = [case.settings["shape"] for case in cases]
    assert [case.settings["weight_shape"] for case in cases] == [shape[1:] for shape in shapes]
    assert min(np.max(shapes, axis=0)) > 2**16 and max(map(math.prod, shapes)) > 2**20
