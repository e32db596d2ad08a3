"""Reads SGLang: `add_argument` calls and, from 0.5.14, annotated fields."""

import ast
from collections.abc import Iterator

from . import arguments, hints
from .constants import constant_or
from .release import Facts, Release
from .scope import Field, Node, keywords, last_name
from .wheel import Wheel

_SERVER_ARGS = "sglang.srt.server_args"


def read(wheel: Wheel) -> Release:
    """Gives the flags of `sglang.launch_server` and the variables of the central registry."""
    server_args = Node.of_module(wheel, _SERVER_ARGS)
    fields = dict(_fields(server_args))
    flags = [flag for name, field in fields.items() if (flag := _field_flag(name, field))]
    for call in arguments.calls(server_args, "add_argument"):
        if names := arguments.spellings(call):
            flags.append(_call_flag(names, keywords(call), fields))
    removed = constant_or(server_args.lookup("REMOVED_FLAGS"), {})
    return Release(
        wheel.version,
        {("flags",): flags},
        variables=list(_variables(wheel)),
        rejected={name: _successor(advice) for name, advice in removed.items()},
    )


def _fields(server_args: Node) -> Iterator[tuple[str, Field]]:
    """Gives the fields of `ServerArgs`, which newer releases assemble from a list of classes."""
    groups = server_args.lookup("_INPUT_NAMESPACES")
    names = groups.syntax.elts if groups and isinstance(groups.syntax, ast.List) else []
    for name in [*map(last_name, names), "ServerArgs"]:
        if cls := server_args.lookup(name):
            yield from cls.fields().items()


def _field_flag(name: str, field: Field) -> Facts | None:
    """Reads `name: A[type, "help"]` or `name: A[type, Arg(...)]`. Other fields are no flags."""
    if last_name(field.hint.syntax) not in {"A", "Annotated"}:
        return None
    for note in hints.parameters(field.hint)[1:]:
        if last_name(note.syntax) == "Arg":
            options = keywords(note)
            break
        if isinstance(note.syntax, ast.Constant | ast.JoinedStr):
            options = {"help": note}
            break
    else:
        return None
    if constant_or(options.get("no_cli"), False):
        return None
    if parser := options.get("type_parser"):
        options["type"] = parser
    if field.default:
        options["default"] = field.default
    if extra := options.get("action_kwargs"):
        options |= arguments.entries(extra)
    first = constant_or(options.get("cli_name"), "--" + name.replace("_", "-"))
    names = [first, *constant_or(options.get("aliases"), [])]
    return _flag(names, name, options, _implied(field.hint))


def _implied(hint: Node) -> Facts:
    """Gives what SGLang infers from a field's type."""
    match hints.alternatives(hint):
        case [only] if hints.kind(only) == "literal":
            choices = constant_or(only, [])
            return {"type": hints.type_of_values(choices), "choices": choices}
        case [only] if hints.kind(only) == "list":
            return {"type": "list", "item": hints.item_type(only)}
        case [only]:
            return {"type": hints.SCALARS.get(hints.kind(only), "string")}
    return {}


def _call_flag(names: list[str], options: dict[str, Node], fields: dict[str, Field]) -> Facts:
    dest = constant_or(options.get("dest"), names[0].lstrip("-").replace("-", "_"))
    given = options.get("default")
    declared = fields[dest].default if dest in fields else None
    if declared and given and last_name(given.syntax) == "_declared_default":
        options["default"] = declared
    return _flag(names, dest, options, {})


def _flag(names: list[str], dest: str, options: dict[str, Node], implied: Facts) -> Facts:
    facts = arguments.describe(options, implied)
    if facts["type"] == "bool" and "default" not in options:
        facts["default"] = False
    if arguments.action(options) == "DeprecatedAction":
        facts["no_effect_or_error"] = True
    if replacement := constant_or(options.get("new_flag"), None):
        facts["replacement"] = replacement
    return arguments.named(names, facts | {"dest": dest})


def _successor(advice: str) -> str | None:
    """Takes `--b` out of "use --b instead of --a"."""
    if not advice.startswith("use "):
        return None
    return advice.removeprefix("use ").partition(" instead of ")[0]


def _variables(wheel: Wheel) -> Iterator[str]:
    registry = Node.of_module(wheel, "sglang.srt.environ").lookup("Envs")
    for syntax in ast.walk(registry.syntax) if registry else []:
        match syntax:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
                if last_name(call).startswith("Env"):
                    yield name
