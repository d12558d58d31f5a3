"""From a port's tally to its rows, its claim, and what is said of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from conformance.frameworks.darknet.boxes.conventions import RARE_FORMS
from conformance.frameworks.darknet.boxes.heads import decodable_heads
from conformance.frameworks.darknet.boxes.omissions import HIGHEST_THRESHOLD
from conformance.frameworks.darknet.graph import INPUT, heads_of
from conformance.frameworks.darknet.interpretation import LOST_HEAD
from conformance.jobs.model.claims import claim_of
from conformance.jobs.model.examining import QUANTISED_REASON, layer_of
from conformance.jobs.model.tally import Tally
from conformance.jobs.model.wording import notes_on, opening_lines
from conformance.judge.compare import Heading
from conformance.judge.judge import about
from conformance.judge.results import RERUN_OUT, STATUSES, Claim, Place, Row
from conformance.spec import Outcome
from conformance.wording import counted, listed, quote, spans

DETECTIONS = "detections"
_MOST_RANKED = 8
_SMALL_CHANGE = 0.1  # of a score
_PARTS = {"centres", "sizes", "scores"}  # without which a head's boxes are not judged


@dataclass(frozen=True)
class Conclusion:
    rows: Sequence[Row]
    claim: Claim
    opening: Sequence[str]
    notes: Sequence[str]


def conclude(tally: Tally) -> Conclusion:
    rows = list(tally.rows.values())
    if _is_declared_quantised(tally, rows):
        tally = replace(tally, is_quantised=True)
        rows = [
            replace(
                _row(tally, row.op, row.output, "unspecified", QUANTISED_REASON),
                where=row.where,
                place=row.place,
                tensor=row.tensor,
            )
            for row in rows
        ]
    rows += [*_omission_rows(tally, rows), *_agreement_rows(tally)]
    rows.sort(key=lambda row: (row.output == DETECTIONS, row.place.position if row.place else -1))
    layers = _by_layer(tally, rows)
    shown = Outcome("ran", dict.fromkeys({*tally.given, *tally.decoded}))  # type: ignore[arg-type]
    opening = [
        *_causes_of_all(tally, rows),
        *opening_lines(tally.graph, tally.port, shown, layers),
        *_findings(tally, rows),
    ]
    notes = [*_matching(tally), *notes_on(tally.graph, tally.port, shown, layers), *_advice(tally, rows)]
    return Conclusion(rows, _claim(tally, rows, layers), opening, notes)


def _is_declared_quantised(tally: Tally, rows: Sequence[Row]) -> bool:
    """A dump's values need not show that its run was quantised, so there --min-agreement says so."""
    wrong = [row for row in rows if row.is_failure]
    is_asked = tally.examiner.plan.min_agreement is not None and tally.port.device == "dump"
    return (
        is_asked
        and bool(wrong)
        and not any(row.cause or not row.wrong for row in wrong)
        and not any(row.decisive and row.max_bound for row in rows)
    )


def _row(tally: Tally, op: str, output: str, status: str, reason: str) -> Row:
    plan = tally.examiner.plan
    row = Heading(plan.cfg.name, op, tally.port.name, output=output).row(status, reason)  # type: ignore[arg-type]
    return replace(
        row,
        rerun=plan.command(RERUN_OUT) * row.is_failure,
        place=Place(tally.graph.unit, len(tally.graph.nodes)),
    )


def _omission_rows(tally: Tally, rows: Sequence[Row]) -> Iterator[Row]:
    found, claimed = tally.omissions, tally.examiner.claimed
    # Wrong boxes or scores would account for that too.
    is_told = tally.is_quantised or any(row.is_failure and row.output != layer_of(row) for row in rows)
    # A dump may hold only some outputs, and a file that decodes nothing may have been cut on purpose.
    reasons = dict.fromkeys(tally.lost if tally.is_file and tally.decoded else (), LOST_HEAD)
    if found.is_inconsistent and not is_told:
        reasons[found.head] = f"it {found}"
    for head in decodable_heads(tally.graph.source.network):
        if head.name in reasons and (claimed is None or head.name in claimed):
            row = _row(tally, head.node.op, f"{head.name}.kept", "fail", reasons[head.name])
            yield about(tally.graph, head.node, row)


