"""Faults of a whole file or network, rather than of one section, that stop darknet."""

from collections.abc import Sequence
from math import prod

from conformance.frameworks.darknet.cfg.forks import Fork
from conformance.frameworks.darknet.cfg.network import Layer
from conformance.frameworks.darknet.cfg.sections import BYTE_ORDER_MARK, Warnings

_FLOAT_BYTES = 4
_WITHOUT_INPUT_SHAPE = ("connected", "rnn", "gru", "lstm", "dropout", "cost", "implicit", "route")


def warn_of_encoding(text: str, fork: Fork, warnings: Warnings) -> None:
    if text.startswith(BYTE_ORDER_MARK):
        warnings.add(
            1, f"{fork.name}'s darknet cannot read this file: it starts with a byte order mark (BOM)"
        )
    if "\r" in text and "\n" not in text:
        warnings.add(1, f"{fork.name}'s darknet cannot read this file: its lines end in CR, not LF")
    elif "\r" in text and not fork.reads_crlf:
        line = text.count("\n", 0, text.index("\r")) + 1
        warnings.add(line, f"{fork.name}'s darknet cannot read this file: its lines end in CRLF, not LF")


def loading_crash(layers: Sequence[Layer], fork: Fork) -> str:
    if fork.needs_an_image_layer and not any(map(_reads_an_image, layers)):
        return f"{fork.name} divides by zero while loading a network in which no layer reads an image"
    return ""


def warn_of_crashes(layers: Sequence[Layer], fork: Fork, warnings: Warnings) -> None:
    if message := loading_crash(layers, fork):
        warnings.add(layers[0].line, message)
    reserved = max(_scratch_reserved(layer, fork) for layer in layers)
    for layer in layers:
        borrowed = _scratch_used(layer) if layer.type in fork.borrowing_sections else _scratch_of_blur(layer)
        if borrowed > reserved:
            message = f"{fork.name} reserves too little scratch memory for this [{layer.type}]"
            warnings.add(layer.line, f"{message}, and crashes or overruns it without a larger convolution")


def _reads_an_image(layer: Layer) -> bool:
    if layer.type == "detection":
        return layer.options["side"] != 1
    return layer.type not in _WITHOUT_INPUT_SHAPE and min(layer.input_shapes[0][1:], default=0) > 1


def _scratch_used(layer: Layer) -> int:
    """The floats in the matrix of windows that the layer unfolds."""
    positions = prod(layer.shape[1:])
    kernels = [tensor.shape for tensor in layer.parameters if tensor.name.endswith("weights")]
    if layer.type == "deconvolutional":
        return prod(layer.input_shapes[0][1:]) * prod(kernels[0][1:])
    if layer.type in ("convolutional", "crnn", "conv_lstm", "local"):
        return positions * max(prod(kernel[-3:]) for kernel in kernels)
    return _scratch_of_blur(layer)


def _scratch_of_blur(layer: Layer) -> int:
    """No layer reserves this, not even an antialiased convolution."""
    if layer.options.get("antialiasing"):
        return prod(layer.result.shape[1:]) * (4 if layer.options["antialiasing"] == 2 else 9)
    return 0


def _scratch_reserved(layer: Layer, fork: Fork) -> int:
    if layer.type == "local":
        return _scratch_used(layer) // _FLOAT_BYTES  # counted in floats, allocated in bytes
    return 0 if layer.type in fork.borrowing_sections else _scratch_used(layer)
