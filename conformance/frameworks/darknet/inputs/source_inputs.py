"""Test data for the layers without weights."""

from typing import Annotated

from msgspec import Meta

from conformance.arrays import Array
from conformance.spec import Draw, Nchw, Pattern, Size

Depths = Annotated[tuple[Size, ...], Meta(max_length=32)]
Plane = tuple[Size, Size]


def draw_sources(
    draw: Draw, values: Pattern, shape: Nchw, depths: Depths, plane: Plane | None
) -> list[Array]:
    """One tensor of `shape`, then one for each of `depths` channels, on `plane` if that is given."""
    others = [(shape[0], depth, *(plane or shape[2:])) for depth in depths]
    return [draw.values(values, one) for one in (shape, *others)]


def draw_image(draw: Draw, *, shape: Nchw, values: Pattern = "normal") -> dict[str, Array]:
    return {"x": draw.values(values, shape)}
