"""The geometry that convolutions and pools share."""

from conformance.frameworks.darknet.cfg.network import Extent, image
from conformance.frameworks.darknet.cfg.numbers import divide
from conformance.frameworks.darknet.cfg.reader import SectionReader

_BLUR_SIZE_AND_PADDING = {1: (3, 2), 2: (2, 0)}


def slide(
    cfg: SectionReader, source: Extent, channels: int, size: int, strides: tuple[int, int], padding: int
) -> Extent:
    """The output of a window that moves by (stride_y, stride_x). `padding` is the total over both sides."""
    _, height, width = source.shape
    rows = divide(height + padding - size, strides[0]) + 1
    columns = divide(width + padding - size, strides[1]) + 1
    if size > min(height, width) + padding:
        message = f"a window of size {size} does not fit its {height}x{width} input with padding {padding}"
        if min(rows, columns) < 1:
            raise cfg.error(message)
        cfg.warn(f"{message}; darknet rounds toward zero and still gives {rows}x{columns}")
    return image(channels, rows, columns)


def side_padding(cfg: SectionReader, size: int, default: int = 0) -> int:
    """A convolution's padding on each side, from `pad` and `padding`."""
    pad = cfg.integer("pad", 0)
    if not pad:
        return cfg.integer("padding", default, least=0)
    if pad not in (1, size // 2):
        cfg.warn(f"pad={pad} is a switch that pads by size/2 = {size // 2}; padding= sets an amount", "pad")
    if cfg.integer("padding", size // 2) != size // 2:
        cfg.warn(f"padding is ignored: pad sets it to size/2 = {size // 2}", "padding")
    return size // 2


def blur_kind(cfg: SectionReader) -> int:
    kind = cfg.integer("antialiasing", 0)
    return kind if kind in (0, 2) else 1


def blur(cfg: SectionReader, sharp: Extent, kind: int, strides: tuple[int, int]) -> Extent | None:
    if not kind:
        return None
    size, padding = _BLUR_SIZE_AND_PADDING[kind]
    return slide(cfg, sharp, sharp.shape[0], size, strides, padding)
