"""darknet's files. The cfg parser needs no NumPy, so `weights` is imported on its own."""

from conformance.frameworks.darknet.cfg.network import NETWORK_INPUT, Layer, Network, Tensor
from conformance.frameworks.darknet.cfg.parser import parse_network, read_network
from conformance.frameworks.darknet.cfg.resize import resize_network

__all__ = ["NETWORK_INPUT", "Layer", "Network", "Tensor", "parse_network", "read_network", "resize_network"]
