"""Cases with the layers, options and sizes of a model, for `run --like`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from conformance.dialects import DEFAULT_DIALECT
from conformance.errors import InputError
from conformance.frameworks.darknet import Layer, Network, parse_network
from conformance.frameworks.darknet.boxes.heads import decodable_heads
from conformance.frameworks.darknet.cfg.sections import Warnings, split_sections
from conformance.frameworks.darknet.graph import HEADS, heads_of
from conformance.frameworks.darknet.inputs.loadable import TRAINING_KEYS
from conformance.frameworks.darknet.ops.network import NETWORK, Snippet
from conformance.frameworks.darknet.staging.stage import section_text
from conformance.spec import OPS, Case

Section = tuple[str, Mapping[str, Any]]  # its name and keys

_LEAST_SIDE = 8  # of the plane on which a layer is tried in a network
_STEM_FILTERS = 8
_MOST_VALUES = 1 << 20  # in the input or output of a single op's case
_SOURCE_KEYS = {"route": "layers", "shortcut": "from", "sam": "from", "scale_channels": "from"}
_DRAWN_FROM_KEYS: Mapping[str, Callable[[str], object]] = {
    "filters": int,
    "size": int,
    "output": int,
    "hidden": int,
    "batch_normalize": lambda text: bool(int(text)),
    "weights_type": str,
}


def cases_like(network: Network, name: str, seed: int | None = None) -> list[Case]:
    """For each distinct layer, a small network around it and a call of its op; and the whole model."""
    sections = [
        (one.name, {key: entry.value for key, entry in one.entries.items() if entry.value})
        for one in split_sections(network.text, Warnings())
    ]
    distinct: dict[str, Layer] = {}
    for layer in network.layers:
        depths = [shape[0] for shape in layer.input_shapes]
        if layer.type in OPS and not layer.refusal:
            distinct.setdefault(
                repr((layer.type, layer.options, layer.decoding, layer.parameters, depths)), layer
            )
    dialect = {} if network.dialect == DEFAULT_DIALECT else {"dialect": network.dialect}
    texts = {
        f"{name}.{layer.index}.{layer.type}": _around(network, sections, layer) for layer in distinct.values()
    }
    cases = []
    for title, text in (texts | {name: _whole(network, sections)}).items():
        with suppress(InputError):  # past the limits of a case
            snippet = Snippet.of(title, parse_network(text, network.dialect, path=network.path))
            cases.append(Case(NETWORK, {"file": snippet, **dialect}, seed))
    for op, settings in _calls(network, sections, list(distinct.values())):
        with suppress(InputError):
            case = Case(op, settings | (dialect if "dialect" in OPS[op].options else {}), seed)
            case.call()
            cases.append(case)
    if not cases:
        raise InputError(
            f"{network.path}: none of its layers makes a case; check it with `conformance model`"
        )
    return list({case.id: case for case in cases}.values())


def left_out(network: Network, cases: Sequence[Case]) -> list[str]:
    """The types of the layers whose options are in none of the networks among the cases."""
    texts = (case.settings["file"].text for case in cases if case.op == NETWORK)
    tried = [(one.type, one.options) for text in texts for one in parse_network(text, network.dialect).layers]
    return sorted({one.type for one in network.layers if (one.type, one.options) not in tried} - {"cost"})


def _stride(network: Network, plane: Sequence[int]) -> int:
    """Rounded to a power of two."""
    return (
        int(2 ** max(round(math.log2(network.shape[2] / plane[-1])), 0))
        if network.shape[2] and plane[-1]
        else 1
    )


def _text(sections: Sequence[Section], side: int, body: Sequence[Section]) -> str:
    net = {key: value for key, value in sections[0][1].items() if key != "inputs"}
    net = {**TRAINING_KEYS, **net, "batch": 1, "subdivisions": 1, "width": side, "height": side}
    return "".join(section_text(*one) for one in [("net", net), *body])


def _whole(network: Network, sections: Sequence[Section]) -> str:
    coarsest = max(_stride(network, layer.shape) for layer in heads_of(network) or network.layers)
    is_resizable = network.shape[2] and not any(
        layer.type in ("connected", "local") for layer in network.layers
    )
    return (
        _text(sections, min(3 * coarsest, max(network.shape[1:])), sections[1:])
        if is_resizable
        else network.text
    )


def _around(network: Network, sections: Sequence[Section], layer: Layer) -> str:
    """Convolutions like the model's first lead to the layer, and from it to a head at that head's stride."""
    shapes = layer.input_shapes
    # Only the whole model tries a layer on a vector or on planes of several sizes.
    if len({shape[1:] for shape in shapes}) > 1 or len(shapes[0]) != 3 or not network.shape[2]:
        return ""
    first = next((keys for name, keys in sections if name == "convolutional"), {"activation": "linear"})
    style = {key: first[key] for key in ("batch_normalize", "activation") if key in first}

    def convolution(filters: int, size: int = 1, stride: int = 1) -> Section:
        return "convolutional", {"filters": filters, "size": size, "stride": stride, "pad": 1, **style}

    def down(start: int, end: int) -> list[Section]:
        return [convolution(_STEM_FILTERS, 3, 2)] * max(end.bit_length() - start.bit_length(), 0)

    def own(one: Layer) -> Section:
        name, keys = sections[one.index + 1]
        keys = {key: value for key, value in keys.items() if key not in ("share_index", "embedding_layer")}
        if name in _SOURCE_KEYS:
            keys[_SOURCE_KEYS[name]] = tuple(range(-1, -len(one.sources) - 1, -1))[name != "route" :]
        return name, keys

    before, after = _stride(network, shapes[0]), _stride(network, layer.shape)
    heads = [one for one in heads_of(network) if one.type != "detection"]
    head = (
        layer
        if layer.type in HEADS
        else next((one for one in heads if _stride(network, one.shape) >= after), None)
    )
    body = down(1, before)
    if head is not layer:
        body += [*(convolution(shape[0]) for shape in reversed(shapes)), own(layer)]
    stride = max(before, after)
    if head and min(layer.shape):
        feeder = network.layers[head.sources[0]]
        activation = feeder.options.get("activation", "linear") if head.sources[0] >= 0 else "linear"
        last = {"filters": head.shape[0], "size": 1, "stride": 1, "pad": 1, "activation": activation}
        body += [*down(after, _stride(network, head.shape)), ("convolutional", last), own(head)]
        stride = max(stride, _stride(network, head.shape))
    plane = min(shapes[0][2], max(_LEAST_SIDE, int(str(layer.options.get("size", 0))) + 1))
    return _text(sections, max(math.ceil(plane * before / stride), 2) * stride, body)


def _calls(
    network: Network, sections: Sequence[Section], layers: Sequence[Layer]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for layer in layers:
        op, (shape, *others) = OPS[layer.type], layer.input_shapes
        settings = _changed(layer.type, layer.options)
        for key, text in sections[layer.index + 1][1].items():
            with suppress(ValueError):
                settings |= (
                    {key: _DRAWN_FROM_KEYS[key](text)}
                    if key in _DRAWN_FROM_KEYS and key in op.draw_keywords.keys() - op.options.keys()
                    else {}
                )
        if layer.type == "scale_channels":
            shape = others[0]
        shape = (*shape, 1, 1)[:3]
        # A large plane keeps its width and loses rows.
        excess = max(math.prod(shape), layer.outputs) / _MOST_VALUES
        rows = (
            shape[1]
            if excess <= 1 or layer.type in ("connected", "local")
            else 2 * math.ceil(shape[1] / excess / 2)
        )
        settings["shape"] = (network.time_steps, shape[0], rows, shape[2])
        if others and "depths" in op.draw_keywords:
            settings["depths"] = tuple(one[0] for one in others)
            settings |= {"plane": others[0][1:]} if others[0][1:] != shape[1:] and len(others[0]) == 3 else {}
        yield layer.type, settings
    for head in decodable_heads(network):
        options = {key: value for key, value in head.node.options.items() if key != "thresh"}
        yield head.node.op, _changed(head.node.op, options) | {"grid": (1, *head.grid[1:])}


def _changed(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the op's options that are not at their defaults."""
    op = OPS[name]
    known = op.resolve({key: value for key, value in options.items() if key in op.options})
    return {
        key: value for key, value in options.items() if key in op.options and value != op.default(key, known)
    }
