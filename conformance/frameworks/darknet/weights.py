"""darknet's .weights file: a header, then each layer's tensors as little-endian float32, with no names."""

import bisect
import codecs
import io
import itertools
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance.errors import InputError
from conformance.files import open_regular, replacing
from conformance.frameworks.darknet.cfg.class_counts import fitting_classes
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.cfg.network import Layer, Network, Tensor

Arrays = dict[str, NDArray[np.float32]]

MAX_UNLOADED_VALUES = 1 << 28  # parameters that the cfg keeps out of the file, whose size cannot bound them

_FLOAT = np.dtype("<f4")
_VERSION = struct.Struct("<3i")
_MATRIX_LAYERS = ("connected", "rnn", "gru", "lstm")
_STAND_IN_BYTES = 64
_STAND_INS = {
    (b"version https://git-lfs",): "a Git LFS pointer, not the weights; `git lfs pull` fetches them",
    (b"<!doctype html", b"<html"): "a web page, not the weights; download the file itself",
}


@dataclass(frozen=True)
class Header:
    major: int = 0
    minor: int = 2
    revision: int = 0
    seen: int = 0  # images seen in training

    @property
    def transposed(self) -> bool:
        """Whether connected layers store [inputs, outputs]."""
        return max(self.major, self.minor) > 1000


CURRENT_HEADER = Header()


def read_header(path: Path | str, network: Network) -> Header:
    with open_regular(Path(path)) as file:
        return _read_header(file, network)


def refuse_stand_in(file: BinaryIO) -> None:
    """Name what a checkout or a download leaves in place of a large file. It rewinds the file."""
    start = file.read(_STAND_IN_BYTES).removeprefix(codecs.BOM_UTF8).lstrip().lower()
    file.seek(0)
    for marks, cause in _STAND_INS.items():
        if start.startswith(marks):
            raise InputError(f"{file.name}: {cause}")


def layers_held(path: Path, network: Network) -> int:
    """All of them; or, for a backbone that ends between two layers, those before the first that it lacks."""
    with open_regular(path) as file:
        _read_header(file, network)
        held = (os.fstat(file.fileno()).st_size - file.tell()) / _FLOAT.itemsize
    ends = list(itertools.accumulate(_count(layer.tensors) for layer in network.layers))
    if held in ends and 0 < held < ends[-1] and not fitting_classes(network, int(held) - ends[-1]):
        return bisect.bisect_right(ends, held)
    return len(ends)


def iter_tensors(path: Path | str, network: Network) -> Iterator[tuple[Layer, str, NDArray[np.float32]]]:
    """Each record of the file in turn, in its natural shape. The file's size is checked before the first."""
    with open_regular(Path(path)) as file:
        header = _read_header(file, network)
        _check_size(file, network)
        for layer in network.layers:
            for tensor in layer.tensors:
                values = np.fromfile(file, _FLOAT, tensor.size)
                if _is_transposed(layer, tensor, header):
                    values = values.reshape(-1, tensor.shape[0]).T
                yield layer, tensor.name, values.reshape(tensor.shape)


def read_weights(path: Path | str, network: Network) -> list[Arrays]:
    """For each layer, an array for each of its `parameters`.

    What the cfg keeps out of the file is as darknet initialises it, but 0 where that is random.
    """
    unloaded = sum(_count(layer.parameters) - _count(layer.tensors) for layer in _owners(network))
    if unloaded > MAX_UNLOADED_VALUES:
        raise InputError(f"the cfg leaves {unloaded:,} values unloaded; the limit is {MAX_UNLOADED_VALUES:,}")
    weights: list[Arrays] = [{} for _ in network.layers]
    for layer, name, values in iter_tensors(path, network):
        weights[layer.index][name] = np.ascontiguousarray(values)
    for layer in network.layers:
        loaded = weights[layer.index if layer.share_index is None else layer.share_index]
        weights[layer.index] = {
            tensor.name: _completed(layer, tensor, loaded.get(tensor.name)) for tensor in layer.parameters
        }
    return weights


def write_weights(
    path: Path | str,
    network: Network,
    weights: Sequence[Mapping[str, ArrayLike]],
    header: Header = CURRENT_HEADER,
) -> None:
    """Write the file that darknet would load as `weights`, which has an array for each layer's parameters."""
    with replacing(Path(path)) as partial, partial.open("wb") as file:
        _write(file, network, weights, header)


