"""Conversions to and from the 16-bit formats. They are exact to the bit, but any NaN stands for another."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.frameworks.float16.cast_inputs import (
    NarrowingSet,
    WideningSet,
    narrowing_inputs,
    widening_inputs,
)
from conformance.frameworks.float16.designs import FROM_FLOAT16, NARROWING, TO_FLOAT16, WIDENING
from conformance.frameworks.float16.rounding import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    Layout,
    Rounding,
    narrow,
    widen,
)
from conformance.frameworks.float16.tensorrt_vectors import read_vectors
from conformance.spec import Draw, Shape
from conformance.spec.registry import op

# The inputs on which TensorRT was measured: those with a finite result, and the others.
MeasuredSet = Literal["measured", "measured-nonfinite"]


def _to_narrow(source: Layout, target: Layout) -> Callable[..., dict[str, Array]]:
    def draw_input(
        draw: Draw, *, values: NarrowingSet = "random", shape: Shape | None = None
    ) -> dict[str, Array]:
        return {"x": narrowing_inputs(draw, values, shape, source, target)}

    return draw_input


def _to_widen(source: Layout) -> Callable[..., dict[str, Array]]:
    def draw_input(
        draw: Draw, *, values: WideningSet = "normal", shape: Shape | None = None
    ) -> dict[str, Array]:
        return {"x": widening_inputs(draw, values, shape, source)}

    return draw_input


def _to_half(
    draw: Draw, *, values: Literal[NarrowingSet, MeasuredSet] = "random", shape: Shape | None = None
) -> dict[str, Array]:
    if values != "measured" and values != "measured-nonfinite":
        return {"x": narrowing_inputs(draw, values, shape, FLOAT32, FLOAT16)}
    vectors = read_vectors()
    x = vectors.floats[np.isfinite(vectors.halves) == (values == "measured")]
    return {"x": x if shape is None else draw.choice(shape, x)}


def _half_source(settings: Mapping[str, Any]) -> str | None:
    if settings.get("rounding") != "tensorrt":
        return "pytorch"
    return "tensorrt" if settings.get("values") in get_args(MeasuredSet) else None


@op(draw=_to_half, source="pytorch", source_for=_half_source, design=TO_FLOAT16)
def to_float16(x: Array, *, rounding: Rounding = "ieee") -> Expected:
    return Expected.exactly(narrow(x, FLOAT16, rounding))


@op(draw=_to_widen(FLOAT16), source="pytorch", design=FROM_FLOAT16)
def from_float16(x: Array) -> Expected:
    return Expected.exactly(widen(x))


@op(draw=_to_narrow(FLOAT64, FLOAT16), source="pytorch", design=NARROWING)
def float64_to_float16(x: Array) -> Expected:
    """One rounding. Going through float32 makes ties of values that were only near one."""
    return Expected.exactly(narrow(x, FLOAT16))


@op(draw=_to_narrow(FLOAT32, BFLOAT16), source="pytorch", design=NARROWING)
def to_bfloat16(x: Array) -> Expected:
    return Expected.exactly(narrow(x, BFLOAT16))


@op(draw=_to_widen(BFLOAT16), source="pytorch", design=WIDENING)
def from_bfloat16(x: Array) -> Expected:
    return Expected.exactly(widen(x))
