import torch
from torch import Tensor

from conformance.backends.torch.activations import ACTIVATIONS


def route(*sources: Tensor, groups: int, group_id: int) -> Tensor:
    parts = [source.chunk(groups, dim=1)[group_id] for source in sources]
    if len({part.shape[2:] for part in parts}) > 1:
        parts = [part.flatten(1) for part in parts]
    return torch.cat(parts, dim=1)


def route_backward(*sources: Tensor, delta: Tensor, previous_delta: Tensor | None) -> tuple[Tensor, ...]:
    leaves = [source.detach().requires_grad_() for source in sources]
    total = delta if previous_delta is None else previous_delta + delta
    return torch.autograd.grad(route(*leaves, groups=1, group_id=0), leaves, total)


def shortcut(
    x: Tensor,
    *sources: Tensor,
    weights: Tensor | None,
    activation: str,
    alpha: float,
    beta: float,
    weights_normalization: str,
) -> Tensor:
    if weights is None:
        total = x.clone()
        for source in sources:
            _shared(total, source).mul_(alpha).add_(_shared(source, total), alpha=beta)
    else:
        first, *shares = _shares(weights, weights_normalization).view(len(weights), -1, 1, 1)
        total = x * first
        for source, share in zip(sources, shares, strict=True):
            _shared(total, source).addcmul_(_shared(source, total), share[: source.shape[1]])
    return ACTIVATIONS[activation](total)


def shortcut_backward(
    x: Tensor,
    source: Tensor,
    delta: Tensor,
    *,
    previous_delta: Tensor | None,
    previous_source_delta: Tensor | None,
    activation: str,
    alpha: float,
    beta: float,
) -> tuple[Tensor, Tensor]:
    total = shortcut(
        x, source, weights=None, activation="linear", alpha=alpha, beta=beta, weights_normalization="none"
    ).requires_grad_()
    (inner,) = torch.autograd.grad(ACTIVATIONS[activation](total), total, delta)
    x_delta = torch.zeros_like(x) if previous_delta is None else previous_delta
    source_delta = (
        torch.zeros_like(source) if previous_source_delta is None else previous_source_delta.clone()
    )
    _shared(source_delta, inner).add_(_shared(inner, source), alpha=beta)
    return x_delta.add(inner, alpha=alpha), source_delta


def sam(x: Tensor, source: Tensor, *, activation: str) -> Tensor:
    return ACTIVATIONS[activation](x * source)


def scale_channels(x: Tensor, source: Tensor, *, scale_wh: bool, activation: str) -> Tensor:
    return ACTIVATIONS[activation](x.expand_as(source) * source)


def _shared(tensor: Tensor, other: Tensor) -> Tensor:
    """A view of the cells that have a partner in `other`."""
    step = max(tensor.shape[3] // other.shape[3], 1)
    return tensor[:, :, ::step, ::step][:, : other.shape[1], : other.shape[2], : other.shape[3]]


def _shares(weights: Tensor, normalization: str) -> Tensor:
    if normalization == "none":
        return weights
    raised = weights.relu() if normalization == "relu" else (weights - weights.amax(0)).exp()
    return raised / (raised.sum(0) + 1e-4)
