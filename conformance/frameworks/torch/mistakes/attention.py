"""Mistakes in softmax and attention."""

import math

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate, where
from conformance.frameworks.torch.ops.attention import softmax_axis
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.padding import pad
from conformance.spec import Call

_SOFTMAXES = ("torch.softmax", "torch.log_softmax")
_ATTENTION = "torch.scaled_dot_product_attention"


@mistake(*_SOFTMAXES)
def softmax_always_last_axis(right: Right, input: Bounded, dim: int | None) -> Result:
    """Works along the last axis, whatever `dim` is.

    Work along `dim`.
    """
    return right(dim=-1) if softmax_axis(input.shape, dim) < len(input.shape) - 1 else None


@mistake("torch.softmax")
def exp_of_the_raw_logits(right: Right, input: Bounded, dim: int | None) -> Result:
    """Takes `exp` of the logits as they are, which overflows or vanishes.

    Subtract the row's maximum first.
    """
    axis, form = softmax_axis(input.shape, dim), input.profile.working
    top = input.value.max(axis, keepdims=True)
    overflows, vanishes = math.log(form.max), math.log(form.min_subnormal) - 1
    y = where(top > overflows, input.lift(np.where(input.value > overflows, np.nan, 0.0)), right())
    is_marginal = (np.abs(top) > overflows - 18) & (top <= overflows) & (top >= vanishes)
    return where(top < vanishes, y.lift(np.nan), y).unspecified(is_marginal)


@mistake("torch.log_softmax")
def log_of_the_softmax(right: Right, input: Bounded) -> Result:
    """Takes the logarithm of the softmax, which is −∞ where that underflows.

    Compute x − max − log Σ exp(x − max).
    """
    y, form = right(), input.profile.working
    is_lost = y.value < math.log(form.min_subnormal) - 1
    return where(is_lost, y.lift(-np.inf), y).unspecified(~is_lost & (y.value < math.log(form.min_normal)))


@mistake(*_SOFTMAXES)
def softmax_pads_with_zeros(right: Right, input: Bounded, dim: int | None) -> Result:
    """Loads zeros beyond the end of a row, up to the next power of two, and counts them.

    Load −∞ there.
    """
    axis = softmax_axis(input.shape, dim)
    length = input.shape[axis]
    widths = [
        (0, ((1 << (length - 1).bit_length()) - length) * (one == axis)) for one in range(len(input.shape))
    ]
    return right(input=pad(input, widths))[*[slice(None)] * axis, :length]


@mistake(_ATTENTION)
def attention_unscaled(right: Right) -> Result:
    """Does not scale the scores.

    Multiply them by `scale`, which is 1 / √(the head's width) by default.
    """
    return right(scale=1.0)


@mistake(_ATTENTION)
def attention_scaled_by_the_width(right: Right, query: Bounded, scale: float | None) -> Result:
    """Divides the scores by the head's width.

    Divide by its root.
    """
    return None if scale else right(scale=1 / query.shape[-1])


@mistake(_ATTENTION)
def attention_scale_ignored(right: Right, scale: float | None) -> Result:
    """Ignores `scale`, and always divides by the root of the head's width.

    A given `scale` replaces that factor.
    """
    return right(scale=None) if scale else None


def _diagonal(right: Right, query: Bounded, key: Bounded, offset: int) -> Result:
    """A query that sees nothing may give zeros or NaN."""
    sees = np.tri(query.shape[-2], key.shape[-2], offset, dtype=bool)
    return right(is_causal=False, attn_mask=sees).unspecified(~sees.any(-1, keepdims=True))


@mistake(_ATTENTION)
def causal_from_the_bottom_right(right: Right, query: Bounded, key: Bounded, is_causal: bool) -> Result:
    """Aligns the causal mask with the last query and key, as FlashAttention 2 does.

    torch aligns it with the first: query i sees the keys up to i.
    """
    offset = key.shape[-2] - query.shape[-2]
    return _diagonal(right, query, key, offset) if is_causal and offset else None


@mistake(_ATTENTION)
def causal_hides_the_diagonal(right: Right, query: Bounded, key: Bounded, is_causal: bool) -> Result:
    """Hides from each query its own position.

    Query i sees key i too.
    """
    return _diagonal(right, query, key, -1) if is_causal else None


@mistake(_ATTENTION)
def causal_sees_one_ahead(right: Right, query: Bounded, key: Bounded, is_causal: bool) -> Result:
    """Lets each query see the next position.

    Query i sees the keys up to i.
    """
    return _diagonal(right, query, key, 1) if is_causal else None


@mistake(_ATTENTION)
def boolean_mask_inverted(right: Right, attn_mask: Array | None) -> Result:
    """Hides the keys where the mask is True, as `nn.MultiheadAttention` does.

    Here True means that a key takes part.
    """
    if attn_mask is None or attn_mask.dtype != bool:
        return None
    return right(attn_mask=~attn_mask).unspecified(attn_mask.all(-1, keepdims=True))


@mistake(_ATTENTION)
def mask_added_before_scaling(
    right: Right, query: Bounded, attn_mask: Array | None, scale: float | None
) -> Result:
    """Adds the mask to the scores, and then scales both.

    Scale the scores first.
    """
    if attn_mask is None or attn_mask.dtype == bool:
        return None
    return right(attn_mask=attn_mask.astype(np.float64) * (scale or query.shape[-1] ** -0.5))


@mistake(_ATTENTION)
def masked_row_is_nan(right: Right, attn_mask: Array | None) -> Result:
    """Gives NaN for a query that sees no key.

    torch gives zeros there.
    """
    if attn_mask is None:
        return None
    y, sees = right(), attn_mask if attn_mask.dtype == bool else attn_mask > -np.inf
    return where(np.asarray(sees.any(-1, keepdims=True)), y, np.nan)


@mistake(_ATTENTION)
def key_heads_interleaved(
    right: Right, query: Bounded, key: Bounded, value: Bounded, enable_gqa: bool
) -> Result:
    """Gives query head h the key head h modulo their number.

    Each key head serves a run of neighbouring query heads.
    """
    if not enable_gqa:
        return None
    key, value = (concatenate([one] * (query.shape[-3] // one.shape[-3]), -3) for one in (key, value))
    return right(key=key, value=value)


@mistake(_ATTENTION)
def keys_padded_with_zeros(right: Right, call: Call, key: Bounded, value: Bounded) -> Result:
    """Loads zeros beyond the last key, up to a block of 64, and gives them the weight of a zero score.

    Set those scores to −∞.
    """
    widths = [(0, 0)] * (len(key.shape) - 2) + [(0, -key.shape[-2] % 64), (0, 0)]
    if call.keywords["attn_mask"] is not None or call.keywords["is_causal"]:
        return None
    return right(key=pad(key, widths), value=pad(value, widths))
