"""Layers with weights."""

import math
from dataclasses import replace
from typing import Any

from conformance.frameworks.darknet.designs import (
    CUDA,
    FORK,
    NONFINITE,
    ONTO,
    activations,
    in_fork,
    other_activations,
    rounded_up,
)
from conformance.spec.design import GROUPED, LARGE, LONG, MILLION, SMALL, Design, Extent, Settings, each

_DEPTHWISE = 0  # as `groups`, until the channels are known
_NORMALIZED = each(batch_normalize=[True, None])
_TRAINING = {"batch_normalize": True, "train": True}
_SMALL_VARIANCES = {"batch_normalize": True, "variances": "small"}
_DIALECTS = [{}, FORK]
_FUSED = activations("leaky", "linear", "relu", "logistic", "mish", "relu6", "swish")
_PLAIN = _FUSED[:4]
_DATA = each(values=[None, "exact", "rectified"])


def _window(size: int, stride: int = 1, padding: int | None = None, **rest: Any) -> Settings:
    padding = (size - 1) // 2 if padding is None else padding
    return {"size": size, "stride": stride, "padding": padding, **rest}


def _depthwise(size: int, stride: int = 1) -> Settings:
    return _window(size, stride, groups=_DEPTHWISE)


def _fit_convolution(extent: Extent, settings: Settings) -> Settings | None:
    groups, size = settings.get("groups", 1), settings["size"]
    if min(extent.height, extent.width) + 2 * settings["padding"] < size:
        return None
    if settings.get("xnor") and groups != 1 and settings.get("dialect") == FORK["dialect"]:
        return None  # the fork drops `groups` there
    settings = dict(settings)
    if groups == _DEPTHWISE:
        channels = settings["groups"] = max(extent.channels, 2)
        filters = channels * settings.pop("multiplier", 1)
    else:
        channels, filters = (rounded_up(count, groups) for count in (extent.channels, extent.filters))
    return settings | {"shape": extent._replace(channels=channels).shape, "filters": filters}


def _weight_count(settings: Settings) -> int:
    return int(
        settings["filters"] * settings["shape"][1] * settings["size"] ** 2 // settings.get("groups", 1)
    )


