"""Detectors that darknet builds and runs without complaint, and that give wrong boxes."""

from collections.abc import Sequence
from fractions import Fraction

from conformance.frameworks.darknet.cfg.network import NETWORK_INPUT, Layer, Shape
from conformance.frameworks.darknet.cfg.reader import SectionReader
from conformance.frameworks.darknet.cfg.sections import Warnings

_HEADS = ("yolo", "Gaussian_yolo", "region")
_SLIDING = ("convolutional", "maxpool", "local_avgpool", "local", "crnn", "conv_lstm")


def warn_of_heads(layers: Sequence[Layer], net: SectionReader, shape: Shape, warnings: Warnings) -> None:
    heads = [layer for layer in layers if layer.type in _HEADS and layer.sources[0] != NETWORK_INPUT]
    for head in heads:
        _warn_of_activation(head, layers[head.sources[0]], warnings)
    for key, size, option in (("height", shape[1], "stride_y"), ("width", shape[2], "stride_x")):
        strides = _total_strides(layers, option)
        stride = int(max((strides[head.index] for head in heads), default=1))
        if stride > 1 and size % stride:
            nearest = [str(one * stride) for one in (size // stride, size // stride + 1) if one]
            effect = "so the cells of its grid do not line up with the image"
            message = f"{key}={size} is no multiple of {stride}, the network's stride, {effect}"
            net.warn(f"{message}; use {' or '.join(nearest)}", key)


def _warn_of_activation(head: Layer, before: Layer, warnings: Warnings) -> None:
    if before.type not in ("convolutional", "activation"):
        return
    has_new_coords, given = head.options.get("new_coords"), before.options["activation"]
    if has_new_coords and given != "logistic":
        message = f"activation={given} before a [{head.type}] with new_coords=1, which squashes nothing"
        warnings.add(before.line, f"{message}; use logistic")
    elif not has_new_coords and given != "linear":
        other = ", or set new_coords=1" * (given == "logistic" and "new_coords" in head.options)
        message = f"activation={given} before a [{head.type}] that applies the logistic function itself"
        warnings.add(before.line, f"{message}; use linear{other}")


def _total_strides(layers: Sequence[Layer], option: str) -> dict[int, Fraction]:
    """For each layer, the pixels of the network's input that one of its own stands for."""
    strides = {NETWORK_INPUT: Fraction(1)}
    for layer in layers:
        before = max((strides[source] for source in layer.sources[:1]), default=Fraction(1))
        if layer.type in ("sam", "scale_channels"):
            before = strides[layer.sources[-1]]
        strides[layer.index] = before * _own_stride(layer, option)
    return strides


def _own_stride(layer: Layer, option: str) -> Fraction:
    stride = layer.options.get(option, layer.options.get("stride", 1))
    if not isinstance(stride, int) or not stride or layer.options.get("maxpool_depth"):
        return Fraction(1)
    is_reorg = layer.type in ("reorg", "reorg3d")
    shrinks = layer.type in _SLIDING or stride < 0 or (is_reorg and not layer.options["reverse"])
    return Fraction(abs(stride)) ** (1 if shrinks else -1)
