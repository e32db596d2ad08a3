"""Reads argparse's `add_argument` calls, which all three packages use."""

import ast
from collections.abc import Iterator

from .constants import NotConstantError, constant, constant_or
from .hints import SCALARS
from .release import Facts
from .scope import Node, keywords, last_name

_PARSERS = SCALARS | {
    # `type=bool` takes a value, and any text but the empty one is true.
    "bool": "custom",
    "nullable_str": "string",
    "nullable_int": "int",
    "loads": "json",
    "json_list_type": "json",
    "human_readable_int": "size_int",
    "human_readable_int_or_auto": "size_int",
}
_SWITCHES = {
    "store_true",
    "store_false",
    "store_const",
    "BooleanOptionalAction",
    "DeprecatedAction",
    "DeprecatedStoreTrueAction",
    "DeprecatedStoreConstAction",
}


def calls(root: Node, *functions: str) -> Iterator[Node]:
    """Finds the calls of `functions` below `root`."""
    for syntax in ast.walk(root.syntax):
        if isinstance(syntax, ast.Call) and last_name(syntax) in functions:
            yield root.at(syntax)


def entries(table: Node) -> dict[str, Node]:
    """Gives the items of a dictionary literal whose keys are plain text."""
    if not isinstance(table.syntax, ast.Dict):
        return {}
    items = zip(table.syntax.keys, table.syntax.values, strict=True)
    return {str(key.value): table.at(value) for key, value in items if isinstance(key, ast.Constant)}


def spellings(call: Node) -> list[str]:
    """Gives the option names among a call's arguments, with a long one first."""
    arguments = call.syntax.args if isinstance(call.syntax, ast.Call) else []
    named = keywords(call)
    given = [*map(call.at, arguments), named.get("flag_name"), named.get("obsolete_flag")]
    values = [constant_or(each, None) for each in given]
    names = [value for value in values if isinstance(value, str) and value.startswith("-")]
    return sorted(names, key=lambda name: not name.startswith("--"))


def action(options: dict[str, Node]) -> str:
    """Gives the name of the `action`, be it a string or a class."""
    given = options.get("action")
    return "" if given is None else last_name(given.syntax) or str(constant_or(given, ""))


def describe(options: dict[str, Node], implied: Facts | None = None) -> Facts:
    """Gives the facts in a call's named arguments, over those `implied` by an annotation."""
    facts = {"type": "string"} | (implied or {})
    words = constant_or(options.get("nargs"), None)
    if "type" in options:
        facts["type"] = _PARSERS.get(last_name(options["type"].syntax).lstrip("_"), "custom")
    if action(options) in _SWITCHES and "choices" not in options:
        facts["type"] = "bool"
    elif words == "?":
        facts["value_optional"] = True
    elif words and facts["type"] != "list":
        facts |= {"item": facts["type"], "type": "list"}
    if action(options) == "BooleanOptionalAction":
        facts["negatable"] = True
    if "choices" in options:
        facts.pop("choices", None)
        choices = constant_or(options["choices"], None)
        if not isinstance(choices, list | dict):
            facts["choices_dynamic"] = True
        elif choices:
            facts["choices"] = list(choices)
    if "default" in options:
        facts.pop("default", None)
        facts.pop("default_computed", None)
        facts |= default(options["default"])
    summary = constant_or(options.get("help"), "")
    marked = "deprecated" in options and constant_or(options["deprecated"], True)
    if marked or "Deprecated" in action(options) or _says_deprecated(str(summary)):
        facts["deprecated"] = True
    return facts


def default(value: Node) -> Facts:
    """Gives the `default` of a flag, or says that it is computed."""
    try:
        return {"default": constant(value)}
    except NotConstantError:
        return {"default_computed": True}


def named(names: list[str], facts: Facts) -> Facts:
    """Completes a flag with its name and aliases."""
    return {"name": names[0], **facts, "aliases": names[1:]}


def _says_deprecated(summary: str) -> bool:
    return summary.lstrip("[( ").lower().startswith("deprecated")
