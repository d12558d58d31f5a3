"""Softmax and the detection heads. A head copies its input, then changes some fields of each box."""

from collections.abc import Sequence
from typing import NamedTuple

from conformance.backends.cupy.channels import Channels
from conformance.backends.cupy.runtime import DeviceArray, copy, empty, launch, zeros


class Rows(NamedTuple):
    first: int
    length: int
    step: int
    per_block: int
    row_step: int
    block_step: int


def softmax(x: DeviceArray, *, groups: int, temperature: float, tree: Sequence[int]) -> DeviceArray:
    flat = x.reshape(x.shape[0], -1)
    y = zeros(flat.shape)
    layout = Channels.of(flat if tree else flat.reshape(x.shape[0] * groups, -1))
    _softmax_of_runs(x, y, layout, 0, tree or [layout.channels], temperature)
    return y


def yolo(x: DeviceArray, *, classes: int, scale_x_y: float, new_coords: bool) -> DeviceArray:
    y, boxes = copy(x), _boxes(x, 5 + classes)
    if not new_coords:
        _squash(y, boxes, (0, 2), (4, boxes.channels))
    launch("heads.stretch", y.size, y, boxes, 0, 1, scale_x_y)
    return y


def Gaussian_yolo(x: DeviceArray, *, classes: int, scale_x_y: float) -> DeviceArray:
    y, boxes = copy(x), _boxes(x, 9 + classes)
    _squash(y, boxes, (0, 4), (5, 6), (7, boxes.channels))
    launch("heads.stretch", y.size, y, boxes, 0, 2, scale_x_y)
    return y


def region(
    x: DeviceArray,
    *,
    classes: int,
    coords: int,
    softmax: bool,
    background: bool,
    tree: Sequence[int],
    dialect: str,
) -> DeviceArray:
    y, boxes = copy(x), _boxes(x, coords + 1 + classes)
    runs = tree or [classes] * softmax
    if dialect == "alexeyab":
        if 5 + sum(runs) > boxes.channels:
            raise NotImplementedError("with so few coords the fork reads out of bounds")
        _squash(y, boxes, (4, 5))
        _softmax_of_runs(x, y, boxes, 5, runs)
        by_cell = empty(x.shape)
        launch("heads.channels_last", y.size, y, by_cell, Channels.of(y))
        return by_cell
    _squash(y, boxes, (0, 2), (coords + background, coords + 1 if runs else boxes.channels))
    if background and softmax and not tree:
        _softmax_of_runs(x, y, boxes, coords, [1 + classes])
    else:
        _softmax_of_runs(x, y, boxes, coords + 1, runs)
    return y


def detection(x: DeviceArray, *, classes: int, side: int, softmax: bool) -> DeviceArray:
    y = copy(x).reshape(x.shape[0], -1)
    if softmax:
        rows = Rows(0, classes, step=1, per_block=side * side, row_step=classes, block_step=y.shape[1])
        launch("heads.softmax", x.shape[0] * side * side, x, y, rows, 1.0)
    return y


def iseg(x: DeviceArray, *, classes: int, ids: int) -> DeviceArray:
    y = copy(x)
    _squash(y, _boxes(x, classes + ids), (0, classes))
    return y


def _boxes(x: DeviceArray, fields: int) -> Channels:
    batch, channels, plane = Channels.of(x)
    return Channels(batch * channels // fields, fields, plane)


def _squash(y: DeviceArray, boxes: Channels, *ranges: tuple[int, int]) -> None:
    for start, stop in ranges:
        launch("heads.squash", y.size, y, boxes, start, stop)


def _softmax_of_runs(
    x: DeviceArray, y: DeviceArray, layout: Channels, start: int, runs: Sequence[int], temperature: float = 1
) -> None:
    """A softmax over each of the consecutive runs of channels from `start` on."""
    batch, channels, plane = layout
    for length in runs:
        rows = Rows(start * plane, length, plane, per_block=plane, row_step=1, block_step=channels * plane)
        launch("heads.softmax", batch * plane, x, y, rows, temperature)
        start += length
