"""Changing a network's input size as darknet's `resize_network` does."""

from dataclasses import replace

from conformance.errors import InputError
from conformance.frameworks.darknet.cfg.forks import FORKS, Fork
from conformance.frameworks.darknet.cfg.network import Layer, Network
from conformance.frameworks.darknet.cfg.parser import parse_network

_HEADS = ("yolo", "Gaussian_yolo", "region")
_IGNORED_IN_RESIZING = ("extra", "antialiasing", "maxpool_depth")


def resize_network(network: Network, width: int, height: int) -> Network:
    """The network at another size, or an InputError where darknet would stop or get a size wrong.

    To parse a cfg as if [net] gave another size, which works for every layer, use `read_network(size=...)`.
    """
    fork = FORKS[network.dialect]
    reached = len(network.layers)
    if fork.resizing_ends_at_avgpool:
        reached = next((layer.index + 1 for layer in network.layers if layer.type == "avgpool"), reached)
    for layer in network.layers[:reached]:
        if obstacle := _obstacle(layer, network, fork):
            raise _refusal(network, layer, obstacle)

    # A crop's ratio is that of the cfg, however often the network has been resized since.
    written = parse_network(network.text, network.dialect, path=network.path).layers[:reached]
    resized = parse_network(
        network.text, network.dialect, path=network.path, size=(width, height), before_resizing=written
    )
    for old, new in zip(network.layers[reached:], resized.layers[reached:], strict=True):
        if old.input_shapes != new.input_shapes:
            raise _refusal(network, old, "a layer after an [avgpool] that reads one before it")
    return replace(resized, dialect_reason=network.dialect_reason)


def _obstacle(layer: Layer, network: Network, fork: Fork) -> str | None:
    if layer.type not in fork.resizable_sections:
        return f"[{layer.type}]"
    # darknet resizes a head's buffer but goes on reporting its old height and width.
    heads = [index for index in layer.sources if index >= 0 and network.layers[index].type in _HEADS]
    if heads and layer.type != "cost":
        return "a layer that reads a detection head"
    if layer.type == "shortcut" and len({shape[1:] for shape in layer.input_shapes}) > 1:
        return "a [shortcut] between unequal heights or widths"
    for key in _IGNORED_IN_RESIZING:
        if layer.options.get(key):
            return f"[{layer.type}] with {key}"
    return None


def _refusal(network: Network, layer: Layer, obstacle: str) -> InputError:
    file = f"{network.path}: " if network.path else ""
    return InputError(f"{file}line {layer.line}: {FORKS[network.dialect].name} cannot resize {obstacle}")
