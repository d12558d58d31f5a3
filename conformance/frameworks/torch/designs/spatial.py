"""Pooling, and the ops that change a tensor's size."""

import math
from dataclasses import replace
from typing import Any

from conformance.frameworks.torch.designs import (
    ALIGNED,
    BRAIN,
    DEEP,
    HALF,
    IMAGE,
    LONGEST,
    MANY,
    MILLION,
    MOST_PLANES,
    NONFINITE,
    PLANE,
    TAILS,
    TALL,
    WIDE,
)
from conformance.spec.design import SMALL, Design, Extent, Settings, each, elements

_LARGE = (TAILS, PLANE, ALIGNED, WIDE, TALL, DEEP, MANY, IMAGE)
_LARGEST = (Extent(259, 259, 1, 2, 2), *MOST_PLANES, LONGEST, MILLION)


def _window(kernel: Any, stride: Any, padding: int = 0) -> Settings:
    return {"kernel_size": kernel, "stride": stride, "padding": padding}


def _fit_pool(extent: Extent, settings: Settings) -> Settings | None:
    kernel = settings["kernel_size"]
    span = (max(kernel) if isinstance(kernel, tuple) else kernel) * settings.get("dilation", 1)
    fits = min(extent.height, extent.width) + 2 * settings["padding"] >= span
    return {**settings, "shape": extent.shape} if fits else None


_WINDOWS = [_window(2, 2), _window(3, 2, 1), _window(3, 1, 1), _window(3, 2), _window(5, 1, 2)]
_CEIL = each(ceil_mode=[None, True])

MAX_POOL2D = Design(
    paths=[_WINDOWS, _CEIL],
    extras=[{"return_indices": True}, {**_WINDOWS[2], "dilation": 2}, _window((1, 3), (1, 2)), HALF],
    rare=[BRAIN, _window(13, 1, 6)],
    data=each(values=[None, "negative"]),
    hazards=[*NONFINITE, HALF, {"return_indices": True}, {"dilation": 2}],
    fit=_fit_pool,
    small=SMALL[:9],
    small_cases=10,
    large=_LARGE,
    large_cases=1,
    largest=_LARGEST,
    real=[(Extent(1, 32, 1, 112, 112), _WINDOWS[1])],
)
AVG_POOL2D = replace(
    MAX_POOL2D,
    paths=[_WINDOWS[:4], _CEIL, each(count_include_pad=[None, False])],
    extras=[{"divisor_override": 5}, _window(7, 1), HALF],
    rare=[BRAIN],
    data=[{}],
    hazards=[HALF, {"divisor_override": 5}],
    real=(),
)
ADAPTIVE_AVG_POOL2D = Design(
    paths=[each(output_size=[1, 7, 2, (1, 3)])],
    extras=[HALF, BRAIN],
    data=each(values=["shifted", None]),
    small=SMALL[:9],
    large=(TAILS, PLANE, WIDE),
    largest=_LARGEST,
    real=[
        (Extent(1, 2048, 1, 7, 7), {"output_size": 1}),
        (Extent(1, 4, 1, 131, 135), {"output_size": 1}, HALF),
    ],
)


def _fit_interpolate(extent: Extent, settings: Settings) -> Settings | None:
    """A `ratio` asks for a size. The extent is the larger of the input and the output."""
    settings = dict(settings)
    ratio, rank = settings.pop("ratio", None), {"linear": 1, "trilinear": 3}.get(settings["mode"], 2)
    if settings["mode"] in ("nearest", "nearest-exact", "area"):
        settings.pop("align_corners", None)
    depth = math.isqrt(extent.height)
    sides = [[extent.height * extent.width], extent[3:], [depth, extent.height // depth, extent.width]][
        rank - 1
    ]
    factor = ratio or settings["scale_factor"]
    plane = [math.ceil(side / max(factor, 1)) for side in sides]
    if ratio:
        settings.pop("scale_factor", None)
        size = tuple(int(side * ratio) + 1 for side in plane)
        settings["size"] = size if rank > 1 else size[0]  # an id cannot tell a tuple of one from a number
    return settings | {"shape": (*extent[:2], *plane)} if min(plane) * factor >= 1 else None


_MODES = each(mode=["bilinear", "nearest", "bicubic", "nearest-exact"])
_SCALES = [{"scale_factor": 2.0}, {"ratio": 1.6}, {"ratio": 0.57}, {"scale_factor": 0.5}]

INTERPOLATE = Design(
    paths=[_MODES, _SCALES, each(align_corners=[None, True])],
    extras=[
        *({**mode, "ratio": 0.12, "antialias": True, "align_corners": False} for mode in _MODES[::2]),
        *each(mode=["linear", "trilinear"], scale_factor=[4.0]),
        HALF,
    ],
    rare=[BRAIN, {"mode": "area"}, {"scale_factor": 1.7, "recompute_scale_factor": True}],
    hazards=[HALF],
    fit=_fit_interpolate,
    small=SMALL[:9],
    small_cases=12,
    large=_LARGE,
    largest=_LARGEST,
    real=[
        # A position past 256 has no fraction in bfloat16, and one past 2,048 none in float16.
        *((Extent(1, 1, 1, 3, 2311), _MODES[0], _SCALES[2], one) for one in (HALF, BRAIN)),
        (Extent(1, 1, 1, 1080, 1031), _MODES[0], {"ratio": 0.21}),
    ],
)


def _fit_pad(extent: Extent, settings: Settings) -> Settings | None:
    fits = min(extent.height, extent.width) > max(settings["pad"])
    return {**settings, "shape": extent.shape} if fits else None


PAD = Design(
    paths=[each(mode=[None, "reflect", "replicate", "circular"]), each(pad=[(1, 1, 1, 1), (3, 2, 0, 1)])],
    rare=[HALF, BRAIN],
    fit=_fit_pad,
    small=SMALL[:8],
    large=_LARGE,
    large_cases=1,
    largest=_LARGEST,
)


def _fit_shuffle(extent: Extent, settings: Settings) -> Settings:
    block = settings["upscale_factor"] ** 2
    return {**settings, "shape": extent._replace(channels=extent.channels + -extent.channels % block).shape}


PIXEL_SHUFFLE = replace(
    PAD,
    paths=[each(upscale_factor=[2, 3, 4])],
    fit=_fit_shuffle,
    work=elements,
    largest=_LARGEST[:3],
    large=_LARGE[:3],
    small_cases=2,
)
AFFINE_GRID = Design(
    paths=[each(align_corners=[False, True])],
    rare=[HALF, BRAIN],
    fit=lambda extent, settings: {**settings, "size": extent._replace(channels=1).shape},
    work=lambda settings: 2 * math.prod(settings["size"]),
    small=SMALL[:6],
    large=(PLANE, WIDE, MANY),
    large_cases=1,
    largest=(),
)
