"""From a cfg to a `Network`."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.files import read_limited
from conformance.frameworks.darknet.cfg.detect import detect_dialect
from conformance.frameworks.darknet.cfg.detectors import warn_of_heads
from conformance.frameworks.darknet.cfg.forks import FORKS, Fork, other_fork
from conformance.frameworks.darknet.cfg.hazards import warn_of_crashes, warn_of_encoding
from conformance.frameworks.darknet.cfg.layer import build_layer
from conformance.frameworks.darknet.cfg.network import SHAPELESS, Extent, Layer, Network, image
from conformance.frameworks.darknet.cfg.numbers import INT_MAX
from conformance.frameworks.darknet.cfg.reader import SectionReader
from conformance.frameworks.darknet.cfg.rules.site import Site
from conformance.frameworks.darknet.cfg.sections import CfgError, Section, Warnings
from conformance.frameworks.darknet.cfg.strict import check_input_size, read_sections
from conformance.frameworks.darknet.cfg.tree import TreeFiles
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.wording import quote, suggestion


def read_network(
    path: Path | str, dialect: str | None = None, *, size: tuple[int, int] | None = None
) -> Network:
    path = Path(path)
    return parse_network(read_limited(path).decode(errors="replace"), dialect, path=path, size=size)


def parse_network(
    text: str,
    dialect: str | None = None,
    *,
    path: Path | None = None,
    size: tuple[int, int] | None = None,
    before_resizing: Sequence[Layer] = (),
) -> Network:
    """Parse a cfg. Without a dialect, the text decides.

    `path` names the file in errors and locates its tree files. `size`, a width and height, replaces [net]'s.
    """
    if dialect is not None and dialect not in FORKS:
        raise InputError(f"unknown dialect {quote(dialect)}; choose from {', '.join(FORKS)}")
    try:
        return _build(text, dialect, path, size, before_resizing)
    except CfgError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from None


def _build(
    text: str,
    asked: DialectName | None,
    path: Path | None,
    size: tuple[int, int] | None,
    before_resizing: Sequence[Layer],
) -> Network:
    warnings = Warnings()
    sections = read_sections(text, asked, warnings)
    if not sections or sections[0].name != "net":
        raise CfgError(sections[0].line if sections else 1, "a cfg must start with a [net] section")
    dialect, reason = (asked, "as asked") if asked else detect_dialect(sections)
    fork = FORKS[dialect]
    warn_of_encoding(text, fork, warnings)

    net = SectionReader(sections[0], fork, warnings)
    source = _input(net, size)
    batch, time_steps = _batch(net)
    _check_policy(net)
    if len(sections) == 1:
        raise net.error("is followed by no layer")

    trees = TreeFiles(path.parent if path else Path())
    layers: list[Layer] = []
    for index, section in enumerate(sections[1:]):
        _check_name(section, fork)
        site = Site(
            cfg=SectionReader(section, fork, warnings),
            arithmetic=DIALECTS[dialect],
            input=layers[-1].result if layers else source,
            earlier=layers,
            time_steps=time_steps,
            trees=trees,
            before_resizing=before_resizing[index] if index < len(before_resizing) else None,
        )
        layers.append(build_layer(site))
    check_input_size(layers, source.shape, sections[0].line, fork)
    warn_of_crashes(layers, fork, warnings)
    warn_of_heads(layers, net, source.shape, warnings)
    return Network(
        dialect=dialect,
        dialect_reason=reason,
        shape=source.shape,
        inputs=source.size,
        batch=batch,
        time_steps=time_steps,
        letter_box=net.flag("letter_box"),
        layers=tuple(layers),
        warnings=tuple(sorted(set(warnings))),
        text=text,
        path=path,
    )


def _check_name(section: Section, fork: Fork) -> None:
    if section.name == "net":
        raise CfgError(section.line, "a second [net] section")
    if section.name not in fork.keys:
        other = other_fork(fork)
        hint = (
            f": only {other.name} has it"
            if section.name in other.keys
            else suggestion(section.name, fork.keys)
        )
        raise CfgError(section.line, f"unknown section {quote(f'[{section.name}]')}{hint}")


def _input(net: SectionReader, size: tuple[int, int] | None) -> Extent:
    channels, height, width = (net.integer(key, 0, least=0) for key in ("channels", "height", "width"))
    if size:
        source = image(channels, size[1], size[0])
    else:
        shape = (channels, height, width)
        source = Extent(shape if all(shape) else SHAPELESS, net.integer("inputs", prod(shape), least=0))
    if source.size < 1 or min(source.shape) < 0:
        raise net.error("needs channels, height and width, or inputs")
    if max(source.size, prod(source.shape)) > INT_MAX:
        raise net.error(f"describes an input above the limit, as in darknet, of {INT_MAX:,} values")
    if source.shape != SHAPELESS and source.size != prod(source.shape):
        net.warn(f"inputs={source.size} is not channels * height * width = {prod(source.shape)}", "inputs")
    return source


def _batch(net: SectionReader) -> tuple[int, int]:
    written = net.integer("batch", 1, least=0)
    time_steps = net.integer("time_steps", 1, least=1)
    subdivisions = net.integer("subdivisions", 1, least=0)
    if subdivisions == 0:
        net.warn("subdivisions=0 makes darknet divide by zero", "subdivisions")
        subdivisions = 1
    batch = written // subdivisions
    if batch == 0 and net.fork.raises_batch_to_one:
        batch = 1
    elif batch == 0:
        message = f"batch={written} over subdivisions={subdivisions} leaves a batch of 0"
        net.warn(f"{message}, so darknet computes nothing", "subdivisions")
    return batch * time_steps, time_steps


def _check_policy(net: SectionReader) -> None:
    policy = net.choice("policy", "constant", net.fork.policies, "constant")
    if policy == "steps" and None in (net.text("steps"), net.text("scales")):
        net.warn("darknet stops here: policy=steps needs steps and scales", "policy")
