"""Rewriting a network's files into what a port takes them for."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from conformance.frameworks.darknet import Layer, Network, parse_network
from conformance.frameworks.darknet.cfg.rewriting import cleaned
from conformance.frameworks.darknet.cfg.sections import Section, Warnings, split_sections
from conformance.frameworks.darknet.graph import check_runnable
from conformance.frameworks.darknet.mistakes.misreadings import Files

Keys = Mapping[str, str]
Changes = Mapping[str, object]  # None takes a key away

FLOAT_BYTES = 4


def lines_of(files: Files) -> list[str]:
    return cleaned(files.cfg).split("\n")


@lru_cache(maxsize=1)
def sections_of(cfg: str) -> list[Section]:
    return split_sections(cfg, Warnings())


def record_bytes(network: Network) -> int:
    """The size of a weights file without its header."""
    return FLOAT_BYTES * sum(tensor.size for layer in network.layers for tensor in layer.tensors)


def with_lines(files: Files, network: Network, lines: Iterable[str]) -> Files | None:
    """The port reads as many weights as its cfg asks for, and finds zeros past the end of the file."""
    cfg = "\n".join(lines)
    if cfg == cleaned(files.cfg):
        return None
    misread = parse_network(cfg, network.dialect, path=network.path)
    check_runnable(misread, 1)
    size = len(files.weights) - record_bytes(network) + record_bytes(misread)
    return Files(cfg, files.weights[:size].ljust(size, b"\0"))


def with_keys(
    files: Files, network: Network, change: Callable[[Layer, Keys], Changes | None]
) -> Files | None:
    """Of two equal keys the first counts, and a bare key has its default, so changes go at the top."""
    lines = lines_of(files)
    for layer, section in zip(network.layers, sections_of(files.cfg)[1:], strict=True):
        keys = {key: entry.value for key, entry in section.entries.items() if entry.value is not None}
        for key, value in (change(layer, keys) or {}).items():
            lines[section.line - 1] += f"\n{key}" if value is None else f"\n{key}={value}"
    return with_lines(files, network, lines)


def with_default(
    files: Files, network: Network, types: Iterable[str], key: str, value: object
) -> Files | None:
    def fill(layer: Layer, keys: Keys) -> Changes | None:
        differs = layer.type in types and key not in keys and layer.options.get(key) != value
        return {key: value} if differs else None

    return with_keys(files, network, fill)


def without_key(files: Files, network: Network, key: str) -> Files | None:
    return with_keys(files, network, lambda _, keys: {key: None} if key in keys else None)
