"""Correct implementations in other arithmetic: the torch backend's functions, with their kernels swapped."""

import contextlib
import functools

import numpy as np
import torch
from judging import rows_of
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from conformance.backends.torch import load
from conformance.bounds.profile import parse_profile
from conformance.workers.backend import BackendSpec

aten = torch.ops.aten
TORCH = load(BackendSpec("torch"))

# Lavin and Gray's matrices Aᵀ, G and Bᵀ, typed out so that they owe nothing to the bound's own.
WINOGRAD = {
    2: (
        [[1, 1, 1, 0], [0, 1, -1, -1]],
        [[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]],
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
    ),
    4: (
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
        np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
    ),
}


def _pair(value):
    return (value, value) if isinstance(value, int) else tuple(value)


def _winograd(tile, x, weights, groups):
    result, kernel, data = (torch.tensor(matrix, dtype=torch.float32) for matrix in WINOGRAD[tile])
    rows, columns = x.shape[2] - 2, x.shape[3] - 2
    x = functional.pad(x, (0, -columns % tile, 0, -rows % tile))
    tiles = x.unfold(2, tile + 2, tile).unfold(3, tile + 2, tile).unflatten(1, (groups, -1))
    kernels = (kernel @ weights @ kernel.T).unflatten(0, (groups, -1))
    products = torch.einsum("ngcyxij,gfcij->ngfyxij", data @ tiles @ data.T, kernels).flatten(1, 2)
    return (result @ products @ result.T).transpose(3, 4).flatten(4).flatten(2, 3)[..., :rows, :columns]


def _fourier(x, weights, groups):
    plane, size = x.shape[2:], weights.shape[-1]
    spectra = torch.fft.rfft2(x).unflatten(1, (groups, -1))
    kernels = torch.fft.rfft2(weights, plane).conj().unflatten(0, (groups, -1))
    sums = torch.fft.irfft2(torch.einsum("ngcyx,gfcyx->ngfyx", spectra, kernels).flatten(1, 2), plane)
    return sums[..., : plane[0] - size + 1, : plane[1] - size + 1]


def _nnpack(x, weights, groups):
    pairs = zip(x.chunk(groups, 1), weights.chunk(groups), strict=True)
    return torch.cat([torch._nnpack_spatial_convolution(*pair, None, 0) for pair in pairs], 1)


@contextlib.contextmanager
def _convolving_by(method, sizes):
    direct = functional.conv2d

    def conv2d(x, weights, bias=None, stride=1, padding=0, dilation=1, groups=1):
        if weights.shape[-1] not in sizes or {*_pair(stride), *_pair(dilation)} != {1} or bias is not None:
            return direct(x, weights, bias, stride, padding, dilation, groups)
        down, across = _pair(padding)
        return method(functional.pad(x, (across, across, down, down)), weights, groups)

    functional.conv2d = conv2d
    try:
        yield
    finally:
        functional.conv2d = direct


def to_tf32(x, carry=0x1000):
    narrow = ((x.contiguous().view(torch.int32) + carry) & ~0x1FFF).view(torch.float32)
    return torch.where(narrow.isfinite() & x.isfinite(), narrow, x)


def flushed(x):
    return torch.where(x.abs() < torch.finfo(torch.float32).tiny, x * 0, x)


def _on_singles(change, tree):
    return tree_map_only(torch.Tensor, lambda x: change(x) if x.dtype == torch.float32 else x, tree)


class NarrowProducts(TorchDispatchMode):
    """Tensor cores: only the operands of matrix products lose bits."""

    PRODUCTS = (aten.convolution, aten.convolution_backward, aten.mm, aten.bmm)

    def __init__(self, narrow):
        super().__init__()
        self.narrow = narrow

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if function.overloadpacket in self.PRODUCTS:
            count = 3 if function.overloadpacket == aten.convolution_backward else 2  # a bias is no operand
            arguments = (*_on_singles(self.narrow, arguments[:count]), *arguments[count:])
        return function(*arguments, **(keywords or {}))


class NarrowStorage(TorchDispatchMode):
    """Each operator works in float32, but reads and writes narrow tensors."""

    def __init__(self, narrow):
        super().__init__()
        self.narrow = narrow

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if function.is_view:
            return function(*arguments, **(keywords or {}))
        kept = int(function._schema.is_mutable)
        arguments = (*arguments[:kept], *_on_singles(self.narrow, arguments[kept:]))
        result = function(*arguments, **(keywords or {}))
        return _on_singles(lambda x: x.copy_(self.narrow(x)) if kept else self.narrow(x), result)


def _in_turn(x, weights, groups):
    """Add each tap's products onto a running sum."""
    size = weights.shape[-1]
    columns = functional.unfold(x, size).unflatten(1, (groups, 1, -1))
    taps = weights.flatten(1).unflatten(0, (groups, -1))
    products = columns * taps[..., None]
    total = functools.reduce(torch.add, products.unbind(3))
    return total.reshape(len(x), -1, x.shape[2] - size + 1, x.shape[3] - size + 1)


@contextlib.contextmanager
def _half_sums():
    with _convolving_by(_in_turn, range(1, 12)), NarrowStorage(lambda x: x.half().float()):
        yield


# By name: the profile that it is right under, and the context to run in.
EMULATIONS = {
    "float32": ("float32", contextlib.nullcontext),
    "sequential": ("float32", lambda: _convolving_by(_in_turn, range(1, 12))),
    "tf32": ("tf32", lambda: NarrowProducts(to_tf32)),
    "tf32-truncating": ("tf32", lambda: NarrowProducts(lambda x: to_tf32(x, carry=0))),
    "float16": ("float16", lambda: NarrowStorage(lambda x: x.half().float())),
    "float16-sums": ("float16-sums", _half_sums),
    "bfloat16": ("bfloat16", lambda: NarrowStorage(lambda x: x.bfloat16().float())),
    "ftz": ("ftz", lambda: NarrowStorage(flushed)),
    "winograd2": ("winograd2", lambda: _convolving_by(functools.partial(_winograd, 2), [3])),
    "winograd4": ("winograd4", lambda: _convolving_by(functools.partial(_winograd, 4), [3])),
    "nnpack": ("winograd", lambda: _convolving_by(_nnpack, [3])),
    "fft": ("fft", lambda: _convolving_by(_fourier, range(2, 12))),
}


def emulate(name, call):
    with EMULATIONS[name][1]():
        return TORCH.run(call)


def rows_under(profile, case, call, outputs):
    return list(rows_of(call, outputs, parse_profile(profile), case.id).values())
