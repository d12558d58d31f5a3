from torch import Tensor
from torch.nn import functional


def image_from_bytes(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2) / 255


def resize_image(x: Tensor, *, height: int, width: int) -> Tensor:
    # A single column is darknet's last, and torch's first.
    source = x[..., -1:] if width == 1 else x
    return functional.interpolate(source, (height, width), mode="bilinear", align_corners=True)


def letterbox_image(x: Tensor, *, height: int, width: int) -> Tensor:
    batch, channels, rows, columns = x.shape
    new_height, new_width = fitted(rows, columns, height, width)
    top, left = (height - new_height) // 2, (width - new_width) // 2
    boxed = x.new_full((batch, channels, height, width), 0.5)
    if new_height and new_width:
        resized = resize_image(x, height=new_height, width=new_width)
        boxed[..., top : top + new_height, left : left + new_width] = resized
    return boxed


def fitted(rows: int, columns: int, height: int, width: int) -> tuple[int, int]:
    """The size of an image in its letterbox."""
    return min(height, rows * width // columns), min(width, columns * height // rows)
