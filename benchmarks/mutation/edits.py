"""Every small edit of a Python source: each changes one operator, constant, name or argument."""

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.LShift: [ast.RShift],
    ast.RShift: [ast.LShift],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_CONFUSED = """
    min:max amax:amin argmax:argmin minimum:maximum fmax:maximum floor:trunc floor:ceil trunc:rint sum:mean
    exp:expm1 sqrt:rsqrt sigmoid:tanh any:all zeros_like:ones_like add_:sub_ isnan:isinf
    height:width rows:columns new_height:new_width net_height:net_width crop_height:crop_width
    stride_x:stride_y below:right top:left down:across alpha:beta low:high rolling_mean:rolling_variance
"""
_PAIRS = [pair.split(":") for pair in _CONFUSED.split()]
# Calls that can be forgotten: the result has the shape of the first operand.
_FORGETTABLE = {"abs", "clamp", "clip", "exp", "floor", "masked_fill", "nan_to_num", "relu", "sigmoid"}
_FORGETTABLE |= {"softmax", "sqrt", "square", "tanh", "where", "min", "max"}
_LIBRARIES = {"np", "torch", "math", "functional"}
_SYMMETRIC = {"min", "max", "minimum", "maximum", "fmax", "transpose"}
_CONTEXT = 24  # characters of source that make an edit recognisable


@dataclass(frozen=True)
class Edit:
    key: str  # names the definition and quotes the change, so it outlives shifted lines
    lines: range  # of the statement or lambda that must run for the edit to matter
    parent: ast.AST
    old: ast.AST
    new: ast.AST


@contextmanager
def swapped(parent: ast.AST, old: ast.AST, new: ast.AST) -> Iterator[None]:
    _replace(parent, old, new)
    try:
        yield
    finally:
        _replace(parent, new, old)


def edits_of(tree: ast.Module) -> Iterator[Edit]:
    seen: Counter[str] = Counter()
    for *ancestors, node in list(_paths([tree])):
        for new in _replacements(node):
            new = ast.fix_missing_locations(ast.copy_location(new, node))
            context = _context(ancestors, node)
            before = _first_line(context)
            with swapped(ancestors[-1], node, new):
                after = _first_line(new if context is node else context)
            key = f"{_scope(ancestors)}: {before} => {after}"
            seen[key] += 1
            if before != after:
                suffix = f" #{seen[key]}" if seen[key] > 1 else ""
                yield Edit(key + suffix, _lines([*ancestors, node]), ancestors[-1], node, new)


def _paths(path: list[ast.AST]) -> Iterator[list[ast.AST]]:
    """From the module to each node that computes something: no annotation, default or refusal."""
    node = path[-1]
    if isinstance(node, ast.arguments | ast.AnnAssign | ast.Raise):
        return
    if isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise):
        return
    if isinstance(node, ast.keyword) and node.arg == "strict":
        return
    yield path
    for child in node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node):
        yield from _paths([*path, child])


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=float(value)):
            yield from (ast.Constant(other) for other in ([value * 1.01, 0.0] if value else [1e-3]))
        case ast.BinOp(left, op, right):
            yield from (_with(node, op=other()) for other in _OPERATORS.get(type(op), []))
            yield from (copy.copy(left), copy.copy(right))
            if isinstance(op, ast.Sub | ast.Div):
                yield _with(node, left=right, right=left)
        case ast.AugAssign(target, op, value):
            yield from (_with(node, op=other()) for other in _OPERATORS.get(type(op), []))
            yield from (ast.Assign([target], value), ast.Pass())
        case ast.BoolOp(op, values):
            yield from (_with(node, op=other()) for other in _OPERATORS[type(op)])
            yield from map(copy.copy, values)
        case ast.Compare(ops=[op]):
            yield from (_with(node, ops=[other()]) for other in _OPERATORS.get(type(op), []))
        case ast.UnaryOp(operand=operand):
            yield copy.copy(operand)
        case ast.IfExp(body=body, orelse=orelse):
            yield from (copy.copy(body), copy.copy(orelse))
        case ast.If():
            yield from (_with(node, test=ast.Constant(always)) for always in (True, False))
        case ast.Expr(value=ast.Call()) | ast.Assign(targets=[ast.Subscript()]):
            yield ast.Pass()
        case ast.Name(id=name, ctx=ast.Load()):
            yield from (_with(node, id=other) for other in _confusions(name))
        case ast.Attribute(attr=name):
            yield from (_with(node, attr=other) for other in _confusions(name))
        case ast.Tuple(elts=items) | ast.List(elts=items):
            yield from (_with(node, elts=order) for order in _swaps(items))
        case ast.Call():
            yield from _other_calls(node)


def _other_calls(call: ast.Call) -> Iterator[ast.AST]:
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    if name not in _SYMMETRIC:
        yield from (_with(call, args=order) for order in _swaps(call.args))
    if name in _FORGETTABLE:
        owner = getattr(call.func, "value", None)
        is_method = owner is not None and ast.unparse(owner) not in _LIBRARIES
        operands = [owner] if is_method else call.args[1:] if name == "where" else call.args[:1]
        yield from map(copy.copy, operands)


def _confusions(name: str) -> list[str]:
    return [other for pair in _PAIRS if name in pair for other in pair if other != name]


def _swaps(items: list[ast.expr]) -> Iterator[list[ast.expr]]:
    for index in range(len(items) - 1):
        yield [*items[:index], items[index + 1], items[index], *items[index + 2 :]]


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _replace(parent: ast.AST, old: ast.AST, new: ast.AST) -> None:
    for name, value in ast.iter_fields(parent):
        if value is old:
            setattr(parent, name, new)
        elif isinstance(value, list):
            setattr(parent, name, [new if item is old else item for item in value])


def _context(ancestors: list[ast.AST], node: ast.AST) -> ast.AST:
    for parent in reversed(ancestors):
        if len(ast.unparse(node)) >= _CONTEXT or isinstance(node, ast.stmt):
            break
        node = parent
    return node


def _first_line(node: ast.AST) -> str:
    return ast.unparse(node).strip().splitlines()[0]


def _scope(ancestors: list[ast.AST]) -> str:
    return ".".join(node.name for node in ancestors if isinstance(node, ast.FunctionDef)) or "module"


def _lines(path: list[ast.AST]) -> range:
    unit = next(node for node in reversed(path) if isinstance(node, ast.stmt | ast.Lambda))
    return range(unit.lineno, unit.end_lineno + 1)