def _agreement_rows(tally: Tally) -> Iterator[Row]:
    least = tally.examiner.plan.min_agreement
    if least is not None and tally.agreement and (counts := tally.agreement.counts).reference:
        text = f"{counts.agreement:.1%} of the detections match, and --min-agreement asks for {least:.1%}"
        row = _row(tally, DETECTIONS, DETECTIONS, "pass" if counts.agreement >= least else "fail", text)
        yield replace(row, decisive=row.status == "pass")


def _by_layer(tally: Tally, rows: Sequence[Row]) -> list[Row]:
    """One row for each layer, in which a head's boxes stand for it."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row.output not in (INPUT, DETECTIONS):
            groups.setdefault(layer_of(row), []).append(row)
    judged = _heads_judged(rows)
    layers = []
    for name, group in groups.items():
        worst = min(group, key=lambda row: STATUSES.index(row.status))
        if worst.status != "pass" or name in judged or worst.output == name:
            layers.append(replace(worst, output=name, decisive=worst.decisive or name in judged))
    return layers


def _heads_judged(rows: Sequence[Row]) -> set[str]:
    decisive = {row.output for row in rows if row.decisive}
    return {name for name in map(layer_of, rows) if all(f"{name}.{part}" in decisive for part in _PARTS)}


def _claim(tally: Tally, rows: Sequence[Row], layers: Sequence[Row]) -> Claim:
    plan, graph, name = tally.examiner.plan, tally.graph, tally.port.name
    whole = [row for row in rows if row.output in (INPUT, DETECTIONS) and row.is_failure]
    if whole and not any(row.is_failure for row in layers):
        return Claim(name, "fails", f"{name} does not conform: {whole[0].diagnosis}.")
    due, caveats = _scope(tally, rows)
    claim = claim_of(plan, replace(graph, outputs=due), tally.port, layers, caveats)
    if claim.verdict != "fails" and (doubt := _doubt(tally, rows)):
        return Claim(name, "inconclusive", f"{name} is inconclusive: {doubt}.")
    if claim.verdict != "fails" and tally.is_quantised:
        assert tally.agreement
        held = f"{rows[-1].diagnosis}, over {counted(tally.agreement.images, 'input')}"
        return Claim(
            name,
            "conforms",
            f"{name} conforms by its detections alone: {held}; "
            "this excludes the layers and boxes, which have no derived bound when quantised.",
        )
    return claim


def _scope(tally: Tally, rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    """The layers on which the verdict rests, and what it leaves out."""
    graph, judged = tally.graph, _heads_judged(rows)
    heads = {str(layer.index): str(layer.sources[0]) for layer in heads_of(graph.source.network)}
    caveats = ["on seeded weights"] * (not tally.examiner.plan.weights)
    due = list(graph.outputs)
    if tally.tensors:  # a converted model may end at the heads' inputs
        due = [
            name if name in tally.given | judged or heads.get(name) not in tally.given else heads[name]
            for name in due
        ]
    if (
        tally.is_file
        and tally.ends
        and not (tally.decoded or tally.given & {*heads.values(), *graph.outputs})
    ):
        due = sorted(tally.ends)
        caveats.append(f"it ends at layer {spans(due)}, so this excludes the layers after that")
    if tally.tensors and tally.port.profile.is_slack:
        caveats.append(f"in {tally.port.profile.name}")
    caveats += [f"provided that its boxes are meant as {form}" for form in RARE_FORMS if form in tally.forms]
    caveats += [f"run {tally.remark}"] * bool(tally.remark)
    if unjudged := heads.keys() - judged:
        which = f" of layer {spans(unjudged)}" * bool(judged)
        caveats.append(f"this excludes the boxes{which}, whose decoding was not judged")
    return due, caveats


def _doubt(tally: Tally, rows: Sequence[Row]) -> str:
    plan, claimed = tally.examiner.plan, tally.examiner.claimed
    claims_outputs = claimed is None or bool(set(claimed) & set(tally.graph.outputs))
    if tally.unexplained and claims_outputs:
        names = listed([f"{quote(name)} {shape}" for name, shape in tally.unexplained.items()], 4)
        return (
            f"{names} is no layer, nor boxes with their scores in a known convention. "
            "Leave it out, or claim only the layers before the outputs with --layers"
        )
    if lost := [name for name in tally.lost if claimed is None or name in claimed]:
        return (
            f"its outputs have nothing of the head at layer {spans(lost)}. "
            "Give every head, or claim only the other layers with --layers"
        )
    if plan.min_agreement is not None and not any(row.output == DETECTIONS for row in rows):
        why = (
            "darknet detects nothing in the input. Give photos with --input"
            if tally.agreement
            else "it gives no detections. Give all its heads"
        )
        return f"--min-agreement cannot be checked: {why}"
    if tally.is_quantised:
        remedy = "Give --min-agreement, the share of detections that it must match"
        has_heads = decodable_heads(tally.graph.source.network)
        return (
            ""
            if plan.min_agreement
            else "a quantised model has no derived bound" + f". {remedy}" * bool(has_heads)
        )
    if (
        claims_outputs
        and tally.decoded
        and not _heads_judged(rows)
        and all(row.status == "pass" for row in rows)
    ):
        return "it gave no box with a score, so its decoding shows nothing. Give photos with objects in them"
    if claims_outputs and tally.omissions.highest_lost > HIGHEST_THRESHOLD:
        remedy = f"Export it with a threshold of {HIGHEST_THRESHOLD} or less"
        return f"it {tally.omissions}, which may be a high threshold or a loss. {remedy}"
    return ""


def _causes_of_all(tally: Tally, rows: Sequence[Row]) -> Iterator[str]:
    name, own = tally.port.name, tally.graph.source.network.dialect
    if tally.dialect:
        other = f"it follows the other dialect (--dialect {tally.dialect})"
        yield f"{name} fails as {own}, but passes as {tally.dialect}: {other}"
    yield from (f"{name}: {row.diagnosis}" for row in rows if row.output == INPUT)


def _findings(tally: Tally, rows: Sequence[Row]) -> Iterator[str]:
    name = tally.port.name
    if tally.first_wrong:
        yield f"{name}: the first input on which it fails is {tally.first_wrong}"
    ranked = sorted(
        (row for row in rows if tally.is_quantised and row.max_rel_error > 0),
        key=lambda row: -row.max_rel_error,
    )
    if ranked:
        each = ", ".join(
            f"{row.output} ({row.max_rel_error:.1%}, {row.tensor})" for row in ranked[:_MOST_RANKED]
        )
        yield f"{name} is quantised; the layers that add the most error are {each}"
    found = tally.omissions
    stage = f"after suppression {found.suppression}" if found.suppression else "before suppression"
    for tensors, convention in tally.conventions.items():
        yield f"{name}: the boxes in {tensors} read as {convention}; {stage}"
    if tally.agreement:
        counts = tally.agreement.counts
        differs = any(row.is_failure and row.output != DETECTIONS for row in rows)
        agrees = ". So the layers differ, but the detections agree" * bool(
            differs and counts.reference and counts.agreement == 1 and counts.max_score_change < _SMALL_CHANGE
        )
        yield f"{name}: in {counted(tally.agreement.images, 'input')}, {counts}{agrees}"


def _matching(tally: Tally) -> Iterator[str]:
    name = tally.port.name
    if tally.tensors:
        matched = counted(
            sum(not row.output.partition(".")[1] and bool(row.tensor) for row in tally.rows.values()), "layer"
        )
        tensors = counted(tally.tensors, "tensor")
        yield f"{name}: {matched} matched by value among its {tensors}; the report lists them"
    if tally.remark:
        yield f"{name} was run {tally.remark}"


def _advice(tally: Tally, rows: Sequence[Row]) -> Iterator[str]:
    plan, port = tally.examiner.plan, tally.port
    if tally.graph.source.network.time_steps > 1 and any(row.status == "unspecified" for row in rows):
        yield f"{port.name}: a cfg with fewer time_steps leaves less unjudged"
    is_dump = port.device == "dump"
    seeded = ["weights"] * (not plan.weights) + ["input"] * (is_dump and not plan.inputs)
    is_made_before = is_dump or any(port.name == path.name for path in plan.dumps)
    if seeded and is_made_before and any(row.wrong and not row.cause for row in rows[:1]):
        yield f"{port.name} was judged on seeded {' and '.join(seeded)}; give those it was made from"
