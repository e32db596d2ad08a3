"""Follows a name to its definition, through the imports of a wheel."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from .wheel import Wheel

_LONGEST_CHAIN = 16


@dataclass(frozen=True)
class Node:
    """A piece of syntax, with the module in which its names are looked up."""

    wheel: Wheel
    module: str
    syntax: ast.AST

    @staticmethod
    def of_module(wheel: Wheel, module: str) -> "Node":
        """Gives a whole module."""
        return Node(wheel, module, wheel.tree(module))

    def at(self, syntax: ast.AST) -> "Node":
        """Gives other syntax of the same module."""
        return Node(self.wheel, self.module, syntax)

    def lookup(self, name: str) -> "Node | None":
        """Finds the class or the value that `name` has at the top of this module."""
        module = self.module
        for _ in range(_LONGEST_CHAIN):
            if module not in self.wheel.paths:
                break
            found = _top_level(self.wheel, module).get(name)
            if not isinstance(found, tuple):
                return Node(self.wheel, module, found) if found else None
            module, name = found
        return None

    def resolved(self) -> "Node":
        """Follows names and `Class.field` as far as the wheel defines them."""
        node = self
        for _ in range(_LONGEST_CHAIN):
            match node.syntax:
                case ast.Name(id=name):
                    target = node.lookup(name)
                case ast.Attribute(value=ast.Name(id=owner), attr=name):
                    cls = node.lookup(owner)
                    member = cls.fields().get(name) if cls else None
                    target = member.default if member else None
                case _:
                    break
            if target is None:
                break
            node = target
        return node

    def fields(self, depth: int = 0) -> dict[str, "Field"]:
        """Gives a class's annotated fields, inherited ones first."""
        if not isinstance(self.syntax, ast.ClassDef) or depth > _LONGEST_CHAIN:
            return {}
        found: dict[str, Field] = {}
        for base in self.syntax.bases:
            parent = self.lookup(last_name(base))
            found |= parent.fields(depth + 1) if parent else {}
        for statement in self.syntax.body:
            match statement:
                case ast.AnnAssign(target=ast.Name(id=name), annotation=hint, value=value):
                    found[name] = Field(self.at(hint), self.at(value) if value else None)
        return found


@dataclass(frozen=True)
class Field:
    """`name: hint = default` in a class."""

    hint: Node
    default: Node | None


def last_name(syntax: ast.AST | None) -> str:
    """Gives `c` for `c`, `a.b.c`, `c(...)` and `c[...]`, and the empty string otherwise."""
    match syntax:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.ClassDef(name=name):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return last_name(inner)
    return ""


def keywords(call: Node) -> dict[str, Node]:
    """Gives the named arguments of a call."""
    if not isinstance(call.syntax, ast.Call):
        return {}
    return {each.arg: call.at(each.value) for each in call.syntax.keywords if each.arg}


@cache
def _top_level(wheel: Wheel, module: str) -> dict[str, ast.AST | tuple[str, str]]:
    """Maps each global to its definition, or to the module and name that it is imported from."""
    names: dict[str, ast.AST | tuple[str, str]] = {}
    for statement in _statements(wheel.tree(module).body):
        match statement:
            case ast.ClassDef(name=name):
                names.setdefault(name, statement)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                names.setdefault(name, value)
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                names.setdefault(name, value)
            case ast.ImportFrom(module=source, names=aliases, level=level):
                package = wheel.paths[module].split("/")[:-level] if level else []
                origin = ".".join([*package, *([source] if source else [])])
                for alias in aliases:
                    names.setdefault(alias.asname or alias.name, (origin, alias.name))
    return names


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Flattens `if` and `try`, first branch first: that is where `TYPE_CHECKING` imports."""
    for statement in body:
        if isinstance(statement, ast.If | ast.Try):
            yield from _statements(statement.body + statement.orelse)
        else:
            yield statement
