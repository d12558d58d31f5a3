"""Other ways in which ports make a network's input of an image, and finding the one that a port took."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

from conformance.arrays import Array
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.images import letterboxes, resized
from conformance.frameworks.darknet.ops.images import LETTERBOX_GREY, Letterbox

_CLEARLY = 3  # times nearer
_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


def _unit(pixels: Array) -> Array:
    return pixels / np.float32(255 if pixels.dtype == np.uint8 else 1)


def _by_half_pixels(pixels: Array, height: int, width: int) -> Array:
    for axis, count in ((1, height), (2, width)):
        length = pixels.shape[axis]
        position = ((np.arange(count) + 0.5) * length / count - 0.5).clip(0, length - 1)
        low, high = (_unit(pixels.take(round_(position).astype(int), axis)) for round_ in (np.floor, np.ceil))
        pixels = low + (high - low) * np.expand_dims(position % 1, 1 if axis == 1 else 0).astype(np.float32)
    return pixels


def _by_nearest(pixels: Array, height: int, width: int) -> Array:
    rows, columns = (
        np.arange(new) * old // new for old, new in zip(pixels.shape[1:], (height, width), strict=True)
    )
    return _unit(pixels[:, rows[:, None], columns])


def _by_pillow(method: Image.Resampling, pixels: Array, height: int, width: int) -> Array:
    planes = (Image.fromarray(np.ascontiguousarray(one)).resize((width, height), method) for one in pixels)
    return _unit(np.stack([np.asarray(one) for one in planes]))


# Each by what is said of it; the likeliest come first.
_VALUES: Mapping[str, Callable[[Array], Array]] = {
    "not divided by 255": lambda x: x * np.float32(255),
    "divided by 255 once more, as in a model that expects bytes": lambda x: x / np.float32(255),
    "scaled to the range from -1 to 1": lambda x: 2 * x - 1,
    "shifted by -0.5": lambda x: x - np.float32(0.5),
    "divided by 256, not 255": lambda x: x * np.float32(255 / 256),
    "normalised by ImageNet's mean and deviation": lambda x: (
        (x - _IMAGENET[0]) / _IMAGENET[1] if x.shape[1] == 3 else x
    ),
}
_RESIZES: Mapping[str, Callable[[Array, int, int], Array]] = {
    "OpenCV's or torch's bilinear resize (half-pixel centres)": _by_half_pixels,
    "Pillow's bilinear resize (antialiased)": partial(_by_pillow, Image.Resampling.BILINEAR),
    "Pillow's bicubic resize": partial(_by_pillow, Image.Resampling.BICUBIC),
    "OpenCV's or torch's nearest resize": _by_nearest,
    "Pillow's nearest resize": partial(_by_pillow, Image.Resampling.NEAREST),
    "Pillow's Lanczos resize": partial(_by_pillow, Image.Resampling.LANCZOS),
    "an area resize": partial(_by_pillow, Image.Resampling.BOX),
}
_FILLS = {"114/255": 114 / 255, "0": 0.0}


@dataclass(frozen=True)
class Preparation:
    """How it differs from darknet's."""

    values: str = ""
    is_bgr: bool = False
    other_fit: bool = False  # letterboxed where darknet stretches, or the reverse
    fill: str = ""
    in_corner: bool = False
    rounded: bool = False  # the letterbox's shorter side, to the nearest pixel
    resize: str = ""

    def box(self, image: tuple[int, ...], network: Network) -> Letterbox:
        """Where an image of this height and width lies in the input."""
        frame = network.shape[1:]
        if letterboxes(network) == self.other_fit:
            return Letterbox(*frame, 0, 0)
        box = Letterbox.fit(image, frame)
        if self.rounded:
            height, width = np.rint(np.multiply(image, np.divide(frame, image).min())).astype(int).tolist()
            box = Letterbox(height, width, (frame[0] - height) // 2, (frame[1] - width) // 2)
        return replace(box, top=0, left=0) if self.in_corner else box

    def input(self, x: Array, images: Sequence[Array | None], network: Network) -> Array:
        """From darknet's input, and the pixels of each item that is an image."""
        x = np.stack(
            [
                one if pixels is None else self._fitted(pixels, network)
                for one, pixels in zip(x, images, strict=True)
            ]
        )
        x = x[:, ::-1] if self.is_bgr else x
        return np.ascontiguousarray(_VALUES[self.values](x) if self.values else x, np.float32)

    def _fitted(self, pixels: Array, network: Network) -> Array:
        box = self.box(pixels.shape[1:], network)
        image = _RESIZES.get(self.resize, resized)(pixels, max(box.height, 1), max(box.width, 1))
        return box.padded(
            image[:, : box.height, : box.width], network.shape[1:], _FILLS.get(self.fill, LETTERBOX_GREY)
        )

    def changes(self, network: Network) -> dict[str, str]:
        """In words, by the name of the mistake."""
        fit = "stretched, not letterboxed" if letterboxes(network) else "letterboxed, not stretched"
        words = {
            "image-fit": fit * self.other_fit,
            "image-fill": f"padded with {self.fill}, not {LETTERBOX_GREY}" * bool(self.fill),
            "image-corner": "put in the top left corner, not the centre" * self.in_corner,
            "image-rounded": "given a shorter side that is rounded to the nearest, not down" * self.rounded,
            "image-resize": f"resized with {self.resize}, not darknet's bilinear with aligned corners"
            * bool(self.resize),
            "image-bgr": "in the order BGR, not RGB" * self.is_bgr,
            "image-values": self.values,
        }
        return {name: text for name, text in words.items() if text}


def find_preparation(
    network: Network,
    x: Array,
    images: Sequence[Array | None],
    error: Callable[[Array], float],
    *,
    thorough: bool,
) -> Preparation | None:
    """The one that explains a port, given the `error` that its first values would have on any input.

    It must leave no more error than one grey level does, since libraries round to bytes as they resize.
    """
    options: dict[str, list[Any]] = {
        "values": [*_VALUES][: None if thorough else 1],
        "is_bgr": [True] * (x.shape[1] == 3),
    }
    if any(one is not None for one in images):
        options |= {"other_fit": [True], "fill": [*_FILLS], "in_corner": [True] * thorough, "rounded": [True]}
        options["resize"] = [*_RESIZES][: None if thorough else 3]

    @cache
    def error_of(one: Preparation) -> float:
        other = one.input(x, images, network)
        return error_of(Preparation()) if one != Preparation() and np.array_equal(other, x) else error(other)

    def neighbours(one: Preparation, name: str) -> Iterator[Preparation]:
        yield replace(one, **{name: getattr(Preparation, name)})
        for value in options.get(name, ()):
            yield replace(one, **{name: value})
            # A letterbox with the wrong fill may be no nearer than a stretch.
            yield from (replace(one, other_fit=True, fill=fill) for fill in _FILLS if name == "other_fit")

    best, before = Preparation(), None
    while best != before:
        before = best
        for field in fields(Preparation):
            best = min(neighbours(best, field.name), key=error_of)
    if not _CLEARLY * error_of(best) < error_of(Preparation()):
        return None
    plain = replace(best, values="").input(x, images, network)
    noisy = plain + np.random.default_rng(0).uniform(-1, 1, x.shape).astype(np.float32) / 255
    with_noise = error(_VALUES[best.values](noisy) if best.values else noisy)
    # Independent errors add in squares, so what is left is at most the noise's own.
    return best if 2 * error_of(best) ** 2 <= with_noise**2 else None
