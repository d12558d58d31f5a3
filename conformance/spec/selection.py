"""`-k`: a whole case id, or parts of ids joined by `and`, `or`, `not` and parentheses, as in pytest."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate

from conformance.errors import InputError
from conformance.spec.case import Case, case_named

MAX_WORDS = 200
_OPERATORS = {"and", "or", "not", "(", ")"}


def select(cases: Sequence[Case], expression: str | None) -> list[Case]:
    if not (chosen := selection_of(cases, expression)) and expression and expression.strip():
        raise InputError(f"-k {expression!r} matches no case")
    return chosen


def selection_of(cases: Sequence[Case], expression: str | None) -> list[Case]:
    """It may be empty."""
    if not expression or not expression.strip():
        return list(cases)
    listed = {case.id for case in cases}
    unlisted = (
        case_named(word, cases[0].seed) for word in words_of(expression) if cases and word not in listed
    )
    cases = [*cases, *filter(None, unlisted)]
    if named := [case for case in cases if case.id == expression]:
        return named
    matches = Names(case.id for case in cases).matching(expression)
    return [case for case in cases if case.id in matches]


def words_of(expression: str) -> list[str]:
    return re.findall(r"[()]|[^\s()]+", expression)


class Names:
    """Ids joined into one text, since a baseline searches them hundreds of times."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        lines = [f"{name.lower()}\n" for name in self._names]
        self._text, self._ends = "".join(lines), list(accumulate(map(len, lines)))

    def containing(self, part: str) -> set[str]:
        places = (found.start() for found in re.finditer(re.escape(part.lower()), self._text))
        return {self._names[bisect_right(self._ends, place)] for place in places}

    def matching(self, expression: str) -> set[str]:
        words = words_of(expression)
        if len(words) > MAX_WORDS:
            raise InputError(f"-k is past the limit of {MAX_WORDS} words")
        # Each part becomes a numbered name, so that Python's parser can read the operators.
        source = " ".join(word if word in _OPERATORS else f"w{index}" for index, word in enumerate(words))
        malformed = InputError(f"-k {expression!r}: join parts of case ids with and, or, not and parentheses")

        def chosen(node: ast.expr, among: set[str] | None = None) -> set[str]:
            match node:
                case ast.Name(id=name):
                    part = words[int(name[1:])].lower()
                    if among is None:
                        return self.containing(part)
                    return {one for one in among if part in one.lower()}
                case ast.UnaryOp(operand=operand):
                    return (set(self._names) if among is None else among) - chosen(operand, among)
                case ast.BoolOp(op=ast.And(), values=[first, *others]):
                    return reduce(lambda left, operand: chosen(operand, left), others, chosen(first, among))
                case ast.BoolOp(values=operands):
                    return set().union(*(chosen(operand, among) for operand in operands))
            raise malformed

        try:
            return chosen(ast.parse(source, mode="eval").body)
        except SyntaxError as error:
            raise malformed from error
