"""Softmax and attention."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.bounds.profile import FORMATS
from conformance.errors import InputError
from conformance.frameworks.torch.designs import rowwise as designs
from conformance.frameworks.torch.ops import axis_of, torch_op
from conformance.frameworks.torch.tensors import Dtype, Values, draw_values, typed
from conformance.primitives import softmax as primitives
from conformance.primitives.attention import attention, repeat_heads
from conformance.primitives.windows import Axes
from conformance.spec import Draw, Shape, Size
from conformance.spec.draw import check_size

# `padding` hides the last keys of each item, `left` the first, and `rows` all keys from some queries.
Mask = Literal["none", "boolean", "additive", "padding", "left", "lowest", "rows"]
Queries = Annotated[tuple[Size, ...], Meta(min_length=2, max_length=5)]


def softmax_axis(shape: Axes, dim: int | None) -> int:
    """Without a `dim`, torch takes the channels of what looks like an image or a batch."""
    return axis_of(int(len(shape) not in (0, 1, 3)) if dim is None else dim, shape)


def _along(function: Callable[[Bounded, int], Bounded], x: Bounded, dim: int | None) -> Bounded:
    return function(x if x.shape else x.reshape(1), softmax_axis(x.shape, dim)).reshape(*x.shape)


def _draw_logits(
    draw: Draw, *, shape: Shape, values: Values = "normal", dtype: Dtype = "float32", dim: int | None
) -> Mapping[str, Any]:
    softmax_axis(shape, dim)
    return typed(dtype, input=draw_values(draw, values, shape))


_softmax_op = torch_op("_stacklevel", "dtype", draw=_draw_logits, design=designs.SOFTMAX, is_slack=True)


@_softmax_op
def softmax(input: Bounded, *, dim: int | None = None) -> Bounded:
    return _along(primitives.softmax, input, dim)


@_softmax_op
def log_softmax(input: Bounded, *, dim: int | None = None) -> Bounded:
    return _along(primitives.log_softmax, input, dim)


def _draw_mask(draw: Draw, mask: Mask, scores: Axes, dtype: Dtype) -> Array | None:
    *batch, rows, keys = scores
    items = [*batch[:1], *[1] * (len(scores) - len(batch[:1]))]
    kept = draw.integers(items, (keys + 3) // 4, max(keys // 2, 1))
    match mask:
        case "none":
            return None
        case "boolean":
            return draw.chance([rows, keys], 0.6) | (np.arange(keys) == keys // 2)
        case "additive":
            return 2 * draw.normal([*batch[-1:], rows, keys])
        case "padding":
            return np.arange(keys) < kept
        case "left":
            return np.where(np.arange(keys) < keys - kept, -np.inf, 0.0)
        case "lowest":
            return np.where(np.arange(keys) < kept, 0.0, -FORMATS[dtype].max)
    return np.broadcast_to((np.arange(rows) % 3 != 1)[:, None], (rows, keys)).copy()


def _draw_attention(
    draw: Draw,
    *,
    shape: Queries,
    keys: Size | None = None,
    key_heads: Size | None = None,
    value_width: Size | None = None,
    mask: Mask = "none",
    values: Values = "normal",
    dtype: Dtype = "float32",
    is_causal: bool,
    enable_gqa: bool,
) -> Mapping[str, Any]:
    """`shape` is the queries'. Keys and values are like them, where the settings say nothing else."""
    *batch, rows, width = shape
    keys = keys or rows
    if is_causal and mask != "none":
        raise InputError("give either a mask or `is_causal`")
    if (enable_gqa or key_heads) and not (batch and enable_gqa and batch[-1] % (key_heads or 1) == 0):
        raise InputError("`key_heads` needs `enable_gqa`, and must divide the queries' heads")
    check_size([math.prod(batch) * rows * keys // 8])
    key_batch = [*batch[:-1], key_heads] if key_heads else batch
    query, key = draw.normal(shape), draw.normal([*key_batch, keys, width])
    if values == "rising":  # along the keys
        query, key = query + 1, key + np.linspace(-8, 8, keys)[:, None] / math.sqrt(width)
    elif values != "normal":
        query = draw_values(draw, values, shape)
    value = draw.normal([*key_batch, keys, value_width or width])
    masked = _draw_mask(draw, mask, (*batch, rows, keys), dtype)
    return typed(dtype, query=query, key=key, value=value, attn_mask=masked)


@torch_op(draw=_draw_attention, is_slack=True, design=designs.ATTENTION)
def scaled_dot_product_attention(
    query: Bounded,
    key: Bounded,
    value: Bounded,
    *,
    attn_mask: Array | None = None,
    dropout_p: Annotated[float, Meta(ge=0, le=0)] = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Bounded:
    """`is_causal` lets query i see the keys up to i. A query that sees none gives zeros. No dropout."""
    shapes = [list(one.shape) for one in (query, key, value)]
    if (
        min(map(len, shapes)) < 2 + enable_gqa
        or shapes[0][-1] != shapes[1][-1]
        or shapes[1][-2] != shapes[2][-2]
    ):
        raise InputError(f"queries, keys and values of the shapes {shapes} do not fit together")
    if attn_mask is not None and attn_mask.dtype != bool and attn_mask.dtype.name not in FORMATS:
        raise InputError(f"`attn_mask` is boolean or floating-point, not {attn_mask.dtype}")
    if enable_gqa:
        heads = query.shape[-3]
        if heads % key.shape[-3] or heads % value.shape[-3]:
            raise InputError(f"the heads of the keys and values must divide the queries' {heads}")
        key, value = repeat_heads(key, heads), repeat_heads(value, heads)
    scale = 1 / math.sqrt(max(query.shape[-1], 1)) if scale is None else scale
    return attention(query, key, value, scale, attn_mask, 0 if is_causal else None)
