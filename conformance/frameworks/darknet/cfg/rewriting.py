"""The cfg that a backend is handed: the user's own text, changed no more than the input demands."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.cfg.sections import BYTE_ORDER_MARK, Warnings, split_sections

_FILE_KEY = re.compile(r"^[ \t]*(tree|map)[ \t]*=[ \t]*(\S+)[ \t]*$", re.MULTILINE)


def cleaned(text: str) -> str:
    """Without what stops pjreddie's darknet: a byte order mark and carriage returns."""
    text = text.removeprefix(BYTE_ORDER_MARK)
    return text.replace("\r", "") if "\n" in text else text.replace("\r", "\n")


def with_net_keys(text: str, values: Mapping[str, int]) -> str:
    net = split_sections(text, Warnings())[0]
    lines = text.split("\n")
    for key in values.keys() & net.entries.keys():
        lines[net.entries[key].line - 1] = f"{key}={values[key]}"
    lines[net.line : net.line] = [f"{key}={value}" for key, value in values.items() if key not in net.entries]
    return "\n".join(lines)


def with_size(text: str, width: int, height: int) -> str:
    sized = with_net_keys(text, {"width": width, "height": height})
    net = split_sections(sized, Warnings())[0]
    if "inputs" not in net.entries:
        return sized
    lines = sized.split("\n")
    lines[net.entries["inputs"].line - 1] = ""
    return "\n".join(lines)


def cfg_for(network: Network, batch: int, *, resized: bool = False) -> str:
    """A cfg that darknet loads, from any folder, as `network` with this batch."""
    text = cleaned(network.text)
    if network.batch != batch or any("subdivisions" in warning.message for warning in network.warnings):
        text = with_net_keys(text, {"batch": batch // network.time_steps, "subdivisions": 1})
    if resized:
        text = with_size(text, network.shape[2], network.shape[1])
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
