"""Darknet's route: earlier layers' outputs, one after the other within each item of the batch."""

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.gradients import onto
from conformance.frameworks.darknet.designs.spatial import ROUTE, ROUTE_BACKWARD
from conformance.frameworks.darknet.inputs.source_inputs import Depths, Plane, draw_sources
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Count, Draw, Nchw, Pattern, Size, companion


def _draw(
    draw: Draw,
    *,
    shape: Nchw,
    depths: Depths = (),
    plane: Plane | None = None,
    values: Pattern = "normal",
    groups: int,
    group_id: int,
) -> dict[str, list[Array]]:
    if group_id >= groups or any(depth % groups for depth in (shape[1], *depths)):
        raise InputError(f"group {group_id} of {groups} is no part of {[shape[1], *depths]} channels")
    return {"sources": draw_sources(draw, values, shape, depths, plane)}


def _draw_backward(
    draw: Draw,
    *,
    shape: Nchw,
    depths: Depths = (),
    plane: Plane | None = None,
    values: Pattern = "normal",
    gradients: Pattern | None = None,
    onto: bool = False,
) -> dict[str, Array | list[Array]]:
    sources = draw_sources(draw, values, shape, depths, plane)
    size = sum(source[0].size for source in sources)
    flat = {
        name: draw.values(gradients or companion(values), [shape[0], size])
        for name in (("delta", "previous_delta") if onto else ("delta",))
    }
    joined = _joined_shape([source.shape for source in sources])
    return {"sources": sources, **{name: delta.reshape(joined) for name, delta in flat.items()}}


@darknet_op(draw=_draw, design=ROUTE)
def route(*sources: Bounded, groups: Size = 1, group_id: Count = 0) -> Bounded:
    """Each source is split into `groups` by itself. Sources of unequal planes give a shapeless result."""
    parts = [source.reshape(source.shape[0], groups, -1)[:, group_id] for source in sources]
    return concatenate(parts, axis=1).reshape(*_joined_shape([source.shape for source in sources]))


@darknet_op(draw=_draw_backward, outputs=None, design=ROUTE_BACKWARD)
def route_backward(
    *sources: Bounded, delta: Bounded, previous_delta: Bounded | None = None
) -> tuple[Bounded, ...]:
    """One delta for each source. `previous_delta` is what those held before, joined as the output is."""
    total = onto(previous_delta, delta).reshape(delta.shape[0], -1)
    ends = np.cumsum([source.value[0].size for source in sources])
    return tuple(
        total[:, end - source.value[0].size : end].reshape(*source.shape)
        for source, end in zip(sources, ends, strict=True)
    )


def _joined_shape(shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    first = shapes[0]
    plane = first[2:] if all(shape[2:] == first[2:] for shape in shapes) else ()
    return first[0], -1, *plane
