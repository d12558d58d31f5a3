"""darknet's own functions on images."""

import ctypes
import tempfile
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.backends.darknet.builds import PJREDDIE
from conformance.backends.darknet.library import Library
from conformance.frameworks.darknet.ops.images import Letterbox
from conformance.spec import Call

_NETPBM_KINDS = {1: "P5", 3: "P6"}


class _Image(ctypes.Structure):
    _fields_ = (("w", ctypes.c_int), ("h", ctypes.c_int), ("c", ctypes.c_int), ("data", ctypes.c_void_p))


def load_image(library: Library, path: Path, channels: int) -> Array:
    return _taken(library, library.call("load_image", path, 0, 0, channels, returns=_Image))


def run_from_bytes(library: Library, call: Call) -> Outputs:
    (pixels,) = call.inputs
    _, height, width, channels = pixels.shape
    if channels not in _NETPBM_KINDS:
        raise NotImplementedError("darknet loads images of 1 or 3 channels")
    if channels == 1 and library.build is PJREDDIE:
        raise NotImplementedError("built with OpenCV, it swaps red and blue beyond the end of a grey image")
    images = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "image.pnm"
        for item in pixels:
            path.write_bytes(f"{_NETPBM_KINDS[channels]}\n{width} {height}\n255\n".encode() + item.tobytes())
            images.append(load_image(library, path, channels))
    return {"output": np.stack(images)}


def run_resizing(library: Library, call: Call) -> Outputs:
    """The ops are named after the functions."""
    x = np.ascontiguousarray(call.inputs[0])
    _, channels, rows, columns = x.shape
    height, width = call.keywords["height"], call.keywords["width"]
    is_letterbox = call.name == "letterbox_image"
    if (Letterbox.fit((rows, columns), (height, width)).height if is_letterbox else height) == 1:
        raise NotImplementedError("darknet reads out of bounds when it resizes to a height of 1")
    sources = [_Image(columns, rows, channels, item.ctypes.data) for item in x]
    # C++ takes the image by reference.
    by_reference = call.name in library.build.symbols
    given = (ctypes.c_void_p(ctypes.addressof(source)) if by_reference else source for source in sources)
    results = (library.call(call.name, source, width, height, returns=_Image) for source in given)
    return {"output": np.stack([_taken(library, result) for result in results])}


def _taken(library: Library, image: _Image) -> Array:
    floats = (ctypes.c_float * (image.c * image.h * image.w)).from_address(image.data)
    array = np.frombuffer(floats, np.float32).reshape(image.c, image.h, image.w).copy()
    library.call("free_image", image)
    return array
