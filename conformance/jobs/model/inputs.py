"""`--input`: arrays, and images prepared as darknet prepares them, one file at a time."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import open_regular
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.graph import check_runnable
from conformance.frameworks.darknet.images import SUFFIXES, image_input, read_pixels
from conformance.graph.layout import misfit
from conformance.npy import DAMAGE, read_header
from conformance.wording import natural_order

_THUMBNAIL = (480, 480)


@dataclass(frozen=True)
class Item:
    """One image, or one item of an array."""

    name: str
    path: Path | None = None  # none if it is seeded

    @property
    def is_image(self) -> bool:
        return self.path is not None and not _is_array(self.path)

    def pixels(self, network: Network) -> Array | None:
        return read_pixels(self.path, network) if self.path and self.is_image else None


@dataclass(frozen=True, eq=False)
class Sample:
    """A batch for one run of a network."""

    x: Array
    items: Sequence[Item]  # fewer than the batch if that was filled up with repeats

    @classmethod
    def of(cls, x: Array, name: str, path: Path | None = None) -> "Sample":
        return cls(x, [Item(name + f"[{index}]" * (len(x) > 1), path) for index in range(len(x))])

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(item.path for item in self.items if item.path))

    def in_batches_of(self, batch: int) -> Iterator["Sample"]:
        for start in range(0, len(self.x), batch):
            x = np.resize(self.x[start : start + batch], (batch, *self.x.shape[1:]))
            yield replace(self, x=x, items=self.items[start : start + batch])


def input_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for its images, or failing those its .npy files, in the order of their names."""
    files = []
    for path in paths:
        found = [path]
        if path.is_dir():
            # Editors and macOS leave hidden namesakes beside a file.
            inside = sorted(
                (one for one in path.glob("[!.]*") if not one.is_dir()),
                key=lambda one: natural_order(one.name),
            )
            found = [one for one in inside if one.suffix.lower() in SUFFIXES] or list(
                filter(_is_array, inside)
            )
        if not found:
            raise InputError(f"{path}: holds no image and no .npy file")
        files += found
    return files


def read_samples(files: Iterable[Path], network: Network) -> Iterator[Sample]:
    return (Sample.of(read_input(path, network), path.name, path) for path in files)


def one_batch(samples: Iterable[Sample], network: Network) -> Sample:
    parts, items = [], list[Item]()
    for sample in samples:
        parts.append(sample.x)
        items += sample.items
        check_runnable(network, len(items))
    if len(parts) > 1 and network.time_steps > 1:
        raise InputError("a dump of a recurrent network is for one --input, which may hold a batch")
    return Sample(np.concatenate(parts), items)


def thumbnail(planes: Array) -> bytes:
    """A small JPEG of [channels, height, width], in bytes or from 0 to 1."""
    planes = planes[: 3 if len(planes) >= 3 else 1]
    pixels = planes if planes.dtype == np.uint8 else (np.nan_to_num(planes).clip(0, 1) * 255).astype(np.uint8)
    image = Image.fromarray(
        np.ascontiguousarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    )
    image.thumbnail(_THUMBNAIL)
    image.save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def _is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def read_input(path: Path, network: Network) -> Array:
    return _read_array(path, network) if _is_array(path) else image_input(path, network)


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
