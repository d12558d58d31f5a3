"""Loading and running a darknet model in `cv2.dnn`. Whatever OpenCV refuses becomes a skip."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cv2
import numpy as np

from conformance.arrays import Array


def forward(cfg: str, weights: bytes, x: Array, count: int = 1) -> list[Array]:
    """The outputs of OpenCV's last `count` layers."""
    with refusals_skipped():
        net = cv2.dnn.readNetFromDarknet(_buffer(cfg.encode()), _buffer(weights))
        # Winograd is other arithmetic than float32 sums. Fusion stays on: the bounds allow for folding.
        net.enableWinograd(False)
        net.setInput(x)
        return list(net.forward(net.getLayerNames()[-count:]))


def exposing(cfg: str, layers: Sequence[int]) -> str:
    """The cfg with a route at its end for each of these layers.

    Asking for a layer by name is not enough. If it has one reader, OpenCV may fuse it with that reader, or
    have it write straight into a route's buffer, and then returns a buffer that nothing wrote.
    """
    return cfg + "".join(f"\n[route]\nlayers={index}\n" for index in layers)


def _buffer(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)


@contextmanager
def refusals_skipped() -> Iterator[None]:
    try:
        yield
    except cv2.error as error:
        # The message starts with the version and a path on the machine that built OpenCV.
        raise NotImplementedError(f"OpenCV refuses it: {str(error).split(' error: ', 1)[-1]}") from error
