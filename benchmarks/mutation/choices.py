"""One file may hold many ports, chosen by flags. Only the chosen port's branches are worth mutating."""

import ast
from collections.abc import Mapping


class Settled(ast.NodeTransformer):
    """Replaces each `if` that the flags decide with the branch that it takes."""

    def __init__(self, flags: Mapping[str, object]) -> None:
        self._flags = dict(flags)  # by the name that the source has for them

    def visit_If(self, node: ast.If | ast.IfExp) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return {True: node.body, False: node.orelse, None: node}[self._outcome(node.test)]

    visit_IfExp = visit_If

    def _outcome(self, test: ast.expr) -> bool | None:
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            return False if False in map(self._outcome, test.values) else None
        if {node.id for node in ast.walk(test) if isinstance(node, ast.Name)} - self._flags.keys():
            return None
        return bool(eval(ast.unparse(test), self._flags.copy()))
