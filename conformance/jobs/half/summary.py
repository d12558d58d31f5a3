"""The answer in words."""

import json
import shlex
from collections.abc import Iterator

from conformance.jobs.half.answer import Answer, Row
from conformance.jobs.half.changes import Change
from conformance.jobs.half.ranges import overflows
from conformance.jobs.half.run import Effect
from conformance.jobs.half.troubles import size_text
from conformance.report.text import percent, printable
from conformance.wording import counted, listed, quote

_MOST_NAMED = 5
_PASTE_TITLES = {"onnxruntime": "ONNX Runtime's OnnxModel.convert_float_to_float16", "trtexec": "TensorRT"}


def title(answer: Answer, row: Row) -> str:
    graph = answer.subject.graph
    return f"{graph.unit} {row.node.name} ({row.node.kind})" if row.node.own else graph.title(row.node)


def headline(answer: Answer) -> str:
    subject, profile, unit = answer.subject, answer.profile.name, answer.subject.graph.unit
    if answer.causes:
        first = answer.rows[answer.causes[0]]
        kept = counted(len(answer.keep_float32), unit)
        mend = (
            f"keep {kept} in float32" if answer.keep_float32 else f"give --input to find the {unit}s to keep"
        )
        return f"{subject.name} breaks in {profile}, first at {unit} {first.node.name}; {mend}"
    if answer.doubt:
        return f"{subject.name} is inconclusive in {profile}: {answer.doubt}"
    worst = max(change.rms for change, _ in answer.study.narrow.changes.values())
    ordered = sum(
        any(
            one.condition in ("in some order", "if the terms are added one at a time") for one in row.troubles
        )
        for row in answer.rows
    )
    risk = f", unless the order of a sum decides otherwise in {counted(ordered, unit)}" * bool(ordered)
    inputs = counted(len(subject.inputs), "input")
    return f"{subject.name} survives {profile} on {inputs}{risk}: its outputs change by {_share(worst)} (RMS)"


def _share(share: float) -> str:
    return f"{share:,.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def change_text(change: Change) -> str:
    if change.lost:
        return f"is infinite, NaN or missing in {change.lost:,} of {counted(change.count, 'value')}"
    return f"changes by {_share(change.rms)} (RMS), and one value by {_share(change.worst)}"


def effect_lines(answer: Answer, effect: Effect) -> Iterator[str]:
    inputs = len(answer.subject.inputs)
    if effect.broken and inputs > 1:
        names = listed(effect.broken, _MOST_NAMED)
        yield f"broken on {len(effect.broken):,} of {counted(inputs, 'input')}: {names}"
    changes = sorted(effect.changes.items(), key=lambda pair: -pair[1][0].severity())
    for name, (change, given) in changes[:_MOST_NAMED]:
        yield f"output {quote(name)} {change_text(change)}{f', at worst, on {given}' * (inputs > 1)}"
    if ties := sum(one.ties for one in effect.seen):
        yield f"{counted(ties, 'near tie')} would go the other way; the emulation follows float32 there"
    if effect.detections:
        yield f"detections: {effect.detections.counts}"


def pastes(answer: Answer) -> dict[str, str]:
    """A darknet layer's name in those tools is its converter's choice, so there it stands as its index."""
    if not (names := answer.keep_float32):
        return {}
    layers = ",".join(f"{row.node.name}:fp32" for row in answer.rows if row.is_kept)
    flags = [f"--layerPrecisions={layers}", f"--layerOutputTypes={layers}"]
    precision = "--fp16" if answer.format == "float16" else "--bf16"
    return {
        "onnxruntime": f"node_block_list={json.dumps(names, ensure_ascii=False)}",
        "trtexec": shlex.join([precision, "--precisionConstraints=obey", *flags]),
    }


def paste_lines(answer: Answer) -> Iterator[tuple[str, str]]:
    return ((_PASTE_TITLES[tool], text) for tool, text in pastes(answer).items())


def notes(answer: Answer) -> Iterator[str]:
    yield from answer.subject.notes
    if unnamed := [name for name in answer.keep_float32 if name in answer.subject.unnamed]:
        yield f"Converters need names: give each unnamed node its output's ({listed(unnamed, 3)})"


def _cause_lines(answer: Answer) -> Iterator[str]:
    first, *others = (answer.rows[place] for place in answer.causes)
    limit = f", beyond {answer.format}'s {size_text(answer.profile.storage.max)}" * bool(answer.overflowing)
    yield f"FAIL {title(answer, first)}: {first.troubles[0].text}{limit}"
    limits = (one for one in answer.study.weights[answer.causes[0]] if one.stands_for_infinity)
    if any(overflows(one.range.largest, answer.profile) for one in limits):
        yield "  a converter that clamps constants, as ONNX Runtime's does, may avoid that"
    if others:
        names = listed([row.node.name for row in others], _MOST_NAMED)
        yield f"  with that mended, it would still break at {names}"


def _remark_lines(answer: Answer) -> Iterator[str]:
    """One line for each kind of trouble that breaks nothing, with its first example."""
    groups: dict[str, list[tuple[Row, str]]] = {}
    harmless = "overflows without harm" if answer.subject.inputs and not answer.doubt else "overflows"
    labels = {"will": harmless, "lost": "loses a constant"}
    for row in answer.rows:
        for one in row.troubles if row.status not in ("breaks", "follows") else ():
            if label := f"at risk {one.condition}" if one.condition else labels.get(one.kind):
                groups.setdefault(label, []).append((row, one.text))
    for label, found in groups.items():
        (row, text), rest = found[0], len({row for row, _ in found}) - 1
        yield f"{label}: {title(answer, row)}: {text}{f'; and {rest:,} more' * bool(rest)}"


def _ranking_lines(answer: Answer) -> Iterator[str]:
    if fitting := [row for row in answer.rows if 0 < row.seen.output.largest <= answer.profile.storage.max]:
        row = max(fitting, key=lambda row: row.seen.output.largest)
        size = row.seen.output.largest
        room = size_text(answer.profile.storage.max / size)
        yield f"largest output that fits: {size_text(size)} ({room}× headroom), in {title(answer, row)}"
    ranked = sorted((row for row in answer.rows if row.share), key=lambda row: -row.share)[:_MOST_NAMED]
    if ranked and not answer.overflowing:
        yield "largest shares of the change:"
        yield from (f"  {percent(row.share):>4}  {title(answer, row)}" for row in ranked)


def half_text(answer: Answer) -> str:
    study, unit = answer.study, answer.subject.graph.unit
    lines = [*notes(answer), *_remark_lines(answer), *_ranking_lines(answer), ""]
    lines += _cause_lines(answer) if answer.causes else ()
    lines += (f"  {line}" if answer.causes else line for line in effect_lines(answer, study.narrow))
    if answer.keep_float32:
        lines.append(f"With {counted(len(answer.keep_float32), unit)} kept in float32:")
        lines += (f"  {line}" for line in effect_lines(answer, study.mended))
        lines += (f"  {tool}: {text}" for tool, text in paste_lines(answer))
    return "\n".join(map(printable, [*lines, headline(answer)])).lstrip("\n")
