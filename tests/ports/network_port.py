"""A darknet port that reads the two files itself, in plain NumPy. `MISTAKE` plants a common fault."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MISTAKE = ""
MISTAKES = (
    "route-counts-net",
    "route-zero-is-relative",
    "route-sorted",
    "route-deduplicated",
    "pad-literal",
    "header-always-long",
    "header-always-short",
    "scale-before-bias",
    "last-key-wins",
    "sections-merged",
    "blank-line-required",
    "trims-only-ends",
    "strict-numbers",
    "only-hash-comments",
    "default-linear",
)
ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "leaky": lambda x: np.where(x > 0, x, np.float32(0.1) * x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}
OTHER_ACTIVATIONS = {"loggy", "elu", "selu", "relie", "plse", "hardtan", "lhtan", "ramp", "tanh", "stair"}


def parse(text):
    sections = []
    follows_blank = True
    for raw in text.split("\n"):
        line = raw.strip() if MISTAKE == "trims-only-ends" else re.sub(r"\s", "", raw)
        if line.startswith("[") and (follows_blank or MISTAKE != "blank-line-required"):
            sections.append((line[1:-1], {}))
        elif line and line[0] not in ("#" if MISTAKE == "only-hash-comments" else "#;"):
            key, equals, value = line.partition("=")
            if line[0] == ";" and not equals:
                raise ValueError(f"cannot read {line}")
            if (value or not equals) and (key not in sections[-1][1] or MISTAKE == "last-key-wins"):
                sections[-1][1][key] = value or None
        follows_blank = not line or line[0] in "#;"
    return list(dict(sections).items()) if MISTAKE == "sections-merged" else sections


def integer(text, default=0):
    if text is None:
        return default
    return int(text if MISTAKE == "strict-numbers" else (re.match(r"[-+]?\d+", text) or "0")[0])


def reader(path):
    content = Path(path).read_bytes()
    major, minor = np.frombuffer(content, "<i4", 2)
    is_long = {"header-always-long": True, "header-always-short": False}.get(MISTAKE, 10 * major + minor >= 2)
    if minor >= 1000:
        raise NotImplementedError("versions from 1000 on")
    values = iter(np.frombuffer(content + bytes(4), "<f4", offset=20 if is_long else 16))
    return lambda *shape: np.fromiter(values, np.float32, np.prod(shape)).reshape(shape)


def activate(x, name):
    if name in OTHER_ACTIVATIONS:
        raise NotImplementedError(name)
    return ACTIVATIONS.get(name, ACTIVATIONS["relu"])(x)


def convolve(x, keys, read, earlier):
    filters, size, stride = (integer(keys.get(key), 1) for key in ("filters", "size", "stride"))
    pad = integer(keys.get("pad"))
    padding = (pad if MISTAKE == "pad-literal" else size // 2) if pad else integer(keys.get("padding"))
    if size == 1 and (stride > 1 or integer(keys.get("padding"))):
        raise NotImplementedError("1x1 with a stride or padding")
    biases = read(filters, 1, 1)
    statistics = [read(filters, 1, 1) for _ in range(3 * integer(keys.get("batch_normalize")))]
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]
    y = np.einsum("nchwij,fcij->nfhw", windows, read(filters, x.shape[1], size, size))
    if statistics:
        scales, mean, variance = statistics
        if MISTAKE == "scale-before-bias":
            scales, biases = biases, scales
        y = (y - mean) / (np.sqrt(variance) + np.float32(1e-6)) * scales
    return activate(
        y + biases, keys.get("activation") or ("linear" if MISTAKE == "default-linear" else "logistic")
    )


def connect(x, keys, read, earlier):
    outputs = integer(keys.get("output"), 1)
    biases = read(outputs)
    y = x.reshape(len(x), -1) @ read(outputs, x[0].size).T
    if integer(keys.get("batch_normalize")):
        scales, mean, variance = read(3, outputs)
        y = (y - mean) / (np.sqrt(variance) + np.float32(1e-6)) * scales
    return activate(y + biases, keys.get("activation") or "logistic")[:, :, None, None]


def pool(x, keys, read, earlier):
    stride = integer(keys.get("stride"), 1)
    size = integer(keys.get("size"), stride)
    total = integer(keys.get("padding"), size - 1)
    rows, columns = (int((length + total - size) / stride) + 1 for length in x.shape[2:])
    padded = np.pad(x, [(0, 0), (0, 0), *[(total // 2, total + size)] * 2], constant_values=-np.inf)
    windows = sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]
    return windows[:, :, :rows, :columns].max((4, 5))


def enlarge(x, keys, read, earlier):
    stride = integer(keys.get("stride"), 2)
    if stride < 0:
        raise NotImplementedError("a negative stride")
    scale = re.match(r"[-+]?[\d.]+(e[-+]?\d+)?", keys.get("scale", "1"))[0]
    return x.repeat(stride, 2).repeat(stride, 3) * np.float32(scale)


def join(x, keys, read, earlier):
    indices = [integer(index) for index in keys["layers"].split(",")]
    if MISTAKE == "route-counts-net":
        indices = [index - (index > 0) for index in indices]
    if MISTAKE == "route-zero-is-relative":
        indices = [index or -1 for index in indices]
    indices = [index % len(earlier) for index in indices]
    indices = {"route-sorted": sorted, "route-deduplicated": dict.fromkeys}.get(MISTAKE, list)(indices)
    parts = [earlier[index] for index in indices]
    if len({part.shape[2:] for part in parts}) > 1:
        parts = [part.reshape(len(part), -1) for part in parts]
    return np.concatenate(parts, axis=1)


LAYERS = {
    "convolutional": convolve,
    "conv": convolve,
    "connected": connect,
    "maxpool": pool,
    "upsample": enlarge,
    "route": join,
}
UNSUPPORTED_KEYS = {"groups", "flipped", "xnor", "dontloadscales"}


def run_network(cfg, weights, x):
    read = reader(weights)
    outputs = []
    for name, keys in parse(Path(cfg).read_text())[1:]:
        if name not in LAYERS or keys.keys() & UNSUPPORTED_KEYS:
            raise NotImplementedError(name)
        outputs.append(LAYERS[name](outputs[-1] if outputs else x, keys, read, outputs))
    return outputs
