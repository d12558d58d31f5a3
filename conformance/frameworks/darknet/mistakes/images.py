"""Mistakes in preparing an image: bytes to floats, resizing and letterboxing."""

from dataclasses import replace

import numpy as np

from conformance.bounds import Bounded, Expected, OneOf, where
from conformance.frameworks.darknet.mistakes.planes import bilinear, pixel_centres
from conformance.frameworks.darknet.ops.images import LETTERBOX_GREY, Letterbox, resize_image
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.spec import Call

_RESIZING = ("resize_image", "letterbox_image")


@mistake("image_from_bytes")
def image_over_256(pixels: Bounded) -> Result:
    """Divides the bytes by 256.

    Divide by 255.
    """
    return Expected.of(pixels.transpose(0, 3, 1, 2) / 256, np.dtype(np.float32))


@mistake("image_from_bytes")
def image_bgr(right: Right, pixels: Bounded) -> Result:
    """Returns the channels in the order blue, green, red.

    Keep them as RGB.
    """
    return right(pixels=pixels[..., ::-1]) if pixels.shape[-1] == 3 else None


@mistake("image_from_bytes")
def image_signed_bytes(right: Right, pixels: Bounded) -> Result:
    """Reads the bytes as signed, so those from 128 on are negative.

    Read them as unsigned char.
    """
    return right(pixels=where(pixels.value < 128, pixels, pixels - 256))


@mistake("image_from_bytes")
def image_interleaved(right: Right, pixels: Bounded) -> Result:
    """Reshapes the pixels to planes, and so leaves the channels interleaved.

    Transpose from H, W, C to C, H, W.
    """
    batch, height, width, channels = pixels.shape
    return right(pixels=pixels.reshape(batch, channels, height, width).transpose(0, 2, 3, 1))


@mistake(*_RESIZING)
def resize_half_pixel(call: Call, x: Bounded) -> Result:
    """Aligns the pixels' centres, as OpenCV's resize and torch's default do.

    Align the corners: output i reads position i * (in - 1) / (out - 1).
    """
    box = _box(call)
    if not box.height * box.width:
        return None
    return _framed(bilinear(x, (box.height, box.width), pixel_centres), box, call)


@mistake(*_RESIZING)
def resize_nearest(call: Call, x: Bounded) -> Result:
    """Takes the pixel i * in / out, and does not interpolate.

    Interpolate bilinearly, with the corners aligned.
    """
    box = _box(call)
    if not box.height * box.width:
        return None
    rows, columns = np.arange(box.height) * x.shape[2], np.arange(box.width) * x.shape[3]
    return _framed(x[:, :, rows[:, None] // box.height, columns // box.width], box, call)


@mistake("letterbox_image")
def letterbox_stretches(x: Bounded, height: int, width: int) -> Result:
    """Stretches the image over the whole input.

    Keep its aspect, and centre it on grey.
    """
    return resize_image(x, height=height, width=width)


@mistake("letterbox_image")
def letterbox_black(call: Call, x: Bounded) -> Result:
    """Fills the margins with 0.

    Fill them with 0.5.
    """
    return _boxed(x, _box(call), call, 0.0)


@mistake("letterbox_image")
def letterbox_grey_114(call: Call, x: Bounded) -> Result:
    """Fills the margins with 114 / 255, as YOLOv5 does.

    Fill them with 0.5.
    """
    return _boxed(x, _box(call), call, 114 / 255)


@mistake("letterbox_image")
def letterbox_grey_128(call: Call, x: Bounded) -> Result:
    """Fills the margins with the byte 128, which is 0.502.

    Fill them with 0.5, after the conversion to floats.
    """
    return _boxed(x, _box(call), call, 128 / 255)


@mistake("letterbox_image")
def letterbox_top_left(call: Call, x: Bounded) -> Result:
    """Puts the image in the top left corner.

    Centre it, with an odd pixel of margin at the far side.
    """
    return _boxed(x, replace(_box(call), top=0, left=0), call)


@mistake("letterbox_image")
def letterbox_size_rounded(call: Call, x: Bounded, height: int, width: int) -> Result:
    """Rounds the image's new size to the nearest pixel.

    Round it down, by dividing integers.
    """
    scale = min(height / x.shape[2], width / x.shape[3])
    rows, columns = (round(length * scale) for length in x.shape[2:])
    return _boxed(x, Letterbox(rows, columns, (height - rows) // 2, (width - columns) // 2), call)


def _box(call: Call) -> Letterbox:
    frame = call.keywords["height"], call.keywords["width"]
    is_boxed = call.name == "letterbox_image"
    return Letterbox.fit(call.inputs[0].shape[2:], frame) if is_boxed else Letterbox(*frame, 0, 0)


def _boxed(x: Bounded, box: Letterbox, call: Call, fill: float = LETTERBOX_GREY) -> Bounded | OneOf:
    if not box.height * box.width:
        return _framed(x[:, :, :1, :1], box, call, fill)
    return resize_image(x, height=box.height, width=box.width).map(lambda one: _framed(one, box, call, fill))


def _framed(image: Bounded, box: Letterbox, call: Call, fill: float = LETTERBOX_GREY) -> Bounded:
    frame = call.keywords["height"], call.keywords["width"]
    inside = box.padded(np.ones((box.height, box.width), bool), frame, False)
    return where(inside, image.moved(lambda array: box.padded(array, frame, 0)), fill)
