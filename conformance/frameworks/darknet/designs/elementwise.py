"""Activations, normalising layers and softmax."""

from dataclasses import replace

from conformance.frameworks.darknet.designs import (
    CUDA,
    FORK,
    NONFINITE,
    ORDINARY,
    activations,
    other_activations,
)
from conformance.frameworks.darknet.designs.spatial import FIRST_LAYER, MIDDLE_LAYER
from conformance.spec.design import LARGE, LONG, MILLION, SMALL, Design, Extent, Settings, each, elements

_USUAL = activations("leaky", "mish", "logistic", "relu", "swish", "tanh")
_ALL = [*_USUAL, *other_activations(_USUAL)]
_WITH_SLOPES = [one for one in _ALL if "dialect" not in one]
_AROUND_THRESHOLDS = each(values=["beside", "saturating"])
_NORMAL = {"values": "normal"}  # quicker to draw than a sweep

ACTIVATION = Design(
    paths=[_ALL],
    data=each(values=["sweep"]),
    hazards=[*_AROUND_THRESHOLDS, *NONFINITE, {"values": "mixed"}],
    small=SMALL[:6],
    large=LARGE[1:4],
    large_cases=0,
    largest=(*LONG, *LARGE[5:7], MILLION[1]),
    common=5,
    real=[
        *((LARGE[0], one) for one in _ALL),
        (MILLION[0], _USUAL[2], _NORMAL),
        (MILLION[0], _USUAL[4], _NORMAL),
        (MIDDLE_LAYER, _USUAL[1], _NORMAL),
        (FIRST_LAYER, _USUAL[0], _NORMAL),
        (Extent(1, 1031, 1, 5, 13), _ALL[-1]),
        (Extent(1, 1031, 1, 5, 13), _ALL[-3]),
    ],
)
ACTIVATION_BACKWARD = Design(
    paths=[_WITH_SLOPES],
    data=[{"values": "sweep"}, {"values": "sweep", "onto": True}],
    hazards=_AROUND_THRESHOLDS,
    small=SMALL[:3],
    large=(),
    largest=LONG[2:4],
    real=[*((LARGE[3], one) for one in _WITH_SLOPES), (MILLION[0], _USUAL[0], _NORMAL)],
)
LOGISTIC = Design(
    data=ACTIVATION.data, hazards=ACTIVATION.hazards, large_cases=1, largest=(*LONG, MILLION[0])
)


def _rows(*sizes: tuple[int, int]) -> tuple[Extent, ...]:
    """Each is the number of rows and their length."""
    return tuple(Extent(1, length, 1, count, 1) for count, length in sizes)


def _fit_softmax(extent: Extent, settings: Settings) -> Settings | None:
    """The rows are the items of the batch, or the groups of one."""
    settings, rows, length = dict(settings), extent.height * extent.width, extent.channels
    if settings.pop("grouped", False):
        batch = extent.batch * (2 if rows % 2 == 0 else 1)
        groups = extent.batch * rows // batch
        return settings | {"groups": groups, "shape": (batch, groups, 1, length)}
    if settings.pop("in_tree", False):
        settings["tree"] = tuple(filter(None, [length // 2, length // 8, 1, length // 4]))
    return settings | {"shape": (extent.batch * rows, length, 1, 1)}


SOFTMAX = Design(
    paths=[each(grouped=[None, True]), each(temperature=[None, 2.5])],
    extras=[{"grouped": False, "in_tree": True}, {"temperature": 0.25}],
    data=each(values=["spikes", None, "negative"]),
    hazards=each(values=["offset", "saturating", "nonfinite"]),
    fit=_fit_softmax,
    small=_rows(
        (1, 64),
        (6, 67),
        (8, 32),
        (35, 2),
        (9, 10),
        (4, 80),
        (2, 128),
        (5, 259),
        (1, 1000),
        (4, 1024),
        (67, 20),
    ),
    small_cases=4,
    large=_rows((18, 1031), (6, 4099), (4, 21841), (4099, 19), (8, 8192)),
    large_cases=4,
    largest=(*_rows((65539, 3), (2, 65539), (2, 65539), (1, 65539), (1031, 1033), (1, 1065023)),),
)

_TRAINING = {"train": True}
BATCHNORM = Design(
    paths=[[{}, _TRAINING], [{}, {**FORK, "biased": True}, CUDA]],
    data=[{}, {"variances": "small"}, {"values": "spikes"}, {"values": "positive"}],
    hazards=[*NONFINITE, {"variances": "zero"}, {"values": "close"}],
    fit=lambda extent, settings: (
        {**settings, "shape": extent.shape} if elements({"shape": extent.shape}) > extent.channels else None
    ),
    small_cases=4,
    large_cases=3,
    real=[
        (Extent(1, 16, 1, 368, 368), {}),
        (Extent(64, 16, 1, 28, 28), _TRAINING),
        (Extent(2, 1024, 1, 13, 13),),
    ],
)
# Strong enough for the window to show beside the bound of a long running sum.
NORMALIZATION = Design(
    paths=[
        each(size=[5, 3, 4, 9]),
        [{"alpha": 0.01}, {"alpha": 0.02, "beta": 0.5}, {"alpha": 0.01, "kappa": 2.0, "beta": 1.0}],
    ],
    extras=[{"alpha": 1e-4, "values": "positive"}],
    fit=lambda extent, settings: {
        **settings,
        "shape": extent._replace(channels=max(extent.channels, settings["size"] // 2 + 1)).shape,
    },
    small_cases=3,
    large_cases=1,
    largest=(*LONG[:3], LONG[4], MILLION[0]),
    real=[(Extent(1, 96, 1, 55, 55), {"size": 5})],
)
L2NORM = replace(
    LOGISTIC,
    extras=[{**CUDA, "zero_vector": True}],
    data=ORDINARY,
    hazards=[{"zero_vector": True}, *each(values=["tiny", "large"])],
    large_cases=2,
    real=[(Extent(1, 512, 1, 38, 38),)],
)
