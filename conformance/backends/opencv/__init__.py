"""`opencv`: darknet's layers and networks, and .onnx files, loaded from their files by `cv2.dnn`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2

from conformance.arrays import Array
from conformance.backends.opencv.heads import HEADS, run_head
from conformance.backends.opencv.nets import exposing, forward
from conformance.backends.opencv.onnx_files import open_onnx
from conformance.bounds import FLOAT32
from conformance.dialects import DialectName
from conformance.frameworks.darknet import Network, parse_network
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.run_network import stageable_ops, through_files
from conformance.frameworks.torch.one_node import run_one_node
from conformance.frameworks.torch.onnx_nodes import NODES
from conformance.spec import Call
from conformance.workers.backend import Backend, BackendSpec, Unavailable


def load(spec: BackendSpec) -> Backend:
    if not hasattr(cv2.dnn, "readNetFromDarknet"):
        raise Unavailable(f"OpenCV {cv2.__version__} reads no darknet files; install a version below 5")
    cv2.setNumThreads(1)
    # Its forward pass turns on flush-to-zero.
    profile = FLOAT32.flushing()
    ops = stageable_ops().union(NODES if find_spec("onnx") else ())
    return Backend(_run, ops, cv2.__version__, profile=profile, run_network=_run_network, open_onnx=open_onnx)


def _run(call: Call) -> Any:
    if call.name in NODES:
        return run_one_node(open_onnx, call)
    if call.dialect == "pjreddie-gpu":
        raise NotImplementedError("OpenCV is held to the darknets' CPU code")
    if _misreads_pointwise(call):
        raise NotImplementedError("OpenCV subsamples for a 1×1 convolution with a stride, as the fork does")
    if call.name == "connected" and call.inputs[0].ndim == 2:
        # It would first allocate the weights for that image, which may take gigabytes.
        raise NotImplementedError("OpenCV takes a cfg without a height and a width for one of 416×416")
    return run_head(call) if call.name in HEADS else through_files(_run_network, call)


def _misreads_pointwise(call: Call) -> bool:
    """The one difference between the darknets in which OpenCV takes a side."""
    if call.name != "convolutional" or DIALECTS[call.dialect].pointwise_subsamples:
        return False
    return bool(call.tensors["weights"].shape[-1] == 1 and call.keywords["stride"] > 1)


def _run_network(cfg: Path, weights: Path, x: Array, dialect: DialectName) -> dict[int, Array]:
    text = cfg.read_bytes().decode()
    network = parse_network(text, dialect)
    indices = _comparable(network)
    if not indices:
        raise NotImplementedError("OpenCV exposes no layer of it as darknet has it")
    stored = weights.read_bytes()

    def outputs_of(layers: list[int]) -> dict[int, Array]:
        exposed = text if layers == [len(network.layers) - 1] else exposing(text, layers)
        return dict(zip(layers, forward(exposed, stored, x, len(layers)), strict=True))

    # Exposing a layer turns off optimisations around it, so the results come from a run that keeps them.
    read = {source for index in indices for source in network.layers[index].sources}
    results = outputs_of([index for index in indices if index not in read])
    return results if len(results) == len(indices) else outputs_of(indices) | results


def _comparable(network: Network) -> list[int]:
    """By design OpenCV decodes a head into boxes, and passes a cost layer's input on as the prediction."""
    replaced: set[int] = set()
    for layer in network.layers:
        if layer.type in (*HEADS, "cost") or replaced.intersection(layer.sources):
            replaced.add(layer.index)
    return [layer.index for layer in network.layers if layer.index not in replaced]
