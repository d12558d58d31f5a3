"""The script forms that load a cfg and a weights file."""

from dataclasses import replace

import numpy as np

from conformance.backends.darknet import DEBIAN_LIBRARY
from conformance.backends.darknet.builds import BUILDS
from conformance.dialects import arithmetic_of
from conformance.frameworks.darknet import Network, parse_network
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.run_network import stageable_ops, staged_network
from conformance.frameworks.darknet.staging.layer_keys import TREE_FILE
from conformance.frameworks.darknet.staging.stage import Staged, stage
from conformance.jobs.shrink.failure import Failure
from conformance.jobs.shrink.scripts.inline import source_lines
from conformance.jobs.shrink.scripts.literals import tensor_lines, text_literal
from conformance.jobs.shrink.tensors import split_weights
from conformance.workers.backend import BackendSpec


def opencv(spec: BackendSpec, failure: Failure) -> list[str]:
    from conformance.backends.opencv import heads, nets

    is_head = failure.call.name in heads.HEADS
    staged = heads.staged_head(failure.call) if is_head else _staged(failure)
    network, layer = _parsed(staged, failure)
    if layer < len(network.layers) - 1:
        staged = replace(staged, cfg=nets.exposing(staged.cfg, [layer]))
    lines = [
        *_model_lines(staged, network),
        "net = cv2.dnn.readNetFromDarknet(np.frombuffer(cfg.encode(), 'u1'), np.frombuffer(weights, 'u1'))",
        *["net.enableWinograd(False)"] * ("size=3" in staged.cfg),
        "net.setInput(x)",
    ]
    if not is_head:
        return [*lines, "result = net.forward()"]
    helpers = source_lines(heads.__name__, "fields_of", "undecoded")
    return [*helpers, *lines, "result = undecoded(fields_of(net.forward(), len(x), *x.shape[2:]))"]


def darknet(spec: BackendSpec, failure: Failure) -> list[str]:
    """Inference in the unpatched library."""
    call = failure.call
    if call.name not in stageable_ops() or call.keywords.get("train") or call.built_for:
        raise NotImplementedError
    (build,) = (one for one in BUILDS if one.dialect == arithmetic_of(call.dialect))
    files, index = written_model(failure)
    layers, output = build.network["layers"][0], build.layer["output"][0]
    shape = failure.expected[failure.output].value.shape if failure.output else (1,)
    return [
        *files,
        f"darknet = ctypes.CDLL({str((spec.library or DEBIAN_LIBRARY).resolve())!a})",
        "darknet.load_network.restype = pointer = ctypes.c_void_p",
        'net = darknet.load_network(b"case.cfg", b"case.weights", 0)',
        f"darknet.{build.predict}(pointer(net), pointer(x.ctypes.data))",
        f"layer = pointer.from_address(net + {layers}).value + {index} * {build.layer_size}  # net->layers",
        f"output = ctypes.POINTER(ctypes.c_float).from_address(layer + {output})  # layer.output",
        f"result = np.ctypeslib.as_array(output, {shape})",
    ]


def written_model(failure: Failure) -> tuple[list[str], int]:
    """Lines that put the files into a fresh working folder; and the index of the failing layer."""
    staged = _staged(failure)
    network, layer = _parsed(staged, failure)
    tree = [f'pathlib.Path("{TREE_FILE}").write_text({staged.tree!a})'] if staged.tree else []
    return [
        *_model_lines(staged, network),
        "folder = tempfile.TemporaryDirectory()",
        "os.chdir(folder.name)",
        'pathlib.Path("case.cfg").write_bytes(cfg.encode())',
        'pathlib.Path("case.weights").write_bytes(weights)',
        *tree,
    ], layer


def _staged(failure: Failure) -> Staged:
    if failure.call.name == NETWORK:
        return staged_network(failure.call)
    staged = stage(failure.call)
    return replace(staged, cfg=staged.cfg.replace("\n\n", "\n"))


def _parsed(staged: Staged, failure: Failure) -> tuple[Network, int]:
    network = parse_network(staged.cfg, failure.call.dialect)
    is_named = failure.call.name == NETWORK and failure.output
    return network, int(failure.output) if is_named else len(network.layers) - 1


def _model_lines(staged: Staged, network: Network) -> list[str]:
    header, values = split_weights(staged.weights, network)
    weights = f"weights = np.int32({np.frombuffer(header, '<i4').tolist()}).tobytes()"
    lines = [f"cfg = {text_literal(staged.cfg)}", *tensor_lines({"x": staged.x})]
    if not values.size:
        return [*lines, weights]
    return [*lines, *tensor_lines({"values": values}), f"{weights} + values.tobytes()"]
