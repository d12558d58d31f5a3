"""Darknet's shortcut: the previous layer `x` plus earlier ones, in the shape of `x`."""

from typing import Any, Literal

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Bounded, exp
from conformance.bounds.pieces import kink, largest, where
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.activations import (
    ActivationName,
    activate,
    activate_in_blocks,
    back_through,
)
from conformance.frameworks.darknet.arithmetic.gradients import onto
from conformance.frameworks.darknet.designs.spatial import SHORTCUT, SHORTCUT_BACKWARD
from conformance.frameworks.darknet.inputs.source_inputs import Depths, Plane, draw_sources
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Draw, Nchw, Pattern, Size, companion

Normalization = Literal["none", "relu", "softmax"]
WeightsType = Literal["none", "per_feature", "per_channel"]
_EPSILON = 1e-4


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    depths: Depths = (),
    plane: Plane | None = None,
    values: Pattern = "normal",
    weights_type: WeightsType = "none",
    weights_scale: float = 1.0,
) -> dict[str, Any]:
    x, *sources = draw_sources(draw, values, shape, depths or (shape[1],), plane)
    (height, width), (rows, columns) = shape[2:], plane or shape[2:]
    if (height // rows, rows // height) != (width // columns, columns // width):
        raise InputError(f"the planes {[height, width]} and {[rows, columns]} differ by unequal ratios")
    if weights_type == "none":
        return {"x": x, "sources": sources}
    dims = [len(sources) + 1, shape[1]] if weights_type == "per_channel" else [len(sources) + 1]
    # Two in three are positive, so that a rectifier has something to keep and something to drop.
    weights = draw.uniform(dims, 0.1, 2) * draw.choice(dims, [1, 1, -1]) * weights_scale
    return {"x": x, "sources": sources, "weights": weights.astype(np.float32)}


def _draw_backward(
    draw: Draw,
    *,
    shape: Nchw,
    depth: Size | None = None,
    plane: Plane | None = None,
    values: Pattern = "normal",
    gradients: Pattern | None = None,
    onto: bool = False,
) -> dict[str, Array]:
    forward = _draw(draw, shape=shape, depths=(depth or shape[1],), plane=plane, values=values)
    (source,) = forward["sources"]
    deltas: dict[str, tuple[int, ...]] = {"delta": shape}
    if onto:
        deltas |= {"previous_delta": shape, "previous_source_delta": source.shape}
    drawn = {name: draw.values(gradients or companion(values), dims) for name, dims in deltas.items()}
    return {"x": forward["x"], "source": source, **drawn}


@darknet_op(draw=_draw, design=SHORTCUT)
def shortcut(
    x: Bounded,
    *sources: Bounded,
    weights: Bounded | None = None,
    activation: ActivationName = "linear",
    alpha: float = 1.0,
    beta: float = 1.0,
    weights_normalization: Normalization = "none",
) -> Bounded:
    """`weights` has a row for `x`, then one for each source: a single value, or one for each channel."""
    if weights is not None:
        shares = _normalized(weights.reshape(weights.shape[0], -1, 1, 1), weights_normalization)
        addends = [_laid_over(source, x.shape) * shares[row] for row, source in enumerate(sources, start=1)]
        return activate(sum(addends, x * shares[0]), activation)

    def total(channels: slice) -> Bounded:
        partial = x[:, channels]
        for source in sources:
            partial = _combined(partial, source[:, channels], alpha, beta)
        return partial

    return activate_in_blocks(total, x.shape, activation)


@darknet_op(draw=_draw_backward, outputs=("x_delta", "source_delta"), design=SHORTCUT_BACKWARD)
def shortcut_backward(
    x: Bounded,
    source: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    previous_source_delta: Bounded | None = None,
    activation: ActivationName = "linear",
    alpha: float = 1.0,
    beta: float = 1.0,
) -> tuple[Bounded, Bounded]:
    delta = back_through(delta, _combined(x, source, alpha, beta), activation)
    # darknet scales all of the delta by alpha, also where the forward pass left `x` unscaled.
    return (
        onto(previous_delta, delta * alpha),
        onto(previous_source_delta, _laid_over(delta * beta, source.shape)),
    )


def _combined(x: Bounded, source: Bounded, alpha: float, beta: float) -> Bounded:
    if source.shape == x.shape:
        return x * alpha + source * beta
    met = np.zeros(x.shape, bool)
    met[_cells_met(x.shape, source.shape)] = True
    return where(met, x * alpha + _laid_over(source, x.shape) * beta, x)


def _laid_over(source: Bounded, shape: tuple[int, ...]) -> Bounded:
    """Each cell of `source` at the one that it meets in a tensor of `shape`, and zeros elsewhere."""

    def lay(array: Floats) -> Floats:
        canvas = np.zeros(shape)
        canvas[_cells_met(shape, source.shape)] = array[_cells_met(source.shape, shape)]
        return canvas

    return source if source.shape == shape else source.moved(lay)


def _cells_met(shape: tuple[int, ...], other: tuple[int, ...]) -> tuple[slice, ...]:
    """The larger plane is stepped through by the truncated ratio of the widths, from its corner."""
    channels, rows, columns = map(min, shape[1:], other[1:])
    step = max(shape[3] // other[3], 1)
    return np.s_[:, :channels, : rows * step : step, : columns * step : step]


def _normalized(weights: Bounded, normalization: Normalization) -> Bounded:
    if normalization == "none":
        return weights
    if normalization == "relu":
        raised = kink(weights, 0, weights, 0.0)
    else:
        raised = exp(weights - largest(weights, axis=0, keepdims=True))
    return raised / (raised.sum(axis=0, keepdims=True) + _EPSILON)
