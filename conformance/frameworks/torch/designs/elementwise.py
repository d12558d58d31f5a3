"""Activations and losses. There are many, so only those that people fuse and tune get every size."""

from dataclasses import replace

from conformance.frameworks.torch.designs import BRAIN, DEEP, HALF, MILLION, TAILS, fit_rows, rows
from conformance.spec.design import SMALL, Design, Extent, each

_SWEEP = each(values=["sweep"])
_WIDE = {"values": "wide"}  # quicker to draw
_SIZES = [(TAILS, _WIDE), (MILLION, _WIDE)]

ACTIVATION = Design(small=(Extent(1, 4, 1, 8, 16), Extent(3, 5, 1, 7, 21)), large=(), largest=(), real=_SIZES)
_COMMON = replace(
    ACTIVATION,
    rare=[HALF, BRAIN],
    data=_SWEEP,
    hazards=each(values=["beside", "saturating"]),
    real=[*_SIZES, (Extent(1, 1, 1, 3, 4099), HALF), (Extent(1, 1, 1, 3, 4099), BRAIN)],
)
_GELU = replace(
    _COMMON,
    real=[
        *_COMMON.real,
        (TAILS, {"approximate": "tanh"}, _WIDE),
    ],
)
OWN_DESIGNS = {
    **dict.fromkeys(["relu", "silu", "sigmoid", "tanh", "mish"], _COMMON),
    "gelu": _GELU,
    "threshold": replace(ACTIVATION, paths=[[{"threshold": 0.5, "value": -2.0}]]),
}
PRELU = replace(ACTIVATION, rare=[{"shared": True}], small=SMALL[:4], real=[(TAILS, _WIDE), (DEEP, _WIDE)])
GLU = replace(
    ACTIVATION,
    fit=lambda extent, settings: fit_rows(extent._replace(width=2 * extent.width), settings),
    real=[(rows((9, 4099))[0], _WIDE)],
)

LOSS = Design(
    paths=[each(reduction=[None, "sum", "none"])],
    fit=fit_rows,
    small=rows((8, 64), (5, 67), (3, 1031)),
    large=rows((3, 21851)),
    large_cases=3,
    largest=(MILLION,),
    real=[(rows((3, 21851))[0], HALF)],
)
