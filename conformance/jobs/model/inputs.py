"""`--input`: an array, or an image prepared as darknet prepares it."""

import math
from pathlib import Path

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import open_regular
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.graph import check_runnable
from conformance.frameworks.darknet.images import image_input
from conformance.graph.layout import misfit
from conformance.npy import DAMAGE, read_header


def read_input(path: Path, network: Network) -> Array:
    return _read_array(path, network) if path.suffix.lower() == ".npy" else image_input(path, network)


def _read_array(path: Path, network: Network) -> Array:
    with open_regular(path) as file:
        try:
            shape, fortran_order, dtype = read_header(file)
            if dtype.hasobject or math.prod(shape) * dtype.itemsize > path.stat().st_size - file.tell():
                raise ValueError(f"it does not hold the {dtype} {list(shape)} that it claims")
            if not math.prod(shape) * dtype.itemsize:
                raise ValueError("it is empty")
            stored = np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran_order else "C")
        except DAMAGE as error:
            raise InputError(f"{path}: not a .npy file of numbers: {error}") from error
    if stored.dtype.kind != "f":
        hint = "; darknet divides an image's bytes by 255" if stored.dtype == np.uint8 else ""
        raise InputError(f"{path}: holds {stored.dtype}, not float32{hint}")
    is_one_item = stored.ndim < 2 or (stored.ndim == 3 and stored.size == network.inputs)
    batch = 1 if is_one_item else len(stored)
    shape = (batch, *network.input_shape)
    if problem := misfit(stored.shape, shape):
        resizable = stored.ndim == len(shape) == 4 and stored.shape[1] == shape[1]
        hint = f"; --size {stored.shape[3]}x{stored.shape[2]} resizes the network" if resizable else ""
        raise InputError(f"{path}: {problem}{hint}")
    if batch % network.time_steps:
        raise InputError(
            f"{path}: its first axis, {batch}, is no multiple of the cfg's time_steps={network.time_steps}"
        )
    check_runnable(network, batch)
    try:
        with np.errstate(all="ignore", over="raise"):
            return np.array(stored, np.float32, order="C").reshape(shape)
    except FloatingPointError as error:
        raise InputError(f"{path}: holds {stored.dtype} values beyond the range of float32") from error
