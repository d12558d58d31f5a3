"""What a run over cases may claim of each backend."""

from collections.abc import Iterator, Mapping, Sequence

from conformance.jobs.run.op_run import is_beyond_it
from conformance.jobs.run.plan import Plan
from conformance.judge.results import REFERENCE, Claim, Row
from conformance.spec import OPS, Case
from conformance.spec.port import PLACEHOLDER, Port
from conformance.wording import counted, listed
from conformance.workers.registry import REFERENCE_BACKEND

_MOST_OPS_NAMED = 30
_MOST_WORDS_NAMED = 4


def claims_of(
    plan: Plan, backends: Sequence[Port], rows: Sequence[Row], cases: Mapping[str, Case]
) -> Iterator[Claim]:
    # The reference is the port only when it runs alone, and then the goldens judge it.
    for backend in [one for one in backends if one.name != REFERENCE_BACKEND] or backends:
        is_reference = backend.name == REFERENCE_BACKEND
        own = [
            row for row in rows if row.backend == backend.name and (is_reference or row.against == REFERENCE)
        ]
        yield _claim(plan, backend, own, cases)


def _claim(plan: Plan, backend: Port, rows: Sequence[Row], cases: Mapping[str, Case]) -> Claim:
    name, total = backend.name, counted(len({row.case for row in rows}), "case")
    failing = [row for row in rows if row.is_failure or (plan.no_skips and row.status == "skip")]
    if failing:
        ops = listed(sorted({row.op for row in failing}), _MOST_OPS_NAMED)
        how = "fails or skips" if any(row.status == "skip" for row in failing) else "fails"
        count = len({row.case for row in failing})
        return Claim(name, "fails", f"{name} does not conform: it {how} {count:,} of {total}, in {ops}.")
    known = {row.case: row.op for row in rows if row.status == "known"}
    undecided = {row.case for row in rows if row.status == "unspecified"}
    right = {row.case: row.op for row in rows if row.decisive and row.case not in known}
    if doubt := _doubt(plan, backend, rows, cases, {*right.values(), *known.values()}):
        return Claim(name, "inconclusive", f"{name} is inconclusive: {doubt}.")
    undecided -= right.keys() | known.keys()
    passed = len({row.case for row in rows if row.status == "pass"} - known.keys() - undecided)
    ran = [cases[case] for case in {row.case for row in rows}]
    scopes = [_scope(op, ran, right) for op in sorted({*right.values(), *known.values()})]
    ops = (
        ", ".join(scopes) if len(scopes) <= _MOST_OPS_NAMED else f"{len(scopes)} ops, which the report lists"
    )
    too_big = {row.case for row in rows if row.status == "skip" and is_beyond_it(row.diagnosis)}
    others = {"known to be wrong": known, "undecided": undecided, "too big for it, and unchecked": too_big}
    rest = [
        f"; {len(found):,} {'is' if len(found) == 1 else 'are'} {what}"
        for what, found in others.items()
        if found
    ]
    has_boxes = any(
        row.decisive and (row.op.endswith("_boxes") or row.output.endswith(".sizes")) for row in rows
    )
    if plan.like and not has_boxes and any(case.op.endswith("_boxes") for case in cases.values()):
        rest.append("; this excludes the boxes, whose decoding was not judged")
    if backend.loads_files and (untried := [op for op in plan.left_out if op not in right.values()]):
        rest.append(f"; this excludes the model's layers of {', '.join(untried)}, which fit in no case")
    sentence = f"{name} conforms on {passed:,} of {total} of {ops}{''.join(rest)}."
    return Claim(name, "conforms", sentence)


def _doubt(
    plan: Plan, backend: Port, rows: Sequence[Row], cases: Mapping[str, Case], settled: set[str]
) -> str:
    if not rows:
        return "it has none of the selected ops. Widen -k, or leave this backend out"
    if not (plan.selection or plan.like) and (
        bare := backend.promised - {case.op for case in cases.values()}
    ):
        return f"there is no case of {listed(sorted(bare), _MOST_WORDS_NAMED)}. Give a suite with --cases"
    if stubs := sorted({row.op for row in rows if backend.remarks.get(row.op) == PLACEHOLDER}):
        return f"in {listed(stubs, _MOST_WORDS_NAMED)} it {PLACEHOLDER}. Call your own code there"
    # A runtime may refuse a whole kind of layer; a function of the port's own must show something.
    due = {row.op for row in rows if row.op in backend.promised or not settled}
    if backend.loads_files and backend.promised:  # any op that `run_network` stands in for will do
        served = {row.op for row in rows if row.op not in backend.promised or OPS[row.op].graph}
        due = due - served if served & settled else due | served
    due |= {row.op for row in rows if row.status != "skip"}
    if not (unsettled := sorted(due - settled)):
        return ""
    op = unsettled[0]
    rest = f" (nor of {listed(unsettled[1:], _MOST_WORDS_NAMED)})" if unsettled[1:] else ""
    of_op = [row for row in rows if row.op == op]
    without = f'-k "{f"({plan.selection}) and " if plan.selection else ""}not {op}/"'
    if all(row.status == "skip" for row in of_op):
        return (
            f"it ran no case of {op}{rest}, for: {of_op[0].diagnosis.rstrip('.')}. "
            f"Mend that, or leave the op out of OPS or the run ({without})"
        )
    remedy = "Widen -k" if plan.selection else "Decline fewer cases"
    if backend.profile.is_slack:
        remedy += ", or give --profile float32 if that is its arithmetic"
    return f"a wrong answer would also pass every case of {op} that it ran{rest}. {remedy}"


def _scope(op: str, cases: Sequence[Case], right: Mapping[str, str]) -> str:
    """The op, and the modes that were checked where those are not all."""
    words: list[str] = []
    for name, option in OPS[op].options.items():
        if isinstance(option.default, str) and name != "dialect":
            values = {case.id: case.settings.get(name, option.default) for case in cases if case.op == op}
            checked = sorted({value for case, value in values.items() if case in right})
            if 0 < len(checked) < len(set(values.values())):
                words += checked if len(checked) <= _MOST_WORDS_NAMED else [f"{len(checked)} kinds of {name}"]
    return f"{op} ({', '.join(words)})" if words else op
