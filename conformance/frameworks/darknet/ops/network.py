"""The op `network`: a cfg, its weights and an input in; each layer's output out."""

import tempfile
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import Bounded, Expected, Profile
from conformance.frameworks.darknet import Layer, Network, parse_network
from conformance.frameworks.darknet.weights import Header, read_weights, weights_bytes
from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.errors import InputError
from conformance.frameworks.darknet.inputs.random_networks import compose
from conformance.frameworks.darknet.graph import Weights, carried, check_runnable, expect_layer, walk
from conformance.graph.expectations import expectations
from conformance.frameworks.darknet.cfg.rewriting import cfg_for, companions
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.spec import Call
from conformance.spec.draw import MAX_ELEMENTS, Draw
from conformance.spec.op import Count, op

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
    dialect: DialectName,
) -> dict[str, Array]:
    """A built-in `snippet`, a user's `file`, or else a composed network; `number` tells those apart."""
    text = (
        file.text if file else _built_in(snippet) if snippet else compose(draw, dialect, resizable=resizable)
    )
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


def unpack(cfg: Array, weights: Array, dialect: DialectName) -> tuple[Network, Weights]:
    """The two files of a call, which holds them as bytes."""
    return read_files(cfg.tobytes(), weights.tobytes(), dialect)


@lru_cache(maxsize=2)
def read_files(cfg: bytes, weights: bytes, dialect: DialectName) -> tuple[Network, Weights]:
    parsed = parse_network(cfg.decode(), dialect)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.weights"
        path.write_bytes(weights)
        return parsed, read_weights(path, parsed)


def _expect_given(call: Call, profile: Profile, own: Outputs) -> dict[str, Expected]:
    x, cfg, weights = call.inputs
    parsed, tensors = unpack(cfg, weights, call.dialect)
    given = {int(index): output for index, output in own.items()}
    shapes = {index: (len(x), *parsed.layers[index].result_shape) for index in given}
    broken = {index for index, output in given.items() if output.shape != shapes[index]}
    usable = {index: output for index, output in given.items() if index not in broken}
    # Where nothing can be expected, the shape still is.
    expected = {index: _unspecified(shape) for index, shape in sorted(shapes.items())}
    for expect in expectations(parsed, tensors, x, profile, usable, broken):
        found = expect()
        expected[found.layer.index] = found.expected or expected[found.layer.index]
    return {str(index): one for index, one in expected.items()}


def _unspecified(shape: tuple[int, ...]) -> Expected:
    return Expected(np.zeros(shape), np.full(shape, np.inf), np.dtype(np.float32))


@op(draw=_draw, source="darknet", outputs=None, expect_given=_expect_given)
def network(
    x: Bounded, cfg: Array, weights: Array, *, dialect: DialectName = DEFAULT_DIALECT
) -> dict[str, Expected]:
    """From the input alone the bounds grow with depth. A backend is also judged on its own outputs."""
    parsed, tensors = unpack(cfg, weights, dialect)
    expected = {}

    def step(layer: Layer, inputs: list[Bounded]) -> Bounded:
        expected[str(layer.index)] = expect_layer(parsed, layer, inputs, tensors[layer.index], x.profile)
        return carried(expected[str(layer.index)], x.profile)

    for _ in walk(parsed, x, step):
        pass
    return expected
