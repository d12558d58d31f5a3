"""The one place where a port's outputs become rows, for a single call and for a whole graph."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from conformance.bounds import Expected
from conformance.bounds.profile import FORMATS
from conformance.graph import Graph, Node
from conformance.graph.expectations import Expectation, expectations
from conformance.judge.causes.overflow import OVERFLOW, overflow_in
from conformance.judge.compare import Heading, verdict
from conformance.judge.limits import why_unspecified
from conformance.judge.results import Place, Row
from conformance.judge.symptoms import LOW_PRECISION, Symptom
from conformance.judge.threads import side_by_side
from conformance.spec import OPS, Call, Outcome, Port

STATISTICAL = "statistical verdict"

# Judging takes about 60 bytes for each value, so nodes larger than this are judged one at a time.
_LARGE_OUTPUT = 1 << 24
_LABELS = {
    "own": "",
    "fused": STATISTICAL + ", as fused with the {}s before it",
    "carried": "bound carried across missing {}s",
    "statistical": STATISTICAL + " across missing {}s",
}


def judge(
    case: str,
    work: Call | Graph,
    port: Port,
    outcome: Outcome,
    *,
    strict: bool = False,
    only: Collection[str] | None = None,
) -> Iterator[tuple[Row, Expectation | None]]:
    """Each row, and what it was held to. Under `strict` a warning of precision fails.

    Of a graph, `only` those outputs are judged.

    A profile without overflow says that the data are the user's own. There an output may have any type that
    holds the profile's results, an overflow is named, and a mostly unspecified output is no pass.
    """
    graph = work if isinstance(work, Graph) else None

    def heading(output: str) -> Heading:
        op = (
            work.name
            if isinstance(work, Call)
            else graph.producers[output].label
            if graph and output
            else "network"
        )
        return Heading(case, op, port.name, output=output)

    def placed(row: Row) -> Row:
        if not graph:
            return row
        whole = Place(graph.unit, len(graph.nodes))
        if not row.output:
            return replace(row, place=whole)
        node = graph.producers[row.output]
        return replace(
            row, where=node.where, place=replace(whole, name=node.name, position=graph.positions[node])
        )

    def rows_of(expect: Callable[[], list[Expectation]]) -> list[tuple[Row, Expectation]]:
        found = expect() if port.profile.overflows else list(map(_in_any_type, expect()))
        return list(map(judged, found))

    def judged(found: Expectation) -> tuple[Row, Expectation]:
        row = _row(heading(found.output), found, bool(outcome.troubles))
        for other in found.others() if found.others and row.is_failure else ():
            if (excused := _row(heading(other.output), _in_any_type(other), False)).status == "pass":
                return finished(excused, other), other
        return finished(row, found), found

    def finished(row: Row, found: Expectation) -> Row:
        if row.unspecified:
            op = work.op if isinstance(work, Call) else OPS.get(work.producers[row.output].op)
            row = replace(row, why_unspecified=why_unspecified(op, outcome))
        if not port.profile.overflows:
            row = _on_own_data(row, found)
        if graph and found.basis != "own" and not row.cause:
            # The grade measures one node's roundings, not those of several.
            remarks = filter(
                None, [row.diagnosis, _LABELS[found.basis].format(graph.unit) * bool(found.expected)]
            )
            row = replace(row, diagnosis="; ".join(remarks), warning="")
        if strict and row.warning and not row.wrong:
            row = replace(
                row, status="fail", diagnosis=row.warning, decisive=False, symptom=Symptom(LOW_PRECISION)
            )
        return placed(row)

    for output, trouble in {"": outcome, **outcome.troubles}.items():
        if trouble.status != "ran" and (only is None or not output or output in only):
            yield placed(heading(output).row(trouble.status, trouble.reason)), None
    if outcome.status == "ran":
        nodes = expectations(work, outcome, port.profile, only)
        is_small = graph and max(map(math.prod, graph.shapes.values()), default=0) <= _LARGE_OUTPUT
        for rows in side_by_side(rows_of, nodes, most=2) if is_small else map(rows_of, nodes):
            yield from rows
    for row in outcome.rows:
        yield replace(row, case=case, op=heading("").op, backend=port.name), None


def row_of(case: str, graph: Graph, node: Node, port: Port, found: Expectation) -> Row:
    """For a part of a node's output that the caller has picked out, on the user's own data."""
    row = _on_own_data(_row(Heading(case, node.label, port.name, output=found.output), found, False), found)
    remarks = [row.diagnosis, _LABELS[found.basis].format(graph.unit) * bool(found.expected)]
    return about(graph, node, replace(row, diagnosis="; ".join(filter(None, remarks))))


def about(graph: Graph, node: Node, row: Row) -> Row:
    position = next(place for place, one in enumerate(graph.nodes) if one.name == node.name)
    return replace(row, where=node.where, place=Place(graph.unit, len(graph.nodes), node.name, position))


def _row(heading: Heading, found: Expectation, has_troubles: bool) -> Row:
    if found.actual is None:
        return heading.row("error", f"did not return `{found.output}`")
    if found.expected is None:
        return heading.row("skip" if has_troubles else "unspecified", found.obstacle)
    return verdict(heading, found.actual, found.expected)


def _in_any_type(found: Expectation) -> Expectation:
    actual, expected = found.actual, found.expected
    # A cast's type is its point.
    if (
        actual is None
        or not expected
        or expected.signed_zero
        or not {actual.dtype.name, expected.dtype.name} <= FORMATS.keys()
    ):
        return found
    is_wide = FORMATS[actual.dtype.name].bits >= expected.profile.storage.bits
    return replace(found, expected=replace(expected, dtype=actual.dtype)) if is_wide else found


def _on_own_data(row: Row, found: Expectation) -> Row:
    if row.wrong:
        assert found.actual is not None and isinstance(found.expected, Expected)
        text = (
            overflow_in(found.actual, found.expected, found.stored or found.actual.dtype.name)
            or found.overflow
        )
        return replace(row, diagnosis=text, cause=OVERFLOW, warning="") if text else row
    if row.status == "pass" and 2 * row.unspecified > row.elements:
        judged = f"only {row.elements - row.unspecified:,} of its {row.elements:,} elements can be judged"
        return replace(row, status="unspecified", diagnosis=f"{judged}, and those pass")
    if row.status == "unspecified" and not row.diagnosis:
        return replace(
            row,
            diagnosis="zeros would pass"
            if row.vacuous
            else "its values are unspecified, upstream or under this profile",
        )
    return row
