"""Mistakes in the weights and biases of the connected, deconvolutional and local layers."""

import numpy as np

from conformance.bounds import Bounded
from conformance.frameworks.darknet.mistakes.planes import each
from conformance.judge.causes.catalogue import Result, Right, mistake


@mistake("connected")
def connected_channels_last(right: Right, x: Bounded) -> Result:
    """Flattens the input as [H, W, C], as Keras does.

    Flatten it as [C, H, W], or reorder the weights to match.
    """
    is_image = len(x.shape) == 4 and x.shape[1] not in (1, x.value[0].size)
    return right(x=x.transpose(0, 2, 3, 1)) if is_image else None


@mistake("connected")
def connected_inputs_first(right: Right, weights: Bounded) -> Result:
    """Reads the weights as [inputs, outputs].

    Read them as [outputs, inputs].
    """
    if 1 in weights.shape:
        return None
    return right(weights=weights.reshape(*weights.shape[::-1]).transpose(1, 0))


@mistake("convolutional", "deconvolutional", "connected")
def bn_bias_lost(right: Right, biases: Bounded, scales: Bounded | None) -> Result:
    """Adds no bias in a layer with batch norm.

    Add `biases` last: they are batch norm's shift.
    """
    return None if scales is None else right(biases=biases.lift(np.zeros(biases.shape)))


@mistake("convolutional", "deconvolutional", "connected")
def bias_lost(right: Right, biases: Bounded) -> Result:
    """Adds no bias.

    Add `biases` before the activation.
    """
    return right(biases=biases.lift(np.zeros(biases.shape)))


@mistake("deconvolutional")
def deconv_filters_first(right: Right, weights: Bounded) -> Result:
    """Reads the weights as [filters, channels, size, size], like a convolution's.

    Read them as [channels, filters, size, size].
    """
    channels, filters, size, _ = weights.shape
    if 1 in (channels, filters):
        return None
    return right(weights=weights.reshape(filters, channels, size, size).transpose(1, 0, 2, 3))


@mistake("deconvolutional")
def deconv_trims_far_side(right: Right, padding: int, train: bool) -> Result:
    """Trims all of the padding from the last rows and columns.

    Trim `padding` from each side.
    """
    if not padding or train:
        return None
    return each(right(padding=0), lambda y: y[:, :, : -2 * padding, : -2 * padding])


@mistake("deconvolutional")
def deconv_padding_ignored(right: Right, padding: int) -> Result:
    """Ignores `padding`, and returns the whole transposed convolution.

    Trim `padding` from each side.
    """
    return right(padding=0) if padding else None


@mistake("local")
def local_weights_shared(right: Right, weights: Bounded) -> Result:
    """Uses the first position's weights everywhere, as a convolution would.

    Move on to the next set of weights at each output position.
    """
    return right(weights=weights.moved(lambda array: np.broadcast_to(array[:1, :1], array.shape)))


@mistake("local")
def local_filters_first(right: Right, weights: Bounded) -> Result:
    """Reads the weights filter by filter, with all positions of one filter together.

    Read them position by position: [rows, columns, filters, channels, size, size].
    """
    rows, columns, filters, *kernel = weights.shape
    return right(weights=weights.reshape(filters, rows, columns, *kernel).transpose(1, 2, 0, 3, 4, 5))


@mistake("local")
def local_biases_by_position(right: Right, biases: Bounded) -> Result:
    """Reads the biases position by position, as the weights are stored.

    Read them in the output's order: [filters, rows, columns].
    """
    return right(biases=biases.reshape(*biases.shape[1:], -1).transpose(2, 0, 1))