def weights_bytes(
    network: Network, weights: Sequence[Mapping[str, ArrayLike]], header: Header = CURRENT_HEADER
) -> bytes:
    buffer = io.BytesIO()
    _write(buffer, network, weights, header)
    return buffer.getvalue()


def _seen_format(header: Header, network: Network) -> struct.Struct:
    is_old = FORKS[network.dialect].old_header_above_1000 and max(header.major, header.minor) >= 1000
    return struct.Struct("<Q" if 10 * header.major + header.minor >= 2 and not is_old else "<I")


def _read_header(file: BinaryIO, network: Network) -> Header:
    refuse_stand_in(file)
    try:
        major, minor, revision = _VERSION.unpack(file.read(_VERSION.size))
        seen_format = _seen_format(Header(major, minor), network)
        (seen,) = seen_format.unpack(file.read(seen_format.size))
    except struct.error:
        raise InputError(f"{file.name}: too short: its {file.tell()} bytes end inside the header") from None
    return Header(major, minor, revision, seen)


def _check_size(file: BinaryIO, network: Network) -> None:
    actual = os.fstat(file.fileno()).st_size
    expected = file.tell() + _FLOAT.itemsize * sum(_count(layer.tensors) for layer in network.layers)
    sizes = f"it has {actual} bytes and the cfg, read as {network.dialect}, needs {expected}"
    surplus, odd_bytes = divmod(actual - expected, _FLOAT.itemsize)
    if surplus and not odd_bytes and (advice := fitting_classes(network, surplus)):
        raise InputError(f"{file.name}: too {'long' if surplus > 0 else 'short'}: {sizes}; {advice}")
    end, last = file.tell(), "the header"
    for layer in network.layers:
        for tensor in layer.tensors:
            last = f"layer {layer.index} ([{layer.type}], line {layer.line})"
            end += _FLOAT.itemsize * tensor.size
            if end > actual:
                raise InputError(f"{file.name}: too short: {sizes}; it ends in the {tensor.name} of {last}")
    if actual > expected:
        raise InputError(f"{file.name}: too long: {sizes}; {actual - expected} bytes are left after {last}")


def _count(tensors: Sequence[Tensor]) -> int:
    return sum(tensor.size for tensor in tensors)


def _owners(network: Network) -> Iterator[Layer]:
    return (layer for layer in network.layers if layer.share_index is None)


def _is_transposed(layer: Layer, tensor: Tensor, header: Header) -> bool:
    is_old_matrix = header.transposed and layer.type in _MATRIX_LAYERS
    return tensor.name.endswith("weights") and (layer.flipped or is_old_matrix)


def _completed(layer: Layer, tensor: Tensor, loaded: NDArray[np.float32] | None) -> NDArray[np.float32]:
    if loaded is not None and loaded.shape == tensor.shape:
        return loaded
    starts_at_one = tensor.name.endswith("scales") or layer.type == "shortcut"
    values = np.full(tensor.size, starts_at_one, np.float32)
    if loaded is not None:
        values[: loaded.size] = loaded.ravel()
    return values.reshape(tensor.shape)


def _write(
    file: BinaryIO, network: Network, weights: Sequence[Mapping[str, ArrayLike]], header: Header
) -> None:
    if len(weights) != len(network.layers):
        raise InputError(f"weights for {len(weights)} layers, but the network has {len(network.layers)}")
    file.write(_VERSION.pack(header.major, header.minor, header.revision))
    file.write(_seen_format(header, network).pack(header.seen))
    for layer, arrays in zip(network.layers, weights, strict=True):
        shapes = dict(layer.parameters)
        for tensor in layer.tensors:
            if tensor.name not in arrays or np.shape(arrays[tensor.name]) != shapes[tensor.name]:
                raise InputError(f"layer {layer.index} needs {tensor.name} of shape {shapes[tensor.name]}")
            values = np.asarray(arrays[tensor.name], _FLOAT).ravel()[: tensor.size]
            if _is_transposed(layer, tensor, header):
                values = values.reshape(tensor.shape[0], -1).T
            file.write(values.tobytes())
