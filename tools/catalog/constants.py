"""Works out the expressions that need no running code: defaults and lists of choices."""

import ast
import math
import operator
from typing import Any

from .scope import Node, last_name

_DEEPEST = 32
_LARGEST_EXPONENT = 64
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_COLLECTIONS = {"list", "tuple", "set", "frozenset", "sorted"}


class NotConstantError(Exception):
    """The value is only known when the engine runs."""


def constant(node: Node, depth: int = 0) -> Any:
    """Gives the value as JSON data, in which every collection but a dictionary is a list."""
    if depth > _DEEPEST:
        raise NotConstantError
    node = node.resolved()

    def inner(syntax: ast.AST | None) -> Any:
        if syntax is None:
            raise NotConstantError
        return constant(node.at(syntax), depth + 1)

    try:
        match node.syntax:
            case ast.Constant(value=None | str() | int() as value):
                return value
            case ast.Constant(value=float() as number) if math.isfinite(number):
                return number
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -inner(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](inner(left), inner(right))
            case ast.BinOp(left=left, op=ast.Pow() | ast.LShift() as op, right=right):
                base, exponent = inner(left), inner(right)
                if 0 <= exponent <= _LARGEST_EXPONENT:
                    return base**exponent if isinstance(op, ast.Pow) else base << exponent
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [
                    value
                    for item in items
                    for value in (inner(item.value) if isinstance(item, ast.Starred) else [inner(item)])
                ]
            case ast.Dict(keys=keys, values=values):
                return {inner(key): inner(value) for key, value in zip(keys, values, strict=True)}
            case ast.Call(func=ast.Name(id=name), args=[items]) if name in _COLLECTIONS:
                return sorted(inner(items)) if name == "sorted" else list(inner(items))
            case ast.Call(func=ast.Attribute(value=table, attr="keys"), args=[]):
                return list(inner(table))
            case ast.Call(args=[hint]) if last_name(node.syntax) == "get_args":
                return inner(hint)
            case ast.Subscript(slice=options) if last_name(node.syntax) == "Literal":
                return _flatten(inner(options))
    except (TypeError, ZeroDivisionError) as error:
        raise NotConstantError from error
    raise NotConstantError


def constant_or(node: Node | None, fallback: Any) -> Any:
    """Gives the value, or `fallback` if there is none or it is not constant."""
    try:
        return fallback if node is None else constant(node)
    except NotConstantError:
        return fallback


def _flatten(options: Any) -> list[Any]:
    """A `Literal` may hold other `Literal`s."""
    if not isinstance(options, list):
        return [options]
    return [value for option in options for value in _flatten(option)]
