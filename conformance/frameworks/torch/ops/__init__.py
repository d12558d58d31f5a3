"""PyTorch's ops. Each is named `torch.NAME`, and takes the arguments of `torch.nn.functional.NAME`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta

from conformance.bounds import Bounded
from conformance.errors import InputError
from conformance.primitives.windows import Axes
from conformance.spec import Count, Size
from conformance.spec.op import Reference
from conformance.spec.registry import op

Number = TypeVar("Number", int, float)
# One number for all axes, or one for each.
Sizes = Size | Annotated[tuple[Size, ...], Meta(max_length=8)]
Counts = Count | Annotated[tuple[Count, ...], Meta(max_length=8)]

_MOST_RECORDED = 600  # elements


def torch_op(*extras: str, name: str = "", **traits: Any) -> Callable[[Reference], Reference]:
    """`extras` are torch's last positional parameters, which `arguments.py` deals with."""

    def register(reference: Reference) -> Reference:
        order = {"argument_order": (*inspect.signature(reference).parameters, *extras)}
        given = {"source": "pytorch", "source_for": _source, "follows_type": True} | order | traits
        return op(f"torch.{name or reference.__name__}", **given)(reference)

    return register


def _source(settings: Mapping[str, Any]) -> str | None:
    """Large cases have no golden, which keeps the package small. The `torch` backend still runs them."""

    def count(name: str) -> int:
        return int(np.prod(settings.get(name, 1), dtype=float))

    largest = max(
        count("shape") * count("normalized_shape"), count("size"), count("outputs"), count("columns")
    )
    return "pytorch" if largest <= _MOST_RECORDED else None


def per_axis(name: str, given: Number | tuple[Number, ...], rank: int) -> tuple[Number, ...]:
    values = given if isinstance(given, tuple) else (given,)
    if len(values) not in (1, rank):
        raise InputError(f"`{name}` = {given}: give one number, or {rank}")
    return values * (rank // len(values))


def plane_of(shape: Axes, rank: int) -> Axes:
    """The last axes, which follow the channels and perhaps a batch."""
    if len(shape) - rank not in (1, 2):
        raise InputError(f"the input has {rank + 1} or {rank + 2} axes, not the shape {list(shape)}")
    return shape[-rank:]


def check_shape(name: str, tensor: Bounded | None, shape: Axes) -> None:
    if tensor is not None and tensor.shape != shape:
        raise InputError(f"`{name}` has the shape {list(tensor.shape)}, not {list(shape)}")


def axis_of(dim: int, shape: Axes) -> int:
    """A scalar counts as having one axis."""
    rank = max(len(shape), 1)
    if not -rank <= dim < rank:
        raise InputError(f"`dim` = {dim} is no axis of the shape {list(shape)}")
    return dim % rank
