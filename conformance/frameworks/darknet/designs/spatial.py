"""Layers that pool, move and merge."""

from dataclasses import replace
from typing import Any

from conformance.frameworks.darknet.designs import (
    CUDA,
    FORK,
    NONFINITE,
    ONTO,
    ORDINARY,
    activations,
    in_fork,
    other_activations,
    rounded_up,
)
from conformance.spec.design import LARGE, LONG, MILLION, SMALL, Design, Extent, Settings, each, elements

# The largest tensor of YOLOv3 at 416, which is past 2²², and one from its middle.
FIRST_LAYER, MIDDLE_LAYER = Extent(1, 32, 32, 416, 416), Extent(1, 256, 128, 76, 76)
_EXTREMES = [*NONFINITE, {"values": "large"}]


def _pool(size: int, stride: int, **rest: Any) -> Settings:
    return {"size": size, "stride": stride, **rest}


def _fit_pool(extent: Extent, settings: Settings) -> Settings | None:
    if settings.get("maxpool_depth"):
        settings = {
            name: value for name, value in settings.items() if name not in ("size", "stride", "padding")
        }
        return {
            **settings,
            "shape": extent._replace(channels=max(extent.channels, settings["out_channels"])).shape,
        }
    fits = min(extent.height, extent.width) + settings.get("padding", settings["size"]) >= settings["size"]
    return {**settings, "shape": extent.shape} if fits else None


def _pool_work(settings: Settings) -> int:
    stride = 1 if settings.get("antialiasing") else settings.get("stride", 1)
    return int(elements(settings) * (1 + settings.get("size", 1) ** 2 / stride**2 / 12))


