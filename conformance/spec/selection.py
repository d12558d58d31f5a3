"""`-k`: a whole case id, or parts of ids joined by `and`, `or`, `not` and parentheses, as in pytest."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import reduce

from conformance.errors import InputError
from conformance.spec.case import Case, case_named

MAX_WORDS = 200
_OPERATORS = {"and", "or", "not", "(", ")"}


def select(cases: Sequence[Case], expression: str | None) -> list[Case]:
    if not expression or not expression.strip():
        return list(cases)
    listed = {case.id for case in cases}
    unlisted = (
        case_named(word, cases[0].seed) for word in words_of(expression) if cases and word not in listed
    )
    cases = [*cases, *filter(None, unlisted)]
    if named := [case for case in cases if case.id == expression]:
        return named
    matches = matching(expression, (case.id for case in cases))
    chosen = [case for case in cases if case.id in matches]
    if not chosen:
        raise InputError(f"-k {expression!r} matches no case")
    return chosen


def words_of(expression: str) -> list[str]:
    return re.findall(r"[()]|[^\s()]+", expression)


def matching(expression: str, ids: Iterable[str]) -> set[str]:
    words = words_of(expression)
    if len(words) > MAX_WORDS:
        raise InputError(f"-k is past the limit of {MAX_WORDS} words")
    # Each part becomes a numbered name, so that Python's parser can read the operators.
    source = " ".join(word if word in _OPERATORS else f"w{index}" for index, word in enumerate(words))
    malformed = InputError(f"-k {expression!r}: join parts of case ids with and, or, not and parentheses")

    def chosen(node: ast.expr, among: set[str]) -> set[str]:
        match node:
            case ast.Name(id=name):
                part = words[int(name[1:])].lower()
                return {one for one in among if part in one.lower()}
            case ast.UnaryOp(operand=operand):
                return among - chosen(operand, among)
            case ast.BoolOp(op=ast.And(), values=operands):
                return reduce(lambda left, operand: chosen(operand, left), operands, among)
            case ast.BoolOp(values=operands):
                return set().union(*(chosen(operand, among) for operand in operands))
        raise malformed

    try:
        return chosen(ast.parse(source, mode="eval").body, set(ids))
    except SyntaxError as error:
        raise malformed from error
