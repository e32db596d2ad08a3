"""Runs the oracle of each installed engine on a list of workers."""

import hashlib
import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from tools.catalog.versions import order

from .job import OracleError, Verdict, Worker
from .models import DRAFT, Models

_DRAFT_FLAGS = ("--speculative-draft-model-path", "--speculative-draft-model", "--spec-model")
_DRAFT_IN_JSON = re.compile(r'(?:(?<="model":)|(?<="model": ))"[^"]*"')


class Engines:
    """The environments in one folder, each named `ENGINE-RELEASE`."""

    def __init__(self, folder: Path, configs: Path) -> None:
        self._folder = folder.resolve()
        self.models = Models(configs, self._folder / "model-folders")
        if not any(configs.glob("*_config.json")):
            raise OracleError(f"{configs} has no model configs; see docs/oracle.md")

    def releases(self, engine: str) -> list[str]:
        found = [path.parts[-3].removeprefix(f"{engine}-") for path in self._folder.glob(f"{engine}-*/bin/python")]
        return sorted(found, key=order)

    def nearest(self, worker: Worker) -> str | None:
        """The worker's release if it is installed, or else the next one. An image that tells none gets the oldest."""
        installed = self.releases(worker.engine)
        later = [each for each in installed if worker.release is None or order(each) >= order(worker.release)]
        return next(iter(later or installed[-1:]), None)

    def judge(self, workers: list[Worker]) -> list[Verdict]:
        """Asks the nearest release about each worker."""
        verdicts = [Verdict("unknown")] * len(workers)
        batches: dict[tuple[str, str], dict[int, dict[str, Any]]] = defaultdict(dict)
        for at, worker in enumerate(workers):
            release, model = self.nearest(worker), self.models.folder(worker.model, worker.precision)
            if release is None:
                verdicts[at] = Verdict("unknown", f"{self._folder} has no {worker.engine}")
            elif model is None:
                verdicts[at] = Verdict("unknown", f"no config of {worker.model} is at hand")
            else:
                case = {"gpu": worker.gpu, "model": str(model), "args": self._args(worker), "env": worker.env}
                batches[worker.engine, release][at] = case
        for (engine, release), cases in batches.items():
            for at, answer in zip(cases, self._ask(engine, release, list(cases.values())), strict=True):
                verdicts[at] = Verdict(answer["verdict"], answer["message"], release)
        return verdicts

    def _args(self, worker: Worker) -> list[str]:
        """The command line, with a config that is at hand for its draft model."""
        args = list(worker.args)
        for at, flag in enumerate(args[:-1]):
            if flag in _DRAFT_FLAGS:
                args[at + 1] = str(self.models.folder(DRAFT, "bf16"))
            elif flag == "--speculative-config":
                draft = json.dumps(str(self.models.folder(DRAFT, "bf16")))
                args[at + 1] = draft.join(_DRAFT_IN_JSON.split(args[at + 1]))
        return args

    def _ask(self, engine: str, release: str, cases: list[dict[str, Any]]) -> list[dict[str, str]]:
        """Verdicts are kept beside the engine, since each takes up to a second and an import much longer."""
        script = Path(__file__).with_name(f"{engine}_oracle.py")
        environment = self._folder / f"{engine}-{release}"
        kept = environment / f"verdicts-{_digest(script.read_text())}.jsonl"
        ids = [_digest(json.dumps(case, sort_keys=True)) for case in cases]
        answers = _read(kept)
        new = {name: case for name, case in zip(ids, cases, strict=True) if name not in answers}
        if new:
            lines = "".join(json.dumps({"id": name, **case}) + "\n" for name, case in new.items())
            # Without `-P`, the modules beside the script would hide the engine's own of the same name.
            command = ["unshare", "--net", "--map-root-user", str(environment / "bin" / "python"), "-P", str(script)]
            variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
            with kept.open("a") as output:
                run = subprocess.run(
                    command, input=lines, stdout=output, stderr=subprocess.PIPE, text=True, env=variables
                )
            answers = _read(kept)
            if not answers.keys() & new.keys():
                raise OracleError(f"{engine} {release} gave no verdict:\n{run.stderr[-2000:]}")
        return [answers.get(name, {"verdict": "unknown", "message": "the oracle gave no verdict"}) for name in ids]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read(path: Path) -> dict[str, dict[str, str]]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {answer["id"]: answer for answer in map(json.loads, lines)}
