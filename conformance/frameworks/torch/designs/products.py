"""Convolutions and matrix products."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from conformance.frameworks.torch.designs import (
    ALIGNED,
    BRAIN,
    DEEP,
    DOUBLE,
    HALF,
    IMAGE,
    LONGEST,
    MANY,
    MOST_PLANES,
    NONFINITE,
    PLANE,
    SINGLE,
    TAILS,
    TALL,
    TYPES,
    WIDE,
)
from conformance.spec.design import GROUPED, SMALL, Design, Extent, Settings, each, elements

_DEPTHWISE = 0  # as `groups`, until the channels are known
_BIASED = each(biased=[True, None])
_DATA = each(values=[None, "exact"])
_EXACT = _DATA[1]


def _window(kernel: Any, stride: Any = 1, padding: Any = None, groups: int = 1, **rest: Any) -> Settings:
    padding = (kernel - 1) // 2 if padding is None else padding
    return {"kernel": kernel, "stride": stride, "padding": padding, "groups": groups, **rest}


def _fit_convolution(rank: int, extent: Extent, settings: Settings) -> Settings | None:
    depth = math.isqrt(extent.height) + 1
    plane = {
        1: (extent.height * extent.width,),
        2: (extent.height, extent.width),
        3: (depth, extent.height // depth + 2, extent.width),
    }[rank]
    groups, kernel, padding = (settings[name] for name in ("groups", "kernel", "padding"))
    if isinstance(padding, int) and min(plane) + 2 * padding <= (kernel - 1) * settings.get("dilation", 1):
        return None
    settings = dict(settings)
    if groups == _DEPTHWISE:
        channels = groups = extent.channels
        filters = channels * settings.pop("multiplier", 1)
    else:
        channels, filters = (count + -count % groups for count in (extent.channels, extent.filters))
    return {**settings, "shape": (extent.batch, channels, *plane), "filters": filters, "groups": groups}


def _convolution_work(settings: Settings) -> int:
    _, channels, *plane = settings["shape"]
    taps, step = (
        math.prod(one) if isinstance(one, tuple) else one ** len(plane)
        for one in (settings["kernel"], settings["stride"])
    )
    positions = elements(settings) // channels // step
    return int(positions * settings["filters"] + (elements(settings) + positions * channels * taps // 4) // 4)


_WINDOWS = [
    _window(3), _window(1), _window(3, 2), _window(3, groups=_DEPTHWISE), _window(3, 2, groups=_DEPTHWISE),
    _window(3, padding=0), _window(5), _window(7, 2), _window(3, groups=2), _window(1, 2),
    _window(5, groups=_DEPTHWISE), _window(5, 2, groups=_DEPTHWISE), _window(7, groups=_DEPTHWISE),
    _window(1, groups=4),
]  # fmt: skip
_SAME = _window(4, padding="same")
_STRIPS = (1, 3), (3, 1), (1, 7), (7, 1)
_SPACINGS = each(dilation=[2], padding=[0, 1, 2])

CONV2D = Design(
    paths=[_WINDOWS, _BIASED, TYPES],
    extras=[
        _window(3, padding=2, dilation=2),
        _window(3, padding=6, dilation=6),
        _window(3, groups=_DEPTHWISE, multiplier=2),
        *(_window(size, size, 0) for size in (4, 2, 16)),
        _window(5, 2),
        _window(6, 2),
        _window((1, 5), (2, 1), (0, 2)),
        *(_window((rows, columns), 1, (rows // 2, columns // 2)) for rows, columns in _STRIPS),
        _SAME,
    ],
    rare=[DOUBLE],
    data=_DATA,
    hazards=_SPACINGS,
    fit=partial(_fit_convolution, 2),
    work=_convolution_work,
    small=(Extent(1, 32, 32, 8, 8), *SMALL[1:]),
    large=(TAILS, PLANE, ALIGNED, WIDE, TALL, DEEP, MANY, Extent(1, 3, 4099, 3, 6), IMAGE),
    large_cases=2,
    largest=(*MOST_PLANES, LONGEST),
    real=[
        (Extent(1, 3, 32, 368, 368), _WINDOWS[2], SINGLE),
        (Extent(1, 3, 16, 224, 224), _WINDOWS[7], SINGLE),
        (Extent(1, 64, 64, 56, 56), _WINDOWS[0], SINGLE),
        (Extent(1, 512, 136, 7, 7), _WINDOWS[0], SINGLE, _EXACT),
        (Extent(1, 256, 64, 14, 14), _WINDOWS[0], HALF),
        (Extent(1, 1024, 264, 14, 14), _WINDOWS[1], SINGLE),
        *((extent, _window(3, stride, groups=groups), SINGLE) for extent, stride, groups in GROUPED),
        *((Extent(4, 3, 32, 64, 64), _WINDOWS[stem], SINGLE) for stem in (0, 2, 7)),
        *((Extent(1, 32, 32, 32, 32), _window(size, groups=_DEPTHWISE), SINGLE) for size in (9, 13, 31)),
    ],
)
CONV1D = Design(
    paths=[[*_WINDOWS[:4], _window(4, padding=3, groups=_DEPTHWISE)], _BIASED],
    extras=[_window(3, padding=4, dilation=4), _window(10, 5, 0), _SAME, HALF],
    rare=[BRAIN],
    data=_DATA,
    hazards=[*_SPACINGS, HALF],
    fit=partial(_fit_convolution, 1),
    work=_convolution_work,
    small=SMALL[:8],
    large=(Extent(1, 17, 19, 1, 1031), PLANE, DEEP),
    large_cases=1,
    largest=MOST_PLANES,
    real=[(Extent(1, 80, 40, 1, 3000), _WINDOWS[0])],
)
CONV3D = replace(
    CONV1D,
    paths=[_WINDOWS[:4], _BIASED],
    extras=[_window((1, 3, 3), (1, 2, 2), (0, 1, 1)), HALF],
    fit=partial(_fit_convolution, 3),
    small=(Extent(1, 16, 16, 9, 16), *SMALL[1:3], *SMALL[7:9]),
    large=(Extent(1, 17, 19, 35, 37), Extent(1, 1, 2, 1031, 67), Extent(1, 259, 5, 3, 6)),
    real=(),
)


def _fit_transposed(extent: Extent, settings: Settings) -> Settings | None:
    """The extent is the output's."""
    height, width = (-(-side // settings["stride"]) for side in (extent.height, extent.width))
    return _fit_convolution(2, extent._replace(height=height + 1, width=width + 1), settings)


CONV_TRANSPOSE2D = Design(
    paths=[[_window(4, 2), _window(2, 2), _window(3, 2, output_padding=1), _window(3)], _BIASED],
    extras=[_window(4, 2, groups=_DEPTHWISE), _window(3, 2, groups=2), HALF],
    rare=[BRAIN],
    data=_DATA,
    hazards=[*_SPACINGS, HALF],
    fit=_fit_transposed,
    work=lambda settings: _convolution_work(settings) * settings["stride"] ** 4,
    small=SMALL[:8],
    large=(TAILS, PLANE, WIDE, Extent(1, 1031, 5, 6, 6)),
    large_cases=1,
    largest=MOST_PLANES,
)


def _products(*sizes: tuple[int, int, int]) -> tuple[Extent, ...]:
    """Each is the rows, the length of a sum, and the columns."""
    return tuple(Extent(1, inner, columns, count, 1) for count, inner, columns in sizes)


def _matrices(extent: Extent) -> tuple[int, ...]:
    return (extent.batch,) * (extent.batch > 1) + (extent.height * extent.width, extent.channels)


def _fit_matmul(extent: Extent, settings: Settings) -> Settings:
    """A batch has a second operand for each item, unless it is `shared`."""
    settings = dict(settings)
    is_batched = not settings.pop("shared", False) and extent.batch > 1
    batch = {"other_batch": (extent.batch,)} if is_batched else {}
    return settings | batch | {"shape": _matrices(extent), "columns": extent.filters}


def _product_work(settings: Settings) -> int:
    inner, columns = settings["shape"][-1], settings.get("columns") or settings["outputs"]
    return int(elements(settings) // inner * columns + (elements(settings) + inner * columns) // 4)


LINEAR = Design(
    paths=[TYPES, _BIASED],
    rare=[DOUBLE],
    data=_DATA,
    hazards=NONFINITE,
    fit=lambda extent, settings: {**settings, "shape": _matrices(extent), "outputs": extent.filters},
    work=_product_work,
    small=(
        *_products((64, 64, 64), (67, 35, 21), (1, 256, 67), (35, 128, 64), (64, 131, 32), (32, 64, 131)),
        *_products((128, 128, 128), (19, 67, 1), (3, 1031, 16)),
        Extent(3, 40, 24, 19, 1),
        Extent(2, 64, 32, 32, 1),
    ),
    small_cases=6,
    large=_products((131, 259, 261), (17, 4099, 19), (1, 4096, 67), (4099, 16, 19), (5, 16, 4099)),
    largest=_products((65539, 2, 2), (2, 2, 65539)),
    real=[
        (Extent(1, 768, 256, 197, 1), SINGLE),
        (Extent(1, 64, 1033, 1031, 1), SINGLE, _EXACT),
        (Extent(1, 4099, 19, 17, 1), SINGLE, _EXACT),
        (Extent(1, 65539, 2, 2, 1), SINGLE, _EXACT),
        *((Extent(1, 4096, 16, 16, 1), one, {"values": "constant"}) for one in (HALF, BRAIN)),
    ],
)
MATMUL = replace(
    LINEAR,
    paths=[TYPES, each(shared=[None, True])],
    fit=_fit_matmul,
    real=[
        *LINEAR.real,
        (Extent(12, 64, 67, 67, 1), SINGLE),
        *((Extent(n, 3, 2, 2, 1), SINGLE, {}) for n in (4099, 65539)),
    ],
)
