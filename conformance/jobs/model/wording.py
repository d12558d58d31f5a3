"""What the result of `model` says beyond its rows."""

from collections.abc import Iterator, Sequence

from conformance.judge.results import Row
from conformance.frameworks.darknet import Network
from conformance.jobs.model.judge import STATISTICAL
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.port import Port
from conformance.frameworks.darknet.graph import feeding, place_of
from conformance.wording import spans

_MOST_WITH_LINES = 8


def dialect_line(network: Network) -> str:
    return f"dialect {network.dialect} ({network.dialect_reason})"


def opening_lines(network: Network, port: Port, rows: Sequence[Row]) -> Iterator[str]:
    wrong = [
        network.layers[int(row.output)] for row in rows if row.output and row.status in ("fail", "error")
    ]
    if not wrong:
        return
    first, *others = wrong
    passing = [int(row.output) for row in rows if row.status == "pass"]
    given = {*port.outputs, *port.troubles}
    gap = feeding(network, [first.index], given)
    shared = gap & feeding(network, passing, given)
    where = f", or a missing layer that feeds it: {spans(gap - shared or gap)}" if gap else ""
    if shared and shared != gap:
        where += f" (less likely {spans(shared)}, on which a passing layer also rests)"
    yield f"{port.name}: the first wrong layer is {place_of(first)}{where}"
    direct = [layer for layer in others if not feeding(network, [layer.index], given)]
    indirect = [layer for layer in others if layer not in direct]
    for layers, how in (
        (direct, "each on the port's own inputs"),
        (indirect, "or fed by a wrong missing layer"),
    ):
        if layers:
            listed = ", ".join(f"{layer.index} (line {layer.line})" for layer in layers)
            if len(layers) > _MOST_WITH_LINES:
                listed = spans({layer.index for layer in layers})
            yield f"{port.name}: also wrong, {how}: {listed}"


def notes_on(plan: ModelPlan, network: Network, port: Port, rows: Sequence[Row]) -> Iterator[str]:
    if port.failure:
        return
    if len(rows) < len(network.layers) and not plan.layers:
        yield f"{port.name} gives {len(rows)} of the {len(network.layers)} layers"
    if estimated := [row.output for row in rows if STATISTICAL in row.diagnosis]:
        yield (
            f"{port.name}: the verdict on layer{'s' * (len(estimated) > 1)} {', '.join(estimated)} is "
            "statistical, not a bound: across so many missing layers it rests on emulated runs"
        )
    if network.time_steps > 1 and any(row.status == "unspecified" for row in rows):
        yield f"{port.name}: a cfg with fewer time_steps leaves less unjudged"
    seeded = [name for name, given in (("weights", plan.weights), ("input", plan.input)) if not given]
    is_unexplained = any(row.status == "fail" and not row.cause for row in rows[:1])
    if seeded and port.participant.device == "dump" and is_unexplained:
        yield f"{port.name} was judged on seeded {' and '.join(seeded)}; give those it was made from"
