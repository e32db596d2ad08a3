"""Reads ATOM: the `add_argument` calls of its engine and its server, and its table of variables."""

import ast

from . import arguments
from .release import Facts, Release
from .scope import Node, keywords, last_name
from .wheel import Wheel

_ENGINE = "atom.model_engine.arg_utils"
# The server's parser was in the first of these until 0.1.2.
_SERVERS = ("atom.entrypoints.openai_server", "atom.entrypoints.openai.api_server")


def read(wheel: Wheel) -> Release:
    """Gives the flags of `atom.entrypoints.openai_server`, and the variables of `atom.utils.envs`."""
    servers = [Node.of_module(wheel, name) for name in wheel.modules(*_SERVERS)]
    is_flexible = any(call for server in servers for call in arguments.calls(server, "FlexibleArgumentParser"))
    flags = [
        _flag(call, is_flexible)
        for module in [Node.of_module(wheel, _ENGINE), *servers]
        for call in arguments.calls(module, "add_argument")
        if arguments.spellings(call)
    ]
    table = Node.of_module(wheel, "atom.utils.envs").lookup("environment_variables")
    return Release(wheel.version, {("flags",): flags}, variables=list(arguments.entries(table)) if table else [])


def _flag(call: Node, is_flexible: bool) -> Facts:
    names = arguments.spellings(call)
    if is_flexible and _is_on_parser(call):
        stems = [name[2:] for name in names if name.startswith("--")]
        names += [f"--{other}" for stem in stems for other in (stem.replace("_", "-"), stem.replace("-", "_"))]
    facts = arguments.describe(keywords(call))
    if facts["type"] == "bool":
        facts.setdefault("default", False)
    return arguments.named(list(dict.fromkeys(names)), facts)


def _is_on_parser(call: Node) -> bool:
    """An argument group goes past the parser's `add_argument`, so its flags get no second spelling."""
    match call.syntax:
        case ast.Call(func=ast.Attribute(value=owner)):
            return last_name(owner) == "parser"
    return False
