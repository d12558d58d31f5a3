"""Users' tensors by name: an .npz, or a folder of .npy files. Each is read only when it is asked for."""

import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import open_regular
from conformance.frameworks.onnx.tensors import MAX_ELEMENTS
from conformance.npy import DAMAGE, Header, open_member, read_header
from conformance.wording import quote


@dataclass(frozen=True, eq=False)
class NamedTensors(Mapping[str, Array]):
    path: Path
    members: Mapping[str, str]  # each tensor's file, in the archive or the folder
    archive: zipfile.ZipFile | None = None

    def __getitem__(self, name: str) -> Array:
        self.header(name)
        with self._opened(name) as file:
            stored = npy.read_array(file, allow_pickle=False)
        if stored.dtype.kind == "V":  # NumPy saves a bfloat16 as two bare bytes
            import ml_dtypes

            return stored.view(ml_dtypes.bfloat16)
        return np.asarray(stored, stored.dtype.newbyteorder("="), order="C")

    def __contains__(self, name: object) -> bool:
        return name in self.members

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def header(self, name: str) -> Header:
        with self._opened(name) as file:
            header = read_header(file)
        dtype = header.dtype
        if not ((dtype.kind in "biuf" and dtype.itemsize <= 8) or dtype == np.dtype("V2")):
            raise InputError(f"{self.path}: {quote(name)} has the type {dtype}, which is no plain number")
        if math.prod(filter(None, header.shape)) > MAX_ELEMENTS:
            raise InputError(f"{self.path}: {quote(name)} is past the limit of {MAX_ELEMENTS:,} elements")
        return header

    @contextmanager
    def _opened(self, name: str) -> Iterator[IO[bytes]]:
        member = self.members[name]
        with (
            _readable(self.path),
            open_member(self.archive, member) if self.archive else open_regular(self.path / member) as file,
        ):
            yield file


@contextmanager
def open_tensors(path: Path) -> Iterator[NamedTensors]:
    """A lone .npy file has the name ""."""
    if path.is_dir():
        files = (one.relative_to(path).as_posix() for one in sorted(path.rglob("*.npy")))
        yield NamedTensors(path, {file.removesuffix(".npy"): file for file in files})
    elif path.suffix.lower() == ".npy":
        yield NamedTensors(path, {"": ""})
    else:
        with open_regular(path) as file:
            with _readable(path):
                archive = zipfile.ZipFile(file)
            yield NamedTensors(path, {one.removesuffix(".npy"): one for one in archive.namelist()}, archive)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError):
        raise
    except DAMAGE as error:
        raise InputError(f"{path}: not readable as NumPy's .npz or .npy: {error}") from error
