"""What the result of `model` says beyond its rows."""

from collections.abc import Iterator, Sequence

from conformance.compare.results import Row
from conformance.darknet import Network
from conformance.model.judge import STATISTICAL
from conformance.model.plan import ModelPlan
from conformance.model.port import Port
from conformance.networks.graph import place_of


def dialect_line(network: Network) -> str:
    return f"dialect {network.dialect} ({network.dialect_reason})"


def opening_lines(network: Network, port: Port, rows: Sequence[Row]) -> Iterator[str]:
    wrong = [
        network.layers[int(row.output)] for row in rows if row.output and row.status in ("fail", "error")
    ]
    if not wrong:
        return
    first, *others = wrong
    before = max((index for index in port.outputs if index < first.index), default=-1)
    missing = range(before + 1, first.index)
    where = f", or one of the missing layers from {missing[0]} on" if missing else ""
    yield f"{port.name}: the first wrong layer is {place_of(first)}{where}"
    if others:
        listed = ", ".join(f"{layer.index} (line {layer.line})" for layer in others)
        yield f"{port.name}: also wrong, each on the port's own inputs: {listed}"


def notes_on(plan: ModelPlan, network: Network, port: Port, rows: Sequence[Row]) -> Iterator[str]:
    if port.failure:
        return
    if len(rows) < len(network.layers):
        yield f"{port.name} gives {len(rows)} of the {len(network.layers)} layers"
    if estimated := [row.output for row in rows if STATISTICAL in row.diagnosis]:
        yield (
            f"{port.name}: the verdict on layer{'s' * (len(estimated) > 1)} {', '.join(estimated)} is "
            "statistical, not a bound: across so many missing layers it rests on perturbed reruns"
        )
    seeded = [name for name, given in (("weights", plan.weights), ("input", plan.input)) if not given]
    is_unexplained = rows[0].status == "fail" and not rows[0].cause
    if seeded and port.participant.device == "dump" and is_unexplained:
        yield f"{port.name} was judged on seeded {' and '.join(seeded)}; give those it was made from"
