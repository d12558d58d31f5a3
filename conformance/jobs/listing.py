"""`conformance list`: the ops, cases and backends that there are."""

from collections import Counter
from collections.abc import Iterator, Sequence

from conformance.spec import OPS, Case
from conformance.wording import counted
from conformance.workers.registry import BUILT_IN, plugged_in


def op_lines(cases: Sequence[Case]) -> Iterator[str]:
    for name, count in sorted(Counter(case.op for case in cases).items()):
        op = OPS[name]
        yield op.signature
        yield f"    returns {op.returns}; {counted(count, 'case')}"


def backend_lines() -> Iterator[str]:
    descriptions = {name: built_in.summary for name, built_in in BUILT_IN.items()}
    descriptions |= {name: f"installed as {entry.value}" for name, entry in plugged_in().items()}
    descriptions["FILE.py"] = "your own functions; `conformance init` writes a start"
    width = max(map(len, descriptions))
    return (f"{name:{width}}  {description}" for name, description in descriptions.items())


def op_table() -> str:
    """docs/reference/ops.md's table."""
    rows = (f"| `{op.signature}` | {op.returns} | {op.source or 'none'} |" for _, op in sorted(OPS.items()))
    return "\n".join(["| op | returns | goldens |", "|---|---|---|", *rows])
