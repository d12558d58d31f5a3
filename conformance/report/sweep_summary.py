"""A sweep's findings in words and as JSON."""

import json
import shlex

from conformance.ops.rounding import FLOAT16, FLOAT32, Layout
from conformance.report.text import printable
from conformance.sweep.block import span
from conformance.sweep.mismatches import Range
from conformance.sweep.run import Sweep
from conformance.wording import counted


def sweep_json(sweep: Sweep) -> str:
    mismatches = [
        {"kind": kind, "count": sum(one.count for one in ranges), "ranges": list(map(vars, ranges))}
        for kind, ranges in _by_kind(sweep).items()
    ]
    heading = {"format": 1, "backend": sweep.backend.name, "device": sweep.backend.device}
    verdict = {"rounding": sweep.rounding, "conforms": sweep.conforms, "wrong": sweep.tally.wrong}
    return json.dumps(heading | verdict | vars(sweep.tally) | {"mismatches": mismatches}, indent=1)


def sweep_text(sweep: Sweep) -> str:
    tally, backend, lines = sweep.tally, sweep.backend, []
    for kind, ranges in _by_kind(sweep).items():
        lines.append(f"FAIL {kind}: {counted(sum(one.count for one in ranges), 'input')}")
        lines += map(_range_line, ranges)
        patterns = span(range(ranges[0].first, ranges[0].last + 1))
        rerun = ["conformance", "sweep", "-b", backend.spec.source, "--rounding", sweep.rounding]
        lines.append(f"  rerun: {shlex.join([*rerun, '--range', patterns])}")
    if tally.error:
        lines.append(f"ERROR {tally.error}")
    if tally.skipped:
        lines.append(f"SKIP {counted(tally.skipped, 'input')}: {tally.skip_reason}")
    lines.append(
        f"{backend.name} on {backend.device} {'conforms' if sweep.conforms else 'does not conform'} to "
        f"{sweep.rounding} rounding: {tally.checked:,} of {counted(len(sweep.patterns), 'input')} checked, "
        f"{tally.wrong:,} wrong, {tally.skipped:,} skipped"
    )
    return "\n".join(map(printable, lines))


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
