"""The variables that an engine reads as an integer, a number or a switch."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from ..catalog.release import CatalogError
from ..catalog.wheel import Wheel

_SGLANG_TYPES = {"EnvInt": "integer", "EnvFloat": "number", "EnvBool": "switch"}
_VLLM_TYPES = {"int": "integer", "float": "number"}


def add(entry: dict[str, Any], wheel: Wheel) -> None:
    """A variable whose type differs between releases becomes `text`, which takes any value."""
    found = dict(READERS[wheel.distribution](wheel))
    if not found:
        raise CatalogError("found no variable in the wheel; has its layout changed?")
    types = entry.get("types", {})
    for name, kind in found.items():
        types[name] = kind if types.get(name, kind) == kind else "text"
    entry["types"] = dict(sorted(types.items()))


def _sglang(wheel: Wheel) -> Iterator[tuple[str, str]]:
    for node in ast.walk(wheel.tree("sglang.srt.environ")):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Name(id=kind))) if kind[:3] == "Env":
                yield name, _SGLANG_TYPES.get(kind, "text")


def _vllm(wheel: Wheel) -> Iterator[tuple[str, str]]:
    for table in (node for node in ast.walk(wheel.tree("vllm.envs")) if isinstance(node, ast.Dict)):
        for key, reader in zip(table.keys, table.values, strict=True):
            if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value.isupper():
                yield key.value, _converted_to(reader.body) if isinstance(reader, ast.Lambda) else "text"


def _converted_to(value: ast.expr) -> str:
    """Reads `int(getenv(...))`, alone or inside `bool(...)`."""
    match value:
        case ast.Call(func=ast.Name(id="bool"), args=[inner]):
            return _converted_to(inner)
        case ast.Call(func=ast.Name(id=kind), args=[ast.Call(func=ast.Attribute(attr="getenv" | "get"))]):
            return _VLLM_TYPES.get(kind, "text")
    return "text"


READERS: dict[str, Callable[[Wheel], Iterator[tuple[str, str]]]] = {"sglang": _sglang, "vllm": _vllm}
