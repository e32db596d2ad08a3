"""The workers of what recipec builds, both from the YAML and from the launch scripts."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from .job import OracleError, Worker
from .workers import workers


def run(recipec: str, *arguments: str) -> str:
    """Gives what recipec prints. It exits with 1 for findings, which is an answer too if it printed one."""
    done = subprocess.run([recipec, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0 and not (done.returncode == 1 and done.stdout.startswith("[")):
        raise OracleError(f"recipec {' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def of_yaml(path: Path) -> list[Worker]:
    """Gives the workers of a file that is one job."""
    recipe = yaml.safe_load(path.read_text())
    if not isinstance(recipe, dict) or not {"model", "resources"} <= recipe.keys():
        raise OracleError(f"{path} is not one srt-slurm job")
    return workers(str(path), recipe)


def of_source(recipec: str, source: Path) -> Iterator[Worker]:
    """Builds a .recipe file or a folder, and gives each job's workers and each point's server."""
    rows = json.loads(run(recipec, "list", str(source), "--format", "json"))["rows"]
    with TemporaryDirectory() as output:
        run(recipec, "build", str(source), "--output", output)
        for row in rows:
            for job in row["jobs"]:
                recipe = yaml.safe_load(Path(output, "srt-slurm", job["yaml"]).read_text())
                found = workers(f"{source}:{job['yaml']}", recipe)
                yield from found
                if len(found) == 1:
                    yield from _servers(Path(output, "launch"), row, job, recipe, found[0])


def _servers(
    folder: Path, row: dict[str, Any], job: dict[str, Any], recipe: dict[str, Any], worker: Worker
) -> Iterator[Worker]:
    """Gives what the job's script starts at each of its concurrencies, unless the script only submits the YAML."""
    script = folder / ("-".join(filter(None, [row["recipe"], row["variant"]])) + ".sh")
    benchmark = recipe.get("benchmark", {})
    selectors = {"BAND": row["band"], "ISL": benchmark.get("isl"), "OSL": benchmark.get("osl"), "DRY_RUN": 1}
    for conc in job["concurrencies"] or [None]:
        variables = {name: str(value) for name, value in (selectors | {"CONC": conc}).items() if value is not None}
        variables |= {"PATH": os.environ["PATH"], "TMPDIR": str(folder)}
        done = subprocess.run(["bash", script], env=variables, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise OracleError(f"{script.name} refuses CONC={conc}:\n{done.stderr}")
        if server := parse_server(done.stdout):
            name = f"{worker.name.rpartition('/')[0]}/script at {conc}"
            yield replace(worker, name=name, args=server[0], env=server[1])


def parse_server(line: str) -> tuple[list[str], dict[str, str]] | None:
    """Gives the words after the model, and the variables, of the command that a script's dry run prints."""
    words = shlex.split(line)
    for marker in ("--model-path", "serve"):
        if marker in words:
            at = words.index(marker)
            variables = dict(word.split("=", 1) for word in words[:at] if "=" in word)
            return words[at + 2 :], variables
    return None
