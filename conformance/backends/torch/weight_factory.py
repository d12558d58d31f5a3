import torch
from torch import Tensor

from conformance.backends.torch.casts import to_float16

_MODULUS = 2**31 - 1


def convert_weights(x: Tensor, *, dtype: str, rounding: str) -> tuple[Tensor, Tensor, Tensor]:
    if x.dtype == getattr(torch, dtype):
        return x.clone(), torch.tensor(True), torch.tensor(-1)
    converted = to_float16(x, rounding=rounding) if dtype == "float16" else x.float()
    failures = (converted.abs() > torch.finfo(converted.dtype).max).nonzero()
    return converted, torch.tensor(len(failures) == 0), failures[0, 0] if len(failures) else torch.tensor(-1)


def default_weights(
    *, counts: tuple[int, ...], low: float, high: float, dtype: str, rounding: str
) -> tuple[Tensor, ...]:
    # The state after n steps is 16807ⁿ, so the last state so far leaps over all of them.
    states = torch.tensor([16807])
    while len(states) < sum(counts):
        states = torch.cat([states, states * states[-1] % _MODULUS])
    fractions = ((states[: sum(counts)] - 1).float() * 2.0**-31).clamp(max=1 - 2.0**-24)
    weights = fractions * (torch.tensor(high) - torch.tensor(low)) + torch.tensor(low)
    if dtype == "float16":
        weights = to_float16(weights, rounding=rounding)
    return torch.split(weights, list(counts))


def uniform_weights(*, count: int, low: float, high: float, dtype: str, seed: int) -> Tensor:
    weights = torch.empty(count)
    return weights.uniform_(low, high, generator=_seeded(weights, seed)).to(getattr(torch, dtype))


def normal_weights(*, count: int, mean: float, deviation: float, dtype: str, seed: int) -> Tensor:
    weights = torch.empty(count)
    return weights.normal_(mean, deviation, generator=_seeded(weights, seed)).to(getattr(torch, dtype))


def _seeded(weights: Tensor, seed: int) -> torch.Generator:
    return torch.Generator(weights.device).manual_seed(seed)
