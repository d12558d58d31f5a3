"""Averages: darknet's avgpool over the whole plane, and the fork's local_avgpool over windows.

Both divide before they add. That order rounds more often than the other, so its bound covers both.
"""

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, mean
from conformance.frameworks.darknet.arithmetic.gradients import onto, with_delta
from conformance.frameworks.darknet.arithmetic.windows import square_windows
from conformance.frameworks.darknet.designs.spatial import AVGPOOL, AVGPOOL_BACKWARD, LOCAL_AVGPOOL
from conformance.frameworks.darknet.inputs.source_inputs import draw_image
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.ops.maxpool import SIZE_LESS_ONE, STRIDE
from conformance.primitives.pooling import average_pool, cell_counts
from conformance.spec import Count, Draw, Nchw, Pattern, Size


def _draw_local(
    draw: Draw,
    *,
    shape: Nchw,
    values: Pattern = "normal",
    size: int,
    padding: int,
    stride_x: int,
    stride_y: int,
) -> dict[str, Array]:
    square_windows(shape[2:], size, (stride_y, stride_x), padding).check(shape[0] * shape[1])
    return {"x": draw.values(values, shape)}


@darknet_op(draw=draw_image, design=AVGPOOL)
def avgpool(x: Bounded) -> Bounded:
    return mean(x, (2, 3))


@darknet_op(
    draw=with_delta(avgpool, lambda shape: (*shape[:2], 1, 1)), outputs=("x_delta",), design=AVGPOOL_BACKWARD
)
def avgpool_backward(x: Bounded, delta: Bounded, *, previous_delta: Bounded | None = None) -> Bounded:
    share = delta / (x.shape[2] * x.shape[3])
    return onto(previous_delta, share.moved(lambda array: np.broadcast_to(array, x.shape)))


@darknet_op(draw=_draw_local, design=LOCAL_AVGPOOL)
def local_avgpool(
    x: Bounded,
    *,
    stride: Size = 1,
    size: Size = STRIDE,
    padding: Count = SIZE_LESS_ONE,
    stride_x: Size = STRIDE,
    stride_y: Size = STRIDE,
) -> Bounded:
    """maxpool's windows. Only cells inside the image count, so a window with none is unspecified."""
    windows = square_windows(x.shape[2:], size, (stride_y, stride_x), padding)
    return average_pool(x, windows, cell_counts(windows))