def _convolution_work(settings: Settings) -> int:
    batch, channels, height, width = settings["shape"]
    stride = 1 if settings.get("antialiasing") else settings.get("stride", 1)
    positions, filters = batch * height * width // stride**2, settings["filters"]
    window = channels * settings["size"] ** 2
    weights = _weight_count(settings)
    moved = batch * channels * height * width + weights + positions * window // 4
    return int(positions * filters + moved // 4 + positions * weights // 1000)


_WINDOWS = [
    _window(3), _window(1), _window(3, 2), _depthwise(3), _depthwise(3, 2), _depthwise(5), _depthwise(5, 2),
    _window(5), _window(7, 2), _window(3, groups=2), _window(1, groups=4), _window(3, padding=0),
    _window(2, 2), _window(1, 2),
]  # fmt: skip
_UNGROUPED = {"groups": 1}
_OTHER_WINDOWS = [
    *(
        {**_UNGROUPED, **one}
        for one in (_window(5, 2), _window(7), _window(4, 4, 0), _window(6, 2), _window(11, 4, 2))
    ),
    *({**_UNGROUPED, **one} for one in (_window(3, 2, 0), _window(3, 1, 2), _window(3, 3))),
    _depthwise(7),
    _depthwise(1),
    {**_depthwise(3), "padding": 0},
    {**_depthwise(3), "multiplier": 2},
    _window(3, 2, groups=32),
]
_DILATED = [
    {**window, "dilation": gap}
    for window, gap in [(_window(3, groups=1), 2), (_depthwise(3), 2), (_window(3, 2, groups=1), 3)]
]
_PADDINGS = each(padding=[0, 1, 2])  # a fast path may take its usual one for granted
_FILTERS = Extent(1, 3, 4099, 3, 6)

CONVOLUTIONAL = Design(
    paths=[_WINDOWS, _DIALECTS, _FUSED, _NORMALIZED],
    extras=[
        *_OTHER_WINDOWS,
        _TRAINING,
        {**CUDA, "activation": "leaky"},
        {"xnor": True},
        *in_fork([*_DILATED, *each(antialiasing=[1, 2])]),
        *in_fork([_window(3, groups=1, stride_x=2), _window(3, groups=1, stride_y=2)]),
    ],
    rare=[*other_activations(_FUSED), {"binary": True}, {"flipped": True}],
    data=_DATA,
    hazards=[*NONFINITE, _SMALL_VARIANCES, {"values": "large"}, {**FORK, "dilation": 2}, *_PADDINGS],
    fit=_fit_convolution,
    work=_convolution_work,
    large=(*LARGE, _FILTERS),
    large_cases=7,
    common=5,
    real=[
        (Extent(1, 3, 32, 416, 416), _window(3)),
        (Extent(1, 32, 64, 208, 208), _window(3, 2)),
        (Extent(1, 64, 64, 152, 152), _window(1)),
        (Extent(1, 128, 256, 52, 52), _window(3)),
        (Extent(1, 256, 512, 38, 38), _window(3, 2)),
        (Extent(1, 512, 1024, 13, 13), _window(3)),
        (Extent(1, 1024, 255, 19, 19), _window(1)),
        (Extent(1, 2048, 512, 7, 7), _window(1)),
        (Extent(1, 3, 64, 224, 224), _window(7, 2)),
        (Extent(1, 96, 96, 112, 112), _depthwise(3, 2)),
        (Extent(1, 16, 16, 264, 264), _depthwise(3)),
        (Extent(1, 672, 672, 20, 20), _depthwise(5)),
        (Extent(1, 144, 144, 56, 56), _depthwise(5, 2)),
        (Extent(16, 64, 64, 14, 14), _window(3)),
        (Extent(1, 1, 2, 1080, 1920), _window(3, 2)),
        *((extent, _window(3, stride, groups=groups)) for extent, stride, groups in GROUPED),
        *((Extent(4, 3, 32, 64, 64), stem) for stem in (_window(3), _window(3, 2), _window(7, 2))),
        *((Extent(1, 32, 32, 32, 32), _depthwise(size)) for size in (9, 13, 31)),
    ],
)
CONVOLUTIONAL_BACKWARD = Design(
    paths=[_WINDOWS[:5] + _WINDOWS[7:11], _PLAIN[:3], _NORMALIZED[::-1]],
    extras=[
        CUDA,
        *_WINDOWS[5:7],
        *({**_UNGROUPED, **one} for one in _WINDOWS[11:]),
        *activations("logistic"),
    ],
    rare=[*other_activations(_PLAIN, fork=False), {**FORK, "activation": "leaky"}],
    data=[{}, {"onto": True}, {"values": "exact"}],
    fit=_fit_convolution,
    # The gradient of the weights holds a copy of them for each item.
    work=lambda settings: (
        2 * _convolution_work(settings) + settings["shape"][0] * _weight_count(settings) // 16
    ),
    small_cases=6,
    large=(*LARGE, _FILTERS),
    largest=LONG[2:],
    real=[
        (Extent(2, 16, 2, 184, 184), _window(1), _NORMALIZED[1]),
        (Extent(2, 136, 520, 13, 13), _window(3), _NORMALIZED[1]),
        (Extent(8, 32, 64, 28, 28), _window(3, 2)),
        (Extent(32, 64, 32, 13, 13), _window(1)),
    ],
)


def _fit_deconvolution(extent: Extent, settings: Settings) -> Settings | None:
    """A large extent is the output's."""
    stride = settings["stride"] if extent.volume > LARGE[0].volume else 1
    plane = [-(-side // stride) for side in (extent.height, extent.width)]
    if (min(plane) - 1) * settings["stride"] + settings["size"] <= 2 * settings["padding"]:
        return None
    return {**settings, "shape": (extent.batch, extent.channels, *plane), "filters": extent.filters}


def _deconvolution_work(settings: Settings) -> int:
    batch, channels, height, width = settings["shape"]
    positions, spread = batch * height * width, settings["filters"] * settings["size"] ** 2
    outputs = positions * settings["filters"] * settings["stride"] ** 2
    return outputs + (positions * channels + channels * spread + positions * spread // 2) // 4


_SPREADS = [_window(4, 2), _window(2, 2), _window(3, 2), _window(3), _window(1)]
DECONVOLUTIONAL = Design(
    paths=[_SPREADS, _PLAIN[:3], _NORMALIZED],
    extras=[_TRAINING, CUDA, _window(8, 4, 2), _window(5, 3, 0), *activations("logistic")],
    rare=other_activations(_PLAIN, fork=False),
    data=_DATA,
    hazards=[_SMALL_VARIANCES, *_PADDINGS],
    fit=_fit_deconvolution,
    work=_deconvolution_work,
    large=(*LARGE, _FILTERS),
    largest=(*LONG, MILLION[0]),
    real=[(Extent(1, 512, 256, 26, 26), _window(4, 2))],
)
DECONVOLUTIONAL_BACKWARD = replace(
    DECONVOLUTIONAL,
    paths=[_SPREADS[:4], _PLAIN[:2], _NORMALIZED[::-1]],
    extras=[CUDA, *_PLAIN[2:]],
    data=ONTO,
    hazards=(),
    small=(Extent(2, 16, 16, 8, 8), *SMALL[1:]),
    small_cases=2,
    large_cases=1,
    largest=LONG[3:4],
    real=(),
)


def _fit_local(extent: Extent, settings: Settings) -> Settings | None:
    if min(extent.height, extent.width) + 2 * settings["pad"] < settings["size"]:
        return None
    return {**settings, "shape": extent.shape, "filters": extent.filters}


def _local_work(settings: Settings) -> int:
    batch, channels, height, width = settings["shape"]
    outputs = height * width * settings["filters"] // settings["stride"] ** 2
    return int(batch * outputs + (batch + 8) * outputs * channels * settings["size"] ** 2 // 40)


_LOCAL_WINDOWS = [
    {"size": size, "stride": stride, "pad": pad}
    for size, stride, pad in [(3, 1, 1), (1, 1, 0), (3, 2, 1), (2, 2, 0)]
]
LOCAL = Design(
    paths=[_LOCAL_WINDOWS, _PLAIN[:3]],
    extras=activations("logistic"),
    rare=other_activations(_PLAIN),
    fit=_fit_local,
    work=_local_work,
    small=(
        Extent(1, 16, 16, 4, 4),
        Extent(3, 19, 5, 5, 7),
        Extent(2, 8, 35, 2, 16),
        *SMALL[7:9],
        *SMALL[10:],
    ),
    small_cases=2,
    large=(*LARGE[1:2], *LARGE[3:7], _FILTERS),
    large_cases=1,
    largest=LONG[2:3],
    real=[(Extent(1, 128, 32, 7, 7), _LOCAL_WINDOWS[0])],
)
LOCAL_BACKWARD = replace(
    LOCAL,
    rare=other_activations(_PLAIN, fork=False),
    data=ONTO,
    work=lambda settings: 3 * _local_work(settings),
    real=(),
)


def _matrices(*sizes: tuple[int, int, int]) -> tuple[Extent, ...]:
    """Each is the batch, the inputs and the outputs."""
    return tuple(Extent(*size, 1, 1) for size in sizes)


def _fit_matrix(extent: Extent, settings: Settings) -> Settings | None:
    if settings.get("train") and extent.batch < 3:
        return None
    shape = extent.shape if extent.height * extent.width > 1 else extent.shape[:2]
    return {**settings, "shape": shape, "output": extent.filters}


def _matrix_work(settings: Settings) -> int:
    batch, inputs, outputs = settings["shape"][0], math.prod(settings["shape"][1:]), settings["output"]
    return int(batch * outputs + (batch + outputs) * inputs // 8)


_FEW_ROWS = _matrices((1, 64, 32), (3, 67, 21), (8, 128, 48), (1, 259, 10), (4, 36, 130), (33, 20, 68))
_LONG_ROWS = _matrices((1, 4099, 35), (3, 19, 4099), (4099, 19, 21), (131, 264, 260))
CONNECTED = Design(
    paths=[_FUSED[:4], _DIALECTS, _NORMALIZED[::-1]],
    extras=[_TRAINING, CUDA],
    rare=other_activations(_PLAIN),
    data=_DATA,
    hazards=[*NONFINITE, _SMALL_VARIANCES],
    fit=_fit_matrix,
    work=_matrix_work,
    small=(*_FEW_ROWS, *_matrices((64, 64, 64), (2, 1024, 1)), Extent(2, 16, 24, 4, 6)),
    large=_LONG_ROWS,
    large_cases=4,
    largest=_matrices((2, 65539, 3), (1, 5, 65539), (65539, 3, 2), (1031, 9, 1033)),
    real=[(one,) for one in (*_matrices((1, 4096, 1000), (16, 1024, 1470)), Extent(1, 512, 64, 7, 7))],
)
CONNECTED_BACKWARD = replace(
    CONNECTED,
    paths=[_PLAIN, _NORMALIZED[::-1]],
    extras=[CUDA],
    rare=[*other_activations(_PLAIN, fork=False), FORK],
    data=ONTO,
    hazards=(),
    fit=lambda extent, settings: _fit_matrix(
        extent._replace(batch=max(extent.batch, 3)) if settings.get("batch_normalize") else extent, settings
    ),
    small=(*_FEW_ROWS[2:], *_FEW_ROWS[:2], *CONNECTED.small[6:]),
    large_cases=2,
    largest=CONNECTED.largest[:3],
    real=[(Extent(32, 1024, 1031, 1, 1),)],
)


def _sequence_work(settings: Settings) -> int:
    steps, width = settings.get("time_steps", 1), settings["output"]
    return int(steps * (4 * _matrix_work(settings) + width * width // 2 + 4000))


_GATED = Design(
    paths=[each(time_steps=[2, 3]), _DIALECTS],
    extras=[{"batch_normalize": True}, {"time_steps": 1}],
    rare=[CUDA],
    fit=_fit_matrix,
    work=_sequence_work,
    small=_FEW_ROWS,
    small_cases=1,
    large=(),
    largest=(),
    real=[(one,) for one in _matrices((1, 4099, 19), (2, 19, 515), (1031, 5, 19), (8, 256, 256))],
)
_MANY_STEPS = (Extent(1, 5, 8, 1, 1), {"time_steps": 67})
GRU = LSTM = replace(_GATED, real=[*_GATED.real, _MANY_STEPS])
RNN = replace(
    _GATED,
    paths=[*_GATED.paths, activations("leaky", "logistic", "tanh")],
    extras=[*_GATED.extras, {"shortcut": True}, *in_fork([{"hidden": 40}, *each(logistic=[1, 2])])],
    rare=[CUDA, *other_activations(activations("leaky", "logistic", "tanh"))],
    real=[*_GATED.real, (Extent(1, 19, 1031, 1, 1),)],
)


def _fit_crnn(extent: Extent, settings: Settings) -> Settings | None:
    channels, filters = (rounded_up(count, settings.get("groups", 1)) for count in extent[1:3])
    shape = extent._replace(channels=channels).shape
    return {"time_steps": 2, "padding": 1, **settings, "shape": shape, "output": filters, "hidden": filters}


CRNN = Design(
    paths=[activations("leaky", "logistic"), _DIALECTS],
    extras=[{"batch_normalize": True}, {"shortcut": True}, *in_fork([{"groups": 2}, {"dilation": 2}])],
    rare=[CUDA, {**FORK, "xnor": True}, *other_activations(activations("leaky", "logistic"))],
    fit=_fit_crnn,
    work=lambda settings: 6 * math.prod(settings["shape"]) * settings["output"] // settings["shape"][1],
    small=(Extent(1, 16, 8, 4, 4), Extent(3, 19, 5, 5, 7), Extent(2, 4, 19, 2, 18)),
    large=(),
    largest=(),
    real=[(Extent(1, 2, 1, 259, 259),), (Extent(1, 259, 16, 13, 13),)],
)
