"""Correct kernels as people write them, step by step in torch. Each takes tensors of any float type."""

import math

import torch
from torch.nn import functional as F

LOG2E = math.log2(math.e)


def wide(x):
    return x if x.dtype == torch.float64 else x.float()


def running_sum(x, lanes=1):
    """One addition after another in each lane, which is the least accurate order."""
    lanes = F.pad(x, (0, -x.shape[-1] % lanes)).unflatten(-1, (-1, lanes)).numpy().cumsum(-2)[..., -1, :]
    return torch.from_numpy(lanes).sum(-1, keepdim=True)


def two_pass(x):
    mean = running_sum(x) / x.shape[-1]
    return mean, running_sum((x - mean) ** 2) / x.shape[-1]


def one_pass(x, lanes=8):
    mean = running_sum(x, lanes) / x.shape[-1]
    return mean, (running_sum(x * x, lanes) / x.shape[-1] - mean * mean).clamp(min=0)


def welford(x):
    mean = squares = 0
    for count, column in enumerate(x.numpy().T, 1):
        step = column - mean
        mean = mean + step / count
        squares = squares + step * (column - mean)
    return torch.from_numpy(mean)[:, None], torch.from_numpy(squares / count)[:, None]


def layer_norm(x, weight, bias, moments=two_pass, eps=1e-5):
    mean, variance = moments(wide(x))
    return ((wide(x) - mean) * torch.rsqrt(variance + eps) * weight + bias).to(x.dtype)


def folded_layer_norm(x, weight, bias):
    mean, variance = one_pass(wide(x), 1)
    gain = weight / torch.sqrt(variance + 1e-5)
    return (x * gain + (bias - mean * gain)).to(x.dtype)


def stepwise_layer_norm(x, weight, bias):
    centred = x - x.mean(-1, keepdim=True)
    variance = wide(centred).pow(2).mean(-1, keepdim=True).to(x.dtype)
    return centred * (1 / torch.sqrt(variance + 1e-5)) * weight + bias


