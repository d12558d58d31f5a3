"""What is tried on a failure: the catalogue's mistakes, and the other dialects."""

from functools import cache

from conformance.dialects import DIALECTS, DialectName
from conformance.spec.mistakes import CATALOGUE, Misreading, Mistake
from conformance.spec.mistakes import Result, Right
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.spec import OPS

Suspect = Mistake | Misreading


def _following(other: DialectName) -> Mistake:
    def change(right: Right, dialect: DialectName) -> Result:
        return right(dialect=other) if dialect != other else None

    ops = tuple(name for name, op in OPS.items() if "dialect" in op.keywords and name != NETWORK)
    fix = f'If that is meant, declare DIALECT = "{other}" or give --dialect {other}.'
    return Mistake(f"the dialect {other}", ops, "Computes as that darknet does.", fix, change)


_ALL = (*CATALOGUE.values(), *map(_following, DIALECTS))


@cache
def suspects_for(op: str) -> tuple[Suspect, ...]:
    return tuple(suspect for suspect in _ALL if op in suspect.ops)