_POOLS = [_pool(2, 2), _pool(3, 2), _pool(5, 1), _pool(2, 1), _pool(3, 1), _pool(9, 1), _pool(13, 1)]
_UNPADDED = [_pool(2, 2, padding=0), _pool(3, 2, padding=0)]
_OTHER_POOLS = [_pool(3, 3), _pool(4, 4), _pool(7, 1), _pool(3, 2, padding=1), _pool(1, 2)]
_STRIDES = [_pool(3, 1, stride_x=2), _pool(2, 2, stride_y=1)]
MAXPOOL = Design(
    paths=[_POOLS + _UNPADDED],
    extras=[
        *_OTHER_POOLS,
        *in_fork([*_STRIDES, _pool(2, 2, antialiasing=1), _pool(2, 2, antialiasing=2)]),
        *in_fork([{"maxpool_depth": True, "out_channels": count} for count in (1, 8)]),
    ],
    data=each(values=["negative", None]),
    hazards=[*NONFINITE, {"values": "lowest"}, {"values": "close"}],
    fit=_fit_pool,
    work=_pool_work,
    large_cases=6,
    common=4,
    real=[
        (FIRST_LAYER, _POOLS[0]),
        (Extent(1, 64, 64, 150, 150), _POOLS[1]),
        (Extent(1, 512, 512, 13, 13), _POOLS[3]),
        (Extent(1, 512, 512, 19, 19), _POOLS[2]),
        (Extent(1, 264, 264, 19, 19), _POOLS[5]),
        (Extent(1, 264, 264, 19, 19), _POOLS[6]),
    ],
)
MAXPOOL_BACKWARD = Design(
    paths=[_POOLS[:5] + _UNPADDED[1:]],
    extras=[*_OTHER_POOLS[:2], _UNPADDED[0]],
    data=[{"values": "negative"}, {"values": "exact"}, {"values": "rectified", "onto": True}],
    fit=_fit_pool,
    work=lambda settings: elements(settings) * (1 + settings["size"] ** 2 // settings["stride"] ** 2 // 3),
    largest=(*LONG, MILLION[0]),
    real=[(Extent(1, 2, 2, 19, 19), _pool(17, 1))],  # more cells than a byte can number
)
LOCAL_AVGPOOL = Design(
    paths=[in_fork([*_POOLS[:2], _POOLS[4], _UNPADDED[0]])],
    extras=[*_STRIDES, _pool(7, 7), _pool(5, 1)],
    fit=_fit_pool,
    work=lambda settings: elements(settings) * (1 + settings["size"] ** 2 // settings["stride"] ** 2),
    large_cases=1,
    largest=(*LONG, MILLION[0]),
)
AVGPOOL = Design(
    data=[*ORDINARY, {"values": "positive"}],
    hazards=_EXTREMES,
    real=[(Extent(2, 2048, 1, 7, 7),), (Extent(1, 1000, 1, 8, 8),)],
)
AVGPOOL_BACKWARD = Design(data=ONTO, large_cases=1)


def _fit_upsample(extent: Extent, settings: Settings) -> Settings | None:
    """The largest extents are the output's."""
    stride = settings["stride"]
    if stride < 0:
        plane = [rounded_up(side, -stride) for side in extent[3:]]
    else:
        plane = [-(-side // (stride if extent.volume >> 20 else 1)) for side in extent[3:]]
    return {**settings, "shape": (*extent[:2], *plane)}


def _upsample_work(settings: Settings) -> int:
    return int(elements(settings) * max(settings["stride"], 2) ** 2 // 3)


UPSAMPLE = Design(
    paths=[each(stride=[2, 4, 3, -2]), each(scale=[None, 0.3])],
    extras=each(stride=[1, 8, -4]),
    hazards=_EXTREMES,
    fit=_fit_upsample,
    work=_upsample_work,
    large_cases=3,
    real=[(FIRST_LAYER, {"stride": 2}), (Extent(1, 256, 1, 26, 26), {"stride": 2})],
)
UPSAMPLE_BACKWARD = replace(
    UPSAMPLE,
    extras=UPSAMPLE.extras[::2],
    data=ONTO,
    hazards=(),
    work=lambda settings: 3 * _upsample_work(settings),
    large_cases=1,
    real=(),
)


def _fit_reorg(extent: Extent, settings: Settings) -> Settings | None:
    stride = settings["stride"]
    plane = (rounded_up(side, stride) for side in extent[3:])
    return {**settings, "shape": (extent.batch, rounded_up(extent.channels, stride**2), *plane)}


REORG = Design(
    paths=[each(stride=[2, 4, 3]), each(reverse=[None, True])],
    extras=[{"flatten": True}, {"extra": 5, "reverse": False}],
    fit=_fit_reorg,
    largest=(*LONG, MILLION[0]),
    real=[(Extent(1, 64, 1, 26, 26), {"stride": 2}, {})],
)
REORG_BACKWARD = replace(REORG, large_cases=1, real=())


def _fit_reorg3d(extent: Extent, settings: Settings) -> Settings | None:
    """Only its reverse splits the channels, and that twice."""
    step = settings["stride"] ** 4 if settings.get("reverse") else 1
    channels = rounded_up(extent.channels, step)
    plane = (rounded_up(side, settings["stride"]) for side in extent[3:])
    return {**settings, "shape": (extent.batch, channels, *plane)}


REORG3D = replace(REORG, paths=[in_fork(REORG.paths[0]), REORG.paths[1]], extras=(), fit=_fit_reorg3d)


def _fit_route(extent: Extent, settings: Settings) -> Settings | None:
    settings = dict(settings)
    groups, sources = settings.get("groups", 1), settings.pop("sources")
    depths = (extent.filters, extent.channels, 3, extent.filters + 1, *[2] * sources)[: sources - 1]
    shape = extent._replace(channels=rounded_up(extent.channels, groups)).shape
    return (
        settings
        | {"shape": shape}
        | ({"depths": tuple(rounded_up(one, groups) for one in depths)} if depths else {})
    )


def _sources_work(settings: Settings) -> int:
    return int(elements(settings) * (1 + sum(settings.get("depths", ())) / settings["shape"][1]))


_HALVES = in_fork([{"groups": 2, "group_id": 1}, {"groups": 2, "group_id": 0}])
ROUTE = Design(
    paths=[each(sources=[2, 1, 4, 3]), [{}, *_HALVES]],
    extras=[*each(sources=[5, 9, 18]), {**FORK, "groups": 4, "group_id": 2}],
    hazards=NONFINITE,
    fit=_fit_route,
    work=_sources_work,
    large_cases=3,
    real=[
        (Extent(1, 64, 64, 208, 208), {"sources": 2}, {}),
        (Extent(1, 512, 512, 19, 19), {"sources": 4}, {}),
    ],
)
ROUTE_BACKWARD = replace(
    ROUTE,
    paths=ROUTE.paths[:1],
    extras=ROUTE.extras[:2],
    data=ONTO,
    hazards=(),
    large_cases=1,
    largest=(*LONG, MILLION[0]),
    real=(),
)


def _fit_shortcut(extent: Extent, settings: Settings) -> Settings | None:
    """`source` says how the source differs from the layer's input."""
    settings = dict(settings)
    source, channels = settings.pop("source", ""), extent.channels
    if source == "smaller":
        settings["plane"] = tuple(-(-side // 2) for side in extent[3:])
        extent = extent._replace(height=2 * settings["plane"][0], width=2 * settings["plane"][1])
    differences: dict[str, Settings] = {
        "larger": {"plane": (2 * extent.height, 2 * extent.width)},
        "shallower": {"depths": (channels // 2 + 1,)},
        "deeper": {"depths": (channels + 8,)},
        "several": {"depths": (channels,) * 3},
    }
    return {**settings, **differences.get(source, {}), "shape": extent.shape}


def _fit_shortcut_backward(extent: Extent, settings: Settings) -> Settings | None:
    fitted = dict(_fit_shortcut(extent, settings) or {})
    return fitted | {"depth": depths[0]} if (depths := fitted.pop("depths", None)) else fitted


_AFTER_SUMS = activations("linear", "leaky", "relu", "logistic", "mish")
_UNLIKE = each(source=["smaller", "larger", "shallower", "deeper"])
_SCALED = [{"alpha": 0.7, "beta": 1.0}, {"alpha": 1.0, "beta": -1.3}]
_UNSCALED = {"alpha": 1.0, "beta": 1.0}
_WEIGHTED = [
    {"weights_type": kind, "weights_normalization": normalization, **_UNSCALED}
    for kind, normalization in [("per_feature", "none"), ("per_channel", "relu"), ("per_channel", "softmax")]
]


def _pjreddie_scales(extent: Extent, settings: Settings) -> Settings | None:
    """The fork has no `alpha` and `beta`."""
    if settings.get("dialect") == "alexeyab":
        settings = {name: value for name, value in settings.items() if name not in _UNSCALED}
    return _fit_shortcut(extent, settings)


SHORTCUT = Design(
    paths=[_AFTER_SUMS, [{}, {"alpha": 0.7, "beta": -1.3}]],
    extras=[
        *({**one, "activation": "leaky", "dialect": "pjreddie"} for one in (*_UNLIKE, *_SCALED)),
        *in_fork([*_WEIGHTED, {"source": "several"}]),
    ],
    rare=other_activations(_AFTER_SUMS),
    hazards=_EXTREMES,
    fit=_pjreddie_scales,
    real=[(Extent(1, 64, 1, side, side), _AFTER_SUMS[0], {}) for side in (208, 304)],
)
SHORTCUT_BACKWARD = Design(
    paths=[_AFTER_SUMS[:3], SHORTCUT.paths[1]],
    extras=[*_UNLIKE, *_SCALED],
    rare=other_activations(_AFTER_SUMS[:3], fork=False),
    data=ONTO,
    fit=_fit_shortcut_backward,
    large_cases=1,
    largest=(*LONG, MILLION[0]),
)
_GATES = in_fork(activations("linear", "logistic", "leaky"))
SAM = Design(
    paths=[_GATES],
    rare=in_fork(other_activations(activations("linear", "logistic", "leaky"))),
    large_cases=1,
    largest=(*LONG, MILLION[0]),
)
SCALE_CHANNELS = replace(SAM, paths=[each(scale_wh=[None, True]), _GATES], large_cases=2)

COPY = Design(small=SMALL[:3], small_cases=1, large=LARGE[:1], large_cases=1, largest=MILLION[:1])
DROPOUT = replace(COPY, extras=[{"probability": 0.2}])
EMPTY = replace(COPY, data=[FORK])
IMPLICIT = replace(
    EMPTY,
    fit=lambda extent, settings: {
        **settings,
        "shape": (extent.batch, 1, 1, 1),
        "filters": extent.channels * extent.height,
        "atoms": extent.width,
    },
    work=lambda settings: settings["shape"][0] * settings["filters"] * settings["atoms"],
)


def _fit_crop(extent: Extent, settings: Settings) -> Settings | None:
    margin = settings["margin"]
    shape = (*extent[:2], extent.height + margin, extent.width + margin)
    rest = {name: value for name, value in settings.items() if name != "margin"}
    return rest | {"shape": shape, "crop_height": extent.height, "crop_width": extent.width}


CROP = Design(
    paths=[each(margin=[2, 3, 0])],
    fit=_fit_crop,
    small_cases=2,
    large_cases=1,
    largest=(*LONG[:2], *MILLION[1:]),
)

_ON_GPU = [
    {**CUDA, **one}
    for one in ({"smooth": 0.1}, {"type": "seg", "noobj": 0.5}, {"thresh": 900.0}, {"type": "wgan"})
]
COST = Design(
    paths=[each(type=["sse", "L1", "smooth", "masked"]), [{}, CUDA]],
    extras=[*_ON_GPU, {"scale": 0.3}],
    rare=[{"ratio": 0.5}, FORK],
    data=each(truths=[None, "labels", "edges"]),
    largest=(*LONG[2:3], MILLION[0]),
    large=(*LARGE[:3], LARGE[6]),
    small=SMALL[:6] + SMALL[10:],
)
COST_BACKWARD = replace(
    COST, data=[{}, {"truths": "labels", "onto": True}, {"truths": "edges", "scale": 0.3}]
)
