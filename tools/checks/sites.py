"""The places where a package refuses to go on: each `raise`, `assert` and `parser.error`."""

import ast
import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Engines often reword the end of a message, where the advice is, and seldom its start.
_ANCHORED_LETTERS = 45
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Site(NamedTuple):
    """One check. Only its anchor may be stored in this repository, since the rest is the engine's text."""

    anchor: str
    path: str
    line: int
    message: str
    guard: str
    """The conditions around it, outermost first."""


def anchor(message: str) -> str:
    """Gives a digest that stays the same when a message's values, punctuation or ending change."""
    letters = re.sub("[^a-z]", "", message.lower())[:_ANCHORED_LETTERS]
    return hashlib.sha256(letters.encode()).hexdigest()[:8]


def read(path: str, source: bytes) -> Iterator[Site]:
    """Lists the checks of one file, without running it."""
    for line, message, guards in _walk(ast.parse(source, path).body, (), {}):
        if any(letter.isalpha() for letter in message):
            yield Site(anchor(message), path, line, " ".join(message.split()), " and ".join(guards))


def _walk(
    body: Sequence[ast.AST], guards: tuple[str, ...], values: dict[str, ast.expr]
) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    """`values` has what the function last assigned to each name, since a message is often built first."""
    for node in body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]):
                values[name] = node.value
            case ast.Raise(exc=ast.Call(args=[message, *_])):
                yield node.lineno, _text(message, values), guards
            case ast.Expr(
                value=ast.Call(func=ast.Attribute(value=ast.Name(id="parser"), attr="error"), args=[message])
            ):
                yield node.lineno, _text(message, values), guards
            case ast.Assert():
                test = ast.unparse(node.test)
                yield node.lineno, _text(node.msg, values) or test, (*guards, f"not ({test})")
            case ast.If():
                for branch, form in ((node.body, "({})"), (node.orelse, "not ({})")):
                    # Most branches hold no check, so a condition becomes text only when one does.
                    if found := list(_walk(branch, (), values)):
                        guard = form.format(ast.unparse(node.test))
                        yield from ((line, text, (*guards, guard, *inner)) for line, text, inner in found)
            case _:
                scope = {} if isinstance(node, _FUNCTIONS) else values
                for part in ("body", "handlers", "cases", "orelse", "finalbody"):
                    yield from _walk(getattr(node, part, ()), guards, scope)


def _text(message: ast.expr | None, values: dict[str, ast.expr]) -> str:
    """Gives the constant parts of a message, with `{}` for each value that is put in."""
    match message:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return _text(values.get(name), {})
        case ast.JoinedStr(values=parts) | ast.Tuple(elts=parts):
            return "".join(_text(part, {}) or "{}" for part in parts)
        case ast.BinOp(left=left, right=right):
            return _text(left, values) + _text(right, values)
        case ast.Call(func=ast.Attribute(value=template, attr="format")):
            return _text(template, values)
    return ""
