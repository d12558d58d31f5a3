"""`conformance cfg`: a cfg's layers, shapes and warnings."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options


def cfg(
    path: Annotated[Path, typer.Argument(metavar="CFG", help="A darknet .cfg file.")],
    dialect: options.Dialect = None,
    as_json: options.Json = False,
) -> None:
    """Show a darknet cfg's layers and shapes, and warn where darknet would misread it or crash."""
    from conformance.frameworks.darknet import read_network
    from conformance.frameworks.darknet.cfg.listing import network_json, network_table

    network = read_network(path, dialect)
    print(network_json(network) if as_json else network_table(network))
