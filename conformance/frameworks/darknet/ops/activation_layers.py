"""The layers that only apply an activation."""

from conformance.arrays import Array
from conformance.bounds import Bounded, OneOf
from conformance.frameworks.darknet.arithmetic.activations import ActivationName, activate, slopes
from conformance.frameworks.darknet.arithmetic.gradients import with_delta
from conformance.frameworks.darknet.designs.elementwise import ACTIVATION, ACTIVATION_BACKWARD, LOGISTIC
from conformance.frameworks.darknet.ops import darknet_op
from conformance.primitives.sigmoids import sigmoid
from conformance.spec import Draw, Nchw
from conformance.spec.logits import Logits, draw_logits


def _draw(draw: Draw, *, shape: Nchw, values: Logits = "normal") -> dict[str, Array]:
    return {"x": draw_logits(draw, values, shape)}


@darknet_op(draw=_draw, design=ACTIVATION)
def activation(x: Bounded, *, activation: ActivationName = "linear") -> Bounded:
    return activate(x, activation)


@darknet_op(
    draw=with_delta(activation, lambda shape: shape), outputs=("x_delta",), design=ACTIVATION_BACKWARD
)
def activation_backward(
    x: Bounded,
    delta: Bounded,
    *,
    previous_delta: Bounded | None = None,
    activation: ActivationName = "linear",
) -> OneOf:
    """Darknet overwrites `previous_delta` here, where most layers add to it."""
    return slopes(x, activation).map(lambda slope: delta * slope)


@darknet_op(draw=_draw, design=LOGISTIC)
def logistic(x: Bounded) -> Bounded:
    return sigmoid(x)
