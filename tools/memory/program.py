"""Running recipec."""

import json
import subprocess
from typing import Any

Json = dict[str, Any]


def run(recipec: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([recipec, *map(str, arguments)], capture_output=True, text=True, check=False)


def ask(recipec: str, *arguments: object) -> Json:
    """Give a command's JSON, whatever its findings."""
    result = run(recipec, *arguments, "--format", "json")
    if not result.stdout:
        raise ValueError(result.stderr.strip())
    answer: Json = json.loads(result.stdout)
    return answer
