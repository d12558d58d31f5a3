"""How a mistake in reading darknet's files is entered, and the other dialects as suspects."""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

from conformance.dialects import DialectName, arithmetic_of
from conformance.frameworks.darknet import Network
from conformance.frameworks.darknet.cfg.rewriting import plainly_written
from conformance.frameworks.darknet.dialects import DIALECTS
from conformance.frameworks.darknet.graph import INPUT, Source, check_runnable, to_graph
from conformance.frameworks.darknet.ops.network import NETWORK, read_files
from conformance.graph import Graph
from conformance.judge.causes.catalogue import VARIANTS, Misreading, Mistake, Result, Right, enter
from conformance.spec import OPS


class Files(NamedTuple):
    cfg: str
    weights: bytes


def misreading(change: Callable[[Files, Network], Files | None]) -> Callable[[Graph], Graph | None]:
    """`change` gives the files that the port takes them for."""

    @wraps(change)
    def misread(graph: Graph) -> Graph | None:
        if not isinstance(source := graph.source, Source) or not source.weights_file:
            return None
        written = plainly_written(source.network)
        files = Files(written.text, source.weights_file())
        if (other := change(files, written)) is None or other == files:
            return None
        network, weights = read_files(other.cfg.encode(), other.weights, written.dialect)
        check_runnable(network, 1)
        return to_graph(network, weights, graph.inputs[INPUT])

    return enter(Misreading, (NETWORK,), misread)


def _following(other: DialectName) -> Mistake:
    def change(right: Right, dialect: DialectName) -> Result:
        return right(dialect=other) if dialect != other else None

    ops = tuple(name for name, op in OPS.items() if "dialect" in op.keywords and not op.graph)
    fix = f'If that is meant, declare DIALECT = "{other}" or give --dialect {other}.'
    return Mistake(f"the dialect {other}", ops, "Computes as that darknet does.", fix, change)


VARIANTS.extend(map(_following, dict.fromkeys(map(arithmetic_of, DIALECTS))))
