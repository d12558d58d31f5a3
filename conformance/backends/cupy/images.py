from typing import NamedTuple

from conformance.backends.cupy.runtime import DeviceArray, empty, launch


class _Placement(NamedTuple):
    rows: int
    columns: int
    frame_height: int
    frame_width: int
    height: int
    width: int


def image_from_bytes(pixels: DeviceArray) -> DeviceArray:
    batch, height, width, channels = pixels.shape
    output = empty((batch, channels, height, width))
    launch("images.from_bytes", output.size, pixels, output, channels, height * width)
    return output


def resize_image(x: DeviceArray, *, height: int, width: int) -> DeviceArray:
    return _placed(x, (height, width), (height, width))


def letterbox_image(x: DeviceArray, *, height: int, width: int) -> DeviceArray:
    return _placed(x, (height, width), fitted((x.shape[2], x.shape[3]), (height, width)))


def fitted(image: tuple[int, int], frame: tuple[int, int]) -> tuple[int, int]:
    """The height and width of an image in its letterbox."""
    if frame[1] * image[0] < frame[0] * image[1]:
        return image[0] * frame[1] // image[1], frame[1]
    return frame[0], image[1] * frame[0] // image[0]


def _placed(x: DeviceArray, frame: tuple[int, int], size: tuple[int, int]) -> DeviceArray:
    output = empty((*x.shape[:2], *frame))
    launch("images.place", output.size, x, output, _Placement(x.shape[2], x.shape[3], *frame, *size))
    return output
