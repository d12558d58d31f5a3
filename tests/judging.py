from conformance.bounds import FLOAT32
from conformance.judge.judge import judge
from conformance.spec.port import Outcome, Port


def rows_of(call, outputs, profile=FLOAT32, case=""):
    """By output."""
    found = judge(case, call, Port("port", profile=profile), Outcome("ran", outputs))
    return {row.output: row for row, _ in found}
