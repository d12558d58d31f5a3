"""The layers that move data."""

from typing import NamedTuple

from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros


class Volume(NamedTuple):
    channels: int
    height: int
    width: int


def route(*sources: DeviceArray, groups: int, group_id: int) -> DeviceArray:
    batch, _, *plane = sources[0].shape
    y = empty((batch, sum(source[0].size for source in sources) // groups))
    start = 0
    for source in sources:
        pitch, length = source[0].size, source[0].size // groups
        launch(
            "moving.rows",
            batch * length,
            source,
            None,
            y,
            length,
            pitch,
            group_id * length,
            y.shape[1],
            start,
        )
        start += length
    same_planes = all(list(source.shape[2:]) == plane for source in sources)
    return y.reshape(batch, -1, *plane) if same_planes else y


def route_backward(
    *sources: DeviceArray, delta: DeviceArray, previous_delta: DeviceArray | None
) -> list[DeviceArray]:
    deltas, start = [empty(source.shape) for source in sources], 0
    for part in deltas:
        length = part[0].size
        launch("moving.rows", part.size, delta, previous_delta, part, length, delta[0].size, start, length, 0)
        start += length
    return deltas


def reorg(x: DeviceArray, *, stride: int, reverse: bool, flatten: bool, extra: int) -> DeviceArray:
    if extra:
        length = x[0].size
        y = zeros((x.shape[0], length + extra))
        launch("moving.rows", x.size, x, None, y, length, length, 0, length + extra, 0)
        return y
    return _reorder(x, Volume(*x.shape[1:]), stride, reverse, flatten).reshape(*_reshaped(x, stride, reverse))


def reorg_backward(
    x: DeviceArray,
    delta: DeviceArray,
    *,
    previous_delta: DeviceArray | None,
    stride: int,
    reverse: bool,
    flatten: bool,
    extra: int,
) -> DeviceArray:
    if extra and not reverse:
        x_delta, length = empty(x.shape), x[0].size
        launch("moving.rows", x.size, delta, None, x_delta, length, length + extra, 0, length, 0)
        return x_delta
    front = delta.reshape(-1)[: x.size]
    return _reorder(front, Volume(*x.shape[1:]), stride, not reverse, flatten).reshape(*x.shape)


def reorg3d(x: DeviceArray, *, stride: int, reverse: bool) -> DeviceArray:
    shape = _reshaped(x, stride, reverse)
    return _reorder(x, Volume(*shape[1:]), stride, reverse, flatten=False).reshape(*shape)


def crop(x: DeviceArray, *, crop_height: int, crop_width: int, noadjust: bool) -> DeviceArray:
    y = empty((*x.shape[:2], crop_height, crop_width))
    launch("moving.crop", y.size, x, y, Volume(*x.shape[1:]), Volume(*y.shape[1:]), not noadjust)
    return y


def dropout(x: DeviceArray, *, probability: float) -> DeviceArray:
    return copy(x)


def implicit(x: DeviceArray, weights: DeviceArray) -> DeviceArray:
    y = empty((x.shape[0], *weights.shape))
    launch("moving.rows", y.size, weights, None, y, weights.size, 0, 0, weights.size, 0)
    return y


def _reorder(x: DeviceArray, deep: Volume, stride: int, reverse: bool, flatten: bool) -> DeviceArray:
    y = empty(x.shape)
    if flatten:
        sides = (deep.channels, deep.height * deep.width)
        launch("moving.transpose", x.size, x, y, *(sides[::-1] if reverse else sides))
    else:
        launch("moving.shuffle", x.size, x, y, deep, stride, reverse)
    return y


def _reshaped(x: DeviceArray, stride: int, reverse: bool) -> tuple[int, ...]:
    batch, channels, height, width = x.shape
    if reverse:
        return batch, channels // stride**2, height * stride, width * stride
    return batch, channels * stride**2, height // stride, width // stride
