"""gru and lstm. Each gate adds two linear `connected` sublayers: u on the input and w on the last output.

`x` is time-major, [time_steps × batch, ...], and the state starts at zero. An implementation's outputs show
its state, so each step is judged on its own previous output, and the bound does not compound.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import Bounded, Expected, Profile, concatenate
from conformance.bounds.profile import HALF
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.frameworks.darknet.arithmetic.activations import ActivationName, activate
from conformance.frameworks.darknet.arithmetic.batch_statistics import Variances
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import summand
from conformance.frameworks.darknet.arithmetic.sublayers import (
    as_reported,
    by_step,
    draw_sequence,
    finished,
    with_sublayers,
    zero_state,
)
from conformance.frameworks.darknet.designs.weighted import GRU, LSTM
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.connected import Samples, connected_sums
from conformance.spec import Call, Draw, Pattern, Size

_GRU = ("wz", "wr", "wh", "uz", "ur", "uh")
_LSTM = ("wi", "wf", "wo", "wg", "ui", "uf", "uo", "ug")


@dataclass(frozen=True)
class _Gates:
    from_input: Mapping[str, list[Bounded]]  # by gate and step
    tensors: Mapping[str, Any]
    dialect: DialectName

    @classmethod
    def of(
        cls, names: str, x: Bounded, time_steps: int, tensors: Mapping[str, Any], dialect: DialectName
    ) -> "_Gates":
        from_input = {name: by_step(_linear(f"u{name}", x, tensors, dialect), time_steps) for name in names}
        return cls(from_input, tensors, dialect)

    def sum(self, name: str, step: int, state: Bounded) -> Bounded:
        return self.from_input[name][step] + _linear(f"w{name}", state, self.tensors, self.dialect)


def _linear(name: str, x: Bounded, tensors: Mapping[str, Any], dialect: DialectName) -> Bounded:
    return finished(name, connected_sums(x, tensors[f"{name}_weights"]), tensors, "linear", dialect)


def _gru(
    x: Bounded,
    observed: list[Bounded] | None,
    *,
    time_steps: int,
    tanh: bool,
    dialect: DialectName,
    **tensors: Any,
) -> Bounded:
    gates = _Gates.of("zrh", x, time_steps, tensors, dialect)
    squash: ActivationName = "tanh" if tanh else "logistic"
    state, outputs = zero_state(gates.from_input["z"][0]), []
    for step in range(time_steps):
        keep, reset = (activate(gates.sum(name, step, state), "logistic") for name in "zr")
        candidate = summand(activate(gates.sum("h", step, reset * state), squash))
        outputs.append((keep * state + (1 - keep) * candidate).settled())
        state = (observed or outputs)[step]
    return as_reported(concatenate(outputs, 0), "gru", dialect)


def _lstm(
    x: Bounded, observed: list[Bounded] | None, *, time_steps: int, dialect: DialectName, **tensors: Any
) -> Bounded:
    gates = _Gates.of("ifog", x, time_steps, tensors, dialect)
    state = cell = zero_state(gates.from_input["i"][0])
    outputs = []
    for step in range(time_steps):
        admit, keep, emit = (activate(gates.sum(name, step, state), "logistic") for name in "ifo")
        candidate = summand(activate(gates.sum("g", step, state), "tanh"))
        cell = (keep * cell + admit * candidate).settled()
        outputs.append((emit * summand(activate(cell, "tanh"))).settled())
        state = (observed or outputs)[step]
    return as_reported(concatenate(outputs, 0), "lstm", dialect)


def _step_by_step(layer: Callable[..., Bounded]) -> Callable[[Call, Profile, Outputs], dict[str, Expected]]:
    def expect_given(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
        keywords = call.arguments(profile)
        x = keywords.pop("x")
        width = next(value for name, value in keywords.items() if name.endswith("_biases")).shape[0]
        observed = None
        if "output" in own and own["output"].size == x.shape[0] * width:
            y = Bounded.of(own["output"].reshape(-1, width, 1, 1), profile)
            # The state may be kept more precisely than the output shows it.
            shown = HALF if own["output"].dtype == np.float16 else profile.storage
            y = y.widened(shown.unit * y.magnitude + max(shown.min_subnormal, profile.underflow))
            observed = by_step(y, keywords["time_steps"])
        return {"output": Expected.of(layer(x, observed, **keywords), np.dtype(np.float32))}

    return expect_given


def _drawing(names: tuple[str, ...]) -> Callable[..., dict[str, Array]]:
    def draw_gates(
        draw: Draw,
        *,
        shape: Samples,
        output: Size = 1,
        batch_normalize: bool = False,
        variances: Variances = "ordinary",
        values: Pattern = "normal",
        time_steps: int,
    ) -> dict[str, Array]:
        sublayers = {name: (output, math.prod(shape[1:]) if name[0] == "u" else output) for name in names}
        statistics = variances if batch_normalize else None
        return draw_sequence(draw, shape, time_steps, sublayers, values, statistics)

    return draw_gates


@darknet_op(draw=_drawing(_GRU), expect_given=_step_by_step(_gru), design=GRU)
@with_sublayers(*_GRU)
def gru(
    x: Bounded,
    *,
    time_steps: Size = 1,
    tanh: bool = False,
    dialect: DialectName = DEFAULT_DIALECT,
    **tensors: Any,
) -> Bounded:
    """h = z·h + (1 − z)·g(uh(x) + wh(r·h)), where g is the logistic function unless `tanh` is set."""
    return _gru(x, None, time_steps=time_steps, tanh=tanh, dialect=dialect, **tensors)


@darknet_op(draw=_drawing(_LSTM), expect_given=_step_by_step(_lstm), design=LSTM)
@with_sublayers(*_LSTM)
def lstm(
    x: Bounded, *, time_steps: Size = 1, dialect: DialectName = DEFAULT_DIALECT, **tensors: Any
) -> Bounded:
    """c = f·c + i·tanh(g) and h = o·tanh(c), with the logistic function on the gates i, f and o."""
    return _lstm(x, None, time_steps=time_steps, dialect=dialect, **tensors)
