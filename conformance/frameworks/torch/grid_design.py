"""The options, sizes and points from which the cases of `grid_sample` are generated."""

import math
from dataclasses import replace

from conformance.spec.design import LONG, SMALL, Design, Extent, Settings, each, elements


def _fit(extent: Extent, settings: Settings) -> Settings | None:
    """The output has the image's size, as in a warp, unless `resized` or given. A `volume` is 5-D."""
    settings = dict(settings)
    plane, is_resized = [extent.height, extent.width], settings.pop("resized", False)
    if settings.pop("volume", False):
        if settings.get("mode") == "bicubic" or "output" in settings:
            return None
        depth = min(math.isqrt(extent.height) + 1, 19)
        plane = [depth, extent.height // depth + 1, extent.width]
    output = [*plane[:-2], plane[-2] + 1, plane[-1] * 3 // 4 + 2] if is_resized else plane
    return {"output": tuple(output), **settings, "shape": (*extent[:2], *plane)}


def _work(settings: Settings) -> int:
    batch, channels = settings["shape"][:2]
    taps = {"nearest": 1, "bicubic": 4}.get(settings.get("mode", ""), 2) * (len(settings["output"]) - 1)
    return int(elements(settings) // 8 + batch * math.prod(settings["output"]) * (channels + 1) * taps // 2)


_MODES = each(mode=["bilinear", "nearest", "bicubic"])
_IMAGE = {"volume": False}
_FULL_HD = Extent(1, 3, 1, 1080, 1920)

FORWARD = Design(
    paths=[
        _MODES,
        each(padding_mode=["zeros", "border", "reflection"]),
        each(align_corners=[False, True]),
        [_IMAGE, {"volume": True}],
    ],
    extras=[{"dtype": "float64"}, {"points": "reflections"}],
    data=[
        {"points": "around"},
        {"points": "lattice"},
        {"points": "around", "resized": True},
        {"points": "inside"},
        {"points": "flow"},
    ],
    hazards=[
        *each(points=["edges", "ties", "near-centres", "outside-band", "far", "huge"]),
        {"values": "nonfinite"},
    ],
    fit=_fit,
    work=_work,
    small=SMALL[:11],
    small_cases=36,  # as many as there are combinations
    large_cases=4,
    common=3,
    largest=LONG,
    real=[
        (_FULL_HD._replace(channels=1), _MODES[0], _IMAGE, {"points": "flow"}),
        *((_FULL_HD, mode, _IMAGE, {"output": (131, 67)}) for mode in _MODES[:2]),
        (Extent(1, 1, 1, 2160, 2051), _MODES[2], _IMAGE, {"output": (67, 35)}),
        (Extent(2, 128, 1, 64, 68), _MODES[0], _IMAGE),
        (Extent(1, 3, 1, 600, 600), _MODES[1], _IMAGE),
    ],
)
BACKWARD = replace(
    FORWARD,
    extras=[{"dtype": "float64"}, {"points": "clustered"}],
    hazards=each(points=["edges", "outside-band", "reflections"]),
    small=SMALL[:9],
    small_cases=9,
    large_cases=1,
    largest=LONG[4:],
    real=[
        (Extent(1, 1, 1, 1080, 1920), _MODES[0], _IMAGE, {"output": (131, 67)}),
        (Extent(1, 2, 1, 19, 35), _MODES[0], _IMAGE, {"output": (259, 263)}),
        (Extent(2, 64, 1, 48, 48), _MODES[0], _IMAGE),
    ],
)
