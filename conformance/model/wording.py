"""What the result of `model` says beyond its rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from conformance.compare.results import Row
from conformance.darknet import NETWORK_INPUT, Layer, Network
from conformance.model.judge import STATISTICAL
from conformance.model.plan import ModelPlan
from conformance.model.port import Port
from conformance.networks.graph import place_of, sources_of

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
    passing = [network.layers[int(row.output)] for row in rows if row.status == "pass"]
    given = {*port.outputs, *port.troubles}
    gap = _gap_before(network, [first], given)
    shared = gap & _gap_before(network, passing, given)
    where = f", or a missing layer that feeds it: {_spans(gap - shared or gap)}" if gap else ""
    if shared and shared != gap:
        where += f" (less likely {_spans(shared)}, on which a passing layer also rests)"
    yield f"{port.name}: the first wrong layer is {place_of(first)}{where}"
    direct = [layer for layer in others if not _gap_before(network, [layer], given)]
    indirect = [layer for layer in others if layer not in direct]
    for layers, how in (
        (direct, "each on the port's own inputs"),
        (indirect, "or fed by a wrong missing layer"),
    ):
        if layers:
            listed = ", ".join(f"{layer.index} (line {layer.line})" for layer in layers)
            if len(layers) > _MOST_WITH_LINES:
                listed = _spans({layer.index for layer in layers})
            yield f"{port.name}: also wrong, {how}: {listed}"


def _gap_before(network: Network, layers: Iterable[Layer], given: Collection[int]) -> set[int]:
    """The missing layers that these read, directly or through other missing ones."""
    gap: set[int] = set()
    readers = list(layers)
    while readers:
        for source in sources_of(network, readers.pop()):
            if source != NETWORK_INPUT and source not in given and source not in gap:
                gap.add(source)
                readers.append(network.layers[source])
    return gap


def _spans(indices: set[int]) -> str:
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index for index in indices if index + 1 not in indices)
    return ", ".join(
        f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True)
    )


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
    if unjudged := [row.output for row in rows if row.status == "unspecified"]:
        yield (
            f"{port.name}: most of layer{'s' * (len(unjudged) > 1)} {', '.join(unjudged)} could not be judged"
            + ("; a cfg with fewer time_steps leaves less out" if network.time_steps > 1 else "")
        )
    seeded = [name for name, given in (("weights", plan.weights), ("input", plan.input)) if not given]
    is_unexplained = rows[0].status == "fail" and not rows[0].cause
    if seeded and port.participant.device == "dump" and is_unexplained:
        yield f"{port.name} was judged on seeded {' and '.join(seeded)}; give those it was made from"
