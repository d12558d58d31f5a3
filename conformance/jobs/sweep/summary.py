"""A sweep's findings in words and as JSON."""

import json
import shlex

from conformance.frameworks.float16.rounding import FLOAT16, FLOAT32, Layout
from conformance.jobs.sweep.block import span
from conformance.jobs.sweep.mismatches import Range
from conformance.jobs.sweep.run import Sweep
from conformance.report.text import printable
from conformance.wording import counted


def sweep_json(sweep: Sweep) -> str:
    tally = sweep.tally
    mismatches = [
        {"kind": kind, "count": sum(one.count for one in ranges), "ranges": list(map(vars, ranges))}
        for kind, ranges in _by_kind(sweep).items()
    ]
    for kind, one in tally.misplaced.items():
        call = {"length": one.layout.length, "offset": one.layout.offset, "index": one.index}
        mismatches.append({"kind": kind, "count": one.count, "ranges": [vars(one.example)], "call": call})
    heading = {"format": 1, "backend": sweep.backend.name, "device": sweep.backend.device}
    verdict = {name: getattr(sweep, name) for name in ("rounding", "verdict", "conforms", "sentence")}
    counts = "wrong", "checked", "skipped", "odd_calls", "odd_calls_declined", "skip_reason", "error"
    found = {name: getattr(tally, name) for name in counts} | {"mismatches": mismatches}
    return json.dumps(heading | verdict | found, indent=1)


def sweep_text(sweep: Sweep) -> str:
    tally, lines = sweep.tally, []
    for kind, ranges in _by_kind(sweep).items():
        lines.append(f"FAIL {kind}: {counted(sum(one.count for one in ranges), 'input')}")
        lines += [*map(_range_line, ranges), _rerun_line(sweep, range(ranges[0].first, ranges[0].last + 1))]
    for kind, one in tally.misplaced.items():
        lines += [
            f"FAIL {kind}, depending on the call's length or alignment: {counted(one.count, 'input')}",
            f"{_range_line(one.example)}, at index {one.index:,} of {one.layout}",
            _rerun_line(sweep, one.patterns),
        ]
    if tally.error:
        lines += [f"ERROR {tally.error}", _rerun_line(sweep, tally.error_patterns)]
    skipped = {"input": tally.skipped, "short or unaligned call": tally.odd_calls_declined}
    if counts := [counted(count, noun) for noun, count in skipped.items() if count]:
        lines.append(f"SKIP {' and '.join(counts)}: {tally.skip_reason}")
    return "\n".join(map(printable, [*lines, sweep.sentence]))


def _rerun_line(sweep: Sweep, patterns: range) -> str:
    options = ["-b", sweep.backend.source, "--rounding", sweep.rounding, "--range", span(patterns)]
    return f"  rerun: {shlex.join(['conformance', 'sweep', *options])}"


def _by_kind(sweep: Sweep) -> dict[str, list[Range]]:
    kinds: dict[str, list[Range]] = {}
    for (kind, _), ranges in sweep.tally.mismatches.items():
        kinds.setdefault(kind, []).extend(ranges)
    return kinds


def _range_line(wrong: Range) -> str:
    first = _shown(wrong.first, FLOAT32)
    outcome = f"gives {_shown(wrong.got, FLOAT16)}, expected {_shown(wrong.expected, FLOAT16)}"
    if wrong.count == 1:
        return f"  {first} {outcome}"
    share = "all" if wrong.count == wrong.last - wrong.first + 1 else f"{wrong.count:,}"
    return f"  {share} from {first} to {_shown(wrong.last, FLOAT32)}; the first {outcome}"


def _shown(bits: int, layout: Layout) -> str:
    if bits & (layout.sign_bit - 1) > layout.infinity:
        return "NaN" if layout is FLOAT16 else f"{bits:#010x} (NaN)"
    return f"0x{bits:0{2 * layout.dtype.itemsize}x} ({float(layout.values(bits)):.9g})"
