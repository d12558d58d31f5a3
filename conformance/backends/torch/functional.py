"""The ops named `torch.NAME`, which are torch's functions themselves."""

import warnings
from collections.abc import Callable
from typing import Any

import torch

PREFIX = "torch."


def path_of(op: str) -> str:
    name = op.removeprefix(PREFIX)
    return f"torch.nn.functional.{name}" if hasattr(torch.nn.functional, name) else op


def function_of(op: str) -> Callable[..., Any] | None:
    name = op.removeprefix(PREFIX)
    function = getattr(torch.nn.functional, name, None) or getattr(torch, name, None)

    def quietly(*tensors: torch.Tensor, **keywords: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # leaving options out, to test their defaults, draws notices
            return function(*tensors, **required(op) | keywords)  # type: ignore[misc]

    return quietly if function and op.startswith(PREFIX) else None


def required(op: str) -> dict[str, None]:
    """The tensors that torch wants named even where there are none."""
    return {"running_mean": None, "running_var": None} if op == "torch.batch_norm" else {}
