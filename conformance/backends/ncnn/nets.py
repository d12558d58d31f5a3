"""A few of ncnn's layers in a row, as the text of a .param file and the bytes of a .bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import ncnn
import numpy as np

from conformance.arrays import Array

FLOAT32_TAG = np.zeros(1, np.float32)  # precedes the arrays whose type a .bin file may choose
# Each is other arithmetic than float32 sums, and some are on by default.
_TURNED_OFF = (
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_storage",
    "use_winograd_convolution",
    "use_vulkan_compute",
)


@dataclass(frozen=True)
class Layer:
    type: str
    params: Mapping[int, float] = field(default_factory=dict)
    arrays: Sequence[Array] = ()


def param_text(layers: Sequence[Layer], inputs: int) -> str:
    """The first layer reads all inputs, and each later one the layer before it."""
    lines = [f"Input in{index} 0 1 in{index}" for index in range(inputs)]
    read = [f"in{index}" for index in range(inputs)]
    for index, layer in enumerate(layers):
        name = "out" if index == len(layers) - 1 else f"v{index}"
        # ncnn tells a float from an integer by its spelling, and reads 15 characters at most.
        params = (
            f"{key}={value:.8e}" if isinstance(value, float) else f"{key}={int(value)}"
            for key, value in layer.params.items()
        )
        lines.append(" ".join([layer.type, name, str(len(read)), "1", *read, name, *params]))
        read = [name]
    return "\n".join(["7767517", f"{len(lines)} {len(lines)}", *lines, ""])


def weights_of(layers: Sequence[Layer]) -> Array:
    arrays = [np.ravel(array) for layer in layers for array in layer.arrays]
    return np.concatenate([np.zeros(0), *arrays]).astype(np.float32)


def float32_net() -> ncnn.Net:
    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in _TURNED_OFF:
        setattr(net.opt, option, False)
    return net


def forward(param: str, weights: Array, inputs: Sequence[Array]) -> Array:
    """One item of the batch at a time."""
    net, stored = float32_net(), weights.tobytes()  # the net refers to these bytes, and does not copy them
    if net.load_param_mem(param):
        raise NotImplementedError("ncnn refuses to load it")
    net.load_model_mem(stored)
    items = []
    for item in zip(*inputs, strict=True):
        extractor = net.create_extractor()
        for index, x in enumerate(item):
            extractor.input(f"in{index}", ncnn.Mat(x).clone())
        code, output = extractor.extract("out")
        if code:
            raise NotImplementedError(f"ncnn refuses to run it, with the code {code}")
        items.append(np.array(output))
    return np.stack(items)


def cast(function: str, x: Array, dtype: type) -> Array:
    """The binding knows 16-bit values only as integers."""
    bits, output = x.ravel().view(np.int16 if x.itemsize == 2 else np.float32), ncnn.Mat()
    getattr(ncnn, function)(ncnn.Mat(bits), output, ncnn.Option())
    return np.array(output).view(dtype).reshape(x.shape)
