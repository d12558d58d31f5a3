"""Values, text and tensors as Python source."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance.arrays import Array

_MOST_LISTED = 400
_PLAIN_TEXT = re.compile(r"[\w\s\[\]=,.+/#-]*", re.ASCII)


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    return ascii(value)


def text_literal(text: str) -> str:
    """Over several lines only if no character of it could mean anything to Python."""
    is_plain = _PLAIN_TEXT.fullmatch(text) and all(line.isprintable() for line in text.split("\n"))
    return f'"""\\\n{text}"""' if is_plain else ascii(text)


def tensor_lines(tensors: Mapping[str, Array]) -> list[str]:
    return [line for name, tensor in tensors.items() for line in _assignment(name, tensor)]


def _assignment(name: str, tensor: Array) -> list[str]:
    dtype = "ml_dtypes.bfloat16" if tensor.dtype.name == "bfloat16" else f"np.{tensor.dtype.name}"
    flat, shape = tensor.ravel(), tensor.shape
    bits = flat.view(f"u{tensor.itemsize}")
    places = np.flatnonzero(bits)
    if not places.size:
        return [f"{name} = np.zeros({shape}, {dtype})"]
    if not _has_nan_payload(flat):
        if (bits == bits[0]).all():
            return [f"{name} = np.full({shape}, {_number(flat[0])}, {dtype})"]
        if places.size <= min(flat.size // 4, _MOST_LISTED):
            return [
                f"{name} = np.zeros({shape}, {dtype})",
                f"{name}.flat[{places.tolist()}] = {_listed(flat[places])}",
            ]
        if flat.size <= _MOST_LISTED:
            reshaped = "" if tensor.ndim == 1 else f".reshape({shape})"
            return [f"{name} = np.array({_listed(flat)}, {dtype}){reshaped}"]
    return [f'{name} = np.frombuffer(bytearray.fromhex("{flat.tobytes().hex()}"), {dtype}).reshape({shape})']


def _has_nan_payload(flat: Array) -> bool:
    with np.errstate(invalid="ignore"):
        nans = flat[np.isnan(flat)]
    return bool(nans.size) and nans.tobytes() != np.full_like(nans, np.nan).tobytes()


def _listed(values: Array) -> str:
    return f"[{', '.join(map(_number, values))}]"


def _number(value: Any) -> str:
    if value.dtype.kind in "biu":
        return str(int(value))
    # The type's shortest digits, if they lead back to the same value.
    short = float(str(value))
    if value.dtype.type(short) != value:
        return literal(float(value))
    return str(value).removesuffix(".0") if math.isfinite(short) and str(value) != "-0.0" else literal(short)
