"""The fork's scale_channels and sam: an earlier layer, `source`, times the previous one, `x`."""

from conformance.arrays import Array
from conformance.bounds import Bounded
from conformance.frameworks.darknet.arithmetic.activations import ActivationName, activate
from conformance.frameworks.darknet.designs.spatial import SAM, SCALE_CHANNELS
from conformance.frameworks.darknet.ops import darknet_op
from conformance.spec import Draw, Nchw, Pattern, companion


def _draw_sam(draw: Draw, *, shape: Nchw, values: Pattern = "normal") -> dict[str, Array]:
    return {"x": draw.values(companion(values), shape), "source": draw.values(values, shape)}


def _draw_scale(draw: Draw, *, shape: Nchw, values: Pattern = "normal", scale_wh: bool) -> dict[str, Array]:
    batch, channels, height, width = shape
    factors = (batch, 1, height, width) if scale_wh else (batch, channels, 1, 1)
    return {"x": draw.values(companion(values), factors), "source": draw.values(values, shape)}


@darknet_op(draw=_draw_sam, design=SAM)
def sam(x: Bounded, source: Bounded, *, activation: ActivationName = "linear") -> Bounded:
    return activate(x * source, activation)


@darknet_op(draw=_draw_scale, design=SCALE_CHANNELS)
def scale_channels(
    x: Bounded, source: Bounded, *, scale_wh: bool = False, activation: ActivationName = "linear"
) -> Bounded:
    """`x` has one factor for each channel, or under `scale_wh` one for each pixel."""
    return activate(x * source, activation)
