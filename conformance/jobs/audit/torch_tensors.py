"""The tensors of a PyTorch checkpoint, which is loaded without running any code from it."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from conformance.errors import InputError
from conformance.jobs.audit.tensor import Place, Tensor, place_of

_PIECE_VALUES = 1 << 18
_LONGEST_KEY = 1000


def torch_tensors(path: Path) -> Iterator[Tensor]:
    pending: list[tuple[str, Any, bool]] = [("", _load(path), False)]
    seen = set()  # a container may hold itself
    while pending:
        key, value, is_optimizer = pending.pop()
        if isinstance(value, torch.Tensor):
            place = place_of(key or path.stem)
            yield Tensor(place, None) if is_optimizer else _read(place, value)
        elif isinstance(value, Mapping | list | tuple | set) and id(value) not in seen:
            seen.add(id(value))
            items = dict(value.items() if isinstance(value, Mapping) else enumerate(value))
            is_optimizer |= {"state", "param_groups"} <= items.keys()
            prefix = f"{key[-_LONGEST_KEY:]}." if key else ""
            pending += [(f"{prefix}{name}", item, is_optimizer) for name, item in reversed(items.items())]


def _load(path: Path) -> Any:
    if torch.__version__ < "2.6":  # its own class compares as versions do
        raise InputError(f"{path}: before 2.6, torch can be made to run code from a checkpoint; upgrade it")
    try:
        with warnings.catch_warnings(action="ignore"), torch.sparse.check_sparse_tensor_invariants():
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # a damaged pickle can raise anything
        if code := re.search(r"GLOBAL \S+|TorchScript", str(error)):
            raise InputError(
                f"{path}: holds more than tensors ({code[0].removeprefix('GLOBAL ')}), and loading that "
                "would run code from the file; save the model's state_dict() and audit that"
            ) from error
        hint = "; darknet weights need --cfg" * (path.suffix.lower() == ".bin")
        raise InputError(f"{path}: truncated or not a PyTorch checkpoint{hint}") from error


def _read(place: Place, tensor: torch.Tensor) -> Tensor:
    if not tensor.is_floating_point() and not tensor.is_complex():
        return Tensor(place, None)
    wide = torch.float64 if tensor.dtype in (torch.float64, torch.complex128) else torch.float32
    try:
        values = tensor.detach()
        if values.layout != torch.strided:
            values = values.to_sparse_coo().coalesce().values()
        # An expanded tensor may claim any size, and repeats its values.
        values = values[tuple(slice(None if stride else 1) for stride in values.stride())]
        if values.nbytes > values.untyped_storage().nbytes():
            return Tensor(place, None, "overlapping strides")
        flat = (torch.view_as_real(values.resolve_conj()) if values.is_complex() else values).reshape(-1)
        flat[:1].to(wide).numpy(force=True)
    except (RuntimeError, TypeError):  # a packed type, or a tensor without data
        return Tensor(place, None, "no data" if tensor.is_meta else str(tensor.dtype))
    return Tensor(place, (piece.to(wide).numpy(force=True) for piece in flat.split(_PIECE_VALUES)))
