"""Turns a field of one of vLLM's config classes into facts, as its `get_kwargs` would."""

import ast

from . import arguments, hints
from .constants import constant_or
from .release import Facts
from .scope import Field, Node, keywords, last_name

_BOUNDS = ("ge", "gt", "le", "lt")


def describe(field: Field) -> Facts:
    """Gives the type, choices, default and bounds of a field."""
    facts = _type(hints.alternatives(field.hint))
    if field.default is None:
        return facts
    if last_name(field.default.syntax) not in {"Field", "field"}:
        return facts | arguments.default(field.default)
    options = keywords(field.default)
    match field.default.syntax:
        case ast.Call(args=[value, *_]):
            options["default"] = field.default.at(value)
    if "default" in options:
        facts |= arguments.default(options["default"])
    else:
        facts["default_computed"] = True
    bounds = {name: constant_or(options.get(name), None) for name in _BOUNDS}
    return facts | {name: bound for name, bound in bounds.items() if bound is not None}


def settable(cls: Node) -> dict[str, Field]:
    """Gives the fields that a user can write: not the private or class-wide ones."""
    return {
        name: field
        for name, field in cls.fields().items()
        if not name.startswith("_") and last_name(field.hint.syntax) != "ClassVar"
    }


def inner_class(field: Field) -> Node | None:
    """Gives the config class that a JSON field holds."""
    return next(filter(_is_config, hints.alternatives(field.hint)), None)


def _is_config(hint: Node) -> bool:
    """Classes outside `vllm.config` are internal, or are written as something other than JSON."""
    return (
        isinstance(hint.syntax, ast.ClassDef)
        and hint.module.startswith("vllm.config")
        and any(last_name(each) in {"config", "dataclass"} for each in hint.syntax.decorator_list)
    )


def _type(types: list[Node]) -> Facts:
    """Tries the kinds of type in the order that vLLM does."""
    kinds = {hints.kind(each): each for each in reversed(types)}
    if config := next(filter(_is_config, types), None):
        return {"type": "json", "schema": last_name(config.syntax)}
    if kinds.keys() == {"bool", "str"}:
        return {"type": "optional_string"}
    if "bool" in kinds:
        return {"type": "bool"}
    if "literal" in kinds:
        literals = [each for each in types if hints.kind(each) == "literal"]
        values = [value for each in literals for value in constant_or(each, [])]
        listed = "suggested" if "str" in kinds else "choices"
        return {"type": hints.type_of_values(values), listed: values}
    for collection in ("tuple", "list", "set"):
        if collection in kinds:
            return {"type": "list", "item": hints.item_type(kinds[collection])}
    for number in ("int", "float"):
        if number in kinds:
            return {"type": number}
    return {"type": "json" if "dict" in kinds else "string"}
