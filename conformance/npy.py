"""Reading the headers of users' `.npy` and `.npz` files, before anything is allocated for their data."""

import io
import warnings
import zipfile
import zlib
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

_MAX_HEADER_BYTES = 10_000  # NumPy's own limit, which it applies only after reading them all
# What zipfile and NumPy's header parser raise between them for a damaged, encrypted or foreign file.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    TokenError,
    SyntaxError,
    TypeError,
    IndexError,
)


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # zipfile unpacks the other methods without a bound on memory.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed in a way that NumPy does not write")
    return archive.open(name)


def read_header(file: IO[bytes]) -> Header:
    is_first_format = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_format else npy.read_array_header_2_0
    field = file.read(2 if is_first_format else 4)
    if (length := int.from_bytes(field, "little")) > _MAX_HEADER_BYTES:
        raise ValueError(f"its header claims {length:,} bytes")
    with warnings.catch_warnings(action="ignore"):
        header = Header(*read(io.BytesIO(field + file.read(length))))
    if any(size < 0 or isinstance(size, bool) for size in header.shape):
        raise ValueError(f"it claims the shape {header.shape}")
    return header
