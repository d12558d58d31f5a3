from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_MASK = -1234.0


def cost(
    x: Tensor,
    *,
    truth: Tensor | None,
    type: str,
    scale: float,
    smooth: float,
    noobj: float,
    ratio: float,
    thresh: float,
    dialect: str,
) -> tuple[Tensor, Tensor, Tensor]:
    if truth is None:
        return torch.zeros_like(x), torch.zeros_like(x), x.new_zeros(())
    on_gpu = dialect == "pjreddie-gpu"
    if on_gpu and smooth:
        truth = truth * (1 - smooth) + smooth / x[0].numel()
    delta = truth - x
    if type == "masked" and not on_gpu:
        delta = delta.masked_fill(truth == _MASK, 0)
    if type == "L1":
        error, delta = functional.l1_loss(x, truth, reduction="none"), _sign(delta)
    elif type == "smooth":
        error = 2 * functional.smooth_l1_loss(x, truth, reduction="none")
        delta = torch.where(delta.abs() < 1, delta, _sign(delta if on_gpu else -delta))
    elif type == "wgan" and on_gpu:
        error, delta = torch.where(truth != 0, -x, x), _sign(truth)
    else:
        error = delta.square()
    if on_gpu and type == "seg":
        error, delta = (
            torch.where(truth == 0, error * noobj, error),
            torch.where(truth == 0, delta * noobj, delta),
        )
    if on_gpu and thresh:
        delta = delta.masked_fill(delta.abs() < abs(thresh) / x[0].numel(), 0)
    return error, delta, error.sum()


def cost_backward(x: Tensor, *, previous_delta: Tensor | None, **options: Any) -> Tensor:
    _, delta, _ = cost(x, **options)
    if previous_delta is None:
        return delta * options["scale"]
    clears = options["type"] == "masked" and options["dialect"] == "pjreddie-gpu" and not options["smooth"]
    if clears and options["truth"] is not None:
        previous_delta = previous_delta.masked_fill(options["truth"] == _MASK, 0)
    return torch.add(previous_delta, delta, alpha=options["scale"])


def _sign(x: Tensor) -> Tensor:
    return torch.where(x > 0, 1.0, -1.0)