def llama_rms_norm(x, weight, eps=1e-6):
    return weight * (wide(x) * torch.rsqrt(wide(x).pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


def online_softmax(x, block=64):
    top, total = torch.full_like(wide(x[..., :1]), -torch.inf), 0
    for part in wide(x).split(block, -1):
        before, top = top, torch.maximum(top, part.amax(-1, keepdim=True))
        base = top.nan_to_num(neginf=0)
        total = total * torch.exp(before - base) + torch.exp(part - base).sum(-1, keepdim=True)
    return (torch.exp(wide(x) - top) * (1 / total)).to(x.dtype)


def base_two_softmax(x):
    scaled = wide(x) * LOG2E
    weights = torch.exp2(scaled - scaled.amax(-1, keepdim=True))
    return (weights / running_sum(weights)).to(x.dtype)


def stepwise_softmax(x):
    weights = torch.exp(x - x.amax(-1, keepdim=True))
    return weights * (1 / wide(weights).sum(-1, keepdim=True)).to(x.dtype)


def softmax_by_logarithm(x):
    return torch.exp(wide(x) - wide(x).logsumexp(-1, keepdim=True)).to(x.dtype)


def _bias(q, k, attn_mask, is_causal):
    bias = torch.zeros(q.shape[-2], k.shape[-2], dtype=wide(q).dtype)
    if is_causal:
        attn_mask = torch.ones_like(bias, dtype=torch.bool).tril()
    if attn_mask is None:
        return bias
    return torch.where(attn_mask, bias, -torch.inf) if attn_mask.dtype == torch.bool else bias + attn_mask


def flash_attention(q, k, v, attn_mask=None, is_causal=False, *, block=64, scales_query=False, fault=""):
    """As Triton's tutorial: base 2, sums in float32, and the weights rounded to the inputs' type."""
    scale, bias = q.shape[-1] ** -0.5 * LOG2E, _bias(q, k, attn_mask, is_causal)
    query = wide(q * scale) if scales_query else wide(q)
    top, total, output = torch.full_like(query[..., :1], -torch.inf), 0, 0
    for start in range(0, k.shape[-2] - (fault == "drops the tail") * (k.shape[-2] % block), block):
        keys = slice(start, start + block)
        scores = query @ wide(k[..., keys, :]).mT * (1 if scales_query else scale) + bias[..., keys] * LOG2E
        if fault == "pads the tail with zeros":
            scores = F.pad(scores, (0, block - scores.shape[-1]))
        before, top = top, torch.maximum(top, scores.amax(-1, keepdim=True))
        base = top.nan_to_num(neginf=0)
        weights, decay = torch.exp2(scores - base), torch.exp2(before - base)
        total = total * decay + weights.sum(-1, keepdim=True)
        values = wide(v[..., keys, :])
        added = wide(weights[..., : values.shape[-2]].to(q.dtype)) @ values
        output = output * (1 if fault == "forgets to rescale" else decay) + added
    return (output / total).to(q.dtype)


def eager_attention(q, k, v, attn_mask=None, is_causal=False):
    """As a model's own code: the scores are stored in the inputs' type."""
    scores = q @ k.mT * q.shape[-1] ** -0.5 + _bias(q, k, attn_mask, is_causal).to(q.dtype)
    return scores.softmax(-1) @ v


def stepwise_attention(q, k, v, attn_mask=None, is_causal=False):
    root = q.shape[-1] ** -0.25
    return stepwise_softmax((q * root) @ (k * root).mT + _bias(q, k, attn_mask, is_causal).to(q.dtype)) @ v


def lerped(x, size):
    """Bilinear without aligned corners, as differences, each step in the input's type."""
    for axis, count in zip((3, 2), size[::-1], strict=True):
        length, index = x.shape[axis], torch.arange(count, dtype=wide(x).dtype)
        position = ((index + 0.5) / (count / length) - 0.5).clamp(0, length - 1)
        low = position.long()
        near, far = x.index_select(axis, low), x.index_select(axis, (low + 1).clamp(max=length - 1))
        x = near + (far - near) * (position - low).to(x.dtype).view(-1, *[1] * (3 - axis))
    return x


STEPWISE_ACTIVATIONS = [
    (F.sigmoid, {}, lambda x: 1 / (1 + torch.exp(-x))),
    (F.sigmoid, {}, lambda x: 0.5 * torch.tanh(0.5 * x) + 0.5),
    (F.tanh, {}, lambda x: 2 * torch.sigmoid(2 * x) - 1),
    (F.silu, {}, lambda x: x * torch.sigmoid(x)),
    (F.silu, {}, lambda x: x / (1 + torch.exp2(x * -LOG2E))),
    (F.mish, {}, lambda x: x * torch.tanh(F.softplus(x))),
    (F.gelu, {}, lambda x: x * 0.5 * (1 + torch.erf(x / math.sqrt(2)))),
    (
        F.gelu,
        {"approximate": "tanh"},
        lambda x: 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    ),
    (F.elu, {"alpha": 1.3}, lambda x: torch.where(x > 0, x, 1.3 * (torch.exp(x) - 1))),
    (F.celu, {"alpha": 1.3}, lambda x: torch.where(x > 0, x, 1.3 * (torch.exp(x / 1.3) - 1))),
    (F.softplus, {}, lambda x: x.clamp(min=0) + torch.log(1 + torch.exp(-x.abs()))),
    (F.logsigmoid, {}, lambda x: x.clamp(max=0) - torch.log1p(torch.exp(-x.abs()))),
    (F.hardsigmoid, {}, lambda x: (x * (1 / 6) + 0.5).clamp(0, 1)),
    (F.hardswish, {}, lambda x: x * F.relu6(x + 3) / 6),
    (F.leaky_relu, {"negative_slope": 0.2}, lambda x: torch.maximum(x, 0.2 * x)),
]
