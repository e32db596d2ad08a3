"""What the commands hand to the engines, and what comes back."""

import re
from dataclasses import dataclass, field
from typing import Any

Recipe = dict[str, Any]
"""One srt-slurm job, of schema 1 or 2."""


class OracleError(Exception):
    """A fault in the command's input or set-up."""


@dataclass
class Worker:
    """The first process of one role, as its engine would be started."""

    name: str
    engine: str
    release: str | None
    """What the image's tag tells."""
    gpu: str
    model: str
    """The job's model path."""
    precision: str
    args: list[str]
    """The words after the model."""
    env: dict[str, str] = field(default_factory=dict)


@dataclass
class Verdict:
    verdict: str
    """`accepts`, `refuses`, or `unknown` if the engine could not be asked or failed for another reason."""
    message: str = ""
    release: str = ""
    """The release that was asked."""


def engine_of(recipe: Recipe) -> str:
    engine = recipe.get("engine") or recipe.get("backend", {})
    return str(engine if isinstance(engine, str) else engine.get("type", "sglang"))


def release_of(recipe: Recipe) -> str | None:
    match = re.search(r":v(\d+\.\d+\.\d+(\.post\d+)?)", recipe["model"].get("container", ""))
    return match[1] if match else None
