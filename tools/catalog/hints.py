"""Takes type annotations apart."""

import ast

from .scope import Node, last_name

SCALARS = {"bool": "bool", "int": "int", "float": "float", "str": "string"}
"""The catalog's name for each of Python's plain types."""

_WRAPPERS = {"Annotated", "A", "SkipValidation", "InitVar", "Required", "NotRequired"}
_DEEPEST = 16


def alternatives(hint: Node, depth: int = 0) -> list[Node]:
    """Lists the types that `hint` allows, without aliases, wrappers, unions and `None`."""
    if depth > _DEEPEST:
        return []
    name = last_name(hint.syntax)
    if name not in SCALARS:
        hint = hint.resolved()
        name = last_name(hint.syntax)
    parts: list[ast.AST]
    match hint.syntax:
        case ast.Constant(value=None):
            parts = []
        case ast.Constant(value=str() as text) if text.isidentifier():
            parts = [ast.Name(text)]
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            parts = [left, right]
        case ast.Subscript() if name in {"Optional", "Union"}:
            parts = [each.syntax for each in parameters(hint)]
        case ast.Subscript() if name in _WRAPPERS:
            parts = [parameters(hint)[0].syntax]
        case _:
            return [hint]
    return [each for part in parts for each in alternatives(hint.at(part), depth + 1)]


def parameters(hint: Node) -> list[Node]:
    """Gives `a` and `b` of `T[a, b]`."""
    match hint.syntax:
        case ast.Subscript(slice=ast.Tuple(elts=items)):
            return [hint.at(item) for item in items]
        case ast.Subscript(slice=item):
            return [hint.at(item)]
    return []


def kind(hint: Node) -> str:
    """Gives the lower-case name of a type, so that `List[int]` and `list` are alike."""
    if isinstance(hint.syntax, ast.ClassDef) and "dict" in map(last_name, hint.syntax.bases):
        return "dict"
    return last_name(hint.syntax).lower()


def item_type(collection: Node) -> str:
    """Gives the catalog's type for the items of a list."""
    items = [each for first in parameters(collection)[:1] for each in alternatives(first)]
    match [kind(item) for item in items]:
        case [only] if only not in {"list", "tuple"}:
            return SCALARS.get(only, "string")
    return "custom" if items else "string"


def type_of_values(values: list[object]) -> str:
    """Gives the catalog's type for a list of choices."""
    return SCALARS.get(type(values[0]).__name__, "string") if values else "string"
