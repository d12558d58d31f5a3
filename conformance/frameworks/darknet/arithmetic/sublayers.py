"""What the recurrent layers share. Each is made of named sublayers, and steps through a time-major input."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.arithmetic.activations import ActivationName
from conformance.frameworks.darknet.arithmetic.batch_statistics import Variances, draw_statistics
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import Finish
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.spec import Dims, Draw, Pattern, companion
from conformance.spec.op import Reference

MAX_STEPS = 1 << 12

_FINISH = ("biases", "scales", "rolling_mean", "rolling_variance")


def with_sublayers(*names: str) -> Callable[[Reference], Reference]:
    """Spell out a reference's `**tensors` as keywords: NAME_weights, NAME_biases, NAME_scales and so on."""

    def spell_out(reference: Reference) -> Reference:
        *parameters, _ = inspect.signature(reference).parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        for name in names:
            for part in ("weights", "biases"):
                parameters.append(inspect.Parameter(f"{name}_{part}", kind, annotation=Bounded))
            for part in _FINISH[1:]:
                parameters.append(
                    inspect.Parameter(f"{name}_{part}", kind, default=None, annotation=Bounded | None)
                )
        reference.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return reference

    return spell_out


def finished(
    name: str, sums: Bounded, tensors: Mapping[str, Any], activation: ActivationName, dialect: DialectName
) -> Bounded:
    biases, *statistics = (tensors[f"{name}_{part}"] for part in _FINISH)
    y = Finish(activation, dialect, biases, *statistics).forward(sums)
    return y.hull() if isinstance(y, OneOf) else y


def by_step(sequence: Bounded, time_steps: int) -> list[Bounded]:
    if sequence.shape[0] % time_steps:
        raise InputError(f"{sequence.shape[0]} rows are not a whole number of {time_steps} time steps")
    steps = sequence.reshape(time_steps, -1, *sequence.shape[1:])
    return [steps[step] for step in range(time_steps)]


def zero_state(like: Bounded) -> Bounded:
    return like.lift(np.zeros(like.shape, np.float32))


def as_reported(y: Bounded, section: str, dialect: DialectName) -> Bounded:
    """[N, outputs, 1, 1] where darknet gives the layer a shape, and [N, outputs] where it does not."""
    return y if section in DIALECTS[dialect].shaped_cells else y.reshape(y.shape[0], -1)


def draw_sequence(
    draw: Draw,
    shape: Dims,
    time_steps: int,
    sublayers: Mapping[str, Sequence[int]],
    values: Pattern,
    variances: Variances | None,
) -> dict[str, Array]:
    """`shape` is that of one step; `sublayers` gives each one's weights a shape."""
    if time_steps > MAX_STEPS:
        raise InputError(f"{time_steps:,} time steps are past the limit of {MAX_STEPS:,}")
    tensors = {"x": draw.values(values, [time_steps * shape[0], *shape[1:]])}
    pattern = companion(values)
    for name, weights in sublayers.items():
        # With a gain near 1 the gates stay off their flat ends, and the state still counts steps later.
        gain = 1.0 if pattern == "exact" else 1 / math.sqrt(math.prod(weights[1:]))
        own = {"weights": draw.values(pattern, weights) * gain, "biases": draw.values(pattern, weights[:1])}
        if variances:
            own |= draw_statistics(draw, weights[0], variances)
            own["scales"] *= np.sqrt(own["rolling_variance"]) + np.float32(1e-6)
        tensors |= {f"{name}_{part}": tensor for part, tensor in own.items()}
    return tensors
