"""Loading and running a darknet model in `cv2.dnn`. Whatever OpenCV refuses becomes a skip."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cv2
import numpy as np

from conformance.arrays import Array
from conformance.darknet import Network


def forward(cfg: str, weights: bytes, x: Array, names: Sequence[str] = ()) -> list[Array]:
    """The outputs of the named layers, or else of the last one."""
    with _refusals_skipped():
        net = cv2.dnn.readNetFromDarknet(_buffer(cfg.encode()), _buffer(weights))
        # Winograd is other arithmetic than float32 sums. Fusion stays on: the bounds allow for folding.
        net.enableWinograd(False)
        net.setInput(x)
        return list(net.forward(list(names) or net.getLayerNames()[-1:]))


def last_names(network: Network) -> list[str]:
    """OpenCV makes several layers of one section. For each section, the name of the last of them."""
    lines = network.text.split("\n")
    ends = [layer.line - 1 for layer in network.layers[1:]] + [len(lines)]
    with _refusals_skipped():
        beginnings = (_buffer("\n".join(lines[:end]).encode()) for end in ends)
        names = [cv2.dnn.readNetFromDarknet(cfg).getLayerNames()[-1] for cfg in beginnings]
    # A dropout is fused into the batch norm before it, whose own output is then never written.
    for layer in reversed(network.layers[1:]):
        if layer.type == "dropout":
            names[layer.index - 1] = names[layer.index]
    return names


def _buffer(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)


@contextmanager
def _refusals_skipped() -> Iterator[None]:
    try:
        yield
    except cv2.error as error:
        # The message starts with the version and a path on the machine that built OpenCV.
        raise NotImplementedError(f"OpenCV refuses it: {str(error).split(' error: ', 1)[-1]}") from error
