"""An image file as the input that darknet's detector makes of it."""

import io
import logging
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.files import read_limited
from conformance.frameworks.darknet.cfg.network import Network
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops.images import LETTERBOX_GREY, Letterbox

MAX_PIXELS = 64_000_000
MAX_IMAGE_BYTES = 256 << 20
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "PSD", "TGA")  # TGA has no signature
SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".ppm",
    ".pgm",
    ".tif",
    ".tiff",
    ".webp",
    ".gif",
    ".psd",
    ".tga",
)
_BITS_PER_SAMPLE, _SAMPLE_FORMAT, _SIGNED = 258, 339, 2  # two TIFF tags, and a value of the second
_OTHERWISE = "give the network's input as a .npy"
_MODES = {1: "L", 3: "RGB"}

# Pillow logs some damage as well as raising, which would print a second line.
logging.getLogger("PIL").addHandler(logging.NullHandler())


def image_input(path: Path, network: Network) -> Array:
    """float32 [1, channels, height, width]."""
    pixels, (_, height, width) = read_pixels(path, network), network.shape
    if not letterboxes(network):
        return resized(pixels, height, width)[None]
    box = Letterbox.fit(pixels.shape[1:], (height, width))
    return box.padded(resized(pixels, box.height, box.width), (height, width), LETTERBOX_GREY)[None]


def letterboxes(network: Network) -> bool:
    return network.letter_box or not DIALECTS[network.dialect].stretches_images


def read_pixels(path: Path, network: Network) -> Array:
    if (channels := network.shape[0]) not in _MODES:
        raise InputError(f"{path}: an image needs a network of 1 or 3 channels, and this has {channels}")
    if network.time_steps > 1:
        raise InputError(f"{path}: one image cannot fill time_steps={network.time_steps}; give a .npy")
    return _read(path, _MODES[channels])


def stretched_image(path: Path, channels: int, height: int, width: int) -> Array:
    """float32 [channels, height, width], from 0 to 1."""
    return resized(_read(path, _MODES[channels]), height, width)


def _read(path: Path, mode: str) -> Array:
    """[channels, height, width], upright, with any alpha dropped: uint8, or float32 from 0 to 1."""
    too_large = InputError(f"{path}: larger than the limit of {MAX_PIXELS:,} pixels")
    # From memory, because reading a file reserves whatever length a damaged chunk claims.
    with io.BytesIO(read_limited(path, MAX_IMAGE_BYTES)) as file, warnings.catch_warnings(action="ignore"):
        try:
            opened = Image.open(file, formats=_FORMATS)
            if opened.width * opened.height <= MAX_PIXELS:
                return np.atleast_3d(_pixels(opened, mode)).transpose(2, 0, 1)
        except InputError as error:
            raise InputError(f"{path}: {error}; {_OTHERWISE}") from error
        except Image.DecompressionBombError as error:
            raise too_large from error
        except UnidentifiedImageError as error:
            formats = f"{', '.join(_FORMATS)}, with floats for grey only"
            raise InputError(f"{path}: not an image in one of {formats}; {_OTHERWISE}") from error
        except (OSError, OverflowError, SyntaxError, ValueError) as error:
            raise InputError(f"{path}: a damaged image: {error}") from error
    raise too_large


def _pixels(opened: Image.Image, mode: str) -> Array:
    tags = getattr(opened, "tag_v2", {})
    bits = tags.get(_BITS_PER_SAMPLE, (16,))[0]
    if _SIGNED in tags.get(_SAMPLE_FORMAT, ()) or (opened.mode == "I" and bits > 16):
        raise InputError("its pixels are signed or 32-bit integers, which have no agreed white")
    image = ImageOps.exif_transpose(opened) or opened
    if not image.mode.startswith(("I", "F")):
        return np.asarray((image.convert("RGB") if image.mode == "LAB" else image).convert(mode))
    # Pillow's own conversion would clip these greys to the whole numbers from 0 to 255.
    grey = np.asarray(image)
    if image.mode == "F":
        if not 0 <= grey.min() <= grey.max() <= 1:
            raise InputError(f"its pixels are floats from {grey.min():g} to {grey.max():g}, not from 0 to 1")
    elif 0 < grey.max() < 1 << (bits - 8):
        raise InputError(f"the top 8 of its {bits} bits, which darknet keeps, are zero in every pixel")
    else:
        grey = (grey >> (bits - 8)).astype(np.uint8)
    return np.broadcast_to(grey[..., None], (*grey.shape, len(mode)))


def resized(pixels: Array, height: int, width: int) -> Array:
    """darknet's float32 steps, rounding for rounding.

    The float64 reference would not do: on a photo the rounding of the positions moves pixels by more
    than the first layer's bound, and a dump that darknet made of the same file would fail there.
    """
    rows, columns = pixels.shape[1:]
    top, down = _taps(rows, height)
    left, across = _taps(columns, width)
    left[-1:], across[-1:] = columns - 1, 0
    white = np.float32(255 if pixels.dtype == np.uint8 else 1)

    def narrowed(row: Array) -> Array:
        low, high = (
            pixels[:, row[:, None], column] / white for column in (left, np.minimum(left + 1, columns - 1))
        )
        return np.asarray((1 - across) * low + across * high)

    result = (1 - down)[:, None] * narrowed(top)
    result[:, :-1] += down[:-1, None] * narrowed(np.minimum(top[:-1] + 1, rows - 1))
    return np.asarray(result)


def _taps(length: int, count: int) -> tuple[Array, Array]:
    position = np.arange(count, dtype=np.float32) * np.float32((length - 1) / max(count - 1, 1))
    return position.astype(np.int64), position - np.floor(position)
