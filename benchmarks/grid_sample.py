"""The `grid_sample` reference with its bound, beside `onnx.reference`, which computes the value alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

from benchmarks.measuring import Contest, Cost, Growth, cpu_seconds, duration, extra_megabytes
from conformance.judge.measure import wrong_elements
from conformance.spec import Call

ONNX_MODES = {"bilinear": "linear", "bicubic": "cubic", "nearest": "nearest"}


def contests() -> Iterator[Contest]:
    for mode, onnx_mode in ONNX_MODES.items():
        call = drawn_call(mode, 32)
        node = helper.make_node("GridSample", ["input", "grid"], ["output"], mode=onnx_mode)
        run_peer = partial(ReferenceEvaluator(node).run, None, call.tensors)
        assert not wrong_elements(run_peer()[0], call.expect()["output"]).any()
        ours, theirs = cpu_seconds(partial(expect_afresh, call), rounds=200), cpu_seconds(run_peer, rounds=3)
        yield Contest(
            f"`grid_sample` with its bound, 1×3×32×32, {mode}",
            duration(ours),
            f"`onnx.reference`, {duration(theirs)}",
            f"{theirs / ours:.0f}× faster",
            "200× faster",
            theirs >= 200 * ours,
        )


def growth() -> Iterator[Growth]:
    yield Growth("`grid_sample`, bilinear, 1×3×101×101 and 1×3×320×320", cost(101), cost(320))


def expect_afresh(call: Call) -> None:
    """A call remembers its answer, and its copy does not."""
    replace(call).expect()


def drawn_call(mode: str, side: int) -> Call:
    random = np.random.default_rng(0)
    image = random.standard_normal((1, 3, side, side), np.float32)
    grid = random.uniform(-1.1, 1.1, (1, side, side, 2)).astype(np.float32)
    return Call("grid_sample", (image, grid), {"mode": mode})


def cost(side: int) -> Cost:
    expect = partial(expect_afresh, drawn_call("bilinear", side))
    return Cost(cpu_seconds(expect, rounds=10), extra_megabytes(expect))
