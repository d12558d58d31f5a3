"""A network as a table for people and as JSON for programs."""

import json

from conformance.frameworks.darknet.cfg.network import Layer, Network, Option

_HEADINGS = ("layer", "line", "type", "from", "shape (c,h,w)", "outputs", "weights", "options")
_RIGHT_ALIGNED = ("layer", "line", "outputs", "weights")
_NEUTRAL_AT_ONE = ("groups", "dilation", "out_channels", "alpha", "beta", "scale", "scale_x_y", "temperature")


def network_json(network: Network) -> str:
    layers = [
        {
            "index": layer.index,
            "type": layer.type,
            "shape": layer.shape,
            "outputs": layer.outputs,
            "line": layer.line,
            "sources": layer.sources,
        }
        for layer in network.layers
    ]
    return json.dumps(
        {
            "version": 1,
            "dialect": network.dialect,
            "dialect_reason": network.dialect_reason,
            "input": {"shape": network.shape, "inputs": network.inputs, "batch": network.batch},
            "layers": layers,
            "warnings": [warning._asdict() for warning in network.warnings],
        }
    )


def network_table(network: Network) -> str:
    rows = [_HEADINGS, *map(_row, network.layers)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        f"dialect: {network.dialect} ({network.dialect_reason})",
        f"input: {_dimensions(network.input_shape)}, batch {network.batch}",
    ]
    for row in rows:
        cells = [
            cell.rjust(width) if heading in _RIGHT_ALIGNED else cell.ljust(width)
            for heading, cell, width in zip(_HEADINGS, row, widths, strict=True)
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines + _warning_lines(network))


def _warning_lines(network: Network) -> list[str]:
    """Each message once, however many lines it applies to."""
    places: dict[str, list[str]] = {}
    for line, message in network.warnings:
        places.setdefault(message, []).append(str(line))
    return [
        f"warning: line {first}: {message}" + (f" (also at {', '.join(others)})" if others else "")
        for message, (first, *others) in places.items()
    ]


def _row(layer: Layer) -> tuple[str, ...]:
    stored = sum(tensor.size for tensor in layer.tensors)
    shape = _dimensions(layer.shape)
    if layer.result.shape != layer.shape:
        shape += f", blurred {layer.result}"
    return (
        str(layer.index),
        str(layer.line),
        layer.type,
        "" if layer.sources == (layer.index - 1,) else ",".join(map(str, layer.sources)),
        shape,
        str(layer.outputs),
        str(stored or ""),
        " ".join(_settings(layer)),
    )


def _settings(layer: Layer) -> list[str]:
    """The options that do something, and the structure that the tensors give."""
    shapes = dict(layer.parameters)
    options: dict[str, Option] = {}
    if layer.type in ("convolutional", "deconvolutional", "local"):
        options["size"] = shapes["weights"][-1]
    options["batch_normalize"] = any(name.endswith("scales") for name in shapes)
    options |= layer.options
    neutral: dict[str, Option] = dict.fromkeys(_NEUTRAL_AT_ONE, 1)
    neutral |= dict.fromkeys(("stride_x", "stride_y"), options.get("stride", 1))
    neutral["weights_normalization"] = "none"
    return [f"{key}={_text(value)}" for key, value in options.items() if value != neutral.get(key, 0)]


def _text(value: Option) -> str:
    if isinstance(value, tuple):
        return f"({len(value)} groups)"
    return value if isinstance(value, str) else f"{value:.7g}"


def _dimensions(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
