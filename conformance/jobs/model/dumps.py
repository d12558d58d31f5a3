"""Dumps: `.npz` files with a layer's output under each of the keys "0", "1", …"""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import open_regular, replacing
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.graph import place_of
from conformance.frameworks.darknet.run_network import layer_index
from conformance.graph.layout import misfit
from conformance.npy import DAMAGE, open_member, read_header
from conformance.wording import quote

_MARK = b"the reference's outputs, written by conformance"


@dataclass(frozen=True, eq=False)
class Dump(Mapping[str, Array]):
    """A layer is read only when it is asked for."""

    path: Path
    members: Mapping[str, tuple[str, tuple[int, ...]]]  # each layer's name in the archive, and its shape

    def __getitem__(self, index: str) -> Array:
        name, shape = self.members[index]
        with _opened(self.path) as archive, archive.open(name) as member:
            stored = npy.read_array(member, allow_pickle=False)
        return np.ascontiguousarray(stored, stored.dtype.newbyteorder("=")).reshape(shape)

    def __contains__(self, index: object) -> bool:
        return index in self.members

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)


def is_numbered(path: Path, network: Network, batch: int) -> bool:
    """Whether its keys are meant as the layers' indices. An exporter's names may be numbers too."""
    with _opened(path) as archive:
        keys = {name: name.removesuffix(".npy") for name in archive.namelist()}
        indices = {
            name: index for name, key in keys.items() if (index := layer_index(key, network)) is not None
        }
        if len(indices) == len(keys):
            return True
        if not indices or not all(key.isdecimal() for key in keys.values()):
            return False
        for name, index in indices.items():
            with open_member(archive, name) as member:
                if misfit(read_header(member).shape, (batch, *network.layers[index].result_shape)):
                    return False
    return True


def open_dump(path: Path, network: Network, batch: int) -> Dump:
    """Checks every header against the network, so that no array is larger than its layer."""
    members: dict[str, tuple[str, tuple[int, ...]]] = {}
    with _opened(path) as archive:
        for name in archive.namelist():
            key = name.removesuffix(".npy")
            if (index := layer_index(key, network)) is None:
                last = len(network.layers) - 1
                raise InputError(f'{path}: the key {quote(key)} is not a layer\'s index, "0" to "{last}"')
            with open_member(archive, name) as member:
                stored_shape, _, dtype = read_header(member)
            layer = network.layers[index]
            shape = (batch, *layer.result_shape)
            if problem := type_misfit(dtype) or misfit(stored_shape, shape):
                raise InputError(
                    f"{path}: {place_of(layer)} {problem}{_hint(stored_shape, shape, bool(members))}"
                )
            members[str(index)] = (name, shape)
    if not members:
        raise InputError(f"{path}: holds no layer")
    return Dump(path, members)


def _hint(stored: tuple[int, ...], wanted: tuple[int, ...], others_fit: bool) -> str:
    if not others_fit and stored[1:] == wanted[1:]:
        return "; give the --input that it was made from, with one image for each item of its batch"
    if others_fit or not len(stored) == len(wanted) == 4 or stored[1] != wanted[1] or stored == wanted:
        return ""
    return "; give the --input that it was made from" + (
        ", and its --size" if stored[2:] != wanted[2:] else ""
    )


def type_misfit(dtype: np.dtype[np.generic]) -> str:
    is_float = dtype.kind == "f" and dtype.itemsize <= 8
    return "" if is_float else f"has the type {dtype}, not float16, float32 or float64"


def is_our_dump(path: Path) -> bool:
    with suppress(InputError), _opened(path) as archive:
        return archive.comment == _MARK
    return False


def write_dump(path: Path, outputs: Iterable[tuple[str, Array]]) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = _MARK
        for key, output in outputs:
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, output, allow_pickle=False)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    with readable(path), open_regular(path) as file, zipfile.ZipFile(file) as archive:
        yield archive


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{path}: not a readable .npz file: {error}") from error
