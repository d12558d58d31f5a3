"""Mistakes in reading darknet's .weights file."""

import struct
from collections.abc import Callable, Sequence

from conformance.frameworks.darknet import Layer, Network
from conformance.frameworks.darknet.mistakes.cfg_edits import FLOAT_BYTES, record_bytes, without_key
from conformance.frameworks.darknet.mistakes.misreadings import Files, misreading
from conformance.frameworks.darknet.weights import Header

_OLD_HEADER, _NEW_HEADER = 16, 20  # bytes


@misreading
def weights_header_short(files: Files, network: Network) -> Files | None:
    """Always skips a header of 16 bytes, and so reads every weight one place early.

    From version 0.2 on, the count of images has 8 bytes and the header 20.
    """
    if _header_bytes(files, network) != _NEW_HEADER:
        return None
    data = memoryview(files.weights)
    return Files(files.cfg, b"".join([data[:_NEW_HEADER], data[_OLD_HEADER:-FLOAT_BYTES]]))


@misreading
def weights_header_long(files: Files, network: Network) -> Files | None:
    """Always skips a header of 20 bytes, and so reads an old file's weights one place late.

    Before version 0.2, the count of images has 4 bytes and the header 16.
    """
    if _header_bytes(files, network) != _OLD_HEADER or not record_bytes(network):
        return None
    data = memoryview(files.weights)
    return Files(files.cfg, b"".join([data[:_OLD_HEADER], data[_NEW_HEADER:], bytes(FLOAT_BYTES)]))


@misreading
def weights_transposition_ignored(files: Files, network: Network) -> Files | None:
    """Ignores that a version above 1000 stores connected layers as [inputs, outputs].

    Transpose their weights if the major or the minor version is above 1000.
    """
    if not Header(*struct.unpack_from("<2i", files.weights)).transposed:
        return None
    minor = 2 if _header_bytes(files, network) == _NEW_HEADER else 1
    version = struct.pack("<2i", 0, minor)
    return Files(files.cfg, version + files.weights[len(version) :])


@misreading
def weights_bn_order(files: Files, network: Network) -> Files | None:
    """Reads a convolution's scales before its biases, in the frameworks' order.

    Read biases, scales, means, variances, and then the weights.
    """
    order = ("scales", "biases", "rolling_mean", "rolling_variance", "weights")
    return _read_in(order, lambda layer: layer.type == "convolutional", files, network)


@misreading
def weights_connected_order(files: Files, network: Network) -> Files | None:
    """Reads a connected layer's batch norm before its weights, as a convolution's is stored.

    Read biases, weights, and then scales, means and variances.
    """
    order = ("biases", "scales", "rolling_mean", "rolling_variance", "weights")
    return _read_in(order, lambda layer: layer.type == "connected", files, network)


@misreading
def weights_flipped_ignored(files: Files, network: Network) -> Files | None:
    """Ignores `flipped`, under which the file stores a layer's weights with the filters last.

    Transpose them from [channels * size * size, filters] after reading.
    """
    return without_key(files, network, "flipped")


@misreading
def weights_sharing_ignored(files: Files, network: Network) -> Files | None:
    """Ignores `share_index`, and reads weights for the layer that the file does not hold.

    Read nothing for such a layer, and use the weights of the one that it names.
    """
    return without_key(files, network, "share_index")


@misreading
def weights_dontloadscales_ignored(files: Files, network: Network) -> Files | None:
    """Ignores `dontloadscales`, and reads statistics that the file does not hold.

    Read only the biases and the weights of such a layer.
    """
    return without_key(files, network, "dontloadscales")


def _header_bytes(files: Files, network: Network) -> int:
    return len(files.weights) - record_bytes(network)


def _read_in(
    order: Sequence[str], applies: Callable[[Layer], bool], files: Files, network: Network
) -> Files | None:
    """The file that darknet would read as the port does, which expects these layers' records in `order`."""
    misread = {layer.index for layer in network.layers if applies(layer) and len(layer.tensors) == len(order)}
    if not misread:
        return None
    data, position = memoryview(files.weights), _header_bytes(files, network)
    parts = [data[:position]]
    for layer in network.layers:
        sizes = {tensor.name: FLOAT_BYTES * tensor.size for tensor in layer.tensors}
        records = {}
        for name in order if layer.index in misread else sizes:
            records[name] = data[position : position + sizes[name]]
            position += sizes[name]
        parts += [records[name] for name in sizes]
    return Files(files.cfg, b"".join(parts))
