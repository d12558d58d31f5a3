from torch import Tensor
from torch.nn import functional


def reorg(x: Tensor, *, stride: int, reverse: bool, flatten: bool, extra: int) -> Tensor:
    if extra:
        return functional.pad(x.flatten(1), (0, extra))
    return _shuffle(x, stride, reverse, flatten).reshape(_output_shape(x, stride, reverse))


def reorg_backward(
    x: Tensor,
    delta: Tensor,
    *,
    previous_delta: Tensor | None,
    stride: int,
    reverse: bool,
    flatten: bool,
    extra: int,
) -> Tensor:
    if extra and not reverse:
        return delta[:, : x[0].numel()].reshape(x.shape)
    front = delta.flatten()[: x.numel()].view(x.shape)
    return _shuffle(front, stride, not reverse, flatten).reshape(x.shape)


def reorg3d(x: Tensor, *, stride: int, reverse: bool) -> Tensor:
    shape = _output_shape(x, stride, reverse)
    return _shuffle(x.reshape(shape), stride, reverse, flatten=False).reshape(shape)


def _shuffle(x: Tensor, stride: int, reverse: bool, flatten: bool) -> Tensor:
    """torch's pixel shuffles keep a pixel's offsets next to each other, where darknet keeps its channels."""
    batch, channels, height, width = x.shape
    if flatten:
        return x.reshape(batch, height, width, channels).movedim(3, 1) if reverse else x.movedim(1, 3)
    if reverse:
        return functional.pixel_shuffle(functional.channel_shuffle(x, stride**2), stride)
    wide = x.reshape(batch, -1, height * stride, width * stride)
    return functional.channel_shuffle(functional.pixel_unshuffle(wide, stride), wide.shape[1])


def _output_shape(x: Tensor, stride: int, reverse: bool) -> tuple[int, ...]:
    return len(x), -1, *(length * stride if reverse else length // stride for length in x.shape[2:])
