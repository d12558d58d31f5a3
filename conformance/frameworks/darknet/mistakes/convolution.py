"""Mistakes in the convolution's weights, padding and options."""

import numpy as np

from conformance.bounds import Bounded, where
from conformance.frameworks.darknet.mistakes.planes import padded, same_margins
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.spec import Call

_WITH_KERNELS = ("convolutional", "deconvolutional", "local")


@mistake(*_WITH_KERNELS)
def conv_kernel_flipped(right: Right, weights: Bounded) -> Result:
    """Turns each kernel by 180 degrees, as a textbook convolution does.

    Use the kernel as it is stored: darknet correlates.
    """
    return right(weights=weights[..., ::-1, ::-1]) if weights.shape[-1] > 1 else None


@mistake(*_WITH_KERNELS)
def conv_kernel_transposed(right: Right, weights: Bounded) -> Result:
    """Swaps each kernel's rows and columns.

    Read a kernel row by row; for Keras, transpose the weights by (2, 3, 1, 0).
    """
    return right(weights=weights.moved(lambda array: array.mT)) if weights.shape[-1] > 1 else None


@mistake("convolutional")
def conv_weights_channels_last(right: Right, weights: Bounded) -> Result:
    """Reads the weights as [filters, size, size, channels].

    Read them as [filters, channels, size, size].
    """
    filters, channels, size, _ = weights.shape
    if 1 in (channels, size):
        return None
    return right(weights=weights.reshape(filters, size, size, channels).transpose(0, 3, 1, 2))


@mistake("convolutional")
def conv_input_bgr(right: Right, x: Bounded) -> Result:
    """Takes a three-channel input in the order blue, green, red.

    Convert the image to RGB: OpenCV loads it as BGR.
    """
    return right(x=x[:, ::-1]) if x.shape[1] == 3 else None


@mistake("convolutional")
def conv_same_offset(
    right: Right, call: Call, x: Bounded, weights: Bounded, padding: int, stride_x: int, stride_y: int
) -> Result:
    """Pads as TensorFlow's SAME does, which at stride 2 pads only the far side.

    Pad every side by `padding` yourself, then convolve without padding.
    """
    size = weights.shape[-1]
    margins = same_margins(x.shape[2:], size, (stride_y, stride_x))
    if not _pads_plainly(call) or padding != size // 2 or call.keywords["antialiasing"]:
        return None
    return right(x=padded(x, margins), padding=0) if any(before != padding for before, _ in margins) else None


@mistake("convolutional")
def conv_edge_padding(right: Right, call: Call, x: Bounded, padding: int) -> Result:
    """Clamps coordinates to the image, which pads with the nearest pixel.

    Count cells outside the image as 0.
    """
    if not _pads_plainly(call):
        return None
    widths = [(0, 0), (0, 0), (padding, padding), (padding, padding)]
    return right(x=x.moved(lambda array: np.pad(array, widths, "edge")), padding=0)


@mistake("convolutional")
def conv_rows_leak(right: Right, call: Call, x: Bounded, padding: int) -> Result:
    """Checks only the flat index into a plane, so side padding reads the neighbouring row.

    Check the row and the column separately.
    """
    if not _pads_plainly(call):
        return None
    height, width = x.shape[2:]
    index = np.arange(-padding, height + padding)[:, None] * width + np.arange(-padding, width + padding)
    read = x.reshape(*x.shape[:2], -1)[:, :, index % (height * width)]
    return right(x=where((index >= 0) & (index < height * width), read, 0.0), padding=0)


@mistake("convolutional")
def conv_groups_interleaved(right: Right, x: Bounded, groups: int) -> Result:
    """Deals the input channels to the groups in turn.

    Give each group a run of neighbouring channels.
    """
    if groups in (1, x.shape[1]):
        return None
    return right(x=x[:, np.arange(x.shape[1]).reshape(-1, groups).T.ravel()])


@mistake("convolutional")
def conv_depthwise_shortcut(right: Right, x: Bounded, weights: Bounded, groups: int) -> Result:
    """Gives filter f of a depthwise convolution channel f % channels, also with several per channel.

    Give it channel f / (filters / channels).
    """
    filters = weights.shape[0]
    if groups != x.shape[1] or groups in (1, filters):
        return None
    return right(x=x[:, np.arange(filters) % groups], groups=filters)


@mistake("convolutional", "crnn")
def conv_dilation_ignored(right: Right, dilation: int) -> Result:
    """Ignores `dilation`.

    Space the taps by `dilation`, and multiply the padding by it.
    """
    return right(dilation=1) if dilation > 1 else None


@mistake("convolutional", "maxpool", "local_avgpool")
def stride_xy_ignored(right: Right, stride: int, stride_x: int, stride_y: int) -> Result:
    """Ignores `stride_x` and `stride_y`, and steps by `stride` along both axes.

    Let each of them replace `stride` on its axis.
    """
    return right(stride_x=stride, stride_y=stride) if {stride_x, stride_y} != {stride} else None


@mistake("convolutional", "maxpool")
def antialiasing_ignored(right: Right, antialiasing: int) -> Result:
    """Ignores `antialiasing`, so there is no blur.

    Run the layer at stride 1, then blur each channel with the layer's stride.
    """
    return right(antialiasing=0) if antialiasing else None


@mistake("convolutional", "crnn")
def conv_xnor_ignored(right: Right, xnor: bool) -> Result:
    """Ignores `xnor`, and convolves the values instead of their signs.

    Replace each input by its sign, and each weight by its sign times its filter's mean size.
    """
    return right(xnor=False) if xnor else None


@mistake("convolutional")
def conv_xnor_zero_positive(right: Right, x: Bounded, weights: Bounded, xnor: bool) -> Result:
    """Counts 0 as positive under `xnor`, as the sign bit does.

    Count a value as positive only if it is greater than 0.
    """
    if not xnor:
        return None
    least = x.profile.storage.min_normal
    return right(x=where(x.value != 0, x, least), weights=where(weights.value != 0, weights, least))


def _pads_plainly(call: Call) -> bool:
    """Whether padding the input first gives the same result."""
    options = call.keywords
    has_taps = call.inputs[1].shape[-1] > 1
    return bool(options["padding"] and has_taps and options["dilation"] == 1 and not options["xnor"])
