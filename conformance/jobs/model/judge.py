"""From a port's outputs to a row for each layer."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.arrays import Array
from conformance.judge.results import REFERENCE, Row
from conformance.judge.compare import Heading, verdict
from conformance.frameworks.darknet import Network, parse_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.weights import read_weights
from conformance.judge.causes.overflow import OVERFLOW, overflow_in
from conformance.judge.causes.patterns import descriptions, patterns_of
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.jobs.model.port import Port
from conformance.judge.threads import side_by_side
from conformance.frameworks.darknet.graph import Weights, check_runnable
from conformance.graph.expectations import Basis, Expectation, expectations

STATISTICAL = "statistical verdict"
# Judging takes about 60 bytes for each value, so layers larger than this are judged one at a time.
_LARGE_LAYER = 1 << 24
_LABELS: dict[Basis, str] = {
    "own": "",
    "carried": "bound carried across missing layers",
    "statistical": f"{STATISTICAL} across missing layers",
}


@dataclass(frozen=True)
class Model:
    name: str
    network: Network
    weights: Weights
    weights_file: Path
    x: Array


def judge(model: Model, port: Port) -> Iterator[Row]:
    """The rows of the layers that were judged come in order, after the others."""
    if port.failure:
        yield Heading(model.name, "network", port.name).row(*port.failure)
        return
    for index, (status, reason) in port.troubles.items():
        yield _heading(model, port, index).row(status, reason)
    broken = [index for index in port.troubles if index not in port.outputs]

    def row_of(expect: Callable[[], Expectation]) -> Row | None:
        found = expect()
        index = found.layer.index
        return None if index in port.troubles else _row(_heading(model, port, index), found, bool(broken))

    layers = expectations(model.network, model.weights, model.x, port.profile, port.outputs, broken)
    is_large = len(model.x) * max(layer.outputs for layer in model.network.layers) > _LARGE_LAYER
    yield from filter(None, side_by_side(row_of, layers, most=1 if is_large else 2))


def fitting_dialect(model: Model, port: Port, rows: Sequence[Row]) -> DialectName | None:
    """Another dialect under which a port that fails would pass."""
    if not any(row.status == "fail" for row in rows):
        return None
    own = model.network
    # The other program is a likelier cause than a variant of the same one.
    for dialect in sorted(
        FORKS.keys() - {own.dialect}, key=lambda name: (FORKS[name] is FORKS[own.dialect], name)
    ):
        with contextlib.suppress(InputError):
            network = parse_network(own.text, dialect, path=own.path, size=_size(own))
            check_runnable(network, len(model.x))
            if _shapes(network, port) != _shapes(own, port):
                continue
            other = replace(model, network=network, weights=read_weights(model.weights_file, network))
            if all(row.status != "fail" for row in judge(other, port)):
                return dialect
    return None


def _size(network: Network) -> tuple[int, int] | None:
    _, height, width = network.shape
    return (width, height) if width else None


def _shapes(network: Network, port: Port) -> list[tuple[int, ...]]:
    return [network.layers[index].result_shape for index in sorted(port.outputs)]


def _heading(model: Model, port: Port, index: int) -> Heading:
    return Heading(model.name, model.network.layers[index].type, port.name, REFERENCE, str(index))


def _row(heading: Heading, found: Expectation, has_errors: bool) -> Row:
    if found.expected is None:
        return heading.row("skip" if has_errors else "unspecified", found.obstacle)
    row = verdict(heading, found.actual, found.expected)
    if row.wrong and (text := overflow_in(found.actual, found.expected, found.stored) or found.overflow):
        return replace(row, diagnosis=text, cause=OVERFLOW, warning="")
    patterns = patterns_of(found.actual, found.expected) if row.status == "fail" else []
    remarks = [*descriptions([patterns]), row.diagnosis, _LABELS[found.basis]]
    if row.status == "pass" and 2 * row.unspecified > row.elements:
        row = replace(row, status="unspecified")
        judged = row.elements - row.unspecified
        remarks.insert(0, f"only {judged:,} of its {row.elements:,} elements can be judged, and those pass")
    elif row.status == "unspecified":
        remarks.insert(0, "zeros would pass" if row.vacuous else "darknet leaves its values unspecified")
    # The grade measures one layer's roundings, not those of several.
    warning = row.warning if found.basis == "own" else ""
    return replace(row, diagnosis="; ".join(filter(None, remarks)), warning=warning)
