"""Mistakes in the layers that divide by a count or a norm: the average pools, LRN and the L2 norm."""

import numpy as np

from conformance.bounds import Bounded, power, sqrt
from conformance.bounds.pieces import kink, where
from conformance.frameworks.darknet.arithmetic.windows import square_windows
from conformance.judge.causes.catalogue import Result, Right, mistake

_TORCH_EPSILON = 1e-12


@mistake("avgpool", "avgpool_backward")
def avgpool_square(right: Right, x: Bounded, delta: Bounded | None = None) -> Result:
    """Divides by the square of the width.

    Divide by height * width.
    """
    return _rescaled(right, x, delta, x.shape[2] / x.shape[3])


@mistake("avgpool", "avgpool_backward")
def avgpool_undivided(right: Right, x: Bounded, delta: Bounded | None = None) -> Result:
    """Does not divide by the number of cells.

    Divide by height * width, in both directions.
    """
    return _rescaled(right, x, delta, x.shape[2] * x.shape[3])


@mistake("local_avgpool")
def avgpool_counts_padding(x: Bounded, size: int, padding: int, stride_x: int, stride_y: int) -> Result:
    """Divides every window by size^2, as torch does by default.

    Count only the cells inside the image.
    """
    windows = square_windows(x.shape[2:], size, (stride_y, stride_x), padding)
    return (x.moved(windows.unfold) / size**2).sum((2, 3)) if padding else None


@mistake("normalization")
def lrn_alpha_divided(right: Right, size: int, alpha: float) -> Result:
    """Divides `alpha` by `size`, as Caffe, torch and ONNX do.

    Multiply the sum of squares by `alpha` itself.
    """
    return right(alpha=alpha / size) if size > 1 else None


@mistake("normalization")
def lrn_whole_window(x: Bounded, size: int, alpha: float, beta: float, kappa: float) -> Result:
    """Sums the squares of the whole window, as the textbook does.

    Take away the square of channel size / 2, which darknet's running sum never adds.
    """
    offsets = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
    inside = (-((size - 1) // 2) <= offsets) & (offsets <= size // 2)
    sums = where(inside[..., None, None], (x * x)[:, None], 0.0).sum(2)
    return x * power((sums * alpha + kappa).settled(), -beta)


@mistake("normalization")
def lrn_kappa_ignored(right: Right, kappa: float) -> Result:
    """Adds 1 to the scaled sum of squares, whatever `kappa` says.

    Add `kappa`.
    """
    return right(kappa=1.0) if kappa != 1 else None


@mistake("l2norm")
def l2norm_epsilon(x: Bounded) -> Result:
    """Divides by at least 1e-12, as torch's normalize does.

    Divide by the norm itself: a zero vector gives NaN.
    """
    if len(x.shape) == 2:
        return None
    norm = sqrt((x * x).sum(1, keepdims=True))
    return x / where(np.isnan(norm.value), norm, kink(norm, _TORCH_EPSILON, norm, _TORCH_EPSILON))


@mistake("l2norm")
def l2norm_whole_sample(right: Right, x: Bounded) -> Result:
    """Divides by the norm of the whole sample.

    Take the norm over the channels of each pixel.
    """
    return right(x=x.reshape(x.shape[0], -1, 1, 1)).reshape(*x.shape) if len(x.shape) > 2 else None


def _rescaled(right: Right, x: Bounded, delta: Bounded | None, factor: float) -> Result:
    if factor == 1:
        return None
    return right(x=x * factor) if delta is None else right(delta=delta * factor)
