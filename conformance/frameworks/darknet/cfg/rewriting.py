"""The cfg that a backend is handed: the user's own text, changed no more than the input demands."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from conformance.dialects import DialectName, arithmetic_of
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.cfg.sections import BYTE_ORDER_MARK, Warnings
from conformance.frameworks.darknet.cfg.strict import read_sections

_FILE_KEY = re.compile(r"^[ \t]*(tree|map)[ \t]*=[ \t]*(\S+)[ \t]*$", re.MULTILINE)


def cleaned(text: str) -> str:
    """Without what stops pjreddie's darknet: a byte order mark and carriage returns."""
    text = text.removeprefix(BYTE_ORDER_MARK)
    return text.replace("\r", "") if "\n" in text else text.replace("\r", "\n")


def plainly_written(network: Network) -> Network:
    """A network of hank-ai's as the same one for the fork, line for line; any other as it is."""
    if arithmetic_of(network.dialect) == network.dialect:
        return network
    lines = [""] * len(cleaned(network.text).split("\n"))
    for section in read_sections(network.text, network.dialect, Warnings()):
        lines[section.line - 1] = f"[{section.name}]"
        for key, (line, value) in section.entries.items():
            lines[line - 1] = f"{key}={value}" if value else ""
    return replace(network, dialect=arithmetic_of(network.dialect), text="\n".join(lines))


def with_net_keys(text: str, values: Mapping[str, int], dialect: DialectName | None = None) -> str:
    net = read_sections(text, dialect, Warnings())[0]
    lines = text.split("\n")
    for key in values.keys() & net.entries.keys():
        lines[net.entries[key].line - 1] = f"{key}={values[key]}"
    lines[net.line : net.line] = [f"{key}={value}" for key, value in values.items() if key not in net.entries]
    return "\n".join(lines)


def with_size(text: str, width: int, height: int, dialect: DialectName | None = None) -> str:
    sized = with_net_keys(text, {"width": width, "height": height}, dialect)
    net = read_sections(sized, dialect, Warnings())[0]
    if "inputs" not in net.entries:
        return sized
    lines = sized.split("\n")
    lines[net.entries["inputs"].line - 1] = ""
    return "\n".join(lines)


def cfg_for(network: Network, batch: int, *, resized: bool = False) -> str:
    """A cfg that darknet loads, from any folder, as `network` with this batch."""
    text = cleaned(network.text)
    if network.batch != batch or any("subdivisions" in warning.message for warning in network.warnings):
        text = with_net_keys(text, {"batch": batch // network.time_steps, "subdivisions": 1}, network.dialect)
    if resized:
        text = with_size(text, network.shape[2], network.shape[1], network.dialect)
    named = _named_files(network)
    return _FILE_KEY.sub(lambda match: f"{match[1]}={named.get(match[2], (match[2],))[0]}", text)


def companions(network: Network) -> dict[str, Path]:
    """The files that must lie beside `cfg_for`'s cfg, by their names there."""
    return {name: path for name, path in _named_files(network).values() if name != str(path)}


def _named_files(network: Network) -> dict[str, tuple[str, Path]]:
    """For each file that the cfg names, what to call it instead and where it is."""
    folder = network.path.parent if network.path else Path()
    named = {}
    for number, (key, name) in enumerate(_FILE_KEY.findall(cleaned(network.text))):
        places = (base / name for base in (Path(), folder, folder / ".."))
        if found := next((place.resolve() for place in places if os.path.isfile(place)), None):  # noqa: PTH113 (never raises)
            # darknet deletes a line's blanks, so no cfg can name a path that has one.
            named[name] = (f"model.{number}.{key}" if re.search(r"\s", str(found)) else str(found), found)
    return named
