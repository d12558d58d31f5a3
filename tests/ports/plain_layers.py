"""Correct float32 layers, written unlike the reference: loops, other orders, folded batch norm."""

import numpy as np

LOWEST = np.finfo(np.float32).min


def maxpool(x, *, size, stride, padding, fill=LOWEST):
    rows, columns = (int((length + padding - size) / stride) + 1 for length in x.shape[2:])
    before = padding // 2
    padded = np.pad(
        x, [(0, 0), (0, 0), (before, size + padding), (before, size + padding)], constant_values=fill
    )
    top = np.full((*x.shape[:2], rows, columns), LOWEST, np.float32)
    for down, across in np.ndindex(size, size):
        top = np.fmax(top, padded[:, :, down::stride, across::stride][:, :, :rows, :columns])
    return top


def products(x, weights, stride, padding):
    """Every product, as [term, batch, filter, row, column]."""
    size = weights.shape[-1]
    if size == 1 and stride > 1:
        raise NotImplementedError("darknet's strided 1×1 convolution")
    rows, columns = (int((length + 2 * padding - size) / stride) + 1 for length in x.shape[2:])
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding + size), (padding, padding + size)])
    return np.stack(
        [
            padded[:, None, channel, down::stride, across::stride][..., :rows, :columns]
            * weights[:, channel, down, across, None, None]
            for channel, down, across in np.ndindex(weights.shape[1:])
        ]
    )


def bias_first(terms, biases):
    return np.cumsum([np.broadcast_to(biases, terms.shape[1:]), *terms], axis=0, dtype=terms.dtype)[-1]


def backwards(terms, biases):
    return np.cumsum(terms[::-1], axis=0, dtype=terms.dtype)[-1] + biases


def pairwise(terms, biases):
    while len(terms) > 1:
        half = len(terms) // 2
        terms = np.concatenate([terms[:half] + terms[half : 2 * half], terms[2 * half :]])
    return terms[0] + biases


def convolution(add_up, dtype=np.float32):
    @np.errstate(all="ignore")
    def convolutional(
        x, weights, biases, *, scales, rolling_mean, rolling_variance, stride, padding, activation
    ):
        if activation not in ("linear", "leaky"):
            raise NotImplementedError(activation)
        x, weights, biases = (tensor.astype(dtype) for tensor in (x, weights, biases))
        if scales is not None:
            gain = scales / (np.sqrt(rolling_variance.astype(dtype)) + dtype(1e-6))
            weights, biases = weights * gain[:, None, None, None], biases - rolling_mean * gain
        y = add_up(products(x, weights, stride, padding), biases[:, None, None])
        return (np.maximum(y, y * dtype(0.1)) if activation == "leaky" else y).astype(np.float32)

    return convolutional
