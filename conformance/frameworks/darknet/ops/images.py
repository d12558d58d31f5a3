"""What darknet does to an image before the first layer: bytes to floats, resizing and letterboxing."""

from dataclasses import dataclass, replace

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, Expected, OneOf, where
from conformance.bounds.blocks import by_channel_blocks
from conformance.bounds.profile import SINGLE
from conformance.frameworks.darknet.designs.detectors import IMAGE_FROM_BYTES, LETTERBOX_IMAGE, RESIZE_IMAGE
from conformance.frameworks.darknet.ops import darknet_op
from conformance.primitives.resampling import Filter, Samples, resample
from conformance.spec import Draw, Nchw, Pattern, Size

LETTERBOX_GREY = 0.5
# A position's error, in roundings of the axis's length: a quotient by approximate reciprocal (6), the
# product with the index, and the three steps of going through coordinates from −1 to 1.
_POSITION_ROUNDINGS = 10


@dataclass(frozen=True)
class Letterbox:
    """The size and place of an image inside the network's input."""

    height: int
    width: int
    top: int
    left: int

    @classmethod
    def fit(cls, image: tuple[int, ...], frame: tuple[int, int]) -> "Letterbox":
        (image_height, image_width), (height, width) = image, frame
        if np.float32(width / image_width) < np.float32(height / image_height):
            height = image_height * width // image_width
        else:
            width = image_width * height // image_height
        return cls(height, width, (frame[0] - height) // 2, (frame[1] - width) // 2)

    def padded(self, image: Array, frame: tuple[int, int], fill: float) -> Array:
        canvas = np.full((*image.shape[:-2], *frame), fill, image.dtype)
        canvas[..., self.top : self.top + self.height, self.left : self.left + self.width] = image
        return canvas


def _draw_bytes(draw: Draw, *, shape: Nchw) -> dict[str, Array]:
    return {"pixels": draw.choice(draw.bits(shape).shape, np.arange(256, dtype=np.uint8))}


def _draw(
    draw: Draw, *, shape: Nchw, values: Pattern = "positive", height: int, width: int
) -> dict[str, Array]:
    x = draw.values(values, shape)
    draw.bits([*shape[:2], max(height, shape[2]), width])  # refuses a result past the limit of size
    return {"x": x}


@darknet_op(draw=_draw_bytes, design=IMAGE_FROM_BYTES)
def image_from_bytes(pixels: Bounded) -> Expected:
    """uint8 N, H, W, C to float32 N, C, H, W, from 0 to 1."""
    scaled = by_channel_blocks(lambda rows: pixels[:, rows] / 255, pixels.shape)
    return Expected.of(scaled.transpose(0, 3, 1, 2), np.dtype(np.float32))


@darknet_op(draw=_draw, unspecified="for a height of 1, at which darknet crashes", design=RESIZE_IMAGE)
def resize_image(x: Bounded, *, height: Size, width: Size) -> OneOf:
    """Bilinear, with the corners aligned and no antialiasing."""
    rows = x.shape[2]
    narrowed = _stretched(x, width)
    resized = _stretched(narrowed.transpose(0, 1, 3, 2), height).transpose(0, 1, 3, 2)
    if height == 1 or rows == 1:
        # darknet divides by zero to find the only row, and reads out of bounds.
        return OneOf((resized.unspecified(np.asarray(rows > 1)),))
    # The last row takes only its upper tap. That is all of it, unless its position rounds to just
    # short of the source's last row: then it is next to nothing.
    is_last = (np.arange(height) == height - 1)[:, None]
    remnant = _position_error(rows) * (narrowed.magnitude + narrowed.radius)[:, :, -2:].max(2, keepdims=True)
    whole = resized.widened(is_last * remnant)
    step = (rows - 1) / (height - 1)
    if float(np.float32(step)) == step:
        return OneOf((whole,))
    black = where(is_last, x.like(0.0, remnant), resized)
    falls_short = np.float32(step) * np.float32(height - 1) < rows - 1
    return OneOf((black, whole) if falls_short else (whole, black))


@darknet_op(draw=_draw, design=LETTERBOX_IMAGE)
def letterbox_image(x: Bounded, *, height: Size, width: Size) -> OneOf:
    """Resize as far as fits with the aspect kept, and centre on grey."""
    frame = (height, width)
    box = Letterbox.fit(x.shape[2:], frame)
    if not box.height * box.width:
        return OneOf((x.like(np.full((*x.shape[:2], *frame), LETTERBOX_GREY)),))
    inside = box.padded(np.ones((box.height, box.width), bool), frame, False)
    resized = resize_image(x, height=box.height, width=box.width)
    return resized.map(
        lambda one: where(inside, one.moved(lambda a: box.padded(a, frame, 0)), LETTERBOX_GREY)
    )


def _position_error(length: int) -> float:
    return _POSITION_ROUNDINGS * SINGLE.unit * (length - 1)


def _stretched(x: Bounded, count: int) -> Bounded:
    """Interpolate the last axis to `count` samples, of which the last is the source's last."""
    samples = Samples.aligned("align_corners", x.shape[-1], count)
    if count == 1:
        samples = Samples(1, x.shape[-1] - 1, 0.0)
    return resample(x, {-1: (replace(samples, reach=x.shape[-1] / 2), Filter())})
