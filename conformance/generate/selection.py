"""`-k`: a whole case id, or parts of ids joined by `and`, `or`, `not` and parentheses, as in pytest."""

import ast
import re
from collections.abc import Callable, Sequence

from conformance.errors import InputError
from conformance.generate.case import Case

MAX_WORDS = 200
_OPERATORS = {"and", "or", "not", "(", ")"}


def select(cases: Sequence[Case], expression: str | None) -> list[Case]:
    if not expression or not expression.strip():
        return list(cases)
    if named := [case for case in cases if case.id == expression]:
        return named
    matches = matcher(expression)
    chosen = [case for case in cases if matches(case.id)]
    if not chosen:
        raise InputError(f"-k {expression!r} matches no case")
    return chosen


def words_of(expression: str) -> list[str]:
    return re.findall(r"[()]|[^\s()]+", expression)


def matcher(expression: str) -> Callable[[str], bool]:
    words = words_of(expression)
    if len(words) > MAX_WORDS:
        raise InputError(f"-k is past the limit of {MAX_WORDS} words")
    # Each part becomes a numbered name, so that Python's parser can read the operators.
    source = " ".join(word if word in _OPERATORS else f"w{index}" for index, word in enumerate(words))
    malformed = InputError(f"-k {expression!r}: join parts of case ids with and, or, not and parentheses")

    def build(node: ast.expr) -> Callable[[str], bool]:
        match node:
            case ast.Name(id=name):
                part = words[int(name[1:])].lower()
                return lambda case_id: part in case_id.lower()
            case ast.UnaryOp(operand=operand):
                inner = build(operand)
                return lambda case_id: not inner(case_id)
            case ast.BoolOp(op=operator, values=operands):
                combine = all if isinstance(operator, ast.And) else any
                parts = [build(operand) for operand in operands]
                return lambda case_id: combine(part(case_id) for part in parts)
        raise malformed

    try:
        return build(ast.parse(source, mode="eval").body)
    except SyntaxError as error:
        raise malformed from error
