"""The op `network`: a cfg, its weights and an input in; each layer's output out."""

import tempfile
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from conformance.arrays import Array
from conformance.bounds import Bounded, Expected
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet import Network, parse_network, read_network
from conformance.frameworks.darknet.cfg.rewriting import cfg_for, companions
from conformance.frameworks.darknet.graph import INPUT, Weights, check_runnable, to_graph
from conformance.frameworks.darknet.inputs.loadable import loadable
from conformance.frameworks.darknet.inputs.random_networks import compose
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.frameworks.darknet.ops import darknet_op
from conformance.frameworks.darknet.weights import Header, read_weights, weights_bytes
from conformance.graph import Node
from conformance.graph.values import carried
from conformance.spec import Call, Count
from conformance.spec.draw import MAX_ELEMENTS, Draw

NETWORK = "network"
_MAX_SNIPPET_BATCH = 4
_IMAGES_SEEN = 32_013_312  # not 0, which a reader of the wrong header length would take for a weight of 0


@dataclass(frozen=True)
class Snippet:
    """A user's cfg as a case's setting, in whose id it stands by its name."""

    name: str
    text: str

    @classmethod
    def of(cls, name: str, parsed: Network) -> "Snippet":
        """A cfg made for training may have a large batch, which a case does not need."""
        items = parsed.batch // parsed.time_steps
        batch = parsed.batch if 0 < items <= _MAX_SNIPPET_BATCH else parsed.time_steps
        check_runnable(parsed, batch)
        values = sum(
            batch * one.outputs + sum(tensor.size for tensor in one.parameters) for one in parsed.layers
        )
        if values > MAX_ELEMENTS:
            raise InputError(
                f"{parsed.path}: has {values:,} weights and outputs, past the limit of {MAX_ELEMENTS:,} "
                "for a case; check it with `conformance model`"
            )
        if stranded := companions(parsed).values():
            raise InputError(f"{min(stranded)}: a case's cfg cannot name a file whose path has a blank")
        return cls(name, cfg_for(parsed, batch))

    def __str__(self) -> str:
        return self.name


def _draw(
    draw: Draw,
    *,
    snippet: str = "",
    file: Snippet | None = None,
    number: Count = 0,
    resizable: bool = False,
    header: tuple[Count, Count] = (0, 2),
    detector: bool = False,
    dialect: DialectName,
) -> dict[str, Array]:
    """A built-in `snippet`, a user's `file`, or else a composed network; `number` tells those apart.

    `detector` puts it in the form that real ports load.
    """
    text = (
        file.text if file else _built_in(snippet) if snippet else compose(draw, dialect, resizable=resizable)
    )
    text = loadable(text, dialect) if detector else text
    parsed = parse_network(text, dialect)
    check_runnable(parsed, parsed.batch)
    key = str(draw.bits([1])[0])
    weights = weights_bytes(parsed, seeded_weights(parsed, key), Header(*header, seen=_IMAGES_SEEN))
    return {
        "x": seeded_input(parsed, parsed.batch, key),
        "cfg": np.frombuffer(text.encode(), np.uint8),
        "weights": np.frombuffer(weights, np.uint8),
    }


def _built_in(snippet: str) -> str:
    known = {path.name: path for path in (files("conformance.cases") / "networks").iterdir()}
    if f"{snippet}.cfg" not in known:
        raise InputError(f"there is no built-in snippet {snippet!r}; put your own .cfg in a --cases folder")
    return known[f"{snippet}.cfg"].read_bytes().decode()


def unpack(call: Call) -> tuple[Network, Weights]:
    """The two files of a call, which holds them as bytes."""
    return read_files(call.inputs[1].tobytes(), call.inputs[2].tobytes(), call.dialect)


@lru_cache(maxsize=2)
def read_files(cfg: bytes, weights: bytes, dialect: DialectName) -> tuple[Network, Weights]:
    parsed = parse_network(cfg.decode(), dialect)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.weights"
        path.write_bytes(weights)
        return parsed, read_weights(path, parsed)


def _case_of(path: Path) -> dict[str, Any]:
    parsed = read_network(path)
    return {"file": Snippet.of(path.stem, parsed), "dialect": parsed.dialect}


@darknet_op(
    draw=_draw,
    outputs=None,
    graph=lambda call: to_graph(*unpack(call), call.inputs[0], call.inputs[2].tobytes),
    case_files={".cfg": _case_of},
    function_name="run_network",  # `network` is a likely name for a model
)
def network(
    x: Bounded, cfg: Array, weights: Array, *, dialect: DialectName = DEFAULT_DIALECT
) -> dict[str, Expected]:
    """From the input alone the bounds grow with depth. A backend is also judged on its own outputs."""
    graph = to_graph(*read_files(cfg.tobytes(), weights.tobytes(), dialect), x.value)
    expected: dict[str, Expected] = {}

    def step(node: Node, values: dict[str, Bounded]) -> dict[str, Bounded]:
        expected.update(graph.expect(node, values, x.profile))
        return {node.name: carried(expected[node.name], x.profile)}

    deque(graph.walk({INPUT: x}, step), maxlen=0)
    return expected
