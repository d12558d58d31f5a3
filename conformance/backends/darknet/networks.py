"""A whole network in the real darknet."""

import contextlib
import ctypes
import tempfile
from dataclasses import replace
from pathlib import Path

from conformance.arrays import Array, Outputs
from conformance.backends.darknet.library import Library, Struct
from conformance.frameworks.darknet.cfg.rewriting import with_size
from conformance.frameworks.darknet.run_network import staged_network
from conformance.spec import Call


def run_files(library: Library, cfg: Path, weights: Path, x: Array, *, folded: bool) -> list[Array]:
    with contextlib.chdir(cfg.parent):  # where darknet looks for a tree file
        network = library.load(cfg, weights)
    if folded:

        class ByValue(ctypes.Structure):
            _fields_ = (("words", ctypes.c_uint64 * (library.build.folded_network_size // 8)),)

        library.call("fuse_conv_batchnorm", ByValue.from_address(network.address))
    return _outputs(library, network, x)


def run_case(library: Library, call: Call) -> Outputs:
    """The outputs have the shapes that darknet reports, so that the parser's are checked against them."""
    staged = staged_network(call)
    if call.built_for:
        staged = replace(staged, cfg=with_size(staged.cfg, call.built_for[1], call.built_for[0]))
    with tempfile.TemporaryDirectory() as folder:
        network = library.load(*staged.write(Path(folder)))
    if call.built_for:
        library.call("resize_network", network, staged.x.shape[3], staged.x.shape[2])
    return {str(index): output for index, output in enumerate(_outputs(library, network, staged.x))}


def _outputs(library: Library, network: Struct, x: Array) -> list[Array]:
    library.predict(network, x)
    return [library.output(layer) for layer in library.layers(network)]
