"""Shrinking a network: its layers, then its keys. The cfg is edited by lines, so its spelling survives."""

import re
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from conformance.arrays import Array
from conformance.errors import InputError
from conformance.frameworks.darknet import Network, parse_network
from conformance.frameworks.darknet.cfg.rewriting import with_net_keys
from conformance.frameworks.darknet.graph import Weights, check_runnable, to_graph
from conformance.frameworks.darknet.ops.network import unpack
from conformance.frameworks.darknet.weights import Header, weights_bytes
from conformance.jobs.shrink.failure import Failure
from conformance.jobs.shrink.order import cfg_entry, simpler_values
from conformance.jobs.shrink.search import Search
from conformance.jobs.shrink.tensors import fitted, split_weights
from conformance.spec import Call

_LINKS = re.compile(r"\s*(layers|from|share_index)\s*=\s*(-?\d+(?:\s*,\s*-?\d+)*)\s*")


@dataclass(frozen=True)
class _Draft:
    call: Call
    network: Network
    weights: Weights

    @classmethod
    def of(cls, call: Call) -> "_Draft":
        return cls(call, *unpack(call))

    @property
    def lines(self) -> list[str]:
        return self.network.text.split("\n")


def shrink_network(search: Search) -> None:
    before = None
    while before is not search.best:
        before = search.best
        while search.accepts_any(_with_fewer_layers(search.best)):
            pass
        # From the end, so that a layer's options are tried before the input becomes too small for them.
        for number in reversed(range(len(_Draft.of(search.best.call).lines))):
            while search.accepts_any(_with_simpler_line(_Draft.of(search.best.call), number)):
                pass
            draft = _Draft.of(search.best.call)
            if not draft.lines[number].lstrip().startswith("["):
                for call in _with_line(draft, number, []):
                    search.accepts(call, same_outputs=True)


def as_single_layer(call: Call) -> Iterator[Call]:
    graph = to_graph(*unpack(call), call.inputs[0])
    if len(graph.nodes) == 1:
        single = graph.call(graph.nodes[0], graph.inputs)
        yield replace(single, given={name: single.given[name] for name in single.needs() - {"dialect"}})


def _with_fewer_layers(failure: Failure) -> Iterator[Call]:
    draft = _Draft.of(failure.call)
    count, x = len(draft.network.layers), failure.call.inputs[0]
    for end in [int(failure.output) + 1] if failure.output else range(1, count):
        yield from _keeping(draft, range(end), x)
    for start in reversed(range(1, count)):
        reached = failure.outcome.outputs.get(str(start - 1))
        if reached is not None and reached.ndim == 4:
            yield from _keeping(draft, range(start, count), reached.astype(np.float32))
    for dropped in range(count if count > 1 else 0):
        yield from _keeping(draft, [index for index in range(count) if index != dropped], x)


def _keeping(draft: _Draft, kept: Collection[int], x: Array) -> Iterator[Call]:
    starts = [layer.line - 1 for layer in draft.network.layers]
    sections = [draft.lines[start:end] for start, end in pairwise([*starts, None])]
    lines = draft.lines[: starts[0]]
    lines += [_relinked(line, index, kept) for index in kept for line in sections[index]]
    text = "\n".join(lines)
    if x.shape != draft.call.inputs[0].shape:
        text = with_net_keys(text, dict(zip(("channels", "height", "width"), x.shape[1:], strict=True)))
    yield from _built(draft, text, [draft.weights[index] for index in kept], x)


def _relinked(line: str, index: int, kept: Collection[int]) -> str:
    """A link to a layer that is dropped goes to the kept one before it."""
    if not (match := _LINKS.fullmatch(line)):
        return line

    def renumbered(old: int) -> int:
        return sum(one <= old for one in kept) - 1

    links = [int(part) for part in match[2].split(",")]
    moved = [
        renumbered(link) if link >= 0 else renumbered(index + link) - renumbered(index) for link in links
    ]
    return line if moved == links else f"{match[1]}={','.join(map(str, moved))}"


def _with_simpler_line(draft: _Draft, number: int) -> Iterator[Call]:
    entry = cfg_entry(draft.lines[number])
    if entry and not _LINKS.fullmatch(draft.lines[number]):
        key, value = entry
        for simpler in simpler_values(value):
            is_meant = (key, simpler) == ("activation", "linear") or not isinstance(simpler, str)
            if is_meant and (key, simpler) != ("batch", 0):
                yield from _with_line(draft, number, [f"{key}={simpler}"])


def _with_line(draft: _Draft, number: int, replacement: list[str]) -> Iterator[Call]:
    lines = draft.lines
    lines[number : number + 1] = replacement
    return _built(draft, "\n".join(lines), draft.weights, draft.call.inputs[0])


def _built(draft: _Draft, text: str, weights: Weights, x: Array) -> Iterator[Call]:
    """Nothing if the cfg is wrong, or has one more warning: that may be undefined ground."""
    try:
        network = parse_network(text, draft.call.dialect)
        check_runnable(network, network.batch)
    except InputError:
        return
    if not network.batch or len(network.warnings) > len(draft.network.warnings):
        return
    tensors = [
        {name: fitted(old.get(name, np.ones(1, np.float32)), shape) for name, shape in layer.parameters}
        for layer, old in zip(network.layers, weights, strict=True)
    ]
    start, _ = split_weights(draft.call.inputs[2].tobytes(), draft.network)
    major, minor, revision = struct.unpack("<3i", start[:12])
    header = Header(major, minor, revision, seen=int.from_bytes(start[12:], "little"))
    files = (
        np.frombuffer(file, np.uint8) for file in (text.encode(), weights_bytes(network, tensors, header))
    )
    x = np.ascontiguousarray(fitted(x, (network.batch, *network.input_shape)))
    yield replace(draft.call, inputs=(x, *files))
