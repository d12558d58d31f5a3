"""Mistakes in what a cfg's keys mean, and in their defaults."""

from collections.abc import Callable, Sequence

from conformance.frameworks.darknet import Layer, Network
from conformance.frameworks.darknet.cfg.numbers import atoi
from conformance.frameworks.darknet.mistakes.cfg_edits import Changes, Keys, with_default, with_keys
from conformance.frameworks.darknet.mistakes.misreadings import Files, misreading


@misreading
def cfg_default_linear(files: Files, network: Network) -> Files | None:
    """Applies no activation where a convolution or a connected layer names none.

    Default to logistic.
    """
    return with_default(files, network, ("convolutional", "connected"), "activation", "linear")


@misreading
def cfg_default_pool_stride(files: Files, network: Network) -> Files | None:
    """Gives a maxpool without `stride` the stride 2.

    Default to 1.
    """
    return with_default(files, network, ("maxpool",), "stride", 2)


@misreading
def cfg_default_pool_size(files: Files, network: Network) -> Files | None:
    """Gives a maxpool without `size` a window of 2.

    Default to the stride.
    """
    return with_default(files, network, ("maxpool",), "size", 2)


@misreading
def pool_floor_size(files: Files, network: Network) -> Files | None:
    """Does not pad a maxpool without `padding`, so the output's size rounds down.

    Default to a total padding of size - 1.
    """
    return with_default(files, network, ("maxpool",), "padding", 0)


@misreading
def cfg_default_upsample_stride(files: Files, network: Network) -> Files | None:
    """Gives an upsample without `stride` the stride 1.

    Default to 2.
    """
    return with_default(files, network, ("upsample",), "stride", 1)


@misreading
def cfg_default_reorg_stride(files: Files, network: Network) -> Files | None:
    """Gives a reorg without `stride` the stride 2.

    Default to 1.
    """
    return with_default(files, network, ("reorg",), "stride", 2)


@misreading
def conv_pad_literal(files: Files, network: Network) -> Files | None:
    """Reads a convolution's `pad=1` as one pixel.

    Take `pad` as a switch: any value but 0 pads by size / 2.
    """

    def literal(layer: Layer, keys: Keys) -> Changes | None:
        pad = atoi(keys.get("pad", ""))
        differs = layer.type == "convolutional" and pad not in (0, layer.options["padding"])
        return {"pad": None, "padding": pad} if differs else None

    return with_keys(files, network, literal)


@misreading
def conv_padding_ignored(files: Files, network: Network) -> Files | None:
    """Knows only a convolution's `pad`, and ignores `padding`.

    Without `pad`, pad each side by `padding` pixels.
    """

    def unpadded(layer: Layer, keys: Keys) -> Changes | None:
        differs = layer.type == "convolutional" and layer.options["padding"] and not atoi(keys.get("pad", ""))
        return {"padding": None} if differs else None

    return with_keys(files, network, unpadded)


@misreading
def route_index_shift(files: Files, network: Network) -> Files | None:
    """Counts [net] as layer 0, so a positive index names the layer before the right one.

    Number the layers from 0, starting after [net].
    """

    def shifted(layer: Layer, keys: Keys) -> Changes | None:
        key = {"route": "layers", "shortcut": "from"}.get(layer.type, "")
        indices = [atoi(item) for item in keys.get(key, "").split(",")]
        return {key: _listed([index - (index > 0) for index in indices])} if max(indices) > 0 else None

    return with_keys(files, network, shifted)


@misreading
def route_zero_relative(files: Files, network: Network) -> Files | None:
    """Takes a route's index 0 for a relative one, and so reads the previous layer.

    Only a negative index is relative: 0 is the first layer.
    """

    def relative(layer: Layer, keys: Keys) -> Changes | None:
        indices = [atoi(item) for item in keys["layers"].split(",")] if layer.type == "route" else []
        return {"layers": _listed([index or -1 for index in indices])} if 0 in indices else None

    return with_keys(files, network, relative)


@misreading
def route_sorted(files: Files, network: Network) -> Files | None:
    """Joins a route's sources in the order of the network.

    Join them in the order of `layers`.
    """
    return _rerouted(files, network, lambda sources, _: sorted(sources))


@misreading
def route_deduplicated(files: Files, network: Network) -> Files | None:
    """Joins a layer only once where a route lists it twice.

    Keep the repeats in `layers`.
    """
    return _rerouted(files, network, lambda sources, _: list(dict.fromkeys(sources)))


@misreading
def route_trailing_comma(files: Files, network: Network) -> Files | None:
    """Ignores a comma at the end of a route's `layers`, for which darknet adds layer 0.

    Read the empty place as 0, or take the comma out and train again.
    """
    return _rerouted(files, network, lambda sources, text: sources[:-1] if text.endswith(",") else sources)


def _rerouted(
    files: Files, network: Network, change: Callable[[Sequence[int], str], Sequence[int]]
) -> Files | None:
    def reroute(layer: Layer, keys: Keys) -> Changes | None:
        sources = change(layer.sources, keys["layers"]) if layer.type == "route" else layer.sources
        return {"layers": _listed(sources)} if tuple(sources) != layer.sources else None

    return with_keys(files, network, reroute)


def _listed(indices: Sequence[int]) -> str:
    return ",".join(map(str, indices))
