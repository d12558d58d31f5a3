"""rnn and crnn: s = f(input(x)) + f(self(s)), plus the old state under `shortcut`; y = f(output(s)).

`x` is time-major, [time_steps × batch, ...], and the state starts at zero.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, concatenate
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.activations import ActivationName
from conformance.frameworks.darknet.arithmetic.batch_statistics import Variances
from conformance.frameworks.darknet.arithmetic.sublayers import (
    as_reported,
    by_step,
    draw_sequence,
    finished,
    with_sublayers,
    zero_state,
)
from conformance.frameworks.darknet.arithmetic.windows import Patches, square_windows
from conformance.frameworks.darknet.designs.weighted import CRNN, RNN
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.connected import Samples, connected_sums
from conformance.frameworks.darknet.ops.convolutional import binary_sums, takes_signs
from conformance.spec import Count, Draw, Nchw, Pattern, Size, derived

# The fork's `logistic` key picks another activation for the `self` sublayer.
_SELF_ACTIVATIONS: dict[int, ActivationName] = {1: "logistic", 2: "loggy"}
_SWAMPED = "once the roundings of the hidden state may be as large as the signal"


def _recur(sublayer: Callable[[str, Bounded], Bounded], x: Bounded, steps: int, shortcut: bool) -> Bounded:
    inputs = by_step(sublayer("input", x), steps)
    state, states = zero_state(inputs[0]), []
    for step in inputs:
        fresh = step + sublayer("self", state)
        state = (state + fresh if shortcut else fresh).settled()
        states.append(state)
    return _unless_swamped(sublayer("output", concatenate(states, 0)), steps)


def _unless_swamped(y: Bounded, steps: int) -> Bounded:
    """The state is hidden, so its bound compounds. One that nears the signal would pass anything."""
    signal = np.abs(np.nan_to_num(y.value, posinf=0, neginf=0)).reshape(steps, -1).mean(axis=1, keepdims=True)
    swamped = (y.radius.reshape(steps, -1) > signal / 2) & (signal > 0)
    return y.unspecified(swamped.reshape(y.shape))


def _draw_rnn(
    draw: Draw,
    *,
    shape: Samples,
    output: Size = 1,
    hidden: Size | None = None,
    batch_normalize: bool = False,
    variances: Variances = "ordinary",
    values: Pattern = "normal",
    time_steps: int,
) -> dict[str, Array]:
    hidden = hidden or output
    sublayers = {
        "input": (hidden, math.prod(shape[1:])),
        "self": (hidden, hidden),
        "output": (output, hidden),
    }
    return draw_sequence(draw, shape, time_steps, sublayers, values, variances if batch_normalize else None)


@darknet_op(draw=_draw_rnn, unspecified=_SWAMPED, design=RNN)
@with_sublayers("input", "self", "output")
def rnn(
    x: Bounded,
    *,
    time_steps: Size = 1,
    activation: ActivationName = "logistic",
    shortcut: bool = False,
    logistic: int = 0,
    dialect: DialectName = DEFAULT_DIALECT,
    **tensors: Any,
) -> Bounded:
    """Each sublayer is a `connected` layer."""

    def sublayer(name: str, source: Bounded) -> Bounded:
        own = _SELF_ACTIVATIONS.get(logistic, activation) if name == "self" else activation
        return finished(name, connected_sums(source, tensors[f"{name}_weights"]), tensors, own, dialect)

    shortcut = shortcut and DIALECTS[dialect].rnn_shortcut_works
    return as_reported(_recur(sublayer, x, time_steps, shortcut), "rnn", dialect)


def _draw_crnn(
    draw: Draw,
    *,
    shape: Nchw,
    output: Size = 1,
    hidden: Size = 1,
    size: Size = 3,
    batch_normalize: bool = False,
    variances: Variances = "ordinary",
    values: Pattern = "normal",
    time_steps: int,
    groups: int,
) -> dict[str, Array]:
    depths = {"input": (hidden, shape[1]), "self": (hidden, hidden), "output": (output, hidden)}
    if any(depth % groups for depth in (shape[1], hidden, output)):
        raise InputError(f"{groups} groups do not divide {shape[1]}, {hidden} and {output} channels")
    square_windows(shape[2:], size, (1, 1), size - 1).check(
        time_steps * shape[0] * max(shape[1], hidden, output)
    )
    sublayers = {name: (filters, depth // groups, size, size) for name, (filters, depth) in depths.items()}
    return draw_sequence(draw, shape, time_steps, sublayers, values, variances if batch_normalize else None)


@darknet_op(draw=_draw_crnn, jumps=takes_signs, unspecified=_SWAMPED, design=CRNN)
@with_sublayers("input", "self", "output")
def crnn(
    x: Bounded,
    *,
    dialect: DialectName = DEFAULT_DIALECT,
    time_steps: Size = 1,
    activation: ActivationName = "logistic",
    shortcut: bool = False,
    stride: Size = 1,
    padding: Count = derived("1, or 0 in the fork", lambda dialect: DIALECTS[dialect].crnn_padding),
    dilation: Size = 1,
    groups: Size = 1,
    xnor: bool = False,
    **tensors: Any,
) -> Bounded:
    """Each sublayer is a `convolutional` layer. pjreddie's reads [N, C, H, W] as [N, C, W, H]."""
    if DIALECTS[dialect].crnn_swaps_axes:
        x = x.reshape(*x.shape[:2], x.shape[3], x.shape[2])

    def sublayer(name: str, source: Bounded) -> Bounded:
        weights = tensors[f"{name}_weights"]
        patches = Patches.of(source, weights, (stride, stride), padding, groups, dialect, dilation)
        if patches.windows.counts != source.shape[2:]:
            raise InputError(f"crnn must keep its height and width, which padding {padding} does not")
        sums = binary_sums(patches, source, weights, dialect) if xnor else patches.convolve(source, weights)
        return finished(name, sums, tensors, activation, dialect)

    return _recur(sublayer, x, time_steps, shortcut)
