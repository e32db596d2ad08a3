"""Reads Dynamo: the flags of each component, and the engine releases that it pins."""

import ast
import re
from collections.abc import Iterator

from . import arguments
from .constants import constant_or
from .release import Facts, Release, Section
from .scope import Node, keywords, last_name
from .wheel import Wheel

_GROUPS = "dynamo.common.configuration.groups"
_DUMP = "dynamo.common.config_dump.config_dumper"
_ROUTER = f"{_GROUPS}.*router_args"
_WORKER = [f"{_GROUPS}.runtime_args", f"{_GROUPS}.frontend_decoding_args", _DUMP]
_MODULES = {
    "sglang": ["dynamo.sglang.args", "dynamo.sglang.backend_args", *_WORKER],
    "vllm": ["dynamo.vllm.args", "dynamo.vllm.backend_args", *_WORKER],
    "trtllm": ["dynamo.trtllm.backend_args", "dynamo.trtllm.utils.trtllm_utils", *_WORKER],
    "frontend": [
        "dynamo.frontend.main",
        "dynamo.frontend.frontend_args",
        _ROUTER,
        f"{_GROUPS}.*_perf_args",
        _DUMP,
    ],
}
_ENGINES = {"sglang": "sglang", "tensorrt-llm": "trtllm", "vllm": "vllm"}
_PIN = re.compile(r"([\w-]+)(?:\[[^]]*\])?\s*==\s*([\w.]+)")


def read(wheel: Wheel) -> Release:
    """Gives the flags that Dynamo adds to each engine's own, and those of its frontend."""
    sections: dict[Section, list[Facts]] = {}
    for component, patterns in _MODULES.items():
        flags: dict[str, Facts] = {}
        routing = [_ROUTER] if _takes_router_flags(wheel, component) else []
        for name in (name for pattern in patterns + routing for name in wheel.modules(pattern)):
            for flag in _flags(Node.of_module(wheel, name)):
                flags.setdefault(flag["name"], flag)
        sections["components", component] = list(flags.values())
    return Release(wheel.version, sections, engine_pins=_pins(wheel))


def _takes_router_flags(wheel: Wheel, component: str) -> bool:
    """Later workers parse the router's flags too, to tell the frontend how to route to them."""
    trees = map(wheel.tree, wheel.modules(f"dynamo.{component}.args"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return any(last_name(call) == "parse_worker_router_config" for call in calls)


def _flags(module: Node) -> Iterator[Facts]:
    for call in arguments.calls(module, "add_argument", "add_negatable_bool_argument"):
        if names := arguments.spellings(call):
            yield _flag(names, keywords(call), last_name(call.syntax) != "add_argument")
    # Before 1.0, the SGLang worker kept its flags in a table.
    table = module.lookup("DYNAMO_ARGS")
    for options in map(arguments.entries, arguments.entries(table).values() if table else []):
        if names := constant_or(options.get("flags"), []):
            yield _flag(names, options, negatable=False)


def _flag(names: list[str], options: dict[str, Node], negatable: bool) -> Facts:
    if "arg_type" in options:
        options["type"] = options["arg_type"]
    facts = arguments.describe(options, {"type": "bool", "negatable": True} if negatable else {})
    if variable := constant_or(options.get("env_var"), None):
        facts["env"] = variable
    return arguments.named(names, facts)


def _pins(wheel: Wheel) -> dict[str, str]:
    pins = (match.groups() for match in map(_PIN.match, wheel.requirements) if match)
    return dict(sorted((_ENGINES[name], version) for name, version in pins if name in _ENGINES))
