"""Layers that at inference only hand data on: dropout and crop, and the fork's empty and implicit."""

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.errors import InputError
from conformance.frameworks.darknet.designs.spatial import CROP, DROPOUT, EMPTY, IMPLICIT
from conformance.frameworks.darknet.inputs.source_inputs import draw_image
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Draw, Nchw, Pattern, Size


def _draw_crop(
    draw: Draw, *, shape: Nchw, values: Pattern = "normal", crop_height: int, crop_width: int
) -> dict[str, Array]:
    if crop_height > shape[2] or crop_width > shape[3]:
        raise InputError(f"a crop of {[crop_height, crop_width]} does not fit the shape {list(shape)}")
    return {"x": draw.values(values, shape)}


def _draw_implicit(
    draw: Draw, *, shape: Nchw, filters: Size = 128, atoms: Size = 1, values: Pattern = "normal"
) -> dict[str, Array]:
    return {"x": draw.values("normal", shape), "weights": draw.values(values, [filters, atoms, 1])}


@darknet_op(draw=draw_image, design=DROPOUT)
def dropout(x: Bounded, *, probability: float = 0.5) -> Bounded:
    """darknet rescales in training, so at inference `probability` changes nothing."""
    return x


@darknet_op(draw=draw_image, design=EMPTY)
def empty(x: Bounded) -> Bounded:
    return x


@darknet_op(draw=_draw_crop, design=CROP)
def crop(x: Bounded, *, crop_height: Size = 1, crop_width: Size = 1, noadjust: bool = False) -> Bounded:
    top, left = (x.shape[2] - crop_height) // 2, (x.shape[3] - crop_width) // 2
    middle = x[:, :, top : top + crop_height, left : left + crop_width]
    return middle if noadjust else middle * 2 - 1


@darknet_op(draw=_draw_implicit, design=IMPLICIT)
def implicit(x: Bounded, weights: Bounded) -> Bounded:
    """`weights`, of shape [filters, atoms, 1], once for each item of `x`."""
    return weights.moved(lambda array: np.broadcast_to(array, (x.shape[0], *weights.shape)))
