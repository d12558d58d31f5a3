import torch
from torch import Tensor


def to_float16(x: Tensor, *, rounding: str = "ieee") -> Tensor:
    half = x.half()
    if rounding == "ieee":
        return half
    # Setting the last bit moves a tie just away from zero, and carries nothing else across one.
    bits = x.view(torch.int32)
    away = torch.where(x.isfinite(), (bits | 1).view(torch.float32).half(), half)
    payload_is_lost = x.isnan() & (bits & 0x007FE000 == 0)
    return torch.where(payload_is_lost, torch.where(bits < 0, -torch.inf, torch.inf).half(), away)


def from_float16(x: Tensor) -> Tensor:
    return x.float()


def float64_to_float16(x: Tensor) -> Tensor:
    return x.half()


def to_bfloat16(x: Tensor) -> Tensor:
    return x.bfloat16()


def from_bfloat16(x: Tensor) -> Tensor:
    return x.float()
