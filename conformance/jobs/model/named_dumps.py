"""Dumps under the port's own names: an .npz with any keys, or .npy or raw float32 files."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from numpy.lib import format as npy

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import open_regular
from conformance.frameworks.darknet.graph import MAX_LAYER_VALUES
from conformance.frameworks.darknet.images import SUFFIXES
from conformance.graph.capture import Capture
from conformance.graph.layout import Dims
from conformance.jobs.model.dumps import readable
from conformance.npy import DAMAGE, open_member, read_header
from conformance.wording import natural_order, quote

_Tensor = tuple[Dims, np.dtype[np.generic], Callable[[], Array]]
Result = TypeVar("Result")

MAX_TENSORS = 20_000
RAW_SUFFIXES = (".bin", ".raw", ".f32", ".dat")
_NO_TENSORS = (
    *SUFFIXES,
    ".txt",
    ".db",
    ".ini",
    ".md",
    ".log",
    ".json",
    ".csv",
    ".html",
    ".xml",
    ".yaml",
    ".py",
    ".cfg",
    ".weights",
    ".onnx",
    ".npz",
)


def is_loose(path: Path) -> bool:
    """Whether it is a tensor's file, or a folder of them."""
    return path.is_dir() or path.suffix.lower() in (".npy", *RAW_SUFFIXES)


@contextmanager
def open_named_dump(path: Path) -> Iterator[Capture]:
    """Checks every header, and reads a tensor only when it is asked for."""
    if is_loose(path):
        yield _capture(path, _in_files(_listed(path) if path.is_dir() else [path]))
        return
    with ExitStack() as stack:
        with readable(path):
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(open_regular(path))))
            found = _in_archive(path, archive)
        yield _capture(path, found)


def _capture(path: Path, found: Mapping[str, _Tensor]) -> Capture:
    if not found:
        raise InputError(f"{path}: holds no .npy file and no raw float32 file")
    if len(found) > MAX_TENSORS:
        raise InputError(f"{path}: past the limit of {MAX_TENSORS:,} tensors")
    is_half = 2 * sum(dtype == np.float16 for _, dtype, _ in found.values()) > len(found)
    shapes = {name: shape for name, (shape, _, _) in found.items()}
    return Capture(
        shapes, lambda name: _native(found[name][2]()), arithmetic="float16" if is_half else "float32"
    )


def _in_archive(path: Path, archive: zipfile.ZipFile) -> dict[str, _Tensor]:
    def read(name: str) -> Array:
        with readable(path), archive.open(name) as member:
            return npy.read_array(member, allow_pickle=False)

    found: dict[str, _Tensor] = {}
    for name in archive.namelist()[: MAX_TENSORS + 1]:
        key = name.removesuffix(".npy")
        with open_member(archive, name) as member:
            found[key] = *_header(f"{path}: the key {quote(key)}", member), partial(read, name)
    return found


def _listed(folder: Path) -> list[Path]:
    files = (one for one in folder.glob("[!.]*") if one.is_file() and one.suffix.lower() not in _NO_TENSORS)
    return sorted(files, key=lambda one: natural_order(one.name))[: MAX_TENSORS + 1]


def _in_files(files: Sequence[Path]) -> dict[str, _Tensor]:
    found: dict[str, _Tensor] = {}
    for path in files:
        count, rest = divmod(path.stat().st_size, 4)
        if path.suffix.lower() == ".npy":
            found[path.name] = *_npy(path, partial(_header, f"{path}:")), partial(_npy, path, npy.read_array)
        elif not rest:
            _check_size(f"{path}:", (count,))
            found[path.name] = (count,), np.dtype(np.float32), partial(np.fromfile, path, "<f4")
        elif path.suffix.lower() in RAW_SUFFIXES:
            raise InputError(
                f"{path}: its {path.stat().st_size:,} bytes are no whole number of float32 values"
            )
    return found


def _npy(path: Path, read: Callable[[IO[bytes]], Result]) -> Result:
    with open_regular(path) as file:
        try:
            return read(file)
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{path}: not a .npy file of numbers: {error}") from error


def _header(what: str, file: IO[bytes]) -> tuple[Dims, np.dtype[np.generic]]:
    shape, _, dtype = read_header(file)
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise InputError(f"{what} has the type {dtype}, which is no real number")
    _check_size(what, shape)
    return shape, dtype.newbyteorder("=")


def _check_size(what: str, shape: Dims) -> None:
    if math.prod(shape) > MAX_LAYER_VALUES:
        raise InputError(f"{what} has {math.prod(shape):,} values; the limit is {MAX_LAYER_VALUES:,}")


def _native(stored: Array) -> Array:
    return np.asarray(stored, stored.dtype.newbyteorder("="), order="C")
