"""A correct port of the usual YOLO layers, as PyTorch users write them. Tests plant mistakes in its text."""

import functools

import numpy as np
import torch
import torch.nn.functional as F

torch.set_num_threads(1)


def _on_tensors(function):
    def convert(value):
        return torch.tensor(value) if isinstance(value, np.ndarray) else value

    @functools.wraps(function)
    def wrapped(*inputs, **options):
        options = {name: convert(value) for name, value in options.items()}
        with torch.backends.nnpack.flags(enabled=False):
            return function(*map(convert, inputs), **options).contiguous().numpy()

    return wrapped


def _activate(x, name):
    functions = {
        "linear": lambda x: x,
        "leaky": lambda x: F.leaky_relu(x, 0.1),
        "logistic": torch.sigmoid,
        "mish": F.mish,
        "swish": F.silu,
    }
    if name not in functions:
        raise NotImplementedError(name)
    return functions[name](x)


@_on_tensors
def convolutional(
    x, weights, biases, *, scales, rolling_mean, rolling_variance, stride, padding, groups, activation
):
    size = weights.shape[-1]
    if size > min(x.shape[2:]) + 2 * padding or (size == 1 and (stride > 1 or padding)):
        raise NotImplementedError("a window that darknet treats in its own way")
    y = F.conv2d(x, weights, None, stride, padding, groups=groups)
    if scales is not None:
        deviation = rolling_variance.sqrt() + 1e-6
        y = (y - rolling_mean[:, None, None]) / deviation[:, None, None] * scales[:, None, None]
    return _activate(y + biases[:, None, None], activation)


@_on_tensors
def maxpool(x, *, size, stride, padding):
    if size > min(x.shape[2:]) + padding or x.isnan().any():
        raise NotImplementedError("a window larger than the image, or NaN")
    before, after = padding // 2, padding - padding // 2
    padded = F.pad(x, (before, after, before, after), value=-torch.inf)
    return F.max_pool2d(padded, size, stride).clamp(min=torch.finfo().min)


@_on_tensors
def upsample(x, *, stride, scale):
    if stride < 0:
        raise NotImplementedError("a negative stride")
    # torch's plain nearest mode reads one pixel short at some strides, such as 41.
    return F.interpolate(x, scale_factor=stride, mode="nearest-exact") * scale


@_on_tensors
def softmax(x, *, groups, temperature):
    return (x.reshape(len(x), groups, -1) / temperature).softmax(-1).flatten(1)


@_on_tensors
def yolo(x, *, classes, scale_x_y):
    y = x.reshape(len(x), -1, classes + 5, *x.shape[2:])
    centres = y[:, :, :2].sigmoid() * scale_x_y - (scale_x_y - 1) / 2
    return torch.cat([centres, y[:, :, 2:4], y[:, :, 4:].sigmoid()], 2).reshape(x.shape)


@_on_tensors
def grid_sample(input, grid, *, mode, padding_mode, align_corners):
    if not grid.numel() or not grid.abs().max() < 100:
        raise NotImplementedError("only ordinary coordinates")
    return F.grid_sample(input, grid, mode, padding_mode, align_corners)
