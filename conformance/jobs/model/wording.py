"""Where in a graph a port goes wrong, in words."""

from collections.abc import Collection, Iterator, Sequence

from conformance.graph import Graph
from conformance.judge.judge import STATISTICAL
from conformance.judge.results import Row
from conformance.spec import Outcome, Port
from conformance.wording import spans

_MOST_WITH_PLACES = 8


def opening_lines(graph: Graph, port: Port, outcome: Outcome, rows: Sequence[Row]) -> Iterator[str]:
    wrong = [row.output for row in rows if row.output and row.is_failure]
    if not wrong:
        return
    first, *others = wrong
    unit, given = graph.unit, {*outcome.outputs, *outcome.troubles}
    gap = graph.feeding([first], given)
    shared = gap & graph.feeding((row.output for row in rows if row.status == "pass"), given)
    where = f", or a missing {unit} that feeds it: {_nodes(graph, gap - shared or gap)}" if gap else ""
    if shared and shared != gap:
        where += f" (less likely {_nodes(graph, shared)}, on which a passing {unit} also rests)"
    tensors = {row.output: f", its tensor {row.tensor}" for row in rows if row.tensor}
    title = graph.title(graph.producers[first]) + tensors.get(first, "")
    yield f"{port.name}: the first wrong {unit} is {title}{where}"
    direct = [name for name in others if not graph.feeding([name], given)]
    indirect = [name for name in others if name not in direct]
    for names, how in (
        (direct, "each on the port's own inputs"),
        (indirect, f"or fed by a wrong missing {unit}"),
    ):
        nodes = (graph.producers[name] for name in names)
        listed = ", ".join(f"{node.name} ({node.where}{tensors.get(node.outputs[0], '')})" for node in nodes)
        listed = _nodes(graph, names) if len(names) > _MOST_WITH_PLACES else listed
        if names:
            yield f"{port.name}: also wrong, {how}: {listed}"


def notes_on(graph: Graph, port: Port, outcome: Outcome, rows: Sequence[Row]) -> Iterator[str]:
    given = len({*outcome.outputs, *outcome.troubles})
    if 0 < given < len(graph.producers):
        yield f"{port.name} gives {given} of the {len(graph.producers)} {graph.unit}s"
    if estimated := [row.output for row in rows if f"{STATISTICAL} across" in row.diagnosis]:
        estimated = [graph.producers[one].name if one in graph.producers else one for one in estimated]
        yield (
            f"{port.name}: the verdict on {graph.unit}{'s' * (len(estimated) > 1)} {', '.join(estimated)} is "
            f"statistical, not a bound: across so many missing {graph.unit}s it rests on emulated runs"
        )


def _nodes(graph: Graph, outputs: Collection[str]) -> str:
    return spans([node.name for node in graph.nodes if any(name in outputs for name in node.outputs)])
