"""Ports that share no code with the catalogue are given the name of their mistake, or none."""

from functools import cache

import numpy as np
import pytest
from judging import rows_of

from conformance.bounds import FLOAT32
from conformance.jobs.strength.alternatives.grid_sample_variants import Port
from conformance.judge.causes.diagnose import Answer, diagnose
from conformance.spec.suite import load_cases

cases = cache(load_cases)


def causes(op, port, part=""):
    """Over the cases with `part` in their id; a wrong output without a name gives an empty one."""
    answers = []
    for case in (case for case in cases() if case.op == op and part in case.id):
        call = case.call()
        with np.errstate(all="ignore"):
            outputs = call.named(port(*call.inputs, **call.keywords))
        rows = rows_of(call, outputs)
        answers.append(Answer(op, case.call, outputs, [name for name, row in rows.items() if row.is_failure]))
    found = zip(answers, diagnose(answers, FLOAT32), strict=True)
    return {named[name].cause if name in named else "" for answer, named in found for name in answer.wrong}


def sampler(**methods):
    return type("Mistaken", (Port,), methods)().grid_sample


@pytest.mark.parametrize(
    ("rounding", "cause"),
    [
        (lambda pixel: np.floor(pixel + 0.5), "gs-tie-up"),
        (lambda pixel: np.ceil(pixel - 0.5), "gs-tie-down"),
        (lambda pixel: np.trunc(pixel + 0.5), "gs-nearest-casts"),
        (lambda pixel: np.sign(pixel) * np.floor(abs(pixel) + 0.5), "gs-tie-away"),
        (np.ceil, "gs-nearest-ceils"),
        (lambda pixel: np.rint(pixel) + 1, ""),
    ],
)
def test_ways_to_round_are_told_apart(rounding, cause):
    assert causes("grid_sample", sampler(round=staticmethod(rounding)), "nearest+zeros") == {cause}


def test_a_mask_that_multiplies_is_named():
    def read(self, image, indices):
        _, inside = self.locate(image, indices)
        clamped = [np.clip(index, 0, size - 1) for index, size in zip(indices, image.shape[1:], strict=False)]
        return Port.read(self, image, clamped) * inside[..., None]

    assert causes("grid_sample", sampler(read=read), "+nonfinite") == {"gs-mask-multiply"}


def test_torchs_decomposition_is_told_from_a_clamped_mask():
    torch = pytest.importorskip("torch")
    from torch._decomp.decompositions import grid_sampler_2d

    def port(input, grid, mode, padding_mode, align_corners):
        return grid_sampler_2d(torch.from_numpy(input), torch.from_numpy(grid), 0, 0, align_corners).numpy()

    part = "bilinear+zeros+align_corners/points:outside-band+2x3x4x5+nonfinite"
    assert causes("grid_sample", port, part) == {"gs-mask-first-pixel"}


def test_a_pool_padded_with_minus_infinity_is_named():
    def port(x, size, stride, padding, **_):
        margins = [(0, 0)] * 2 + [(padding // 2, padding - padding // 2)] * 2
        padded = np.pad(x, margins, constant_values=-np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))
        return windows[:, :, ::stride, ::stride].max((4, 5))

    assert causes("maxpool", port, "padding:7") == {"pool-starts-at-infinity"}


def test_indices_of_16_bits_are_caught_and_named():
    def read(self, image, indices):
        return Port.read(self, image, [index.astype(np.int64).astype(np.int16) for index in indices])

    assert causes("grid_sample", sampler(read=read), "zeros+align_corners/points:far") == {"gs-narrow-index"}


def test_a_tap_in_the_guard_zone_is_named():
    def read(self, image, indices):
        planes = np.moveaxis(image, -1, 1)
        memory = np.append(planes, np.full(100, np.nan, image.dtype))
        starts = np.arange(planes.size).reshape(planes.shape)[:, None, None, :, 0, 0]
        return memory[starts + (indices[0] * planes.shape[-1] + indices[1]).astype(int)[..., None]]

    part = "bilinear+border+align_corners/points:edges+2x2x5x7"
    assert causes("grid_sample", sampler(read=read), part) == {"gs-last-tap"}


def test_a_cast_through_float32_is_named():
    assert causes("float64_to_float16", lambda x: x.astype("f4").astype("f2")) == {"half-double-round"}


def test_an_empty_output_of_the_wrong_type_is_named():
    assert causes("null_weights", lambda dtype: np.empty(0, np.float32)) == {"factory-type-ignored"}


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda random, mean, spread, count: random.normal(0, spread, count), "random-mean-ignored"),
        (
            lambda random, mean, spread, count: random.normal(mean, spread**0.5, count),
            "random-deviation-as-variance",
        ),
        (lambda random, mean, spread, count: random.laplace(mean, spread, count), ""),
    ],
)
def test_draws_of_another_generator_are_named_by_their_distribution(draw, cause):
    def port(count, mean, deviation, dtype, seed):
        return draw(np.random.default_rng(seed), mean, deviation, count).astype(dtype)

    assert causes("normal_weights", port) == {cause}
