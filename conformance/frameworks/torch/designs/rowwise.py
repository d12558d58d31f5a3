"""Norms, softmax and attention."""

import math
from dataclasses import replace

from conformance.frameworks.torch.designs import (
    ALIGNED,
    BRAIN,
    DEEP,
    DOUBLE,
    HALF,
    MANY,
    MOST_PLANES,
    PLANE,
    SINGLE,
    TAILS,
    TYPES,
    fit_rows,
    row_shape,
    rows,
)
from conformance.spec.design import SMALL, Design, Extent, Settings, each

# Kernels change their method with the length of a row: a warp, a block, then a loop.
_ROWS = (
    *rows(
        (8, 64), (5, 67), (35, 10), (4, 128), (3, 259), (4, 768), (3, 1000), (2, 1024), (2, 1031), (2, 2048)
    ),
    Extent(3, 1, 1, 7, 96),
)
_LONG_ROWS = rows((3, 4096), (3, 5123), (2, 8192), (2, 16411), (1031, 19))
_MOST_ROWS = rows((65539, 3), (1, 65539))

SOFTMAX = Design(
    paths=[TYPES, each(dim=[-1])],
    extras=[{"dim": 0}],
    rare=[DOUBLE],
    data=each(values=["wide", "rising", "spikes", "negative"]),
    hazards=each(values=["masked", "offset"]),
    fit=fit_rows,
    small=_ROWS,
    small_cases=4,
    large=_LONG_ROWS,
    largest=_MOST_ROWS,
    real=[
        (rows((1, 50257))[0], SINGLE, {"values": "rising"}),
        (rows((2, 8195))[0], SINGLE, {"values": "masked"}),
    ],
)


def _fit_layer_norm(extent: Extent, settings: Settings) -> Settings:
    return {**settings, "shape": row_shape(extent)[:-1], "normalized_shape": (extent.width,)}


LAYER_NORM = Design(
    paths=[TYPES, each(affine=["both", None])],
    extras=[{"eps": 1e-3, "values": "small"}],
    rare=[DOUBLE, {"affine": "weight"}],
    data=each(values=["shifted", "outliers", "rising", "small"]),
    fit=_fit_layer_norm,
    work=lambda settings: math.prod(settings["shape"] + settings["normalized_shape"]),
    small=_ROWS,
    large=_LONG_ROWS,
    largest=_MOST_ROWS,
)
RMS_NORM = replace(LAYER_NORM, paths=[TYPES, each(affine=["weight", None])], rare=[DOUBLE])

_MOMENTUM = {"momentum": 0.5}  # which must not change the output
INSTANCE_NORM = Design(
    paths=[each(affine=["both", None])],
    extras=[HALF, {"eps": 1e-3, "values": "small"}],
    rare=[BRAIN, {"use_input_stats": False}, _MOMENTUM],
    data=each(values=["shifted", "outliers", "rising", "drifting"]),
    small=SMALL[:9],
    large=(TAILS, PLANE, ALIGNED, DEEP, MANY),
    large_cases=1,
    largest=MOST_PLANES,
)
BATCH_NORM = replace(
    INSTANCE_NORM,
    paths=[each(training=[None, True]), *INSTANCE_NORM.paths],
    rare=[BRAIN, _MOMENTUM],
    large_cases=2,
)


def _fit_group_norm(extent: Extent, settings: Settings) -> Settings:
    channels = extent.channels + -extent.channels % settings["num_groups"]
    return {**settings, "shape": extent._replace(channels=channels).shape}


GROUP_NORM = replace(
    INSTANCE_NORM,
    paths=[each(num_groups=[4, 32, 1]), *INSTANCE_NORM.paths],
    rare=[BRAIN],
    fit=_fit_group_norm,
    small=SMALL[:8],
    large=(TAILS, Extent(1, 4, 1, 131, 135), ALIGNED, DEEP, MANY),
    largest=(Extent(2053, 32, 1, 2, 2),),
    real=[(Extent(1, 320, 1, 16, 16), {"num_groups": 32}, HALF), (PLANE, {"num_groups": 1})],
)


def _fit_attention(extent: Extent, settings: Settings) -> Settings:
    """The channels are the heads, and the plane is the scores'. `sharing` query heads have one key head."""
    settings, heads = dict(settings), extent.channels
    if sharing := settings.pop("sharing", 0):
        heads += -heads % sharing + sharing
        settings["key_heads"] = heads // sharing
    shape = extent.batch, heads, extent.height, settings.pop("width")
    return settings | {"shape": shape, "keys": extent.width}


def _attention_work(settings: Settings) -> int:
    batch, heads, queries, width = settings["shape"]
    return int(batch * heads * (queries * settings["keys"] // 2 + (queries + settings["keys"]) * width // 2))


def _scores(*sizes: tuple[int, int, int, int]) -> tuple[Extent, ...]:
    """Each is the batch, the heads, the queries and the keys."""
    return tuple(Extent(batch, heads, 1, queries, keys) for batch, heads, queries, keys in sizes)


_CAUSAL = each(is_causal=[False, True])
_WIDTHS = each(width=[64, 128, 32, 80])

ATTENTION = Design(
    paths=[_WIDTHS, _CAUSAL, TYPES],
    extras=[
        *({"mask": mask, "is_causal": False} for mask in ("padding", "additive", "boolean", "left")),
        {"sharing": 2, "enable_gqa": True},
        {"scale": 0.05},
    ],
    rare=[DOUBLE, {"value_width": 32}],
    data=each(values=[None, "rising"]),
    fit=_fit_attention,
    small_cases=6,
    work=_attention_work,
    small=_scores(
        (1, 1, 64, 64),
        (2, 3, 19, 19),
        (1, 1, 131, 131),
        (1, 2, 35, 77),
        (1, 1, 128, 128),
        (2, 2, 1, 131),
        (1, 2, 67, 16),
    ),
    large=_scores((1, 1, 259, 259), (1, 1, 256, 256), (1, 1, 1031, 77), (3, 23, 5, 5)),
    largest=(),
    real=[
        *((Extent(1, 1, 1, 67, 67), {"width": width}) for width in (16, 40, 96, 256)),
        (Extent(1, 1, 1, 19, 1031), _CAUSAL[0], SINGLE, {"values": "rising"}),
        (Extent(1, 1, 1, 19, 1031), _CAUSAL[0], HALF, {"values": "rising"}),
        (Extent(1, 1, 1, 1031, 1031), _WIDTHS[0], _CAUSAL[1], HALF),
        (Extent(1, 1, 1, 2053, 2053), _WIDTHS[0], _CAUSAL[1], SINGLE),
        (Extent(1, 1, 1, 3, 4099), _WIDTHS[0], _CAUSAL[0], SINGLE),
    ],
)
