"""Reads vLLM: engine flags, server flags, the keys inside JSON flags, and variables."""

import ast
from collections.abc import Iterator

from . import arguments, vllm_fields
from .release import Facts, Release, Section
from .scope import Field, Node, keywords, last_name
from .wheel import Wheel

# `--speculative-config` has fields of these classes, which vLLM fills in from the other flags.
_FILLED_BY_VLLM = {"LoadConfig", "ModelConfig", "ParallelConfig"}


def read(wheel: Wheel) -> Release:
    """Gives the flags of `vllm serve`."""
    engine = Node.of_module(wheel, "vllm.engine.arg_utils")
    declared = list(_called(engine, "engine"))
    for module in wheel.modules("vllm.entrypoints.*.cli_args"):
        server = Node.of_module(wheel, module)
        frontend = server.lookup("FrontendArgs")
        if frontend and frontend.module == module:
            declared += [*_frontend(frontend), *_called(server, "frontend")]
    sizes = set(_size_fields(engine))
    sections: dict[Section, list[Facts]] = {("flags",): [flag for flag, _ in declared]}
    for flag, field in declared:
        if flag["type"] == "int" and flag["name"][2:].replace("-", "_") in sizes:
            flag["type"] = "size_int"
        if field:
            _add_inner_keys(field, sections)
    return Release(wheel.version, sections, variables=_variables(wheel))


def _called(module: Node, group: str) -> Iterator[tuple[Facts, Field | None]]:
    """Reads `add_argument("--x", **y_kwargs["x"])`, and calls that state everything themselves."""
    assigned = {
        syntax.targets[0].id: syntax.value
        for syntax in ast.walk(module.syntax)
        if isinstance(syntax, ast.Assign) and isinstance(syntax.targets[0], ast.Name)
    }
    retyped = set(_retyped(module))
    for call in arguments.calls(module, "add_argument"):
        names = arguments.spellings(call)
        if not names or not isinstance(call.syntax, ast.Call):
            continue
        options, field = keywords(call), None
        for spread in (each.value for each in call.syntax.keywords if each.arg is None):
            if isinstance(spread, ast.Dict):
                options |= arguments.entries(call.at(spread))
            base = spread.values[0] if isinstance(spread, ast.Dict) and spread.values else spread
            field = _field_behind(call.at(base), assigned)
        flag = _flag(names, options, field, group)
        # A parser of the flag's own may accept other spellings of its choices.
        if "choices" in flag and any(last_name(each.value) in retyped for each in call.syntax.keywords):
            flag["suggested"] = flag.pop("choices")
        yield flag, field


def _retyped(module: Node) -> Iterator[str]:
    """Finds `x` in `x["type"] = parser`."""
    for syntax in ast.walk(module.syntax):
        match syntax:
            case ast.Subscript(ast.Name(id=name), ast.Constant(value="type"), ast.Store()):
                yield name


def _field_behind(spread: Node, assigned: dict[str, ast.expr]) -> Field | None:
    """Follows `y_kwargs["x"]` through `y_kwargs = get_kwargs(Class)` to the field `Class.x`."""

    def value(syntax: ast.AST) -> ast.AST:
        return assigned.get(syntax.id, syntax) if isinstance(syntax, ast.Name) else syntax

    match value(spread.syntax):
        case ast.Subscript(value=table, slice=ast.Constant(value=str() as name)):
            match value(table):
                case ast.Call(args=[ast.Name(id=class_name)]):
                    cls = spread.lookup(class_name)
                    return cls.fields().get(name) if cls else None
    return None


def _frontend(cls: Node) -> Iterator[tuple[Facts, Field | None]]:
    """Every field of `FrontendArgs` is a flag."""
    for name, field in vllm_fields.settable(cls).items():
        yield _flag(["--" + name.replace("_", "-")], {}, field, "frontend"), field


def _flag(names: list[str], options: dict[str, Node], field: Field | None, group: str) -> Facts:
    implied = vllm_fields.describe(field) if field else {}
    if implied.get("type") == "bool":
        implied["negatable"] = True
    return arguments.named(names, arguments.describe(options, implied) | {"group": group})


def _size_fields(engine: Node) -> Iterator[str]:
    """Finds the fields that take suffixes such as `8k`: vLLM picks them by name."""
    for branch in ast.walk(engine.syntax):
        match branch:
            case ast.If(test=names, body=[ast.Assign(value=parser), *_]):
                marker = last_name(parser)
            case ast.Assign(targets=[target], value=names):
                marker = last_name(target)
            case _:
                continue
        if marker.startswith("human_readable_int"):
            texts = (each.value for each in ast.walk(names) if isinstance(each, ast.Constant))
            yield from map(str, texts)


def _add_inner_keys(field: Field, sections: dict[Section, list[Facts]]) -> None:
    cls = vllm_fields.inner_class(field)
    if cls is None or last_name(cls.syntax) in _FILLED_BY_VLLM:
        return
    if (section := ("nested", last_name(cls.syntax))) in sections:
        return
    keys = sections[section] = []
    for name, inner in vllm_fields.settable(cls).items():
        keys.append(arguments.named([name], vllm_fields.describe(inner)))
        _add_inner_keys(inner, sections)


def _variables(wheel: Wheel) -> list[str]:
    table = Node.of_module(wheel, "vllm.envs").lookup("environment_variables")
    return list(arguments.entries(table)) if table else []
