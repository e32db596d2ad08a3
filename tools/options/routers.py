"""The options of a router, and the values that each takes."""

import ast
from typing import Any

from ..catalog.release import CatalogError
from ..catalog.wheel import Wheel

PACKAGES = ["sglang-router", "vllm-router", "smg"]


def add(entry: dict[str, Any], wheel: Wheel) -> None:
    """Widens the entry, since a recipe seldom tells which release of its router runs."""
    found = _options(wheel)
    if not found:
        raise CatalogError("found no option in the wheel; has its layout changed?")
    known, choices = set(entry.get("options", [])), entry.get("choices", {})
    for name, values in found.items():
        if values is None:
            choices.pop(name, None)
        elif name in choices or name not in known:
            choices[name] = sorted({*choices.get(name, []), *values})
    entry["options"] = sorted(known | found.keys())
    entry["choices"] = dict(sorted(choices.items()))


def _options(wheel: Wheel) -> dict[str, list[str] | None]:
    found: dict[str, list[str] | None] = {}
    for module in wheel.modules("*.router_args", "*.launch_router"):
        for call in ast.walk(wheel.tree(module)):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "add_argument":
                keywords = {keyword.arg: keyword.value for keyword in call.keywords}
                is_negatable = "action" in keywords and "BooleanOptional" in ast.unparse(keywords["action"])
                for name in (name for argument in call.args for name in _names(argument)):
                    found[name] = _choices(keywords.get("choices"))
                    if is_negatable:
                        found[f"no-{name}"] = None
    return found


def _names(argument: ast.expr) -> list[str]:
    """A name may hold a prefix, which is empty unless the router starts its own workers."""
    if isinstance(argument, ast.Starred | ast.IfExp | ast.List | ast.Tuple):
        children = (child for child in ast.iter_child_nodes(argument) if isinstance(child, ast.expr))
        return [name for child in children for name in _names(child)]
    parts = argument.values if isinstance(argument, ast.JoinedStr) else [argument]
    text = "".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
    return [text[2:]] if text.startswith("--") else []


def _choices(node: ast.expr | None) -> list[str] | None:
    if not isinstance(node, ast.List | ast.Tuple):
        return None
    values = [str(item.value) for item in node.elts if isinstance(item, ast.Constant)]
    return values if len(values) == len(node.elts) else None
